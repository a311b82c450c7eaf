/*
 * How a library of the software device queues its work: as plain data, which a function of the
 * library gets when the stream is there. A graph may run it many times, long after the call, so the
 * data points to nothing on the host that can end. Any thread.
 */
#ifndef KERF_LIBS_OPERATION_OPERATION_H
#define KERF_LIBS_OPERATION_OPERATION_H

#include <stddef.h>

#include "cuda/native.h"

enum {
    OPERATION_SIZE_MAX = 4096
};

/* One kind of work. It is static and not const. */
struct operation {
    const char *name; /* a C identifier, which logs and profiles show as the kernel's */
    size_t size;      /* of its arguments */
    native_function *run;
    _Atomic(CUkernel) kernel;
};

/* Loads the driver, and gives a thread without a context the first device's, as the runtime does.
 */
CUresult operation_start(void);

/* Copies the arguments, and queues the work in the current context. */
CUresult operation_queue(struct operation *operation, const void *arguments, CUstream stream);

/* Also waits for the stream, so these arguments may point to the caller's own memory. */
CUresult operation_finish(struct operation *operation, const void *arguments, CUstream stream);

/*
 * For a call that NVIDIA documents to wait for the device, as destroying a handle does. It makes no
 * context, and leaves an error to the program's own next wait.
 */
void operation_wait_for_context(void);

/* Makes the context's next wait fail, for callers that ignore a library's status. */
void operation_fail_context(void);

/* `count` elements of `unit` bytes each. */
struct operand {
    const char *what; /* as a message names it, such as "a cuFFT call's input" */
    uint64_t address, count;
    unsigned unit;
    bool is_written;
};

/* Whether a running operation may touch the operand. A failure has said why. */
CUresult operation_check(const struct native_device *device, struct operand operand);

#endif
