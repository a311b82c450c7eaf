/* Copies. The host's side of each is the worker's own memory, never an address from the wire. */
#include <stdlib.h>
#include <unistd.h>

#include "cuda/copy.h"
#include "remote/calls/slots.h"
#include "remote/worker/staging.h"
#include "remote/worker/tickets.h"

/* In front of a pushed piece: the transfer and the error. */
#define PUSH_HEADER 12
_Static_assert(PUSH_HEADER <= STAGING_HEADROOM, "a piece is sent from where it lies");

/* A copy with the client, a piece at a time through one buffer, in stream order. */
struct transfer {
    uint64_t id;
    struct extent extent;
    /* The piece that the stream has reached. Only its callbacks use it. */
    struct piece piece;
    /* One for each callback that is due, and one for the job. */
    atomic_size_t references;
    uint64_t mirrors_made_before;
    uint8_t *bytes;
};

static bool is_legacy(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY;
}

enum copy_mode {
    TO_DEVICE = 1,
    /* Returns when the host's side may be used again. */
    BLOCKING = 2,
};

static CUresult copy_linear(CUdeviceptr address, void *host, size_t size, CUstream stream,
                            unsigned mode)
{
    if (mode & BLOCKING)
        return mode & TO_DEVICE ? driver.cuMemcpyHtoD_v2(address, host, size)
                                : driver.cuMemcpyDtoH_v2(host, address, size);
    return mode & TO_DEVICE ? driver.cuMemcpyHtoDAsync_v2(address, host, size, stream)
                            : driver.cuMemcpyDtoHAsync_v2(host, address, size, stream);
}

/* Copies between a place on the device and packed bytes here. */
static CUresult copy_packed(struct place place, struct extent extent, void *host, CUstream stream,
                            unsigned mode)
{
    if ((mode & BLOCKING) && !is_legacy(stream)) {
        CUresult result = copy_packed(place, extent, host, stream, mode & ~BLOCKING);
        return result ? result : driver.cuStreamSynchronize(stream);
    }
    if (box_is_contiguous(&place, extent))
        return copy_linear(box_start(&place), host, box_volume(extent), stream, mode);
    struct place packed = box_packed(host, extent);
    place = box_completed(place, extent);
    CUDA_MEMCPY3D copy = mode & TO_DEVICE ? copy_to_cuda(&place, &packed, extent)
                                          : copy_to_cuda(&packed, &place, extent);
    return mode & BLOCKING ? driver.cuMemcpy3D_v2(&copy) : driver.cuMemcpy3DAsync_v2(&copy, stream);
}

CUresult work_remote_write(struct job *job, CUstream stream, struct extent extent,
                           struct place target, struct blob bytes)
{
    if (bytes.size != box_volume(extent))
        return CUDA_ERROR_INVALID_VALUE;
    if (!bytes.size)
        return CUDA_SUCCESS;
    job_pause(job);
    CUresult result =
        copy_packed(target, extent, (void *)bytes.bytes, stream, TO_DEVICE | BLOCKING);
    job_resume(job);
    return result;
}

static void give_staging(CUstream stream, CUresult status, void *buffer)
{
    staging_give(buffer);
}

CUresult work_remote_write_async(struct job *job, CUstream stream, struct extent extent,
                                 struct place target, struct blob bytes)
{
    if (bytes.size != box_volume(extent) || bytes.size > TRANSFER_PIECE)
        return CUDA_ERROR_INVALID_VALUE;
    if (!bytes.size)
        return CUDA_SUCCESS;
    void *buffer = staging_take(job, bytes.size);
    if (!buffer)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(buffer, bytes.bytes, bytes.size);
    CUresult result = copy_packed(target, extent, buffer, stream, TO_DEVICE);
    if (!result)
        return job_after_stream(job, stream, give_staging, buffer);
    staging_give(buffer);
    return result;
}

static CUresult read_piece(struct job *job, CUstream stream, struct place source,
                           struct extent extent, bool is_whole)
{
    struct sink buffer = {service_buffer(worker.service, box_volume(extent)), box_volume(extent)};
    if (!buffer.bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = copy_packed(source, extent, buffer.bytes, stream, BLOCKING);
    if (result)
        service_drop_buffer(worker.service, buffer.bytes);
    else if (is_whole)
        job->answer = buffer;
    else
        service_send_piece(worker.service, job->request, buffer.bytes, buffer.size);
    return result;
}

CUresult work_remote_read(struct job *job, CUstream stream, struct extent extent,
                          struct place source)
{
    if (!job->request->wants_answer)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = CUDA_SUCCESS;
    job_pause(job);
    for (struct piece piece = {0}; !result && box_next(extent, WIRE_PIECE, &piece);)
        result = read_piece(job, stream, box_shift(source, &piece), piece.extent,
                            box_volume(extent) <= WIRE_PIECE);
    job_resume(job);
    return result;
}

/* The client may change the bytes meanwhile, which harms only its own copy. */
CUresult work_remote_pass(struct job *job, CUstream stream, uint32_t to_device, uint64_t number,
                          uint64_t size, CUdeviceptr address)
{
    static struct slots *mapped;
    int file = mapped ? -1 : service_shared_file(worker.service);
    if (file >= 0) {
        mapped = slots_map(file);
        close(file);
    }
    struct slots *slots = mapped;
    if (!slots || size > sizeof *slots->bytes)
        return CUDA_ERROR_INVALID_VALUE;
    struct extent extent = {size, 1, 1};
    job_pause(job);
    CUresult result = size ? copy_packed((struct place){.address = address}, extent,
                                         slots->bytes[number % SLOTS_COUNT], stream,
                                         BLOCKING | (to_device ? TO_DEVICE : 0))
                           : CUDA_SUCCESS;
    atomic_store_explicit(&slots->done, number, memory_order_release);
    job_resume(job);
    return result;
}

CUresult work_remote_copy(struct job *job, CUstream stream, struct extent extent,
                          struct place target, struct place source)
{
    if (!box_volume(extent))
        return CUDA_SUCCESS;
    if (!target.array && !source.array && extent.height == 1 && extent.depth == 1)
        return (job->touches_mirror ? driver.cuMemcpyAsync : driver.cuMemcpyDtoDAsync_v2)(
            box_start(&target), box_start(&source), extent.width, stream);
    target = box_completed(job_typed(target), extent);
    source = box_completed(job_typed(source), extent);
    CUDA_MEMCPY3D copy = copy_to_cuda(&target, &source, extent);
    return driver.cuMemcpy3DAsync_v2(&copy, stream);
}

CUresult work_remote_copy_between(struct job *job, CUstream stream, struct extent extent,
                                  struct place target, CUcontext target_context,
                                  struct place source, CUcontext source_context)
{
    if (!box_volume(extent))
        return CUDA_SUCCESS;
    target = box_completed(target, extent);
    source = box_completed(source, extent);
    CUDA_MEMCPY3D_PEER copy =
        copy_to_peer(copy_to_cuda(&target, &source, extent), target_context, source_context);
    return driver.cuMemcpy3DPeerAsync(&copy, stream);
}

static void release_transfer(CUstream stream, CUresult status, void *data)
{
    struct transfer *transfer = data;
    if (--transfer->references == 0) {
        staging_give(transfer->bytes);
        free(transfer);
    }
}

static void abort_transfer(uint64_t id, CUresult error)
{
    uint8_t notice[PUSH_HEADER];
    wire_put64(notice, id);
    wire_put32(notice + 8, error);
    service_notify(worker.service, NOTICE_PUSH, notice, sizeof notice);
}

static void push_piece(CUstream stream, CUresult status, void *data)
{
    struct transfer *transfer = data;
    if (status) {
        abort_transfer(transfer->id, status);
    } else if (box_next(transfer->extent, TRANSFER_PIECE, &transfer->piece)) {
        uint8_t *notice = transfer->bytes - PUSH_HEADER;
        wire_put64(notice, transfer->id);
        wire_put32(notice + 8, CUDA_SUCCESS);
        service_notify(worker.service, NOTICE_PUSH, notice,
                       PUSH_HEADER + box_volume(transfer->piece.extent));
        /* If the target has become a mirror since, later work must find the piece there. */
        if (transfer->mirrors_made_before != worker.mirrors_made)
            tickets_call_client(NULL);
    }
    release_transfer(stream, status, transfer);
}

static void pull_piece(CUstream stream, CUresult status, void *data)
{
    struct transfer *transfer = data;
    if (transfer->mirrors_made_before != worker.mirrors_made)
        mirrors_publish(&worker.mirrors, PUBLISH_FOR_GRAPHS);
    if (status)
        abort_transfer(transfer->id, status);
    else if (box_next(transfer->extent, TRANSFER_PIECE, &transfer->piece))
        tickets_wait(NOTICE_PULL, transfer->id, status,
                     (struct sink){transfer->bytes, box_volume(transfer->piece.extent)});
    release_transfer(stream, status, transfer);
}

static CUresult add_step(struct job *job, CUstream stream, CUstreamCallback step,
                         struct transfer *transfer)
{
    transfer->references++;
    return job_after_stream(job, stream, step, transfer);
}

static CUresult run_transfer(struct job *job, CUstream stream, uint64_t id, struct extent extent,
                             struct place place, unsigned mode)
{
    size_t size = min_u64(box_volume(extent), TRANSFER_PIECE);
    struct transfer *transfer = malloc(sizeof *transfer);
    uint8_t *bytes = transfer ? staging_share(job, size) : NULL;
    if (!bytes) {
        free(transfer);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *transfer = (struct transfer){.id = id,
                                  .extent = extent,
                                  .references = 1,
                                  .mirrors_made_before = worker.mirrors_made,
                                  .bytes = bytes};
    CUresult result = CUDA_SUCCESS;
    for (struct piece piece = {0}; !result && box_next(extent, TRANSFER_PIECE, &piece);) {
        if (mode & TO_DEVICE)
            result = add_step(job, stream, pull_piece, transfer);
        if (!result)
            result =
                copy_packed(box_shift(place, &piece), piece.extent, transfer->bytes, stream, mode);
        if (!result && !(mode & TO_DEVICE))
            result = add_step(job, stream, push_piece, transfer);
    }
    if (result)
        abort_transfer(id, result);
    /* The last copy to the device must be over before its source is given back. */
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): the job's own reference lasts until here
    if (mode & TO_DEVICE)
        job_after_stream(job, stream, release_transfer, transfer);
    else
        release_transfer(stream, result, transfer);
    return result;
    // NOLINTEND(clang-analyzer-unix.Malloc)
}

CUresult work_remote_push(struct job *job, CUstream stream, uint64_t transfer, struct extent extent,
                          struct place source)
{
    return run_transfer(job, stream, transfer, extent, source, 0);
}

CUresult work_remote_pull(struct job *job, CUstream stream, uint64_t transfer, struct extent extent,
                          struct place target)
{
    return run_transfer(job, stream, transfer, extent, target, TO_DEVICE);
}
