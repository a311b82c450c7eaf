/* Saying no. Both of these return BLAS_NOT_SUPPORTED. Any thread. */
#ifndef KERF_LIBS_BLAS_FRONT_REFUSAL_H
#define KERF_LIBS_BLAS_FRONT_REFUSAL_H

#include <stdatomic.h>

/* Names `what` on stderr, unless `said` is set already. */
int blas_refuse(const char *what, atomic_flag *said);

/*
 * For an operation that NVIDIA's library would always perform. Callers such as MAGMA look neither
 * at its status nor at that of their own waits, so the context gets an error that sticks.
 */
int blas_fail_context(void);

#endif
