/* Runs the worker's handlers in this process, with no connection. One thread at a time. */
#ifndef KERF_TESTS_REMOTE_WORKER_RIG_H
#define KERF_TESTS_REMOTE_WORKER_RIG_H

#include "remote/worker/worker.h"

struct rig_answer {
    int count;
    enum wire_fault fault;
    CUresult result;
    size_t size;
    /* The start of the data. */
    uint8_t data[4096];
};

/* What the last request got. */
extern struct rig_answer rig_answer;

/* The handler sees a copy of exactly `size` bytes. Returns the CUDA error. */
CUresult rig_send(uint32_t function, bool wants_answer, const void *params, size_t size);

/* Sends a request whose parameters are all u64. */
#define RIG_ASK(function, ...)                                                                     \
    rig_send(function, true, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* The basic requests. The first returns 0 on failure; the second sends zeros to the device. */
CUdeviceptr rig_malloc(uint64_t size);
CUresult rig_memcpy(uint64_t target, uint64_t source, uint64_t size, uint32_t kind);

#endif
