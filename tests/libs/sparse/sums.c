/* Products and sums of sparse matrices. */
#include "libs/sparse/rig.h"

#define PERCENT ONE_OF(0, 10, 30, 100)

/* Ones for its entries, so that none cancels in a product or a sum. */
static struct grid pattern_of(struct grid grid)
{
    for_each_cell (grid)
        grid.at[i][j] = grid.at[i][j] != 0;
    return grid;
}

struct product {
    struct grid values, pattern;
    struct layout layout;
    void *a, *b, *descr;
};

static struct product draw_product(int type)
{
    int m = 1 + draw(SIDE), k = 1 + draw(6), n = 1 + draw(SIDE);
    struct grid a = grid_draw(m, k, type, PERCENT), b = grid_draw(k, n, type, PERCENT);
    struct layout layout = layout_legacy(SPARSE_CSR, type, 1, 1);
    struct sparse left = sparse_of(a, a, layout), right = sparse_of(b, b, layout);
    return (struct product){grid_times(a, b),
                            grid_times(pattern_of(a), pattern_of(b)),
                            layout,
                            sparse_descr(&left),
                            sparse_descr(&right),
                            empty_descr(cusparseSpGEMM_createDescr, cusparseSpGEMM_destroyDescr)};
}

static void *without_entries(const struct product *product)
{
    struct sparse sparse = {product->layout, .rows = product->values.rows,
                            .columns = product->values.columns};
    return sparse_descr(&sparse);
}

static void point_at(void *descr, const struct sparse *sparse)
{
    int64_t rows, columns, count;
    OK(cusparseSpMatGetSize(descr, &rows, &columns, &count));
    assert_int_equal(count, sparse->count);
    OK(cusparseCsrSetPointers(descr, sparse->major, sparse->minor, sparse->values));
}

void spgemm_gives_a_sorted_product(void)
{
    enum {
        NO_C,
        C_COMES_LAST,
        C_COMES_FIRST
    } flow = draw(3);
    int type = draw(4) ? ANY_LETTER : ONE_OF(CUDA_R_16F, CUDA_R_16BF);
    struct product p = draw_product(type);
    struct grid c = grid_draw(p.values.rows, p.values.columns, type, 40);
    c.at[0][0] = 1;
    double complex alpha = draw_number(type), beta = flow == NO_C ? 0 : draw_number(type);
    struct sparse first = sparse_of(c, grid_sum(1, p.pattern, 1, pattern_of(c)), p.layout);
    struct sparse wanted =
        sparse_of(grid_sum(alpha, p.values, beta, c),
                  grid_sum(1, p.pattern, flow == C_COMES_FIRST, pattern_of(c)), p.layout);
    void *of_c = flow == C_COMES_FIRST ? sparse_descr(&first) : without_entries(&p);
    const void *p_alpha = scalar(alpha, type), *p_beta = scalar(beta, type);
    size_t size, short_size = 1;
#define SPGEMM handle, 0, 0, p_alpha, p.a, p.b, p_beta, of_c, type, 0, p.descr
    OK(cusparseSpGEMM_workEstimation(SPGEMM, &size, NULL));
    OK(cusparseSpGEMM_workEstimation(SPGEMM, &size, fresh(size)));
    int64_t products;
    OK(cusparseSpGEMM_getNumProducts(p.descr, &products));
    for_each_cell (p.pattern)
        products -= (int64_t)creal(p.pattern.at[i][j]);
    assert_int_equal(products, 0);
    OK(cusparseSpGEMM_compute(SPGEMM, &size, NULL));
    void *buffer = fresh(size);
    assert_int_equal(cusparseSpGEMM_compute(SPGEMM, &short_size, buffer),
                     SPARSE_INSUFFICIENT_RESOURCES);
    OK(cusparseSpGEMM_compute(SPGEMM, &size, buffer));
    struct sparse got = sparse_blank(wanted);
    if (flow != NO_C)
        got.values =
            sparse_of(c, grid_sum(1, p.pattern, flow == C_COMES_FIRST, pattern_of(c)), p.layout)
                .values;
    point_at(of_c, &got);
    OK(cusparseSpGEMM_copy(SPGEMM));
    expect_sparse(&got, &wanted);
}

void spgemm_refuses_to_add_a_matrix_that_lacks_entries(void)
{
    int type = ANY_LETTER;
    struct product p = draw_product(type);
    struct grid c = grid_draw(p.values.rows, p.values.columns, type, PERCENT);
    bool lacks = false, adds = draw(4);
    for_each_cell (c)
        lacks |= p.pattern.at[i][j] != 0 && c.at[i][j] == 0;
    struct sparse given = sparse_of(c, c, p.layout);
    void *of_c = sparse_descr(&given);
    const void *p_alpha = scalar(1, type), *p_beta = scalar(adds, type);
    int status = lacks && adds ? SPARSE_INVALID_VALUE : 0;
    size_t size;
    OK(cusparseSpGEMM_workEstimation(SPGEMM, &size, NULL));
    assert_int_equal(cusparseSpGEMM_workEstimation(SPGEMM, &size, fresh(size)), status);
    assert_int_equal(cusparseSpGEMM_compute(SPGEMM, &size, NULL), status);
}

void spgemm_reuses_a_pattern(void)
{
    int type = ANY_LETTER;
    struct product p = draw_product(type);
    struct sparse wanted = sparse_of(grid_sum(7, p.values, 0, p.values), p.pattern, p.layout);
    struct sparse got = sparse_blank(wanted);
    void *of_c = without_entries(&p);
    size_t size[5];
#define REUSE handle, 0, 0, p.a, p.b, of_c, 0, p.descr
    OK(cusparseSpGEMMreuse_workEstimation(REUSE, size, NULL));
    OK(cusparseSpGEMMreuse_workEstimation(REUSE, size, fresh(size[0])));
    OK(cusparseSpGEMMreuse_nnz(REUSE, size + 1, NULL, size + 2, NULL, size + 3, NULL));
    OK(cusparseSpGEMMreuse_nnz(REUSE, size + 1, fresh(size[1]), size + 2, fresh(size[2]), size + 3,
                               fresh(size[3])));
    point_at(of_c, &got);
    OK(cusparseSpGEMMreuse_copy(REUSE, size + 4, NULL));
    OK(cusparseSpGEMMreuse_copy(REUSE, size + 4, fresh(size[4])));
    for (int step = 0; step < 2; step++)
        OK(cusparseSpGEMMreuse_compute(handle, 0, 0, scalar(2 - step, type), p.a, p.b,
                                       scalar(3 * step, type), of_c, type, 0, p.descr));
    expect_sparse(&got, &wanted);
}

void csrgeam2_keeps_both_patterns(void)
{
    int type = ANY_LETTER, m = 1 + draw(SIDE), n = 1 + draw(SIDE);
    struct grid x = grid_draw(m, n, type, PERCENT), y = grid_draw(m, n, type, PERCENT);
    double complex alpha = draw_number(type), beta = draw(2) * draw_number(type);
    struct sparse a = sparse_of(x, x, layout_legacy(SPARSE_CSR, type, 1, 1));
    struct sparse b = sparse_of(y, y, layout_legacy(SPARSE_CSR, type, 1, 1));
    struct sparse wanted =
        sparse_of(grid_sum(alpha, x, beta, y), grid_sum(1, pattern_of(x), 1, pattern_of(y)),
                  layout_legacy(SPARSE_CSR, type, 1, 1));
    struct sparse c = sparse_blank(wanted);
    void *of_a = settings_descr(&a), *of_b = settings_descr(&b), *of_c = settings_descr(&c);
    void *total = result_place();
    size_t size;
#define GEAM                                                                                       \
    handle, m, n, scalar(alpha, type), of_a, a.count, a.values, a.major, a.minor,                  \
        scalar(beta, type), of_b, b.count, b.values, b.major, b.minor, of_c, c.values, c.major,    \
        c.minor
    OK(TYPED(type, csrgeam2_bufferSizeExt)(GEAM, &size));
    void *buffer = fresh(size);
    OK(cusparseXcsrgeam2Nnz(handle, m, n, of_a, a.count, a.major, a.minor, of_b, b.count, b.major,
                            b.minor, of_c, c.major, total, buffer));
    assert_true(result_of(total, CUDA_R_32I) == wanted.count);
    expect_numbers(c.major, wanted.lists[0].at, m + 1, CUDA_R_32I);
    OK(TYPED(type, csrgeam2)(GEAM, buffer));
    expect_sparse(&c, &wanted);
}
