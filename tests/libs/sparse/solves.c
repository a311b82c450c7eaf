/* Triangular solves and incomplete factorisations. */
#include "libs/sparse/rig.h"

#define ANY_ORDER ONE_OF(SPARSE_BY_ROWS, SPARSE_BY_COLUMNS)

/* A has entries in both triangles, of which a solve must use one. B is op(A) X / 2. */
struct system {
    struct grid a, x, b;
    int op, is_upper, is_unit;
};

static struct grid with_diagonal(struct grid grid, int type, double scale)
{
    for (int i = 0; i < grid.rows; i++)
        grid.at[i][i] = scale * draw_number(type);
    return grid;
}

static struct system draw_system(int size, int columns, int type)
{
    struct system system = {with_diagonal(grid_draw(size, size, type, 30), type, 1),
                            grid_draw(size, columns, type, 90), .op = draw(3), .is_upper = draw(2),
                            .is_unit = draw(2)};
    struct grid triangle = system.a;
    for_each_cell (triangle)
        if (i == j ? system.is_unit : (j > i) != system.is_upper)
            triangle.at[i][j] = i == j;
    system.b = grid_times(grid_apply(triangle, system.op), system.x);
    system.b = grid_sum(0.5, system.b, 0, system.b);
    return system;
}

void generic_solves_use_one_triangle(void)
{
    int type = ANY_LETTER, n = 1 + draw(3), op_b = n > 1 && draw(2), update = draw(3);
    struct system s = draw_system(1 + draw(SIDE), n, type);
    struct layout layout = layout_draw(ONE_OF(SPARSE_CSR, SPARSE_COO), type);
    /* An update puts right what the analysis was given. */
    struct sparse right = sparse_of(s.a, s.a, layout);
    struct sparse given = sparse_of(update < 2 ? with_diagonal(s.a, type, 5) : s.a, s.a, layout);
    double complex diagonal[SIDE];
    for (int i = 0; i < s.a.rows; i++)
        diagonal[i] = s.a.at[i][i];
    void *values = update ? upload(diagonal, s.a.rows, type) : right.values;
    struct dense b = dense_of(grid_apply(s.b, op_b), type, n == 1 ? 1 : ANY_ORDER);
    struct dense x = !op_b && draw(2) ? b : dense_of(s.b, type, n == 1 ? 1 : ANY_ORDER);
    void *(*describe)(struct dense) = n == 1 ? vector_descr : dense_descr;
    void *of_a = sparse_descr(&given), *of_b = describe(b), *of_x = describe(x);
    void *descr = n == 1 ? empty_descr(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr)
                         : empty_descr(cusparseSpSM_createDescr, cusparseSpSM_destroyDescr);
    const void *two = scalar(2, type);
    size_t size;
    OK(cusparseSpMatSetAttribute(of_a, 0, &s.is_upper, sizeof(int)));
    OK(cusparseSpMatSetAttribute(of_a, 1, &s.is_unit, sizeof(int)));
#define SPSV handle, s.op, two, of_a, of_b, of_x, type, 0, descr
#define SPSM handle, s.op, op_b, two, of_a, of_b, of_x, type, 0, descr
    OK(n == 1 ? cusparseSpSV_bufferSize(SPSV, &size) : cusparseSpSM_bufferSize(SPSM, &size));
    OK(n == 1 ? cusparseSpSV_analysis(SPSV, fresh(size))
              : cusparseSpSM_analysis(SPSM, fresh(size)));
    if (update < 2)
        OK((n == 1 ? cusparseSpSV_updateMatrix : cusparseSpSM_updateMatrix)(handle, descr, values,
                                                                            update));
    OK(n == 1 ? cusparseSpSV_solve(SPSV) : cusparseSpSM_solve(SPSM));
    expect_dense(x, s.x);
}

static void expect_pivot(int (*ask)(void *, void *, int *), void *info, int wanted)
{
    int *position = result_place();
    assert_int_equal(ask(handle, info, position), wanted < 0 ? 0 : SPARSE_ZERO_PIVOT);
    assert_true(result_of(position, CUDA_R_32I) == wanted);
}

void block_solves_match_and_report_pivots(void)
{
    int type = ANY_LETTER, block = 2 + draw(2), mb = 1 + draw(4), n = 1 + draw(3);
    int op_x = n > 1 && draw(2), flawed = draw(mb), flaw = draw(3);
    struct system s = draw_system(mb * block, n, type);
    /* Flaw 1 is a zero on the diagonal, and flaw 2 a block that is missing there. */
    for (int i = 0; flaw && i < (flaw == 1 ? 1 : block * block); i++)
        s.a.at[flawed * block + i / block][flawed * block + i % block] = 0;
    struct sparse a = sparse_of(s.a, s.a, layout_legacy(SPARSE_BSR, type, block, block));
    struct dense b = dense_of(grid_apply(s.b, op_x), type, 1);
    struct dense x = dense_of(grid_apply(s.b, op_x), type, 1);
    int direction = a.layout.order == SPARSE_BY_COLUMNS, size;
    int pivot = flaw && !s.is_unit ? flawed + a.layout.base : -1;
    void *descr = settings_descr(&a);
    void *info = n == 1 ? empty_descr(cusparseCreateBsrsv2Info, cusparseDestroyBsrsv2Info)
                        : empty_descr(cusparseCreateBsrsm2Info, cusparseDestroyBsrsm2Info);
    int (*ask)(void *, void *, int *) =
        n == 1 ? cusparseXbsrsv2_zeroPivot : cusparseXbsrsm2_zeroPivot;
    OK(cusparseSetMatFillMode(descr, s.is_upper));
    OK(cusparseSetMatDiagType(descr, s.is_unit));
#define SV handle, direction, s.op, mb, a.count
#define SM handle, direction, s.op, op_x, mb, n, a.count
#define BSR descr, a.values, a.major, a.minor, block, info
    OK(n == 1 ? TYPED(type, bsrsv2_bufferSize)(SV, BSR, &size)
              : TYPED(type, bsrsm2_bufferSize)(SM, BSR, &size));
    void *buffer = fresh(size);
    OK(n == 1 ? TYPED(type, bsrsv2_analysis)(SV, BSR, 0, buffer)
              : TYPED(type, bsrsm2_analysis)(SM, BSR, 0, buffer));
    expect_pivot(ask, info, flaw == 2 ? pivot : -1);
    OK(n == 1 ? TYPED(type, bsrsv2_solve)(SV, scalar(2, type), BSR, b.values, x.values, 0, buffer)
              : TYPED(type, bsrsm2_solve)(SM, scalar(2, type), BSR, b.values, b.leading, x.values,
                                          x.leading, 0, buffer));
    expect_pivot(ask, info, pivot);
    if (!flaw)
        expect_dense(x, grid_apply(s.x, op_x));
}

/* The factors of A are those whose product equals A wherever A has entries. */
void incomplete_factors_match_on_the_pattern(void)
{
    int type = ANY_LETTER, m = 1 + draw(SIDE), is_lu = draw(2), size;
    struct grid factors = with_diagonal(grid_draw(m, m, type, 30), CUDA_R_32F, 1);
    struct grid lower = factors, upper = factors;
    for_each_cell (factors) {
        if (!is_lu)
            factors.at[i][j] = j < i ? factors.at[i][j] : j == i ? cabs(factors.at[i][j]) : 0;
        lower.at[i][j] = is_lu && j >= i ? i == j : factors.at[i][j];
        upper.at[i][j] = j >= i ? factors.at[i][j] : 0;
    }
    upper = is_lu ? upper : grid_apply(lower, SPARSE_CONJUGATE_TRANSPOSE);
    struct layout layout = layout_legacy(SPARSE_CSR, type, 1, 1);
    struct sparse a = sparse_of(grid_times(lower, upper), factors, layout);
    struct sparse wanted = sparse_of(factors, factors, layout);
    void *info = is_lu ? empty_descr(cusparseCreateCsrilu02Info, cusparseDestroyCsrilu02Info)
                       : empty_descr(cusparseCreateCsric02Info, cusparseDestroyCsric02Info);
#define EITHER(stage) (is_lu ? TYPED(type, csrilu02##stage) : TYPED(type, csric02##stage))
#define SQUARE handle, m, a.count, settings_descr(&a), a.values, a.major, a.minor, info
    OK(EITHER(_bufferSize)(SQUARE, &size));
    void *buffer = fresh(size);
    OK(EITHER(_analysis)(SQUARE, 0, buffer));
    OK(EITHER()(SQUARE, 0, buffer));
    expect_pivot(is_lu ? cusparseXcsrilu02_zeroPivot : cusparseXcsric02_zeroPivot, info, -1);
    expect_sparse(&a, &wanted);

    a = sparse_of(grid_sum(0, factors, 0, factors), factors, layout);
    OK(EITHER()(SQUARE, 0, buffer));
    expect_pivot(is_lu ? cusparseXcsrilu02_zeroPivot : cusparseXcsric02_zeroPivot, info,
                 layout.base);
}
