/* Products with a dense operand. */
#include <math.h>

#include "libs/sparse/rig.h"

#define ANY_ORDER ONE_OF(SPARSE_BY_ROWS, SPARSE_BY_COLUMNS)
#define PERCENT ONE_OF(0, 10, 30, 100)

struct types {
    int a, b, c, compute;
};

/* The last three are for SpMV alone. */
static struct types draw_types(bool is_spmv)
{
    static const struct types mixed[] = {
        {CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I},
        {CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F},
        {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F},
        {CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, CUDA_C_32F},
        {CUDA_R_32F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
        {CUDA_R_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},
        {CUDA_R_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
    };
    int type = ANY_LETTER;
    return draw(2) ? mixed[draw(ARRAY_SIZE(mixed) - (is_spmv ? 0 : 3))]
                   : (struct types){type, type, type, type};
}

/* NaNs, where beta says that the grid must not be read. */
static struct grid unread(struct grid grid, double complex beta, int type)
{
    for_each_cell (grid)
        grid.at[i][j] = beta == 0 && type != CUDA_R_32I ? NAN : grid.at[i][j];
    return grid;
}

static void multiply(bool is_spmv)
{
    struct types types = draw_types(is_spmv);
    int ell = is_spmv ? SPARSE_SLICED_ELL : SPARSE_BLOCKED_ELL;
    struct layout layout =
        layout_draw(ONE_OF(SPARSE_CSR, SPARSE_CSC, SPARSE_COO, SPARSE_BSR, ell), types.a);
    int op_a = draw(3), op_b = is_spmv ? 0 : draw(3), n = is_spmv ? 1 : 1 + draw(5);
    int m = layout.height * (1 + draw(4)), k = layout.height * (1 + draw(4));
    struct grid a = grid_draw(m, k, types.a, PERCENT), b = grid_draw(k, n, types.b, 90);
    struct grid c = grid_draw(m, n, types.c, 90), stored = grid_apply(a, op_a);
    double complex alpha = draw_number(types.compute), beta = draw(2) * draw_number(types.compute);
    struct sparse sparse = sparse_of(stored, stored, layout);
    struct dense x = dense_of(grid_apply(b, op_b), types.b, is_spmv ? 1 : ANY_ORDER);
    struct dense y = dense_of(unread(c, beta, types.c), types.c, is_spmv ? 1 : ANY_ORDER);
    void *(*describe)(struct dense) = is_spmv ? vector_descr : dense_descr;
    void *of_a = sparse_descr(&sparse), *of_x = describe(x), *of_y = describe(y);
    const void *p_alpha = scalar(alpha, types.compute), *p_beta = scalar(beta, types.compute);
    size_t size;
#define SPMV handle, op_a, p_alpha, of_a, of_x, p_beta, of_y, types.compute, 0
#define SPMM handle, op_a, op_b, p_alpha, of_a, of_x, p_beta, of_y, types.compute, 0
    OK(is_spmv ? cusparseSpMV_bufferSize(SPMV, &size) : cusparseSpMM_bufferSize(SPMM, &size));
    void *buffer = fresh(size);
    OK(is_spmv ? cusparseSpMV_preprocess(SPMV, buffer) : cusparseSpMM_preprocess(SPMM, buffer));
    OK(is_spmv ? cusparseSpMV(SPMV, buffer) : cusparseSpMM(SPMM, buffer));
    expect_dense(y, grid_sum(alpha, grid_times(a, b), beta, c));
}

void spmv_takes_every_format_and_type(void)
{
    multiply(true);
}

void spmm_takes_every_format_order_and_type(void)
{
    multiply(false);
}

/* Two matrices on top of each other are a batch, if they are stored by rows. */
static struct grid stack(struct grid top, struct grid bottom)
{
    for_each_cell (bottom)
        top.at[top.rows + i][j] = bottom.at[i][j];
    top.rows += bottom.rows;
    return top;
}

static void *batch_of(struct dense both, int batches)
{
    both.rows /= 2;
    void *descr = dense_descr(both);
    OK(cusparseDnMatSetStridedBatch(descr, batches, both.rows * both.leading));
    return descr;
}

void batches_share_or_step_through_their_operands(void)
{
    int type = ANY_LETTER, a_batches = 1 + draw(2), b_batches = 1 + draw(2);
    struct grid a = grid_draw(4, 5, type, 50), zero = grid_draw(8, 3, type, 0);
    struct grid next_a = a;
    struct grid b[] = {grid_draw(5, 3, type, 90), grid_draw(5, 3, type, 90)};
    /* The second matrix is the first upside down, so that it has as many entries. */
    for_each_cell (a)
        next_a.at[i][j] = a_batches == 2 ? 2 * a.at[3 - i][j] : a.at[i][j];
    struct layout layout = layout_legacy(ONE_OF(SPARSE_CSR, SPARSE_COO), type, 1, 1);
    struct sparse both = sparse_of(a, a, layout), second = sparse_of(next_a, next_a, layout);
    void **arrays[] = {&both.major, &both.minor, &both.values};
    for (int part = 0; part < 3; part++) {
        struct list list = both.lists[part];
        for (int i = 0; i < list.count; i++)
            list.at[list.count + i] = second.lists[part].at[i];
        *arrays[part] = upload(list.at, 2 * list.count, part == 2 ? type : CUDA_R_32I);
    }
    void *of_a = sparse_descr(&both);
    OK(layout.format == SPARSE_COO ? cusparseCooSetStridedBatch(of_a, a_batches, both.count)
                                   : cusparseCsrSetStridedBatch(of_a, a_batches, 5, both.count));
    struct dense c = dense_of(zero, type, SPARSE_BY_ROWS);
    OK(cusparseSpMM(handle, 0, 0, scalar(1, type), of_a,
                    batch_of(dense_of(stack(b[0], b[1]), type, SPARSE_BY_ROWS), b_batches),
                    scalar(0, type), batch_of(c, 2), type, 0, fresh(4096)));
    expect_dense(c, stack(grid_times(a, b[0]), grid_times(next_a, b[b_batches - 1])));
}

void sddmm_changes_only_the_entries_that_there_are(void)
{
    int type = ANY_LETTER, op_a = draw(2), op_b = draw(2), k = 1 + draw(6);
    struct layout layout = layout_draw(ONE_OF(SPARSE_CSR, SPARSE_BSR), type);
    int m = layout.height * (1 + draw(4)), n = layout.height * (1 + draw(4));
    struct grid a = grid_draw(m, k, type, 90), b = grid_draw(k, n, type, 90);
    struct grid c = grid_draw(m, n, type, PERCENT);
    double complex alpha = draw_number(type), beta = draw(2) * draw_number(type);
    struct sparse got = sparse_of(unread(c, beta, type), c, layout);
    struct sparse wanted = sparse_of(grid_sum(alpha, grid_times(a, b), beta, c), c, layout);
    OK(cusparseSDDMM(handle, op_a, op_b, scalar(alpha, type),
                     dense_descr(dense_of(grid_apply(a, op_a), type, ANY_ORDER)),
                     dense_descr(dense_of(grid_apply(b, op_b), type, ANY_ORDER)),
                     scalar(beta, type), sparse_descr(&got), type, 0, fresh(4096)));
    expect_sparse(&got, &wanted);
}

void block_products_match(void)
{
    int type = ANY_LETTER, block = 2 + draw(2), mb = 1 + draw(4), kb = 1 + draw(4);
    int n = 1 + draw(3), op_b = n > 1 && draw(2);
    struct grid a = grid_draw(mb * block, kb * block, type, PERCENT);
    struct grid b = grid_draw(kb * block, n, type, 90), c = grid_draw(mb * block, n, type, 90);
    double complex alpha = draw_number(type), beta = draw_number(type);
    struct sparse s = sparse_of(a, a, layout_legacy(SPARSE_BSR, type, block, block));
    struct dense x = dense_of(grid_apply(b, op_b), type, 1), y = dense_of(c, type, 1);
    int direction = s.layout.order == SPARSE_BY_COLUMNS;
    if (n == 1)
        OK(TYPED(type, bsrmv)(handle, direction, 0, mb, kb, s.count, scalar(alpha, type),
                              settings_descr(&s), s.values, s.major, s.minor, block, x.values,
                              scalar(beta, type), y.values));
    else
        OK(TYPED(type, bsrmm)(handle, direction, 0, op_b, mb, n, kb, s.count, scalar(alpha, type),
                              settings_descr(&s), s.values, s.major, s.minor, block, x.values,
                              x.leading, scalar(beta, type), y.values, y.leading));
    expect_dense(y, grid_sum(alpha, grid_times(a, b), beta, c));
}

void vector_operations_match(void)
{
    int type = ANY_LETTER, op = ONE_OF(SPARSE_AS_IS, SPARSE_CONJUGATE_TRANSPOSE);
    struct grid x = grid_draw(SIDE, 1, type, PERCENT), y = grid_draw(SIDE, 1, type, 90), turned = y;
    struct layout layout = layout_draw(SPARSE_COO, type);
    struct sparse sparse = sparse_of(x, x, layout);
    struct dense dense = dense_of(y, type, 1);
    void *of_x, *of_y = vector_descr(dense), *dot = result_place();
    OK(cusparseCreateSpVec(&of_x, SIDE, sparse.count, sparse.major, sparse.values, layout.index,
                           layout.base, type));
    until_end(of_x, cusparseDestroySpVec);

    OK(cusparseSpVV(handle, op, of_x, of_y, dot, type, fresh(4096)));
    assert_true(result_of(dot, type) == grid_times(grid_apply(x, op ? op : 1), y).at[0][0]);

    OK(cusparseAxpby(handle, scalar(2, type), of_x, scalar(3, type), of_y));
    expect_dense(dense, y = grid_sum(2, x, 3, y));

    OK(cusparseRot(handle, scalar(2, type), scalar(3, type), of_x, of_y));
    for_each_cell (x)
        turned.at[i][j] = x.at[i][j] != 0 ? 2 * y.at[i][j] - 3 * x.at[i][j] : y.at[i][j];
    struct sparse wanted = sparse_of(grid_sum(2, x, 3, y), x, layout);
    expect_dense(dense, turned);
    expect_sparse(&sparse, &wanted);

    OK(cusparseGather(handle, vector_descr(dense_of(x, type, 1)), of_x));
    dense = dense_of(grid_draw(SIDE, 1, type, 0), type, 1);
    OK(cusparseScatter(handle, of_x, vector_descr(dense)));
    expect_dense(dense, x);
}

void a_captured_product_outlives_its_descriptors(void)
{
    int type = ANY_LETTER;
    struct grid a = grid_draw(5, 4, type, 50), x = grid_draw(4, 1, type, 90);
    struct grid y = grid_draw(5, 1, type, 90);
    struct sparse sparse = sparse_of(a, a, layout_draw(SPARSE_CSR, type));
    struct dense result = dense_of(y, type, 1);
    void *of_a = sparse_descr(&sparse), *of_x = vector_descr(dense_of(x, type, 1)), *of_y;
    void *buffer = fresh(4096);
    const void *one = scalar(1, type);
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    OK(cu.cuStreamCreate(&stream, 0));
    OK(cusparseSetStream(handle, stream));
    OK(cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cusparseCreateDnVec(&of_y, 5, result.values, type));
    OK(cusparseSpMV(handle, 0, one, of_a, of_x, one, of_y, type, 0, buffer));
    OK(cusparseDestroyDnVec(of_y));
    OK(cu.cuStreamEndCapture(stream, &graph));
    OK(cusparseSetStream(handle, NULL));
    OK(cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(cu.cuGraphLaunch(executable, stream));
    OK(cu.cuGraphLaunch(executable, stream));
    expect_dense(result, grid_sum(2, grid_times(a, x), 1, y));
    OK(cu.cuGraphExecDestroy(executable));
    OK(cu.cuGraphDestroy(graph));
    OK(cu.cuStreamDestroy_v2(stream));
}
