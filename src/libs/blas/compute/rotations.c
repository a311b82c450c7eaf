/* Finding the rotation that clears the second of two numbers. Both compute in doubles. */
#include <math.h>

#include "libs/blas/compute/fortran.h"

/* OpenBLAS's own overflows where the squares do. */
static bool rotg(struct run *run)
{
    const struct view *first = &run->views[BLAS_X], *second = &run->views[BLAS_Y];
    double complex a = view_get(first, 0, 0), b = view_get(second, 0, 0), r = b, sine = 1;
    double norm = hypot(cabs(a), cabs(b)), cosine = 0;
    if (!numbers_is_complex(first->type)) {
        bool a_leads = cabs(a) > cabs(b);
        norm = copysign(norm, creal(a_leads ? a : b));
        r = norm;
        cosine = norm == 0 ? 1 : creal(a) / norm;
        sine = norm == 0 ? 0 : creal(b) / norm;
        view_set(second, 0, 0, a_leads || norm == 0 ? sine : cosine == 0 ? 1 : 1 / cosine);
    } else if (a != 0) {
        r = a / cabs(a) * norm;
        cosine = cabs(a) / norm;
        sine = a / cabs(a) * (conj(b) / norm);
    }
    view_set(first, 0, 0, r);
    view_set(&run->views[BLAS_ALPHA], 0, 0, cosine);
    view_set(&run->views[BLAS_BETA], 0, 0, sine);
    return true;
}

static bool rotmg(struct run *run)
{
    static const enum blas_role roles[] = {BLAS_A, BLAS_B, BLAS_X, BLAS_Y};
    double values[4], parameters[5];
    struct view found = view_dense(parameters, 5, 1, CUDA_R_64F);
    view_copy(&found, &run->views[BLAS_ALPHA]);
    for (int i = 0; i < 4; i++) {
        values[i] = creal(view_get(&run->views[roles[i]], 0, 0));
        /* BLAS rescales a weight until it is small, which an infinity never becomes. */
        if (i < 2 && fabs(values[i]) > 0x1p960)
            values[i] = NAN;
    }
    if (!OPENBLAS('d', "rotmg", &values[0], &values[1], &values[2], &values[3], parameters))
        return false;
    for (int i = 0; i < 3; i++)
        view_set(&run->views[roles[i]], 0, 0, values[i]);
    view_copy(&run->views[BLAS_ALPHA], &found);
    return true;
}

run_routine *const rotation_routines[BLAS_ROUTINES] = {[BLAS_ROTG] = rotg, [BLAS_ROTMG] = rotmg};
