#include "libs/blas/device/openblas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>

#include "base/diag.h"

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

void openblas_compute(const struct blas_task *task, const struct view *views, double alpha,
                      double beta)
{
    int m = (int)task->m, n = (int)task->n;
    const struct view *d = &views[BLAS_D];
    /* With alpha 0, or nothing to add up, there is no A. Some of OpenBLAS's kernels would read it.
     */
    if (task->kind != BLAS_SCAL && !views[BLAS_A].start) {
        if (task->kind != BLAS_AXPY)
            scale(d, beta, true);
        return;
    }
    switch (task->kind) {
    case BLAS_GEMM:
        CALL(gemm, CblasColMajor, transpose(task, BLAS_A), transpose(task, BLAS_B), m, n,
             (int)task->k, alpha, OPERAND(BLAS_A), OPERAND(BLAS_B), beta, OPERAND(BLAS_D));
        break;
    case BLAS_GEMV:
        CALL(gemv, CblasColMajor, transpose(task, BLAS_A), m, n, alpha, OPERAND(BLAS_A),
             OPERAND(BLAS_B), beta, OPERAND(BLAS_D));
        break;
    case BLAS_DOT:
        view_set(d, 0, CALL(dot, n, OPERAND(BLAS_A), OPERAND(BLAS_B)));
        break;
    case BLAS_AXPY:
        CALL(axpy, n, alpha, OPERAND(BLAS_A), OPERAND(BLAS_D));
        break;
    case BLAS_SCAL:
        /* OpenBLAS would turn a NaN into 0 where alpha is 0. */
        if (task->operands[BLAS_D].step > 0)
            scale(d, alpha, false);
        break;
    default:
        CALL(trsm, CblasColMajor, task->side ? CblasRight : CblasLeft,
             task->fill ? CblasUpper : CblasLower, transpose(task, BLAS_A),
             task->diagonal ? CblasUnit : CblasNonUnit, m, n, alpha, OPERAND(BLAS_A),
             OPERAND(BLAS_D));
    }
}
