/* Conversions and sorts. */
#include "libs/sparse/rig.h"

#define ANY_ORDER ONE_OF(SPARSE_BY_ROWS, SPARSE_BY_COLUMNS)
#define ANY_TYPE ONE_OF(CUDA_R_8I, CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_C_32F, CUDA_C_64F)
#define PERCENT ONE_OF(0, 10, 30, 100)

void dense_and_sparse_convert_both_ways(void)
{
    int type = ANY_TYPE, format = ONE_OF(SPARSE_CSR, SPARSE_CSC, SPARSE_COO, SPARSE_BLOCKED_ELL);
    struct layout layout = layout_draw(format, type);
    int m = layout.height * (1 + draw(4)), n = layout.height * (1 + draw(4));
    struct grid grid = grid_draw(m, n, type, PERCENT);
    struct sparse wanted = sparse_of(grid, grid, layout), got = sparse_blank(wanted);
    struct sparse empty = {layout, .rows = m, .columns = n, .major = got.major};
    if (format == SPARSE_BLOCKED_ELL)
        empty = got = sparse_of(grid_draw(m, n, type, 0), grid, layout);
    void *from = dense_descr(dense_of(grid, type, ANY_ORDER)), *to = sparse_descr(&empty);
    size_t size;
    int64_t rows, columns, count;
    OK(cusparseDenseToSparse_bufferSize(handle, from, to, 0, &size));
    void *buffer = fresh(size);
    OK(cusparseDenseToSparse_analysis(handle, from, to, 0, buffer));
    OK(cusparseSpMatGetSize(to, &rows, &columns, &count));
    assert_int_equal(count, wanted.lists[2].count);
    if (format != SPARSE_BLOCKED_ELL)
        OK((format == SPARSE_COO   ? cusparseCooSetPointers
            : format == SPARSE_CSR ? cusparseCsrSetPointers
                                   : cusparseCscSetPointers)(to, got.major, got.minor, got.values));
    OK(cusparseDenseToSparse_convert(handle, from, to, 0, buffer));
    expect_sparse(&got, &wanted);

    struct dense back = dense_of(grid_draw(m, n, type, 100), type, ANY_ORDER);
    OK(cusparseSparseToDense_bufferSize(handle, to, dense_descr(back), 0, &size));
    OK(cusparseSparseToDense(handle, to, dense_descr(back), 0, fresh(size)));
    expect_dense(back, grid);
}

static struct sparse in_format(struct grid grid, struct layout layout, int format)
{
    layout.format = format;
    return sparse_of(grid, grid, layout);
}

void coo_csr_and_csc_convert(void)
{
    int type = ANY_TYPE, m = 1 + draw(SIDE), n = 1 + draw(SIDE);
    struct grid grid = grid_draw(m, n, type, PERCENT);
    struct layout layout = layout_legacy(SPARSE_CSR, type, 1, 1);
    struct sparse csr = in_format(grid, layout, SPARSE_CSR), got = csr;
    struct sparse coo = in_format(grid, layout, SPARSE_COO);
    struct sparse csc = in_format(grid, layout, SPARSE_CSC);
    got.major = sparse_blank(csr).major;
    OK(cusparseXcoo2csr(handle, coo.major, coo.count, m, got.major, layout.base));
    expect_sparse(&got, &csr);
    got.major = sparse_blank(coo).major;
    OK(cusparseXcsr2coo(handle, csr.major, csr.count, m, got.major, layout.base));
    expect_sparse(&got, &coo);

    size_t size;
    got = sparse_blank(csc);
#define CSC                                                                                        \
    handle, m, n, csr.count, csr.values, csr.major, csr.minor, got.values, got.major, got.minor,   \
        type, 1, layout.base, 1
    OK(cusparseCsr2cscEx2_bufferSize(CSC, &size));
    OK(cusparseCsr2cscEx2(CSC, fresh(size)));
    expect_sparse(&got, &csc);
}

#define FROM(s) settings_descr(&(s)), (s).values, (s).major, (s).minor
#define PATTERN(s) settings_descr(&(s)), (s).major, (s).minor

/* A matrix's zeros become entries where its blocks hold them. */
static struct grid filled(struct grid grid, int height, int width)
{
    struct grid pattern = grid;
    pattern.rows = (grid.rows + height - 1) / height * height;
    pattern.columns = (grid.columns + width - 1) / width * width;
    for_each_cell (grid)
        for (int k = 0; grid.at[i][j] != 0 && k < height * width; k++)
            pattern.at[i - i % height + k / width][j - j % width + k % width] = 1;
    return pattern;
}

void csr_and_blocks_convert(void)
{
    int type = ANY_LETTER, m = 1 + draw(SIDE), n = 1 + draw(SIDE);
    int height = 1 + draw(3), width = draw(2) ? height : 1 + draw(3);
    int mb = (m + height - 1) / height, nb = (n + width - 1) / width;
    struct grid grid = grid_draw(m, n, type, PERCENT), pattern = filled(grid, height, width);
    struct sparse csr = sparse_of(grid, grid, layout_legacy(SPARSE_CSR, type, 1, 1));
    struct layout layout = layout_legacy(SPARSE_BSR, type, height, width);
    struct sparse bsr = sparse_of(grid, grid, layout), got = sparse_blank(bsr);
    int direction = layout.order == SPARSE_BY_COLUMNS, *total = result_place();
    void *buffer = fresh(65536), *to = settings_descr(&got);
    OK(height == width ? cusparseXcsr2bsrNnz(handle, direction, m, n, PATTERN(csr), height, to,
                                             got.major, total)
                       : cusparseXcsr2gebsrNnz(handle, direction, m, n, PATTERN(csr), to, got.major,
                                               height, width, total, buffer));
    assert_true(result_of(total, CUDA_R_32I) == bsr.count);
    OK(height == width ? TYPED(type, csr2bsr)(handle, direction, m, n, FROM(csr), height, FROM(got))
                       : TYPED(type, csr2gebsr)(handle, direction, m, n, FROM(csr), FROM(got),
                                                height, width, buffer));
    expect_sparse(&got, &bsr);

    csr = sparse_of(grid, pattern, csr.layout);
    got = sparse_blank(csr);
    OK(height == width
           ? TYPED(type, bsr2csr)(handle, direction, mb, nb, FROM(bsr), height, FROM(got))
           : TYPED(type, gebsr2csr)(handle, direction, mb, nb, FROM(bsr), height, width,
                                    FROM(got)));
    expect_sparse(&got, &csr);
}

static void swap(double complex *list, int i, int j)
{
    double complex kept = list[i];
    list[i] = list[j];
    list[j] = kept;
}

void sorts_carry_their_permutation(void)
{
    int m = 1 + draw(SIDE), n = 1 + draw(SIDE), is_coo = draw(2), by_columns = draw(2);
    struct grid grid = grid_draw(m, n, CUDA_R_32F, PERCENT);
    struct layout layout = layout_legacy(SPARSE_CSR, CUDA_R_32I, 1, 1);
    struct sparse coo = in_format(grid, layout, SPARSE_COO);
    struct sparse wanted = in_format(grid, layout, is_coo ? SPARSE_COO : SPARSE_CSR), s = wanted;
    double complex origins[ROOM];
    for (int i = 0; i < s.count; i++) {
        int j = draw(i + 1);
        origins[i] = i;
        if (!is_coo && coo.lists[0].at[i] != coo.lists[0].at[j])
            continue;
        swap(origins, i, j);
        swap(s.lists[1].at, i, j);
        if (is_coo)
            swap(s.lists[0].at, i, j);
    }
    for (int i = 0; i < s.count; i++)
        wanted.lists[2].at[(int)creal(origins[i])] = i;
    s.major = upload(s.lists[0].at, s.lists[0].count, CUDA_R_32I);
    s.minor = upload(s.lists[1].at, s.count, CUDA_R_32I);
    s.values = sparse_blank(s).values;
    size_t size;
    OK(cusparseCreateIdentityPermutation(handle, s.count, s.values));
    OK((is_coo ? cusparseXcoosort_bufferSizeExt
               : cusparseXcsrsort_bufferSizeExt)(handle, m, n, s.count, s.major, s.minor, &size));
    /* Sorting by columns is sorting the transpose by rows. */
    if (is_coo && by_columns)
        OK(cusparseXcoosortByColumn(handle, n, m, s.count, s.minor, s.major, s.values,
                                    fresh(size)));
    else if (is_coo)
        OK(cusparseXcoosortByRow(handle, m, n, s.count, s.major, s.minor, s.values, fresh(size)));
    else
        OK((by_columns ? cusparseXcscsort : cusparseXcsrsort)(
            handle, by_columns ? n : m, by_columns ? m : n, s.count, settings_descr(&s), s.major,
            s.minor, s.values, fresh(size)));
    expect_sparse(&s, &wanted);
}
