/*
 * Work that the software device does in native code, for the libraries that stand in for NVIDIA's.
 * Such work is a launch of a kernel that the library has bound to a function. So it keeps stream
 * order, is captured in graphs and is charged to its tenant, all as any launch is.
 */
#ifndef KERF_CUDA_NATIVE_H
#define KERF_CUDA_NATIVE_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* What a running operation may ask of its device. Any thread, until the operation returns. */
struct native_device {
    /* Whether a kernel could touch the range, which is not empty and does not wrap. What is allowed
     * stays mapped, at the same address on the host. */
    bool (*allows)(const struct native_device *device, uint64_t address, uint64_t size,
                   bool writing);
    /* Tells a checker of bytes that now have a value. */
    void (*written)(const struct native_device *device, uint64_t address, uint64_t size);
    /* The context has failed or is ending. An operation that waits for others must give up. */
    bool (*is_aborted)(const struct native_device *device);
    /* Without a checker, an operation need not tell what it has written. */
    bool is_checked;
};

/* Runs on a thread of the driver, and must not call it. A failure sticks to the context. */
typedef CUresult native_function(const void *arguments, const struct native_device *device);

/* From now on, a launch of any kernel of `library` calls `function` with the kernel's arguments. */
typedef CUresult native_binder(CUlibrary library, native_function *function);

#endif
