/*
 * Memsets and copies. Within or between devices they take device time, as kernels do, but no token.
 * Those to and from the host are left to the copy engines, which hold up no kernel.
 */
#include "base/saturate.h"
#include "cuda/copy.h"
#include "share/hook/work.h"

/* A smaller copy is over too soon to be worth a question to the driver, or the end of a run. */
#define LARGE_BYTES (64 * KIB)

enum transfer_kind {
    TRANSFER_HOST,
    TRANSFER_COPY,
    TRANSFER_FILL,
};

struct transfer {
    enum transfer_kind kind;
    uint64_t bytes;
};

/* The driver knows nothing of pageable memory. A small copy that may be either is charged. */
static bool is_on_host(const struct place *place, uint64_t bytes)
{
    CUmemorytype type = place->type;
    if (type == CU_MEMORYTYPE_UNIFIED && bytes >= LARGE_BYTES &&
        driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, place->address) ==
            CUDA_ERROR_INVALID_VALUE)
        return true;
    return type == CU_MEMORYTYPE_HOST;
}

static struct transfer of_copy(struct copy copy)
{
    uint64_t bytes = copy.malformed ? 0 : box_volume(copy.extent);
    bool with_host = !bytes || is_on_host(&copy.target, bytes) || is_on_host(&copy.source, bytes);
    return (struct transfer){with_host ? TRANSFER_HOST : TRANSFER_COPY, bytes};
}

static struct transfer of_fill(struct fill fill)
{
    return (struct transfer){
        TRANSFER_FILL, size_multiply(size_multiply(fill.width, fill.value_size), fill.height)};
}

/* A batch is charged as a whole where any of it stays on the devices. */
static void add_to_batch(struct transfer *batch, struct place target, struct place source,
                         uint64_t bytes)
{
    if (batch->kind == TRANSFER_HOST)
        batch->kind = of_copy(copy_of_row(target, source, bytes)).kind;
    batch->bytes = size_add(batch->bytes, bytes);
}

static struct transfer of_rows(const CUdeviceptr *targets, const CUdeviceptr *sources,
                               const size_t *sizes, size_t count)
{
    struct transfer batch = {TRANSFER_HOST};
    for (size_t i = 0; targets && sources && sizes && i < count; i++)
        add_to_batch(&batch, place_anywhere(targets[i]), place_anywhere(sources[i]), sizes[i]);
    return batch;
}

static struct place place_of_operand(const CUmemcpy3DOperand *operand)
{
    return operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER ? place_anywhere(operand->op.ptr.ptr)
                                                           : place_in_array(NULL, 0);
}

/* An array's width is in elements, which is near enough for a forecast. */
static struct transfer of_boxes(const CUDA_MEMCPY3D_BATCH_OP *boxes, size_t count)
{
    struct transfer batch = {TRANSFER_HOST};
    for (const CUDA_MEMCPY3D_BATCH_OP *box = boxes; boxes && box < boxes + count; box++)
        add_to_batch(
            &batch, place_of_operand(&box->dst), place_of_operand(&box->src),
            box_volume((struct extent){box->extent.width, box->extent.height, box->extent.depth}));
    return batch;
}

/* Sizes that agree in their top four bits share a forecast. */
static uint64_t key_of(struct transfer transfer)
{
    int dropped = 60 - __builtin_clzll(transfer.bytes | LARGE_BYTES);
    return forecast_key((const void *)(uintptr_t)transfer.kind,
                        transfer.bytes >> dropped << dropped);
}

static CUresult transfer_begin(struct transfer transfer, CUstream stream,
                               struct governor_ticket *ticket)
{
    if (transfer.kind != TRANSFER_HOST)
        return work_begin(&(struct governor_launch){.stream = stream, .key = key_of(transfer)},
                          ticket);
    if (transfer.bytes >= LARGE_BYTES)
        work_interrupt(stream);
    else if (stream != CU_STREAM_LEGACY)
        work_interrupt(CU_STREAM_PER_THREAD); /* which ends only the runs of legacy streams */
    return CUDA_SUCCESS;
}

/* The body of a wrapper. */
#define TRANSFER(call, transfer, on_stream)                                                        \
    struct governor_ticket ticket = {0};                                                           \
    CUresult result = work_is_watched()                                                            \
                          ? transfer_begin(transfer, entry_stream(entry, on_stream), &ticket)      \
                          : CUDA_SUCCESS;                                                          \
    if (!result)                                                                                   \
        result = call;                                                                             \
    governor_after(&ticket, !result);                                                              \
    return result

#define WRAP_TRANSFER(symbol, suffix, parameters, arguments, transfer, on_stream)                  \
    WRAP_BOTH_UNLESS(!work_is_watched(), symbol, suffix, parameters, arguments)                    \
    {                                                                                              \
        TRANSFER(next arguments, transfer, on_stream);                                             \
    }

#define COPY(symbol, suffix, name, parameters, arguments, copy, async, on_stream)                  \
    WRAP_TRANSFER(symbol, suffix, parameters, arguments, of_copy(copy), on_stream)
#define FILL(symbol, suffix, name, parameters, arguments, fill, async, on_stream)                  \
    WRAP_TRANSFER(symbol, suffix, parameters, arguments, of_fill(fill), on_stream)
CUDA_COPIES(COPY)
CUDA_FILLS(FILL)

#define ROWS CUdeviceptr *targets, CUdeviceptr *sources, size_t *sizes, size_t count
#define RULES CUmemcpyAttributes *rules, size_t *starts, size_t rule_count

WRAP_TRANSFER(cuMemcpyBatchAsync, _ptsz, (ROWS, RULES, size_t *failed, CUstream stream),
              (targets, sources, sizes, count, rules, starts, rule_count, failed, stream),
              of_rows(targets, sources, sizes, count), stream)
WRAP_TRANSFER(cuMemcpyBatchAsync_v2, _ptsz, (ROWS, RULES, CUstream stream),
              (targets, sources, sizes, count, rules, starts, rule_count, stream),
              of_rows(targets, sources, sizes, count), stream)
WRAP_TRANSFER(cuMemcpy3DBatchAsync, _ptsz,
              (size_t count, CUDA_MEMCPY3D_BATCH_OP *boxes, size_t *failed,
               unsigned long long flags, CUstream stream),
              (count, boxes, failed, flags, stream), of_boxes(boxes, count), stream)
WRAP_TRANSFER(cuMemcpy3DBatchAsync_v2, _ptsz,
              (size_t count, CUDA_MEMCPY3D_BATCH_OP *boxes, unsigned long long flags,
               CUstream stream),
              (count, boxes, flags, stream), of_boxes(boxes, count), stream)

/* The versions from before CUDA 3.2 that need no 32-bit address, and so still work. */
WRAP(cuMemcpyAtoA, (CUarray target, unsigned to, CUarray source, unsigned from, unsigned bytes),
     (target, to, source, from, bytes))
{
    TRANSFER(next(target, to, source, from, bytes), ((struct transfer){TRANSFER_COPY, bytes}),
             NULL);
}

#define WRAP_OLD_WITH_HOST(name, on_stream, parameters, arguments)                                 \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        TRANSFER(next arguments, ((struct transfer){TRANSFER_HOST, bytes}), on_stream);            \
    }

WRAP_OLD_WITH_HOST(cuMemcpyHtoA, NULL,
                   (CUarray array, unsigned at, const void *host, unsigned bytes),
                   (array, at, host, bytes))
WRAP_OLD_WITH_HOST(cuMemcpyAtoH, NULL, (void *host, CUarray array, unsigned at, unsigned bytes),
                   (host, array, at, bytes))
WRAP_OLD_WITH_HOST(cuMemcpyHtoAAsync, stream,
                   (CUarray array, unsigned at, const void *host, unsigned bytes, CUstream stream),
                   (array, at, host, bytes, stream))
WRAP_OLD_WITH_HOST(cuMemcpyAtoHAsync, stream,
                   (void *host, CUarray array, unsigned at, unsigned bytes, CUstream stream),
                   (host, array, at, bytes, stream))
