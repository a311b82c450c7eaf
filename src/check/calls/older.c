/* Older versions of calls. A driver would turn them into the newest out of the checker's sight. */
#include <limits.h>

#include "cuda/symbols.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these define functions
#define SAME(symbol, parameters, arguments)                                                        \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return symbol##_v2 arguments;                                                              \
    }

#define BATCH(suffix)                                                                              \
    CUresult cuMemcpyBatchAsync##suffix(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,         \
                                        size_t count, CUmemcpyAttributes *attributes,              \
                                        size_t *starts, size_t start_count, size_t *failed,        \
                                        CUstream stream)                                           \
    {                                                                                              \
        if (failed)                                                                                \
            *failed = SIZE_MAX;                                                                    \
        return cuMemcpyBatchAsync_v2##suffix(to, from, sizes, count, attributes, starts,           \
                                             start_count, stream);                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

SAME(cuCtxDestroy, (CUcontext context), (context))
SAME(cuDevicePrimaryCtxRelease, (CUdevice device), (device))
SAME(cuDevicePrimaryCtxReset, (CUdevice device), (device))
SAME(cuGraphAddNode,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count,
      CUgraphNodeParams *params),
     (node, graph, after, NULL, count, params))
SAME(cuIpcOpenMemHandle, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
     (address, handle, flags))
SAME(cuMemAllocHost, (void **start, unsigned size), (start, size))
SAME(cuMemHostRegister, (void *start, size_t size, unsigned flags), (start, size, flags))
SAME(cuMemcpyAtoA, (CUarray to, unsigned to_at, CUarray from, unsigned from_at, unsigned size),
     (to, to_at, from, from_at, size))
SAME(cuMemcpyAtoH, (void *to, CUarray from, unsigned at, unsigned size), (to, from, at, size))
SAME(cuMemcpyAtoHAsync, (void *to, CUarray from, unsigned at, unsigned size, CUstream stream),
     (to, from, at, size, stream))
SAME(cuMemcpyHtoA, (CUarray to, unsigned at, const void *from, unsigned size), (to, at, from, size))
SAME(cuMemcpyHtoAAsync, (CUarray to, unsigned at, const void *from, unsigned size, CUstream stream),
     (to, at, from, size, stream))
BATCH()
BATCH(_ptsz)

CUresult cuMemGetInfo(unsigned *free, unsigned *total)
{
    size_t wide_free, wide_total;
    CUresult result = cuMemGetInfo_v2(&wide_free, &wide_total);
    if (!result && free)
        *free = wide_free < UINT_MAX ? wide_free : UINT_MAX;
    if (!result && total)
        *total = wide_total < UINT_MAX ? wide_total : UINT_MAX;
    return result;
}
