/* The rig's sparse matrices, in each format. */
#include "libs/sparse/rig.h"

enum {
    MAJOR,
    MINOR,
    VALUES
};

struct layout layout_draw(int format, int type)
{
    int block = format > SPARSE_COO ? 2 + draw(2) : 1;
    return (struct layout){format,
                           type,
                           ONE_OF(SPARSE_INDEX_32I, SPARSE_INDEX_64I),
                           draw(2),
                           block,
                           format == SPARSE_SLICED_ELL ? 1 : block,
                           ONE_OF(SPARSE_BY_ROWS, SPARSE_BY_COLUMNS)};
}

struct layout layout_legacy(int format, int type, int height, int width)
{
    struct layout layout = layout_draw(format, type);
    layout.index = SPARSE_INDEX_32I;
    layout.height = height;
    layout.width = width;
    return layout;
}

static void push(struct sparse *sparse, int part, double complex number)
{
    struct list *list = &sparse->lists[part];
    list->at[list->count++] =
        part == VALUES || number == -1 ? number : number + sparse->layout.base;
}

/* The column of a row's block with this number, or -1. */
static int block_column(const struct grid *pattern, int height, int width, int row, int number)
{
    for (int column = 0; column * width < pattern->columns; column++) {
        bool is_used = false;
        for (int i = 0; i < height * width; i++)
            is_used |= pattern->at[row * height + i / width][column * width + i % width] != 0;
        if (is_used && !number--)
            return column;
    }
    return -1;
}

static void compress(struct sparse *sparse, const struct grid *values, const struct grid *pattern)
{
    int height = sparse->layout.height, width = sparse->layout.width, column;
    bool has_offsets = sparse->layout.format != SPARSE_COO;
    bool by_rows = sparse->layout.order == SPARSE_BY_ROWS;
    for (int row = 0; row * height < pattern->rows; row++) {
        if (has_offsets)
            push(sparse, MAJOR, sparse->lists[MINOR].count);
        for (int n = 0; (column = block_column(pattern, height, width, row, n)) >= 0; n++) {
            if (!has_offsets)
                push(sparse, MAJOR, row);
            push(sparse, MINOR, column);
            for (int i = 0; i < height * width; i++)
                push(sparse, VALUES,
                     values->at[row * height + (by_rows ? i / width : i % height)]
                               [column * width + (by_rows ? i % width : i / height)]);
        }
    }
    if (has_offsets)
        push(sparse, MAJOR, sparse->lists[MINOR].count);
}

static void pad_blocks(struct sparse *sparse, const struct grid *values, const struct grid *pattern)
{
    int size = sparse->layout.height;
    sparse->ell_columns = pattern->columns;
    for_each_cell (*pattern) {
        int column = block_column(pattern, size, size, i / size, j / size);
        if (i % size == 0 && j % size == 0)
            push(sparse, MINOR, column);
        push(sparse, VALUES, column < 0 ? 0 : values->at[i][column * size + j % size]);
    }
}

static void slice(struct sparse *sparse, const struct grid *values, const struct grid *pattern)
{
    int size = sparse->layout.height;
    for (int first = 0; first < pattern->rows; first += size) {
        push(sparse, MAJOR, sparse->lists[MINOR].count);
        for (int n = 0; n < pattern->columns * size; n++) {
            int row = first + n % size, column = block_column(pattern, 1, 1, row, n / size);
            push(sparse, MINOR, column);
            push(sparse, VALUES, column < 0 ? 0 : values->at[row][column]);
        }
    }
    push(sparse, MAJOR, sparse->lists[MINOR].count);
}

static int type_of(const struct sparse *sparse, int part)
{
    return part == VALUES                             ? sparse->layout.type
           : sparse->layout.index == SPARSE_INDEX_64I ? -1
                                                      : CUDA_R_32I;
}

struct sparse sparse_of(struct grid values, struct grid pattern, struct layout layout)
{
    struct sparse sparse = {layout, .rows = values.rows, .columns = values.columns};
    int operation = layout.format == SPARSE_CSC ? SPARSE_TRANSPOSE : SPARSE_AS_IS;
    values = grid_apply(values, operation);
    pattern = grid_apply(pattern, operation);
    (layout.format == SPARSE_BLOCKED_ELL  ? pad_blocks
     : layout.format == SPARSE_SLICED_ELL ? slice
                                          : compress)(&sparse, &values, &pattern);
    void **arrays[] = {&sparse.major, &sparse.minor, &sparse.values};
    for (int part = MAJOR; part <= VALUES; part++)
        *arrays[part] =
            upload(sparse.lists[part].at, sparse.lists[part].count, type_of(&sparse, part));
    sparse.count = sparse.lists[MINOR].count;
    return sparse;
}

struct sparse sparse_blank(struct sparse like)
{
    like.major = fresh(like.lists[MAJOR].count << like.layout.index);
    like.minor = fresh(like.lists[MINOR].count << like.layout.index);
    like.values = fresh(like.lists[VALUES].count * numbers_size(like.layout.type));
    return like;
}

void expect_sparse(const struct sparse *got, const struct sparse *wanted)
{
    const void *arrays[] = {got->major, got->minor, got->values};
    for (int part = MAJOR; part <= VALUES; part++)
        expect_numbers(arrays[part], wanted->lists[part].at, wanted->lists[part].count,
                       type_of(wanted, part));
}

void *sparse_descr(const struct sparse *s)
{
    struct layout l = s->layout;
    void *descr;
    int entries = 0;
    for (int i = 0; i < s->lists[MINOR].count; i++)
        entries += s->lists[MINOR].at[i] != -1;
    if (l.format == SPARSE_COO)
        OK(cusparseCreateCoo(&descr, s->rows, s->columns, s->count, s->major, s->minor, s->values,
                             l.index, l.base, l.type));
    else if (l.format == SPARSE_BSR)
        OK(cusparseCreateBsr(&descr, s->rows / l.height, s->columns / l.width, s->count, l.height,
                             l.width, s->major, s->minor, s->values, l.index, l.index, l.base,
                             l.type, l.order));
    else if (l.format == SPARSE_BLOCKED_ELL)
        OK(cusparseCreateBlockedEll(&descr, s->rows, s->columns, l.height, s->ell_columns, s->minor,
                                    s->values, l.index, l.base, l.type));
    else if (l.format == SPARSE_SLICED_ELL)
        OK(cusparseCreateSlicedEll(&descr, s->rows, s->columns, entries, s->count, l.height,
                                   s->major, s->minor, s->values, l.index, l.index, l.base,
                                   l.type));
    else
        OK((l.format == SPARSE_CSR ? cusparseCreateCsr : cusparseCreateCsc)(
            &descr, s->rows, s->columns, s->count, s->major, s->minor, s->values, l.index, l.index,
            l.base, l.type));
    return until_end(descr, cusparseDestroySpMat);
}

void *settings_descr(const struct sparse *sparse)
{
    void *descr = empty_descr(cusparseCreateMatDescr, cusparseDestroyMatDescr);
    OK(cusparseSetMatIndexBase(descr, sparse->layout.base));
    return descr;
}
