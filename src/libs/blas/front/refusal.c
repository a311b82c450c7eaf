#include "libs/blas/front/refusal.h"

#include "base/diag.h"
#include "libs/blas/front/submit.h"

#define TRAP_KERNEL "unsupported_cublas_operation"

static const char trap_text[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                                ".visible .entry " TRAP_KERNEL "()\n{\n    trap;\n}\n";

int blas_refuse(const char *what, atomic_flag *said)
{
    if (!atomic_flag_test_and_set(said))
        diag("%s is not supported on this device; it needs NVIDIA's driver (--device native)",
             what);
    return BLAS_NOT_SUPPORTED;
}

/* The module and the stream end with the context, which is of no more use. */
int blas_fail_context(void)
{
    CUmodule module;
    CUfunction trap;
    CUstream stream;
    if (!blas_start() && !blas_driver.cuModuleLoadData(&module, trap_text) &&
        !blas_driver.cuModuleGetFunction(&trap, module, TRAP_KERNEL) &&
        !blas_driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) &&
        !blas_driver.cuLaunchKernel(trap, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL))
        blas_driver.cuStreamSynchronize(stream);
    return BLAS_NOT_SUPPORTED;
}
