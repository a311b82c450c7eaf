/*
 * OpenBLAS and the LAPACK in it, which are opened when first needed. They are called as Fortran
 * calls them: every argument is a pointer, and integers have 32 bits. Any thread.
 *
 *     OPENBLAS('z', "orgqr/ungqr", &m, &n, &k, a, &lda, tau, work, &lwork, &info)
 */
#ifndef KERF_LIBS_OPENBLAS_OPENBLAS_H
#define KERF_LIBS_OPENBLAS_OPENBLAS_H

#include <stdbool.h>

#include "base/macros.h"

enum {
    OPENBLAS_ARGUMENTS_MAX = 28
};

/* A routine in its four types. It is static and not const. */
struct openblas_routine {
    const char *name; /* less the type's letter; "REAL/COMPLEX" where the two differ */
    _Atomic(void *) found[4];
};

/* A symbol, such as "cblas_sdot", for what returns a value. NULL after a message. */
void *openblas_find(const char *symbol);

/* `letter` is 's', 'd', 'c' or 'z'. A character argument has length 1. False after a message. */
bool openblas_call(struct openblas_routine *routine, char letter, const void *const *arguments,
                   size_t count);

#define OPENBLAS(letter, literal_name, ...)                                                        \
    ({                                                                                             \
        static struct openblas_routine routine_ = {.name = (literal_name)};                        \
        const void *arguments_[] = {__VA_ARGS__};                                                  \
        _Static_assert(ARRAY_SIZE(arguments_) <= OPENBLAS_ARGUMENTS_MAX, "too many arguments");    \
        openblas_call(&routine_, letter, arguments_, ARRAY_SIZE(arguments_));                      \
    })

#endif
