/* Checks a call as cuBLAS does, and gives each of its operands a shape and a place. */
#include "base/macros.h"
#include "base/saturate.h"
#include "libs/blas/uses.h"
#include "libs/numbers/numbers.h"

enum {
    MATINV_ORDER_MAX = 32
};

static const char *wrong_value(const struct blas_task *task)
{
    const struct {
        const char *name;
        int64_t value, most;
    } values[] = {
        {"side", task->side, 1},
        {"uplo", task->fill, BLAS_UPPER},
        {"trans", task->trans_a, BLAS_OP_C},
        {"transb", task->trans_b, BLAS_OP_C},
        {"diag", task->diagonal, 1},
        {"m", task->m, INT64_MAX},
        {"n", task->n, task->routine == BLAS_MATINV ? MATINV_ORDER_MAX : INT64_MAX},
        {task->routine < BLAS_GETRF ? "k" : "nrhs", task->k, INT64_MAX},
        {"kl", task->below, INT64_MAX},
        {"ku", task->above, INT64_MAX},
        {"batchCount", task->batch, INT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        if (values[i].value < 0 || values[i].value > values[i].most)
            return values[i].name;
    return NULL;
}

/* One that would overflow is merely too large for any memory. */
static int64_t size_of(const struct blas_task *task, enum blas_size size)
{
    uint64_t m = task->m, n = task->n;
    const uint64_t sizes[] = {
        [BLAS_ONE] = 1,
        [BLAS_FIVE] = 5,
        [BLAS_M] = m,
        [BLAS_N] = n,
        [BLAS_K] = task->k,
        [BLAS_SIDE] = task->side ? n : m,
        [BLAS_LEAST] = min_u64(m, n),
        [BLAS_BAND] = (uint64_t)task->below + task->above + 1,
        [BLAS_HALF_BAND] = (uint64_t)task->k + 1,
        [BLAS_PACKED_ORDER] = size_multiply(n, n + 1) / 2,
    };
    return min_u64(sizes[size], INT64_MAX);
}

static void describe(struct blas_task *task, const struct blas_use *use)
{
    struct blas_operand *operand = &task->operands[use->role];
    bool is_turned = (use->traits & BLAS_TURNS_WITH_A && task->trans_a) ||
                     (use->traits & BLAS_TURNS_WITH_B && task->trans_b);
    operand->access = use->traits & BLAS_OPTIONAL && !operand->address ? BLAS_UNUSED : use->access;
    operand->form = use->form;
    operand->rows = size_of(task, is_turned ? use->columns : use->rows);
    operand->columns =
        use->form == BLAS_VECTOR ? 1 : size_of(task, is_turned ? use->rows : use->columns);
    operand->is_raw =
        task->routine < BLAS_FIRST_WITH_MATRIX || use->traits & (BLAS_BY_MODE | BLAS_INTEGER);
    if (operand->type == BLAS_IMPLIED)
        operand->type = use->traits & BLAS_INTEGER ? CUDA_R_32I
                        : use->traits & BLAS_REAL  ? numbers_part(task->type)
                                                   : task->type;
    if (use->traits & BLAS_INTEGER)
        operand->stride = operand->rows;
    else if (use->traits & BLAS_BY_MODE)
        operand->place = task->has_device_scalars ? BLAS_ON_DEVICE : BLAS_ON_HOST;
    else
        operand->place = task->has_lists ? BLAS_LISTED : BLAS_ON_DEVICE;
}

static bool has_valid_step(const struct blas_task *task, const struct blas_operand *operand)
{
    if (operand->form == BLAS_VECTOR)
        return operand->step || task->routine < BLAS_FIRST_WITH_MATRIX ||
               task->routine == BLAS_DGMM;
    return operand->form == BLAS_DENSE || (operand->step > 0 && operand->step >= operand->rows);
}

/* geam may overwrite an operand only element for element. */
static const char *wrong_overlap(const struct blas_task *task)
{
    const struct blas_operand *c = &task->operands[BLAS_C];
    for (int role = BLAS_A; task->routine == BLAS_GEAM && role <= BLAS_B; role++)
        if (c->address && task->operands[role].address == c->address &&
            (task->operands[role].step != c->step ||
             (role == BLAS_A ? task->trans_a : task->trans_b)))
            return "C";
    return NULL;
}

/* To BLAS, these have no elements. */
static bool is_empty_vector(const struct blas_task *task)
{
    bool needs_forward_step = task->routine <= BLAS_NRM2 || task->routine == BLAS_SCAL;
    return task->routine < BLAS_FIRST_WITH_MATRIX &&
           (task->n < 0 || (needs_forward_step && task->operands[BLAS_X].step <= 0));
}

static bool is_empty(const struct blas_operand *operand)
{
    return !operand->access || !operand->rows || !operand->columns;
}

const char *blas_finish_plan(struct blas_task *task)
{
    const char *missing = NULL;
    bool writes = false;
    for (int role = 0; role < BLAS_ROLES; role++) {
        const struct blas_operand *operand = &task->operands[role];
        if (is_empty(operand))
            continue;
        writes |= operand->access >= BLAS_WRITTEN;
        if (!operand->address && (operand->access >= BLAS_WRITTEN || role <= BLAS_BETA))
            missing = role > BLAS_BETA ? "result" : role == BLAS_BETA ? "beta" : "alpha";
    }
    if (!writes)
        task->batch = 0;
    return task->batch ? missing : NULL;
}

enum blas_status blas_plan(struct blas_task *task, const char **culprit)
{
    static const char *const steps[] = {
        [BLAS_A] = "lda", [BLAS_B] = "ldb", [BLAS_C] = "ldc", [BLAS_X] = "incx", [BLAS_Y] = "incy"};
    if (is_empty_vector(task))
        task->n = 0;
    if ((*culprit = wrong_value(task)) || (*culprit = wrong_overlap(task)))
        return BLAS_INVALID_VALUE;
    const struct blas_use *uses = blas_uses[task->routine];
    for (const struct blas_use *use = uses; use < uses + BLAS_USES_MAX && use->access; use++) {
        describe(task, use);
        if (!has_valid_step(task, &task->operands[use->role])) {
            *culprit = steps[use->role];
            return BLAS_INVALID_VALUE;
        }
    }
    if (!blas_types_fit(task) ||
        (task->routine == BLAS_GELS && (task->trans_a || task->m < task->n)))
        return BLAS_NOT_SUPPORTED;
    task->working = blas_working_type(
        task->routine < BLAS_FIRST_WITH_MATRIX ? task->operands[BLAS_X].type : task->type);
    /* With no rows or no columns, BLAS does not even scale y. */
    if ((task->routine == BLAS_GEMV || task->routine == BLAS_GBMV) && !(task->m && task->n))
        task->batch = 0;
    *culprit = blas_finish_plan(task);
    return *culprit ? BLAS_INVALID_VALUE : BLAS_SUCCESS;
}

/* NVIDIA's library has more rules for bytes, for mixed vectors and for a chosen algorithm. */
bool blas_is_certain(struct blas_task *task, int algorithm)
{
    const struct blas_operand *operands = task->operands;
    if (blas_plan(task, &(const char *){0}))
        return false;
    int vectors = operands[BLAS_X].type;
    if (task->routine == BLAS_DOTU || task->routine == BLAS_DOTC)
        return task->type == task->working && operands[BLAS_RESULT].type == vectors;
    if (task->routine == BLAS_AXPY || task->routine == BLAS_SCAL)
        return task->type == task->working && operands[BLAS_ALPHA].type == task->type;
    if (task->routine < BLAS_FIRST_WITH_MATRIX)
        return task->type == task->working && vectors == task->type;
    return numbers_part(operands[BLAS_A].type) != CUDA_R_8I &&
           (algorithm == BLAS_DEFAULT_ALGORITHM || algorithm == BLAS_DEFAULT_TENSOR_ALGORITHM);
}
