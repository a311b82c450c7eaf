/* Copies and fills of linear memory. Any thread that has a context. */
#ifndef KERF_LIBS_RUNTIME_COPY_H
#define KERF_LIBS_RUNTIME_COPY_H

#include "libs/runtime/driver.h"

/* Whether a copy or a fill is the blocking form or the queued one. */
struct order {
    /* The calls that block on the right default stream, or NULL for the queued form. */
    const struct driver *blocking;
    cudaStream_t stream;
};

static inline struct order blocking(bool per_thread)
{
    return (struct order){.blocking = per_thread ? &driver_per_thread : &driver};
}

static inline struct order queued(cudaStream_t stream)
{
    return (struct order){.stream = stream};
}

/* Calls the driver's `name` or `name`Async, which also takes the stream. */
#define DRIVER_IN_ORDER(order, name, ...)                                                          \
    ((order).blocking ? (cudaError_t)(order).blocking->name(__VA_ARGS__)                           \
                      : DRIVER(name##Async, __VA_ARGS__, (order).stream))

cudaError_t copy_linear(void *to, const void *from, size_t count, enum cudaMemcpyKind kind,
                        struct order order);
cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device, size_t count,
                      struct order order);

/*
 * The address of `count` bytes at `offset` in a variable. `host_kind` is the kind of copy that has
 * the host at the other end.
 */
cudaError_t copy_symbol_range(const void *shadow, size_t count, size_t offset,
                              enum cudaMemcpyKind kind, enum cudaMemcpyKind host_kind,
                              void **pointer);
cudaError_t copy_to_symbol(const void *shadow, const void *from, size_t count, size_t offset,
                           enum cudaMemcpyKind kind, struct order order);
cudaError_t copy_from_symbol(void *to, const void *shadow, size_t count, size_t offset,
                             enum cudaMemcpyKind kind, struct order order);

/* CUDA 12's batches. `*failed` gets SIZE_MAX, which means that no one copy is known to be wrong. */
cudaError_t copy_batch_12(void **to, void **from, size_t *sizes, size_t count,
                          struct cudaMemcpyAttributes *attributes, size_t *starts,
                          size_t attribute_count, size_t *failed, cudaStream_t stream);
cudaError_t copy_3d_batch_12(size_t count, struct cudaMemcpy3DBatchOp *copies, size_t *failed,
                             unsigned long long flags, cudaStream_t stream);

cudaError_t fill_linear(void *to, int value, size_t count, struct order order);
cudaError_t fill_2d(void *to, size_t pitch, int value, size_t width, size_t height,
                    struct order order);
cudaError_t fill_3d(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                    struct order order);

#endif
