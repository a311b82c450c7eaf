/* The older calls that fill, combine, reduce and drop elements. */
#include <math.h>

#include "support.h"

static const double two = 2;

static void test_operators(const struct array *x, const struct array *row, const struct array *y)
{
    void *chosen;
    OK(cudnnCreateOpTensorDescriptor(&chosen));
    for (int mode = 0; mode < 4; mode++) {
        OK(cudnnSetTensor(handle, BOTH(*y), &(double){1.5}) ||
           cudnnScaleTensor(handle, BOTH(*y), &two));
        OK(cudnnSetOpTensorDescriptor(chosen, mode, DNN_DATA_DOUBLE, 0));
        OK(cudnnOpTensor(handle, chosen, &two, BOTH(*x), &(double){-1}, BOTH(*row), &one,
                         BOTH(*y)));
        for (int i = 0; i < y->count; i++) {
            double a = 2 * x->values[i], b = -row->values[i % row->count];
            y->values[i] = 3 + (double[]){a + b, a * b, fmin(a, b), fmax(a, b)}[mode];
        }
        expect(y);
    }
    OK(cudnnDestroyOpTensorDescriptor(chosen));
}

static void test_reductions(const struct array *x, const struct array *row)
{
    void *chosen;
    size_t size;
    OK(cudnnCreateReduceTensorDescriptor(&chosen));
    for (int mode = 0; mode <= DNN_REDUCE_TENSOR_NORM2; mode++) {
        OK(cudnnSetReduceTensorDescriptor(chosen, mode, DNN_DATA_DOUBLE, 0, 0, 0));
        OK(cudnnGetReductionWorkspaceSize(handle, chosen, x->descriptor, row->descriptor, &size));
        OK(cudnnReduceTensor(handle, chosen, NULL, 0, NULL, size, &two, BOTH(*x), &zero,
                             BOTH(*row)));
        for (int i = 0; i < row->count; i++) {
            double a = x->values[i], b = x->values[i + row->count];
            row->values[i] = 2 * (double[]){a + b,
                                            a * b,
                                            fmin(a, b),
                                            fmax(a, b),
                                            fmax(fabs(a), fabs(b)),
                                            (a + b) / 2,
                                            fabs(a) + fabs(b),
                                            hypot(a, b)}[mode];
        }
        expect(row);
    }
    OK(cudnnDestroyReduceTensorDescriptor(chosen));
}

/* The second mask is new, and the third is the first again, since the seed is set anew. */
static void test_dropout(const struct array *x, const struct array *y, const struct array *dx)
{
    void *dropout;
    size_t states_size, size;
    OK(cudnnCreateDropoutDescriptor(&dropout) || cudnnDropoutGetStatesSize(handle, &states_size) ||
       cudnnDropoutGetReserveSpaceSize(x->descriptor, &size));
    void *states = DOUBLES(1, 1, states_size / 8).data, *reserve = DOUBLES(1, 1, size / 8).data;
    double marks[3] = {0};
    for (int round = 0; round < 3; round++) {
        if (round != 1)
            OK(cudnnSetDropoutDescriptor(dropout, handle, 0.75F, states, states_size, 5));
        OK(cudnnDropoutForward(handle, dropout, BOTH(*x), BOTH(*y), reserve, size));
        OK(cudnnDropoutBackward(handle, dropout, BOTH(*x), BOTH(*dx), reserve, size));
        download(y);
        int kept = 0;
        for (int i = 0; i < x->count; i++) {
            CHECK(y->values[i] == 0 || y->values[i] == 4 * x->values[i]);
            kept += y->values[i] != 0;
            marks[round] += dx->values[i] = y->values[i];
        }
        expect(dx);
        CHECK(kept > x->count / 5 && kept < x->count / 3);
    }
    CHECK(marks[0] != marks[1] && marks[0] == marks[2]);
    OK(cudnnDestroyDropoutDescriptor(dropout));
}

void test_arithmetic(void)
{
    struct array x = DOUBLES(1, 2, 600), y = DOUBLES(1, 2, 600), dx = DOUBLES(1, 2, 600),
                 row = DOUBLES(1, 1, 600);
    test_operators(&x, &row, &y);
    test_reductions(&x, &row);
    test_dropout(&x, &y, &dx);
    sweep();
}
