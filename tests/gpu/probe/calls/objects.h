/* What the questions name. The names are short, since each question is a line of a record. */
#ifndef KERF_TESTS_GPU_PROBE_CALLS_OBJECTS_H
#define KERF_TESTS_GPU_PROBE_CALLS_OBJECTS_H

#include "gpu/probe/calls/ask.h"

/* Of `memory`, `pinned` and `host`. */
#define SIZE 4096
#define GRANULE (2 * MIB)
#define BAD_FLAGS 0x40000000
#define PTX_HEAD ".version 7.0\n.target sm_75\n.address_size 64\n"

/* Sound objects of the primary context, which objects_make gives each question afresh. */
extern struct objects {
    CUcontext context;
    CUdeviceptr memory;
    void *pinned, *host;
    /* `stream` and `other` do not wait for the legacy stream. */
    CUstream stream, other, blocking;
    /* `recorded` is complete, and `event` was never recorded. */
    CUevent event, recorded, untimed;
    CUmodule module;
    /* `store` takes an address, and writes a word there. */
    CUfunction nothing, store;
    CUgraph graph;
    CUmemoryPool pool;
} my;

/* Places for results. */
extern struct results {
    int number;
    unsigned flags;
    float real;
    size_t size;
    char text[256];
    void *host;
    CUdeviceptr address;
    CUcontext context;
    CUstream stream;
    CUevent event;
    CUmodule module;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUarray array;
    CUmemoryPool pool;
    CUmemGenericAllocationHandle handle;
} out;

extern const char objects_ptx[];
extern const CUmemAllocationProp on_device;

void objects_make(void);
/* One thread of a kernel. `nothing` ignores the address. */
CUresult launch(CUfunction function, CUstream stream, CUdeviceptr address);

#endif
