/* Making, setting and reading descriptors, which a client does by itself too. */
#include "libs/blas/lt/descriptors.h"

#include <errno.h>
#include <libs/blas/calls.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "libs/table/handles.h"

void *lt_new(enum lt_kind kind, size_t size)
{
    uint16_t *tag = handles_new(kind, size);
    if (tag)
        *tag = kind;
    return tag;
}

/* The system reads the 8 bytes of a signal mask before it sees that -1 is nothing to do with it. */
static bool is_readable(const void *address)
{
    int saved = errno;
    bool has_read = syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) && errno == EINVAL;
    errno = saved;
    return has_read;
}

/* What this library has not allocated has only its tag to show, and may be freed memory. */
__attribute__((no_sanitize("address", "thread"))) bool lt_is(enum lt_kind kind, const void *object)
{
    return handles_is_live(kind, object) ||
           ((uintptr_t)object % 8 == 0 && is_readable(object) && *(const uint16_t *)object == kind);
}

static const struct lt_attribute *find(enum lt_kind kind, int number)
{
    static const char *const kinds[] = {"matmul", "layout", "preference", "transform", "algorithm"};
    for (const struct lt_attribute *at = lt_attributes; at->size; at++)
        if (at->kind == kind && at->number == number)
            return at;
    DIAG_ONCE("cuBLASLt's %s attribute %d is not supported on this device", kinds[kind - LT_MATMUL],
              number);
    return NULL;
}

int lt_set(enum lt_kind kind, void *object, int attribute, const void *value, size_t size)
{
    const struct lt_attribute *field = find(kind, attribute);
    if (!field)
        return BLAS_NOT_SUPPORTED;
    if (!lt_is(kind, object) || !value || size != field->size)
        return BLAS_INVALID_VALUE;
    memcpy((char *)object + field->offset, value, size);
    return BLAS_SUCCESS;
}

int lt_tell(const void *known, size_t known_size, void *value, size_t size, size_t *written)
{
    /* A size of 0 asks for the size. */
    if (size ? !value || size != known_size : !written)
        return BLAS_INVALID_VALUE;
    if (size)
        memcpy(value, known, size);
    if (written)
        *written = known_size;
    return BLAS_SUCCESS;
}

int lt_get(enum lt_kind kind, const void *object, int attribute, void *value, size_t size,
           size_t *written)
{
    const struct lt_attribute *field = find(kind, attribute);
    if (!field)
        return BLAS_NOT_SUPPORTED;
    return lt_is(kind, object)
               ? lt_tell((const char *)object + field->offset, field->size, value, size, written)
               : BLAS_INVALID_VALUE;
}

static int init(void *room, size_t room_size, const void *initial, size_t size)
{
    if (!room || room_size < size)
        return room ? BLAS_ALLOC_FAILED : BLAS_INVALID_VALUE;
    memcpy(room, initial, size);
    return BLAS_SUCCESS;
}

static int create(void **object, enum lt_kind kind, const void *initial, size_t size)
{
    if (!object)
        return BLAS_INVALID_VALUE;
    *object = lt_new(kind, size);
    return *object ? init(*object, size, initial, size) : BLAS_ALLOC_FAILED;
}

/* The five calls of one kind. The last arguments are the parameters that `initial` uses. */
#define CALLS(name, kind, initial, ...)                                                            \
    int cublasLt##name##Create(void **object, ##__VA_ARGS__)                                       \
    {                                                                                              \
        __auto_type first = initial;                                                               \
        return create(object, kind, &first, sizeof first);                                         \
    }                                                                                              \
    int cublasLt##name##Init_internal(void *object, size_t size, ##__VA_ARGS__)                    \
    {                                                                                              \
        __auto_type first = initial;                                                               \
        return init(object, size, &first, sizeof first);                                           \
    }                                                                                              \
    int cublasLt##name##Destroy(void *object)                                                      \
    {                                                                                              \
        return !object || handles_end(kind, object) ? BLAS_SUCCESS : BLAS_INVALID_VALUE;           \
    }                                                                                              \
    int cublasLt##name##SetAttribute(void *object, int attribute, const void *value, size_t size)  \
    {                                                                                              \
        return lt_set(kind, object, attribute, value, size);                                       \
    }                                                                                              \
    int cublasLt##name##GetAttribute(void *object, int attribute, void *value, size_t size,        \
                                     size_t *written)                                              \
    {                                                                                              \
        return lt_get(kind, object, attribute, value, size, written);                              \
    }

CALLS(MatmulDesc, LT_MATMUL, lt_matmul_of(compute, scale_type), int compute, int scale_type)
CALLS(MatrixLayout, LT_LAYOUT, lt_layout_of(type, rows, columns, step), int type, uint64_t rows,
      uint64_t columns, int64_t step)
CALLS(MatmulPreference, LT_PREFERENCE, lt_preference_of())
CALLS(MatrixTransformDesc, LT_TRANSFORM, lt_transform_of(scale_type), int scale_type)
