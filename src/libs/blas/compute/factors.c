/*
 * The batched factorisations and solvers. LAPACK gets pivots only from a buffer of ours, since it
 * follows them unchecked and a kernel could change the program's meanwhile.
 */
#include "base/diag.h"
#include "libs/blas/compute/fortran.h"

enum {
    /* For each column, enough room for LAPACK's blocked code. */
    WORK_ROWS = 64
};

static bool tell(const struct run *run, int info)
{
    if (run->views[BLAS_INFO].start)
        view_set(&run->views[BLAS_INFO], 0, 0, info);
    return true;
}

/* Counted from 1. 0 where there is none. */
static int first_zero(const struct view *triangle)
{
    for (int i = 0; i < triangle->columns; i++)
        if (view_get(triangle, i, i) == 0)
            return i + 1;
    return 0;
}

/* The program's pivots, or those that exchange nothing. The start is NULL after a message. */
static struct view take_pivots(struct run *run)
{
    const struct view *given = &run->views[BLAS_PIVOTS];
    struct view pivots = run_buffer(run, RUN_SCRATCH, run->task->n, 1, CUDA_R_32I);
    for (int i = 0; pivots.start && i < pivots.rows; i++) {
        int pivot = given->start ? *(volatile int *)view_at(given, i, 0) : i + 1;
        *(int *)view_at(&pivots, i, 0) = pivot;
        if (pivot < 1 || pivot > pivots.rows) {
            diag("%s was given the pivot %d, but its matrix has the rows 1 to %d", run->task->name,
                 pivot, (int)pivots.rows);
            pivots.start = NULL;
        }
    }
    return pivots;
}

/* LAPACK always pivots. */
static bool factor_in_order(const struct run *run, struct view a)
{
    for (int64_t i = 0, rest = a.rows - 1; rest > 0; i++, rest--) {
        struct view below = view_part(a, i + 1, rest, i, 1);
        double complex pivot = view_get(&a, i, i);
        for (int64_t row = 0; pivot != 0 && row < rest; row++)
            view_set(&below, row, 0, view_get(&below, row, 0) / pivot);
        if (!CALL("ger/geru", INTEGER(rest), INTEGER(rest), NUMBER(-1), VECTOR(below),
                  MATRIX(view_part(a, i, 1, i + 1, rest)),
                  MATRIX(view_part(a, i + 1, rest, i + 1, rest))))
            return false;
    }
    return true;
}

static bool factor(struct run *run, struct view a, struct view *pivots)
{
    *pivots = run_buffer(run, RUN_SCRATCH, a.rows, 1, CUDA_R_32I);
    return pivots->start &&
           CALL("getrf", INTEGER(a.rows), INTEGER(a.rows), MATRIX(a), pivots->start, INTEGER(0));
}

static bool getrf(struct run *run)
{
    struct view a = run->views[BLAS_A], pivots;
    if (!run->views[BLAS_PIVOTS].start)
        return factor_in_order(run, a) && tell(run, first_zero(&a));
    if (!factor(run, a, &pivots))
        return false;
    view_copy(&run->views[BLAS_PIVOTS], &pivots);
    return tell(run, first_zero(&a));
}

static bool solve(const struct run *run, struct view a, struct view pivots, struct view b)
{
    return pivots.start && CALL("getrs", TRANS, INTEGER(b.rows), INTEGER(b.columns), MATRIX(a),
                                pivots.start, MATRIX(b), INTEGER(0));
}

static bool getrs(struct run *run)
{
    return solve(run, run->views[BLAS_A], take_pivots(run), run->views[BLAS_B]);
}

static bool invert(const struct run *run, struct view a, struct view pivots)
{
    const struct view *c = &run->views[BLAS_C];
    view_scale(c, 0, BLAS_FULL);
    for (int64_t i = 0; i < c->rows; i++)
        view_set(c, i, i, 1);
    return solve(run, a, pivots, *c) && tell(run, first_zero(&a));
}

static bool getri(struct run *run)
{
    return run->task->n ? invert(run, run->views[BLAS_A], take_pivots(run)) : tell(run, 0);
}

static bool matinv(struct run *run)
{
    int64_t n = run->task->n;
    if (!n)
        return tell(run, 0);
    struct view a = run_buffer(run, RUN_MORE_SCRATCH, n, n, run->task->working), pivots;
    if (a.start)
        view_copy(&a, &run->views[BLAS_A]);
    return a.start && factor(run, a, &pivots) && invert(run, a, pivots);
}

/* Its rows are what LAPACK is told of. */
static struct view workspace(struct run *run)
{
    uint64_t columns = max_u64(run->task->n, run->views[BLAS_C].columns);
    uint64_t count = min_u64(WORK_ROWS, run->task->m) * columns + WORK_ROWS * (WORK_ROWS + 1);
    return run_buffer(run, RUN_MORE_SCRATCH, min_u64(count, INT_MAX), 1, run->task->working);
}

static bool reflect(struct run *run, struct view factors)
{
    struct view a = run->views[BLAS_A], work = workspace(run);
    return factors.start && work.start &&
           CALL("geqrf", INTEGER(a.rows), INTEGER(a.columns), MATRIX(a), factors.start, work.start,
                INTEGER(work.rows), INTEGER(0));
}

static bool geqrf(struct run *run)
{
    return reflect(run, run->views[BLAS_X]);
}

/* LAPACK's own gels would leave a scaled R, and calls a matrix of zeros regular. */
static bool gels(struct run *run)
{
    struct view a = run->views[BLAS_A], c = run->views[BLAS_C];
    if (!a.start)
        return tell(run, 0);
    struct view factors = run_buffer(run, RUN_SCRATCH, a.columns, 1, a.type);
    if (!reflect(run, factors))
        return false;
    struct view work = workspace(run);
    const int *n = INTEGER(a.columns), *sides = INTEGER(c.columns);
    return tell(run, first_zero(&a)) &&
           (!c.start ||
            (CALL("ormqr/unmqr", "L", numbers_is_complex(a.type) ? "C" : "T", INTEGER(a.rows),
                  sides, n, MATRIX(a), factors.start, MATRIX(c), work.start, INTEGER(work.rows),
                  INTEGER(0)) &&
             CALL("trsm", "L", "U", "N", "N", n, sides, NUMBER(1), MATRIX(a), MATRIX(c))));
}

run_routine *const factor_routines[BLAS_ROUTINES] = {
    [BLAS_GETRF] = getrf,   [BLAS_GETRS] = getrs, [BLAS_GETRI] = getri,
    [BLAS_MATINV] = matinv, [BLAS_GEQRF] = geqrf, [BLAS_GELS] = gels,
};
