/* Runs a BLAS task on the software device, whose addresses are the host's. Any thread. */
#ifndef KERF_LIBS_BLAS_DEVICE_EXECUTE_H
#define KERF_LIBS_BLAS_DEVICE_EXECUTE_H

#include <cuda.h>

#include "libs/blas/task.h"

/* The device's memory. What it allows must stay mapped until blas_execute returns. */
struct blas_memory {
    /* The size is not 0, and the range does not wrap. */
    bool (*allows)(void *context, uint64_t address, uint64_t size, bool writing);
    /* Tells a checker of bytes that now have a value. May be NULL. */
    void (*written)(void *context, uint64_t address, uint64_t size);
    void *context;
};

/* `arguments` are those of a launch of BLAS_KERNEL, and are not trusted. A failure has said why. */
CUresult blas_execute(const void *arguments, const struct blas_memory *memory);

#endif
