#include "libs/blas/device/openblas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#include "base/diag.h"

#define PIECE_LEAST 4096
/* The pieces of a dot product are added as doubles, so they can be short. */
#define DOT_PIECE 512

#define ROUTINES(X) X(gemm) X(gemv) X(dot) X(axpy) X(trsm)

static struct {
#define MEMBERS(name)                                                                              \
    __typeof__(cblas_s##name) *s##name;                                                            \
    __typeof__(cblas_d##name) *d##name;
    ROUTINES(MEMBERS)
#undef MEMBERS
    bool loaded;
} blas;

static void load(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    blas.loaded = library;
#define LOAD(name)                                                                                 \
    blas.loaded = blas.loaded && (blas.s##name = dlsym(library, "cblas_s" #name)) &&               \
                  (blas.d##name = dlsym(library, "cblas_d" #name));
    ROUTINES(LOAD)
#undef LOAD
    if (!blas.loaded)
        diag("cuBLAS on the software device needs OpenBLAS: %s; install libopenblas0", dlerror());
}

bool openblas_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return blas.loaded;
}

/* The two arguments that stand for an operand. A negative increment walks a vector backwards. */
#define OPERAND(role)                                                                              \
    (void *)views[role].start,                                                                     \
        (int)(task->operands[role].step < 0 ? -views[role].step : views[role].step)
#define CALL(name, ...)                                                                            \
    (views[BLAS_D].type == CUDA_R_64F ? blas.d##name(__VA_ARGS__) : blas.s##name(__VA_ARGS__))

static CBLAS_TRANSPOSE transpose(const struct blas_task *task, enum blas_role role)
{
    return task->operands[role].op == BLAS_OP_N ? CblasNoTrans : CblasTrans;
}

static void scale(const struct view *view, double factor, bool zero_clears)
{
    for (int64_t column = 0; column < view->columns; column++)
        for (int64_t row = 0, at = column * view->step; row < view->rows; row++, at++)
            view_set(view, at, zero_clears && factor == 0 ? 0 : factor * view_get(view, at));
}

/* Terms `first` to `first + count` of a vector, which a negative increment has from its end. */
static void cut_vector(struct view *view, bool is_backwards, int64_t first, int64_t count)
{
    int64_t skipped = is_backwards ? view->columns - first - count : first;
    view->start += skipped * view->step * blas_type_size(view->type);
}

static void cut_matrix(struct view *view, bool terms_are_columns, int64_t first)
{
    view->start += first * (terms_are_columns ? view->step : 1) * blas_type_size(view->type);
}

/* Adds so many of the terms of a sum of products to D. A dot product returns them. */
static double add_terms(const struct blas_task *task, const struct view *whole, int64_t first,
                        int count, double alpha, double beta)
{
    struct view views[BLAS_ROLES];
    memcpy(views, whole, sizeof views);
    const struct blas_operand *a = &task->operands[BLAS_A], *b = &task->operands[BLAS_B];
    int m = (int)task->m, n = (int)task->n;
    if (task->kind == BLAS_DOT)
        cut_vector(&views[BLAS_A], a->step < 0, first, count);
    else
        cut_matrix(&views[BLAS_A], a->op == BLAS_OP_N, first);
    if (task->kind == BLAS_GEMM)
        cut_matrix(&views[BLAS_B], b->op != BLAS_OP_N, first);
    else
        cut_vector(&views[BLAS_B], b->step < 0, first, count);

    if (task->kind == BLAS_DOT)
        return CALL(dot, count, OPERAND(BLAS_A), OPERAND(BLAS_B));
    if (task->kind == BLAS_GEMM)
        CALL(gemm, CblasColMajor, transpose(task, BLAS_A), transpose(task, BLAS_B), m, n, count,
             alpha, OPERAND(BLAS_A), OPERAND(BLAS_B), beta, OPERAND(BLAS_D));
    else
        CALL(gemv, CblasColMajor, transpose(task, BLAS_A), a->op == BLAS_OP_N ? m : count,
             a->op == BLAS_OP_N ? count : n, alpha, OPERAND(BLAS_A), OPERAND(BLAS_B), beta,
             OPERAND(BLAS_D));
    return 0;
}

/*
 * A GPU adds a long sum up as a tree. OpenBLAS may add one term after another, and a float then
 * drifts by whole per cents. So it is given pieces of about the root of the sum's length.
 */
static void add_up(const struct blas_task *task, const struct view *views, double alpha,
                   double beta)
{
    int64_t terms = task->kind == BLAS_GEMM ? task->k : views[BLAS_B].columns;
    int64_t piece = task->kind == BLAS_DOT ? DOT_PIECE : max_u64(PIECE_LEAST, sqrt((double)terms));
    double sum = 0;
    for (int64_t first = 0; first < terms; first += piece)
        sum += add_terms(task, views, first, (int)min_u64(piece, terms - first), alpha,
                         first ? 1 : beta);
    if (task->kind == BLAS_DOT)
        view_set(&views[BLAS_D], 0, sum);
}

void openblas_compute(const struct blas_task *task, const struct view *views, double alpha,
                      double beta)
{
    const struct view *d = &views[BLAS_D];
    /* With alpha 0, or no terms, there is no A. Some of OpenBLAS's kernels would read it. */
    if (task->kind != BLAS_SCAL && !views[BLAS_A].start) {
        if (task->kind != BLAS_AXPY)
            scale(d, beta, true);
        return;
    }
    switch (task->kind) {
    case BLAS_AXPY:
        CALL(axpy, (int)task->n, alpha, OPERAND(BLAS_A), OPERAND(BLAS_D));
        break;
    case BLAS_SCAL:
        /* OpenBLAS would turn a NaN into 0 where alpha is 0. */
        if (task->operands[BLAS_D].step > 0)
            scale(d, alpha, false);
        break;
    case BLAS_TRSM:
        CALL(trsm, CblasColMajor, task->side ? CblasRight : CblasLeft,
             task->fill ? CblasUpper : CblasLower, transpose(task, BLAS_A),
             task->diagonal ? CblasUnit : CblasNonUnit, (int)task->m, (int)task->n, alpha,
             OPERAND(BLAS_A), OPERAND(BLAS_D));
        break;
    default:
        add_up(task, views, alpha, beta);
    }
}
