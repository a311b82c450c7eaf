/* The products whose sums may be far longer than their results are large. */
#include <math.h>

#include "libs/blas/compute/fortran.h"

enum {
    PIECE_LEAST = 4096,
    PANEL_COLUMNS = 128
};

/*
 * A GPU adds a long sum up as a tree. OpenBLAS may add one term after another, and a float then
 * drifts by whole per cents. So it is given pieces of about the root of the sum's length.
 */
static int64_t piece_at(int64_t first, int64_t terms)
{
    return min_u64(max_u64(PIECE_LEAST, (uint64_t)sqrt((double)terms)), terms - first);
}

/* "R", for conjugated and not transposed, is OpenBLAS's own. */
static const char *op_of(const struct view *view)
{
    return &"TCNR"[2 * view_is_by_columns(view) + view->is_conjugated];
}

static struct view stored(struct view view)
{
    return view_is_by_columns(&view) ? view : view_op(view, BLAS_OP_T);
}

static bool add_terms(struct run *run, const struct view *d, double complex alpha, struct view a,
                      struct view b, double complex beta)
{
    struct view left = stored(a), right = stored(b);
    if (d->columns > 1 || b.is_conjugated)
        return CALL("gemm", op_of(&a), op_of(&b), INTEGER(d->rows), INTEGER(d->columns),
                    INTEGER(a.columns), NUMBER(alpha), MATRIX(left), MATRIX(right), NUMBER(beta),
                    MATRIX(*d));
    /* The complex gemv loads one element more, which in a row lies a whole column on. */
    if (numbers_is_complex(b.type) && run->task->routine != BLAS_GEMV) {
        struct view given = b;
        if (!(b = run_buffer(run, RUN_MORE_SCRATCH, b.rows, 1, b.type)).start)
            return false;
        view_copy(&b, &given);
    }
    view_scale(d, beta, BLAS_FULL);
    return CALL("gemv", op_of(&a), INTEGER(left.rows), INTEGER(left.columns), NUMBER(alpha),
                MATRIX(left), VECTOR(b), NUMBER(1), VECTOR(*d));
}

bool run_multiply(struct run *run, struct view d, double complex alpha, struct view a,
                  struct view b, double complex beta)
{
    if (!view_is_by_columns(&d))
        return run_multiply(run, view_op(d, BLAS_OP_T), alpha, view_op(b, BLAS_OP_T),
                            view_op(a, BLAS_OP_T), beta);
    if (!a.start || !b.start) {
        view_scale(&d, beta, BLAS_FULL);
        return true;
    }
    for (int64_t first = 0, count; first < a.columns; first += count) {
        count = piece_at(first, a.columns);
        if (!add_terms(run, &d, alpha, view_part(a, 0, a.rows, first, count),
                       view_part(b, first, count, 0, b.columns), first ? 1 : beta))
            return false;
    }
    return true;
}

static bool gemv(struct run *run)
{
    return run_multiply(run, run->views[BLAS_Y], run->alpha,
                        view_op(run->views[BLAS_A], run->task->trans_a), run->views[BLAS_X],
                        run->beta);
}

static bool gemm(struct run *run)
{
    return run_multiply(run, run->views[BLAS_C], run->alpha,
                        view_op(run->views[BLAS_A], run->task->trans_a),
                        view_op(run->views[BLAS_B], run->task->trans_b), run->beta);
}

/* So many terms of a factor of a rank update, as they lie in memory. */
static struct view terms_of(const struct run *run, enum blas_role role, int64_t first,
                            int64_t count)
{
    int64_t n = run->task->n;
    return run->task->trans_a ? view_part(run->views[role], first, count, 0, n)
                              : view_part(run->views[role], 0, n, first, count);
}

static bool add_rank(const struct run *run, int op, int64_t first, int64_t count)
{
    struct view a = terms_of(run, BLAS_A, first, count), b = terms_of(run, BLAS_B, first, count);
#define BEFORE                                                                                     \
    UPLO, &"NTC"[run->task->trans_a ? op : 0], INTEGER(run->task->n), INTEGER(count),              \
        NUMBER(run->alpha), MATRIX(a)
#define AFTER NUMBER(1), MATRIX(run->views[BLAS_C])
    if (!b.start)
        return op == BLAS_OP_T ? CALL("syrk", BEFORE, AFTER) : CALL("herk", BEFORE, AFTER);
    return op == BLAS_OP_T ? CALL("syr2k", BEFORE, MATRIX(b), AFTER)
                           : CALL("her2k", BEFORE, MATRIX(b), AFTER);
}

/* BLAS has no triangle of a general product, so this makes panels and keeps a part of each. */
static bool add_triangle(struct run *run, int op)
{
    int64_t n = run->task->n, k = run->task->k;
    bool is_lower = run->task->fill == BLAS_LOWER;
    struct view a = view_op(run->views[BLAS_A], run->task->trans_a ? op : BLAS_OP_N);
    struct view b = view_op(run->views[BLAS_B], run->task->trans_a ? BLAS_OP_N : op);
    for (int64_t first = 0; first < n; first += PANEL_COLUMNS) {
        int64_t count = min_u64(PANEL_COLUMNS, n - first), top = is_lower ? first : 0;
        int64_t rows = is_lower ? n - first : first + count;
        struct view c = view_part(run->views[BLAS_C], top, rows, first, count);
        struct view panel = run_buffer(run, RUN_SCRATCH, rows, count, c.type);
        if (!panel.start || !run_multiply(run, panel, run->alpha, view_part(a, top, rows, 0, k),
                                          view_part(b, 0, k, first, count), 0))
            return false;
        for (int64_t j = 0; j < count; j++)
            for (int64_t i = is_lower ? j : 0; i < (is_lower ? rows : first + j + 1); i++)
                view_set(&c, i, j, view_get(&c, i, j) + view_get(&panel, i, j));
    }
    return true;
}

static bool update_rank(struct run *run)
{
    enum blas_routine routine = run->task->routine;
    bool is_hermitian = routine == BLAS_HERK || routine == BLAS_HER2K || routine == BLAS_HERKX;
    int op = is_hermitian ? BLAS_OP_C : BLAS_OP_T;
    const struct view *c = &run->views[BLAS_C];
    int64_t terms = run->views[BLAS_A].start ? run->task->k : 0;
    bool is_done = true;
    view_scale(c, run->beta, run->task->fill);
    if (routine == BLAS_SYRKX || routine == BLAS_HERKX)
        is_done = !terms || add_triangle(run, op);
    else
        for (int64_t first = 0; first < terms && is_done; first += piece_at(first, terms))
            is_done = add_rank(run, op, first, piece_at(first, terms));
    for (int64_t i = 0; is_hermitian && (terms || run->beta != 1) && i < c->rows; i++)
        view_set(c, i, i, creal(view_get(c, i, i)));
    return is_done;
}

run_routine *const product_routines[BLAS_ROUTINES] = {
    [BLAS_GEMV] = gemv, [BLAS_GEMM] = gemm, [BLAS_SYRK... BLAS_HERKX] = update_rank};
