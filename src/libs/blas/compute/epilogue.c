/* What cuBLASLt does to a product before it stores it. All of it is real. */
#include <math.h>

#include "libs/blas/compute/run.h"

/* cuBLASLt's GELU is the approximation by tanh. */
#define GELU_SLOPE (M_2_SQRTPI * M_SQRT1_2)
#define GELU_CUBIC 0.044715

static double gelu_tanh(double x)
{
    return tanh(GELU_SLOPE * (x + GELU_CUBIC * x * x * x));
}

static double gelu_derivative(double x)
{
    double t = gelu_tanh(x);
    return (1 + t + x * (1 - t * t) * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x)) / 2;
}

static double real_at(const struct view *view, int64_t row, int64_t column)
{
    return creal(view_get(view, row, column));
}

static void keep_input(const struct view *kept, int epilogue, int64_t i, int64_t j, double x)
{
    if (epilogue & LT_GELU) {
        view_set(kept, i, j, x);
        return;
    }
    uint8_t *bits = view_at(kept, i / 8, j);
    *bits = (i % 8 ? *bits : 0) | (x > 0) << i % 8;
}

static double activate(const struct view *kept, int epilogue, int64_t i, int64_t j, double x)
{
    if (epilogue & LT_RELU_GRADIENT)
        return *(const uint8_t *)view_at(kept, i / 8, j) >> i % 8 & 1 ? x : 0;
    if (epilogue & LT_GELU_GRADIENT)
        return x * gelu_derivative(real_at(kept, i, j));
    if (epilogue & LT_AUXILIARY)
        keep_input(kept, epilogue, i, j, x);
    if (epilogue & LT_GELU)
        return x * (1 + gelu_tanh(x)) / 2;
    return epilogue & LT_RELU && x < 0 ? 0 : x;
}

static void add_rows(const struct view *sums, struct view matrix)
{
    for (int64_t i = 0; i < sums->rows; i++) {
        double sum = 0;
        for (int64_t j = 0; matrix.start && j < matrix.columns; j++)
            sum += real_at(&matrix, i, j);
        view_set(sums, i, 0, sum);
    }
}

/* Tells the largest size in the matrix, and then brings that into the range of its type. */
static void measure_and_scale(const struct view *matrix, const struct view *largest,
                              const struct view *scale)
{
    double most = 0;
    for (int64_t j = 0; largest->start && matrix->start && j < matrix->columns; j++)
        for (int64_t i = 0; i < matrix->rows; i++)
            most = fmax(most, fabs(real_at(matrix, i, j)));
    if (largest->start)
        view_set(largest, 0, 0, most);
    if (scale->start && matrix->start)
        view_scale(matrix, view_get(scale, 0, 0), BLAS_FULL);
}

void run_epilogue(const struct run *run)
{
    const struct view *views = run->views, *bias = &views[BLAS_BIAS];
    const struct view d = views[BLAS_D], *kept = &views[BLAS_AUXILIARY];
    int epilogue = run->task->epilogue;
    bool changes = d.start && epilogue > LT_NO_EPILOGUE && epilogue < LT_SUMS_OF_A;
    for (int64_t j = 0; changes && j < d.columns; j++) {
        for (int64_t i = 0; i < d.rows; i++) {
            double x = real_at(&d, i, j) + (epilogue & LT_BIAS ? real_at(bias, i, 0) : 0);
            view_set(&d, i, j, activate(kept, epilogue, i, j, x));
        }
    }
    if (epilogue & LT_BIAS_GRADIENT)
        add_rows(bias, d);
    if (epilogue == LT_SUMS_OF_A)
        add_rows(bias, view_op(views[BLAS_A], run->task->trans_a));
    if (epilogue == LT_SUMS_OF_B)
        add_rows(bias, view_op(views[BLAS_B], !run->task->trans_b));
    if (epilogue & LT_GELU && epilogue & LT_AUXILIARY)
        measure_and_scale(kept, &views[BLAS_LARGEST_AUXILIARY], &views[BLAS_SCALE_AUXILIARY]);
    measure_and_scale(&d, &views[BLAS_LARGEST_D], &views[BLAS_SCALE_D]);
}
