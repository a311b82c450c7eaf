/* Functions of single elements. */
#include <math.h>

#include "libs/dnn/compute/job.h"

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double relu(double x, const struct pointwise *p)
{
    if (isnan(x))
        return p->drops_nan ? p->lower : x;
    if (x > p->lower)
        return fmin(x, p->upper);
    return p->slope != 0 ? p->lower + p->slope * (x - p->lower) : p->lower;
}

static double normal_below(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

/* The approximate GELU is x times the sigmoid of this. */
#define GELU_FACTOR (M_2_SQRTPI * M_SQRT2)
#define GELU_CUBE 0.044715
static double gelu_argument(double x)
{
    return GELU_FACTOR * (x + GELU_CUBE * x * x * x);
}

/* The slope of x sigmoid(f(x)), given f and its slope at x. */
static double gated_slope(double x, double f, double slope)
{
    return sigmoid(f) * (1 + x * slope * sigmoid(-f));
}

#define k (p->coefficient)
// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(DNN_POINTWISE_ADD, 2, x + b)                                                                 \
    X(DNN_POINTWISE_ADD_SQUARE, 2, x + b * b)                                                      \
    X(DNN_POINTWISE_DIV, 2, x / b)                                                                 \
    X(DNN_POINTWISE_MAX, 2, p->drops_nan ? fmax(x, b) : map_max(x, b))                             \
    X(DNN_POINTWISE_MIN, 2, p->drops_nan ? fmin(x, b) : map_min(x, b))                             \
    X(DNN_POINTWISE_MOD, 2, fmod(x, b))                                                            \
    X(DNN_POINTWISE_MUL, 2, x * b)                                                                 \
    X(DNN_POINTWISE_POW, 2, pow(x, b))                                                             \
    X(DNN_POINTWISE_SUB, 2, x - b)                                                                 \
    X(DNN_POINTWISE_ATAN2, 2, atan2(x, b))                                                         \
    X(DNN_POINTWISE_ABS, 1, fabs(x))                                                               \
    X(DNN_POINTWISE_CEIL, 1, ceil(x))                                                              \
    X(DNN_POINTWISE_COS, 1, cos(x))                                                                \
    X(DNN_POINTWISE_EXP, 1, exp(x))                                                                \
    X(DNN_POINTWISE_FLOOR, 1, floor(x))                                                            \
    X(DNN_POINTWISE_LOG, 1, log(x))                                                                \
    X(DNN_POINTWISE_NEG, 1, -x)                                                                    \
    X(DNN_POINTWISE_RSQRT, 1, 1 / sqrt(x))                                                         \
    X(DNN_POINTWISE_SIN, 1, sin(x))                                                                \
    X(DNN_POINTWISE_SQRT, 1, sqrt(x))                                                              \
    X(DNN_POINTWISE_TAN, 1, tan(x))                                                                \
    X(DNN_POINTWISE_ERF, 1, erf(x))                                                                \
    X(DNN_POINTWISE_IDENTITY, 1, x)                                                                \
    X(DNN_POINTWISE_RECIPROCAL, 1, 1 / x)                                                          \
    X(DNN_POINTWISE_RELU_FWD, 1, relu(x, p))                                                       \
    X(DNN_POINTWISE_TANH_FWD, 1, tanh(x))                                                          \
    X(DNN_POINTWISE_SIGMOID_FWD, 1, sigmoid(x))                                                    \
    X(DNN_POINTWISE_ELU_FWD, 1, x > 0 ? x : k * expm1(x))                                          \
    X(DNN_POINTWISE_GELU_FWD, 1, x * normal_below(x))                                              \
    X(DNN_POINTWISE_SOFTPLUS_FWD, 1, (fmax(k * x, 0) + log1p(exp(-fabs(k * x)))) / k)              \
    X(DNN_POINTWISE_SWISH_FWD, 1, x * sigmoid(k * x))                                              \
    X(DNN_POINTWISE_GELU_APPROX_TANH_FWD, 1, x * sigmoid(gelu_argument(x)))                        \
    X(DNN_POINTWISE_RELU_BWD, 2, x > p->lower ? (x < p->upper ? b : 0)                             \
                                              : p->slope != 0 ? b * p->slope : 0)                  \
    X(DNN_POINTWISE_TANH_BWD, 2, b * (1 - tanh(x) * tanh(x)))                                      \
    X(DNN_POINTWISE_SIGMOID_BWD, 2, b * sigmoid(x) * sigmoid(-x))                                  \
    X(DNN_POINTWISE_ELU_BWD, 2, x > 0 ? b : b * k * exp(x))                                        \
    X(DNN_POINTWISE_GELU_BWD, 2, b * (normal_below(x) + x * exp(-x * x / 2) * GELU_FACTOR / 4))    \
    X(DNN_POINTWISE_SOFTPLUS_BWD, 2, b * sigmoid(k * x))                                           \
    X(DNN_POINTWISE_SWISH_BWD, 2, b * gated_slope(x, k * x, k))                                    \
    X(DNN_POINTWISE_GELU_APPROX_TANH_BWD, 2,                                                       \
      b * gated_slope(x, gelu_argument(x), GELU_FACTOR * (1 + 3 * GELU_CUBE * x * x)))             \
    X(POINTWISE_SOFTMAX_SHIFT, 2, x == -INFINITY ? x : x - b)                                      \
    X(POINTWISE_SOFTMAX_SHARE, 2, b == 0 ? 0 : x / b)                                              \
    X(POINTWISE_CONSTANT, 1, k)                                                                    \
    X(POINTWISE_SIGMOID_FROM_OUTPUT, 2, b * x * (1 - x))                                           \
    X(POINTWISE_TANH_FROM_OUTPUT, 2, b * (1 - x * x))                                              \
    X(DNN_POINTWISE_CMP_EQ, 2, x == b)                                                             \
    X(DNN_POINTWISE_CMP_NEQ, 2, x != b)                                                            \
    X(DNN_POINTWISE_CMP_GT, 2, x > b)                                                              \
    X(DNN_POINTWISE_CMP_GE, 2, x >= b)                                                             \
    X(DNN_POINTWISE_CMP_LT, 2, x < b)                                                              \
    X(DNN_POINTWISE_CMP_LE, 2, x <= b)                                                             \
    X(DNN_POINTWISE_LOGICAL_AND, 2, x != 0 && b != 0)                                              \
    X(DNN_POINTWISE_LOGICAL_OR, 2, x != 0 || b != 0)                                               \
    X(DNN_POINTWISE_LOGICAL_NOT, 1, x == 0)                                                        \
    X(DNN_POINTWISE_GEN_INDEX, 1, in[0])                                                           \
    X(DNN_POINTWISE_BINARY_SELECT, 3, in[2] != 0 ? x : b)
// clang-format on

#define DEFINE(mode, inputs, value)                                                                \
    static double compute_##mode(const double *in, const void *context)                            \
    {                                                                                              \
        const struct pointwise *p = context;                                                       \
        __attribute__((unused)) double x = p->x_factor * in[0], b = p->b_factor * in[1];           \
        return (value);                                                                            \
    }
FUNCTIONS(DEFINE)

static const struct function {
    int mode, inputs;
    map_function *compute;
} functions[] = {
#define ROW(mode, inputs, value) {mode, inputs, compute_##mode},
    FUNCTIONS(ROW){0},
};

static const struct function *find(int mode)
{
    const struct function *function = functions;
    while (function->inputs && function->mode != mode)
        function++;
    return function;
}

int pointwise_inputs(int mode)
{
    return find(mode)->inputs;
}

/* The numbers along one axis, to be broadcast along the others. */
static struct tensor indices(struct job *job, const struct tensor *of, int axis)
{
    struct tensor line = *of;
    for (int i = 0; i < line.rank; i++)
        line.dims[i] = i == axis ? line.dims[i] : 1;
    line = job_array(job, &line, DNN_DATA_DOUBLE);
    for (int64_t i = 0; i < line.dims[axis]; i++)
        ((double *)line.address)[i] = i;
    return line;
}

void run_pointwise(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors;
    const struct pointwise *pointwise = &task->pointwise;
    struct tensor x = pointwise->mode == DNN_POINTWISE_GEN_INDEX
                          ? indices(job, &all[TASK_Y], pointwise->axis)
                          : all[TASK_X];
    /* With the factor 0 an input is not read: PyTorch gives memory that may hold NaNs. */
    MAP(&all[TASK_Y], task->blend, find(pointwise->mode)->compute, pointwise,
        pointwise->x_factor != 0 ? &x : NULL, pointwise->b_factor != 0 ? &all[TASK_B] : NULL,
        &all[TASK_T]);
}

/* X is the seed, and B the offset, which moves on if it is an output. The same two give the same
 * mask, whatever its layout. */
void run_bernoulli(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors;
    uint64_t seed = *(const uint64_t *)all[TASK_X].address,
             offset = *(const uint64_t *)all[TASK_B].address;
    uint64_t key = job_random(seed, offset) * 0x1p53, count = tensor_count(&all[TASK_Y]);
    struct tensor mask = job_array(job, &all[TASK_Y], DNN_DATA_BOOLEAN);
    for (uint64_t i = 0; i < count; i++)
        ((bool *)mask.address)[i] = job_random(key, i) < task->probability;
    map_copy(&all[TASK_Y], &mask, BLEND_NONE);
    if (task->outputs >> TASK_B & 1)
        *(uint64_t *)all[TASK_B].address = offset + 1;
}
