/* The library's handle, its version, and the descriptors that start empty. */
#include "base/macros.h"
#include "libs/operation/operation.h"
#include "libs/sparse/front/call.h"

/* Of the release that came with CUDA 12.9. That of 13.0 has the same symbols. */
static const int version[] = {[MAJOR_VERSION] = 12, [MINOR_VERSION] = 5, [PATCH_LEVEL] = 10};

int cusparseCreate(void **h)
{
    struct call call = {0};
    if (h && operation_start())
        return SPARSE_NOT_INITIALIZED;
    return call_create(&call, h, OBJECT_HANDLE, (struct object){0});
}

int cusparseDestroy(void *h)
{
    return call_destroy(h, OBJECT_HANDLE);
}

int cusparseGetVersion(void *h, int *result)
{
    struct call call = call_begin(h, 0);
    return call_tell(&call, result,
                     version[MAJOR_VERSION] * 1000 + version[MINOR_VERSION] * 100 +
                         version[PATCH_LEVEL]);
}

int cusparseGetProperty(int property, int *value)
{
    struct call call = {0};
    return call_choice(&call, property, MAJOR_VERSION, PATCH_LEVEL)
               ? call_tell(&call, value, version[property])
               : call.status;
}

int cusparseSetStream(void *h, CUstream stream)
{
    struct call call = call_begin(h, 0);
    call.handle.stream = stream;
    return call_update(&call, h, OBJECT_HANDLE, (struct object){.handle = call.handle});
}

int cusparseGetStream(void *h, CUstream *stream)
{
    struct call call = call_begin(h, 0);
    return call_tell_address(&call, (void **)stream, call.handle.stream);
}

int cusparseSetPointerMode(void *h, int mode)
{
    struct call call = call_begin(h, 0);
    call_choice(&call, mode, 0, 1);
    call.handle.has_device_scalars = mode;
    return call_update(&call, h, OBJECT_HANDLE, (struct object){.handle = call.handle});
}

int cusparseGetPointerMode(void *h, int *mode)
{
    struct call call = call_begin(h, 0);
    return call_tell(&call, mode, call.handle.has_device_scalars);
}

#define EMPTY_OBJECT(create, destroy, kind)                                                        \
    int create(void **name)                                                                        \
    {                                                                                              \
        return call_create(&(struct call){0}, name, kind, (struct object){0});                     \
    }                                                                                              \
    int destroy(void *name)                                                                        \
    {                                                                                              \
        return call_destroy(name, kind);                                                           \
    }

EMPTY_OBJECT(cusparseCreateMatDescr, cusparseDestroyMatDescr, OBJECT_SETTINGS)
EMPTY_OBJECT(cusparseCreateBsrsv2Info, cusparseDestroyBsrsv2Info, OBJECT_INFO)
EMPTY_OBJECT(cusparseCreateBsrsm2Info, cusparseDestroyBsrsm2Info, OBJECT_INFO)
EMPTY_OBJECT(cusparseCreateCsrilu02Info, cusparseDestroyCsrilu02Info, OBJECT_INFO)
EMPTY_OBJECT(cusparseCreateCsric02Info, cusparseDestroyCsric02Info, OBJECT_INFO)
EMPTY_OBJECT(cusparseSpGEMM_createDescr, cusparseSpGEMM_destroyDescr, OBJECT_SPGEMM)
EMPTY_OBJECT(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr, OBJECT_SPSV)
EMPTY_OBJECT(cusparseSpSM_createDescr, cusparseSpSM_destroyDescr, OBJECT_SPSM)

#define SETTING(name, setting, most)                                                               \
    int cusparseSetMat##name(void *descr, int value)                                               \
    {                                                                                              \
        struct call call = {0};                                                                    \
        struct object object = call_object(&call, descr, OBJECT_SETTINGS);                         \
        call_choice(&call, value, 0, most);                                                        \
        object.matrix.settings[setting] = value;                                                   \
        return call_update(&call, descr, OBJECT_SETTINGS, object);                                 \
    }                                                                                              \
    unsigned cusparseGetMat##name(void *descr)                                                     \
    {                                                                                              \
        struct object object;                                                                      \
        return object_get(descr, OBJECT_SETTINGS, &object) ? object.matrix.settings[setting] : -1; \
    }

SETTING(Type, MATRIX_SYMMETRY, 3)
SETTING(FillMode, MATRIX_IS_UPPER, 1)
SETTING(DiagType, MATRIX_HAS_UNIT_DIAGONAL, 1)
SETTING(IndexBase, MATRIX_BASE, 1)
