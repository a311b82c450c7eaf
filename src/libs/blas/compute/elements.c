/* The routines that go through a matrix element by element. The result may be an operand. */
#include "libs/blas/compute/run.h"

enum {
    /* So many rows at a time keep a transposed operand in the cache. */
    STRIP = 64
};

static bool geam(struct run *run)
{
    struct view a = view_op(run->views[BLAS_A], run->task->trans_a);
    struct view b = view_op(run->views[BLAS_B], run->task->trans_b), c = run->views[BLAS_C];
    for (int64_t top = 0; top < c.rows; top += STRIP) {
        for (int64_t j = 0; j < c.columns; j++) {
            for (int64_t i = top; i < top + STRIP && i < c.rows; i++) {
                double complex sum = a.start ? view_times(run->alpha, view_get(&a, i, j)) : 0;
                view_set(&c, i, j, b.start ? sum + view_times(run->beta, view_get(&b, i, j)) : sum);
            }
        }
    }
    return true;
}

static bool dgmm(struct run *run)
{
    const struct view *a = &run->views[BLAS_A], *x = &run->views[BLAS_X], *c = &run->views[BLAS_C];
    for (int64_t j = 0; j < c->columns; j++)
        for (int64_t i = 0; i < c->rows; i++)
            view_set(c, i, j,
                     view_times(view_get(x, run->task->side ? j : i, 0), view_get(a, i, j)));
    return true;
}

/* LAPACK's own use memcpy, for which operands must not overlap. */
static bool repack(struct run *run)
{
    bool packs = run->task->routine == BLAS_TRTTP;
    for (int64_t j = 0, first = 0; j < run->task->n; j++) {
        struct view column = view_column(&run->views[BLAS_A], j, run->task->fill);
        struct view packed = view_part(run->views[BLAS_X], first, column.rows, 0, 1);
        view_copy(packs ? &packed : &column, packs ? &column : &packed);
        first += column.rows;
    }
    return true;
}

run_routine *const element_routines[BLAS_ROUTINES] = {
    [BLAS_GEAM] = geam, [BLAS_DGMM] = dgmm, [BLAS_TPTTR] = repack, [BLAS_TRTTP] = repack};
