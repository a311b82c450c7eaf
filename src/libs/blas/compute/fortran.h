/* A run's values as the arguments of a Fortran routine. All of these expect a `run`. */
#ifndef KERF_LIBS_BLAS_COMPUTE_FORTRAN_H
#define KERF_LIBS_BLAS_COMPUTE_FORTRAN_H

#include <string.h>

#include "libs/blas/compute/run.h"
#include "libs/openblas/openblas.h"

static inline void *fortran_number(double complex *room, int type, double complex value)
{
    if (type == CUDA_R_32F || type == CUDA_C_32F)
        memcpy(room, &(float complex){value}, sizeof(float complex));
    else
        *room = value;
    return room;
}

#define CALL(name, ...) OPENBLAS(run->letter, name, __VA_ARGS__)

#define INTEGER(value) (&(int){(int)(value)})
/* It also serves as a real scalar of a complex routine, which reads only the first part. */
#define NUMBER(value) fortran_number(&(double complex){0}, run->task->working, value)
#define MATRIX(view) (view).start, INTEGER((view).across)
#define VECTOR(view) (view).start, INTEGER((view).down)

#define SIDE (&"LR"[run->task->side])
#define UPLO (&"LU"[run->task->fill])
#define TRANS (&"NTC"[run->task->trans_a])
#define DIAG (&"NU"[run->task->diagonal])

#endif
