/* Versions, and the names of statuses. */
#include "base/macros.h"
#include "libs/blas/front/routines.h"

/* The releases whose symbols the table lists. */
static int minor_of(int major)
{
    return major == 12 ? 9 : 1;
}

int about_version(int major)
{
    return major * 10000 + minor_of(major) * 100;
}

int about_store(int value, int *result)
{
    if (result)
        *result = value;
    return result ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

int about_property(int major, int property, int *value)
{
    const int parts[] = {
        [MAJOR_VERSION] = major, [MINOR_VERSION] = minor_of(major), [PATCH_LEVEL] = 0};
    return (unsigned)property < ARRAY_SIZE(parts) ? about_store(parts[property], value)
                                                  : BLAS_INVALID_VALUE;
}

const char *about_status(int status, bool in_words)
{
    static const char *const texts[][2] = {
        [BLAS_SUCCESS] = {"CUBLAS_STATUS_SUCCESS", "success"},
        [BLAS_NOT_INITIALIZED] = {"CUBLAS_STATUS_NOT_INITIALIZED", "no handle, or no device"},
        [BLAS_ALLOC_FAILED] = {"CUBLAS_STATUS_ALLOC_FAILED", "out of memory"},
        [BLAS_INVALID_VALUE] = {"CUBLAS_STATUS_INVALID_VALUE", "an argument is wrong"},
        [8] = {"CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature"},
        [BLAS_MAPPING_ERROR] = {"CUBLAS_STATUS_MAPPING_ERROR", "a copy failed"},
        [BLAS_EXECUTION_FAILED] = {"CUBLAS_STATUS_EXECUTION_FAILED", "a launch failed"},
        [14] = {"CUBLAS_STATUS_INTERNAL_ERROR", "an internal failure"},
        [BLAS_NOT_SUPPORTED] = {"CUBLAS_STATUS_NOT_SUPPORTED", "not supported"},
        [16] = {"CUBLAS_STATUS_LICENSE_ERROR", "no licence"},
    };
    const char *text = (unsigned)status < ARRAY_SIZE(texts) ? texts[status][in_words] : NULL;
    return text ? text : "unknown status";
}
