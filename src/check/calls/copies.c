/* Every copy and memset, described as a struct transfer. */
#include <stdlib.h>

#include "check/calls/transfer.h"
#include "cuda/copy.h"

static struct transfer of_copy(struct copy copy)
{
    if (copy.malformed)
        return (struct transfer){0};
    return (struct transfer){.to = copy.target, .from = copy.source, .extent = copy.extent};
}

static struct transfer of_fill(struct fill fill)
{
    return (struct transfer){
        .to = {.address = fill.address, .pitch = fill.pitch, .type = CU_MEMORYTYPE_DEVICE},
        .extent = {size_multiply(fill.width, fill.value_size), fill.height, 1},
        .is_memset = true};
}

#define CHECKED(symbol, suffix, name, parameters, arguments, shape, async, on_stream)              \
    WRAP_STREAMED(symbol, suffix, parameters, arguments)                                           \
    {                                                                                              \
        struct transfer transfer = _Generic(shape, struct copy                                     \
                                            : of_copy, default                                     \
                                            : of_fill)(shape);                                     \
        transfer.call = name;                                                                      \
        transfer.is_async = async;                                                                 \
        transfer.stream = driver_stream(on_stream, per_thread);                                    \
        CUresult refusal = transfer_begin(&transfer);                                              \
        return transfer_end(&transfer, refusal ? refusal : real arguments);                        \
    }
CUDA_COPIES(CHECKED)
CUDA_FILLS(CHECKED)

WRAP_STREAMED(cuMemcpyBatchAsync_v2, _ptsz,
              (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count,
               CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count,
               CUstream stream),
              (to, from, sizes, count, attributes, starts, attribute_count, stream))
{
    struct transfer *transfers = to && from && sizes ? calloc(count, sizeof *transfers) : NULL;
    size_t begun = 0;
    CUresult result = CUDA_SUCCESS;
    for (; transfers && begun < count && !result; begun++) {
        struct transfer *transfer = &transfers[begun];
        *transfer = of_copy(
            copy_of_row(place_anywhere(to[begun]), place_anywhere(from[begun]), sizes[begun]));
        transfer->call = "cuMemcpyBatchAsync";
        transfer->is_async = true;
        transfer->stream = driver_stream(stream, per_thread);
        result = transfer_begin(transfer);
    }
    if (!result)
        result = real(to, from, sizes, count, attributes, starts, attribute_count, stream);
    for (size_t i = 0; i < begun; i++)
        transfer_end(&transfers[i], result);
    free(transfers);
    return result;
}
