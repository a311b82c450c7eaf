/* A green context on a part of device 0. Include it after the header that defines OK. */
#ifndef KERF_TESTS_SUPPORT_GREEN_H
#define KERF_TESTS_SUPPORT_GREEN_H

struct green {
    CUgreenCtx handle;
    CUcontext context;
    CUstream stream;
};

static inline struct green new_green(void)
{
    CUdevResource all, half;
    CUdevResourceDesc description;
    struct green green;
    OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(&half, &(unsigned){1}, &all, NULL, 0, 3));
    OK(cuDevResourceGenerateDesc(&description, &half, 1));
    OK(cuGreenCtxCreate(&green.handle, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&green.context, green.handle));
    OK(cuGreenCtxStreamCreate(&green.stream, green.handle, CU_STREAM_NON_BLOCKING, 0));
    return green;
}

#endif
