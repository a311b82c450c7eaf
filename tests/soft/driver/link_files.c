/* Links the object file and the archive that are named, and prints what their kernel makes of 30.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/exports/driver.h"

static void must(CUresult result)
{
    if (result != CUDA_SUCCESS)
        exit(result % 255 + 1);
}

int main(int argc, char **argv)
{
    CUcontext context;
    CUlinkState linker;
    CUmodule module;
    CUfunction apply;
    CUdeviceptr word;
    void *linked;
    int value;
    if (argc != 3)
        return 2;
    must(cuInit(0));
    must(cuDevicePrimaryCtxRetain(&context, 0));
    must(cuCtxSetCurrent(context));
    must(cuLinkCreate(0, NULL, NULL, &linker));
    must(cuLinkAddFile(linker, CU_JIT_INPUT_OBJECT, argv[1], 0, NULL, NULL));
    must(cuLinkAddFile(linker, CU_JIT_INPUT_LIBRARY, argv[2], 0, NULL, NULL));
    must(cuLinkComplete(linker, &linked, NULL));
    must(cuModuleLoadData(&module, linked));
    must(cuModuleGetFunction(&apply, module, "_Z5applyPi"));
    must(cuMemAlloc(&word, sizeof value));
    must(cuMemsetD32(word, 30, 1));
    must(cuLaunchKernel(apply, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL));
    must(cuMemcpyDtoH(&value, word, sizeof value));
    printf("%d\n", value);
    return 0;
}
