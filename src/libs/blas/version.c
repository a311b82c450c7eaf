/* The versions that the software device's libraries report: those whose symbols the table lists. */
#include <libs/blas/calls.h>

static int minor_version(void)
{
    return library_major == 12 ? 9 : 1;
}

static int store(int value, int *place)
{
    if (place)
        *place = value;
    return place ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

size_t cublasLtGetVersion(void)
{
    return library_major * 10000 + minor_version() * 100;
}

int cublasGetVersion_v2(struct blas_handle *h, int *value)
{
    return store((int)cublasLtGetVersion(), value);
}

size_t cublasGetCudartVersion(void)
{
    return library_major * 1000 + minor_version() * 10;
}

int cublasGetProperty(int property, int *value)
{
    const int parts[] = {
        [MAJOR_VERSION] = library_major, [MINOR_VERSION] = minor_version(), [PATCH_LEVEL] = 0};
    return (unsigned)property < ARRAY_SIZE(parts) ? store(parts[property], value)
                                                  : BLAS_INVALID_VALUE;
}
