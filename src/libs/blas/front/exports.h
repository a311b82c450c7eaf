/* What the generated exports stand on. */
#ifndef KERF_LIBS_BLAS_FRONT_EXPORTS_H
#define KERF_LIBS_BLAS_FRONT_EXPORTS_H

#include "base/macros.h"
#include "libs/blas/front/lt.h"
#include "libs/blas/front/refusal.h"
#include "libs/blas/front/routines.h"

#define SERVED(name, call)                                                                         \
    static atomic_flag said = ATOMIC_FLAG_INIT;                                                    \
    int status = call;                                                                             \
    return status == BLAS_NOT_SUPPORTED ? blas_refuse(#name " with these arguments", &said) : status

/* Weak, which is how `kerf doctor` tells it from a call that is served. */
#define UNSERVED(name, is_operation)                                                               \
    EXPORT __attribute__((weak)) int name(void)                                                    \
    {                                                                                              \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        blas_refuse(#name, &said);                                                                 \
        return is_operation ? blas_fail_context() : BLAS_NOT_SUPPORTED;                            \
    }

#endif
