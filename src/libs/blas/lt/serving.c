/* cuBLASLt on the software device, which has one algorithm for all that it can do. */
#include <libs/blas/requests.h>

#include "base/diag.h"
#include "libs/blas/handle.h"
#include "libs/blas/lt/plan.h"

static const struct lt_algorithm only_algorithm = {.tag = LT_ALGORITHM};

static int queue(struct blas_task *task, int status, CUstream stream)
{
    if (status == BLAS_NOT_SUPPORTED)
        DIAG_ONCE(
            "%s with these types, layouts, scales or epilogue is not supported on this device",
            task->name);
    if (status)
        return status;
    for (int role = BLAS_BIAS; role < BLAS_ROLES; role++)
        if (task->operands[role].access && task->operands[role].rows &&
            !task->operands[role].address)
            return BLAS_INVALID_VALUE;
    return blas_finish_plan(task) ? BLAS_INVALID_VALUE : blas_queue(task, stream);
}

int send_cublasLtMatmulPacked(struct blas_handle *h, const struct lt_product *product,
                              void *const *addresses, const void *alpha, const void *A,
                              const void *B, const void *beta, const void *C, void *D,
                              const struct lt_algorithm *choice, void *workspace, size_t size,
                              CUstream stream, bool is_promised)
{
    if (!lt_is(LT_HANDLE, h))
        return BLAS_NOT_INITIALIZED;
    struct blas_task task;
    int status = lt_plan_product(&task, product, addresses);
    task.operands[BLAS_ALPHA].address = alpha;
    task.operands[BLAS_BETA].address = beta;
    task.operands[BLAS_A].address = A;
    task.operands[BLAS_B].address = B;
    task.operands[BLAS_C].address = C;
    task.operands[BLAS_D].address = D;
    return queue(&task, status, stream);
}

int send_cublasLtTransformPacked(struct blas_handle *h, const struct lt_sum *sum, const void *alpha,
                                 const void *A, const void *beta, const void *B, void *C,
                                 CUstream stream)
{
    if (!lt_is(LT_HANDLE, h))
        return BLAS_NOT_INITIALIZED;
    if ((A && !sum->layouts[0].tag) || (B && !sum->layouts[1].tag))
        return BLAS_INVALID_VALUE;
    struct blas_task task;
    int status = lt_plan_sum(&task, sum);
    const void *const addresses[] = {alpha, beta, A, B, C};
    for (int role = BLAS_ALPHA; role <= BLAS_C; role++)
        task.operands[role].address = addresses[role];
    return queue(&task, status, stream);
}

int send_cublasLtCheckPacked(struct blas_handle *h, const struct lt_product *product,
                             void *const *addresses, const struct lt_algorithm *choice,
                             struct lt_heuristic *verdict)
{
    if (!lt_is(LT_HANDLE, h))
        return BLAS_NOT_INITIALIZED;
    *verdict = (struct lt_heuristic){only_algorithm, .waves = 1};
    return choice && choice->tag == LT_ALGORITHM
               ? lt_plan_product(&(struct blas_task){0}, product, addresses)
               : BLAS_INVALID_VALUE;
}

/* Preferences only narrow a choice of algorithms. */
int send_cublasLtHeuristicPacked(struct blas_handle *h, const struct lt_product *product,
                                 void *const *addresses, const struct lt_preference *preference,
                                 int wanted, struct lt_heuristic *results, int *count)
{
    if (wanted < 1 || !results || !count)
        return BLAS_INVALID_VALUE;
    int status = send_cublasLtCheckPacked(h, product, addresses, &only_algorithm, results);
    *count = !status;
    return status;
}

int cublasLtMatmulAlgoGetIds(struct blas_handle *h, int compute, int scaleType, int Atype,
                             int Btype, int Ctype, int Dtype, int wanted, int *ids, int *count)
{
    if (!lt_is(LT_HANDLE, h))
        return BLAS_NOT_INITIALIZED;
    if (wanted < 1 || !ids || !count)
        return BLAS_INVALID_VALUE;
    *ids = (int)only_algorithm.id;
    *count = lt_types_fit(compute, scaleType, (int[]){Atype, Btype, Ctype, Dtype});
    return BLAS_SUCCESS;
}

int cublasLtMatmulAlgoInit(struct blas_handle *h, int compute, int scaleType, int Atype, int Btype,
                           int Ctype, int Dtype, int id, struct lt_algorithm *choice)
{
    if (!lt_is(LT_HANDLE, h))
        return BLAS_NOT_INITIALIZED;
    if (!choice || id < 0)
        return BLAS_INVALID_VALUE;
    *choice = only_algorithm;
    return id == (int)only_algorithm.id &&
                   lt_types_fit(compute, scaleType, (int[]){Atype, Btype, Ctype, Dtype})
               ? BLAS_SUCCESS
               : BLAS_NOT_SUPPORTED;
}

int cublasLtMatmulAlgoCapGetAttribute(const struct lt_algorithm *choice, int attribute, void *value,
                                      size_t size, size_t *written)
{
    /* By number. There is nothing to tune, so the lists of tiles and stages are empty. */
    static const struct {
        uint8_t number, size;
        uint64_t value;
    } capabilities[] = {{0, 4, 0},     {1, 4, 0},  {2, 4, 0},  {3, 4, 1},  {4, 4, 1},
                        {5, 4, 0},     {6, 0, 0},  {7, 4, 0},  {10, 4, 0}, {11, 4, 31},
                        {12, 4, 1023}, {13, 0, 0}, {14, 4, 0}, {15, 8, 1}, {16, 4, 1},
                        {17, 4, 1},    {18, 4, 1}, {19, 4, 1}, {21, 4, 1}, {22, 4, 0}};
    for (size_t i = 0; choice && choice->tag == LT_ALGORITHM && i < ARRAY_SIZE(capabilities); i++)
        if (capabilities[i].number == attribute)
            return lt_tell(&capabilities[i].value, capabilities[i].size, value,
                           capabilities[i].size ? size : 0, written);
    return BLAS_INVALID_VALUE;
}
