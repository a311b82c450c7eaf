/* What the generated exports stand on. */
#ifndef KERF_LIBS_BLAS_FRONT_EXPORTS_H
#define KERF_LIBS_BLAS_FRONT_EXPORTS_H

#include "base/diag.h"
#include "libs/blas/front/lt.h"
#include "libs/blas/front/routines.h"

/* Weak, which is how `kerf doctor` tells it from a call that is served. */
#define UNSERVED(name)                                                                             \
    EXPORT __attribute__((weak)) int name(void)                                                    \
    {                                                                                              \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        return blas_unserved(#name, &said);                                                        \
    }

static __attribute__((noinline)) int blas_unserved(const char *name, atomic_flag *said)
{
    if (!atomic_flag_test_and_set(said))
        diag("%s is not supported on this device; it needs NVIDIA's driver (--device native)",
             name);
    return BLAS_NOT_SUPPORTED;
}

#endif
