/* cuSPARSE against loops on the host, and what it does with bad input. Run by test_calls.py. */
#include <math.h>
#include <string.h>

#include "libs/sparse/rig.h"

#define INVALID(call) assert_int_equal(call, SPARSE_INVALID_VALUE)
#define UNSUPPORTED(call) assert_int_equal(call, SPARSE_NOT_SUPPORTED)

int cusparseSgtsv2(void);

static const float one = 1;

static int spmv(void *a, void *x, void *y)
{
    return cusparseSpMV(handle, 0, &one, a, x, &one, y, CUDA_R_32F, 0, NULL);
}

static void *vector(int size, int type)
{
    return vector_descr(dense_of(grid_draw(size, 1, type, 100), type, 1));
}

static struct sparse full(int size)
{
    struct grid grid = grid_draw(size, size, CUDA_R_32F, 100);
    return sparse_of(grid, grid, layout_legacy(SPARSE_CSR, CUDA_R_32F, 1, 1));
}

static void bad_arguments_get_a_status_and_leave_the_context_well(void)
{
    struct sparse sparse = full(3);
    void *a = sparse_descr(&sparse), *x = vector(3, CUDA_R_32F), *stale, *other;
    OK(cusparseSetPointerMode(handle, 0));
    OK(cusparseCreateDnVec(&stale, 3, sparse.values, CUDA_R_32F));
    OK(cusparseDestroyDnVec(stale));
    void *y = vector(3, CUDA_R_32F);
    INVALID(spmv(a, x, stale));
    INVALID(cusparseDestroyDnVec(stale));
    INVALID(spmv(a, x, &stale));
    INVALID(spmv(x, x, y));
    INVALID(spmv(NULL, x, y));
    INVALID(spmv(a, vector(4, CUDA_R_32F), y));
    UNSUPPORTED(spmv(a, vector(3, CUDA_R_64F), y));
    INVALID(cusparseSpMV(handle, 3, &one, a, x, &one, y, CUDA_R_32F, 0, NULL));
    INVALID(cusparseSpMV(handle, 0, NULL, a, x, &one, y, CUDA_R_32F, 0, NULL));
    INVALID(cusparseCreateDnMat(&other, 3, 3, 2, NULL, CUDA_R_32F, SPARSE_BY_ROWS));
    INVALID(cusparseSpSV_solve(handle, 0, &one, a, x, y, CUDA_R_32F, 0,
                               empty_descr(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr)));
    OK(spmv(a, x, y));
    OK(cusparseSpMatSetValues(a, NULL));
    INVALID(spmv(a, x, y));
}

static void an_infinity_stays_real_and_a_huge_empty_shape_costs_nothing(void)
{
    struct grid grid = {1, 1, {{INFINITY}}};
    struct sparse a = sparse_of(grid, grid, layout_draw(SPARSE_COO, CUDA_R_32F));
    struct dense y = dense_of(grid, CUDA_R_32F, 1);
    float result;
    OK(cusparseSetPointerMode(handle, 0));
    OK(spmv(sparse_descr(&a), vector_descr(y), vector_descr(y)));
    OK(cu.cuMemcpyDtoH_v2(&result, (CUdeviceptr)y.values, sizeof result));
    assert_true(result == INFINITY);

    double complex far[] = {INT32_MAX - 1, 0}, sorted[] = {0, INT32_MAX - 1};
    int *rows = upload(far, 2, CUDA_R_32I), *columns = upload(far, 2, CUDA_R_32I);
    OK(cusparseXcoosortByRow(handle, INT32_MAX, INT32_MAX, 2, rows, columns, NULL, fresh(4096)));
    expect_numbers(columns, sorted, 2, CUDA_R_32I);
}

static void a_boost_replaces_a_zero_pivot(void)
{
    struct grid zero = {1, 1, {{0}}}, five = {1, 1, {{5}}};
    struct sparse a = sparse_of(zero, five, layout_legacy(SPARSE_CSR, CUDA_R_32F, 1, 1));
    void *info = empty_descr(cusparseCreateCsrilu02Info, cusparseDestroyCsrilu02Info);
    OK(cusparseScsrilu02_numericBoost(handle, info, 1, scalar(0.1, CUDA_R_64F),
                                      scalar(5, CUDA_R_32F)));
    OK(cusparseScsrilu02(handle, 1, 1, settings_descr(&a), a.values, a.major, a.minor, info, 0,
                         NULL));
    expect_numbers(a.values, five.at[0], 1, CUDA_R_32F);
}

/* Each of these fails the context. */
static int misbehave(const char *how)
{
    struct sparse a = full(3);
    float outside[9];
    if (!strcmp(how, "index"))
        a.lists[1].at[4] = 1000;
    if (!strcmp(how, "offset"))
        a.lists[0].at[2] = a.lists[0].at[0];
    a.major = upload(a.lists[0].at, 4, CUDA_R_32I);
    a.minor = upload(a.lists[1].at, 9, CUDA_R_32I);
    if (!strcmp(how, "pointer"))
        a.values = outside;
    if (!strcmp(how, "unserved"))
        UNSUPPORTED(cusparseSgtsv2());
    else
        spmv(sparse_descr(&a), vector(3, CUDA_R_32F), vector(3, CUDA_R_32F));
    printf("error %d\n", cu.cuCtxSynchronize());
    return 0;
}

/* As PyTorch does, with new descriptors for each product. */
static int step(int steps)
{
    struct sparse a = full(3);
    struct dense x = dense_of(grid_draw(3, 2, CUDA_R_32F, 100), CUDA_R_32F, 1);
    struct dense y = dense_of(grid_draw(3, 2, CUDA_R_32F, 100), CUDA_R_32F, 1);
    size_t size;
    for (int i = 0; i < steps; i++) {
        void *of_a = sparse_descr(&a), *of_x = dense_descr(x), *of_y = dense_descr(y);
#define SPMM handle, 0, 0, &(float){i}, of_a, of_x, &one, of_y, CUDA_R_32F, 0
        OK(cusparseSpMM_bufferSize(SPMM, &size));
        OK(cusparseSpMM(SPMM, NULL));
    }
    return cu.cuCtxSynchronize();
}

static void repeat(void **state)
{
    rig_repeat((void (*)(void)) * state);
}

int main(int argc, char **argv)
{
#define CASE(name) {#name, repeat, NULL, NULL, (void *)(name)},
    const struct CMUnitTest tests[] = {
        RIG_CASES(CASE) CASE(bad_arguments_get_a_status_and_leave_the_context_well)
            CASE(an_infinity_stays_real_and_a_huge_empty_shape_costs_nothing)};
    const struct CMUnitTest local[] = {CASE(a_boost_replaces_a_zero_pivot)};
    rig_start();
    if (argc == 2 && !strcmp(argv[1], "local"))
        return cmocka_run_group_tests(local, NULL, NULL);
    if (argc == 3)
        return strcmp(argv[1], "steps") ? misbehave(argv[2]) : step(atoi(argv[2]));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
