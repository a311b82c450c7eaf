#include "cuda/arguments.h"

#include <string.h>

bool arguments_in_extra(void **extra, struct packed_arguments *packed)
{
    const size_t *size = NULL;
    *packed = (struct packed_arguments){0};
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed->bytes = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return false;
    }
    packed->size = size && packed->bytes ? *size : 0;
    return true;
}

CUresult arguments_copy_extra(void **extra, void *arguments, size_t size)
{
    struct packed_arguments packed;
    if (!arguments_in_extra(extra, &packed) || packed.size < size)
        return CUDA_ERROR_INVALID_VALUE;
    if (size && packed.bytes)
        memcpy(arguments, packed.bytes, size);
    return CUDA_SUCCESS;
}
