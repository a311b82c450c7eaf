#include "libs/blas/compute/view.h"

#include <string.h>

struct view view_dense(void *start, int64_t rows, int64_t columns, int type)
{
    return (struct view){start, rows, columns, 1, rows, type, numbers_size(type), false};
}

struct view view_column(const struct view *view, int64_t column, int fill)
{
    int64_t first = fill == BLAS_LOWER ? column : 0;
    return view_part(*view, first, (fill == BLAS_UPPER ? column + 1 : view->rows) - first, column,
                     1);
}

/* A size that the compiler knows makes each move one instruction. */
static inline void move(const struct view *to, const struct view *from, int64_t column, size_t unit)
{
    for (int64_t row = 0; row < to->rows; row++)
        memmove(view_at(to, row, column), view_at(from, row, column), unit);
}

static void copy_column(const struct view *to, const struct view *from, int64_t column)
{
    if (to->down == 1 && from->down == 1)
        numbers_convert(view_at(to, 0, column), to->type, view_at(from, 0, column), from->type,
                        to->rows);
    else if (to->type != from->type)
        for (int64_t row = 0; row < to->rows; row++)
            numbers_convert(view_at(to, row, column), to->type, view_at(from, row, column),
                            from->type, 1);
    else if (to->unit == sizeof(float))
        move(to, from, column, sizeof(float));
    else if (to->unit == sizeof(double))
        move(to, from, column, sizeof(double));
    else
        move(to, from, column, to->unit);
}

void view_copy(const struct view *to, const struct view *from)
{
    int op = to->columns > 1 && !view_is_by_columns(to) ? BLAS_OP_T : BLAS_OP_N;
    struct view target = view_op(*to, op), source = view_op(*from, op);
    bool are_alike = target.start == source.start && target.type == source.type &&
                     target.down == source.down && target.across == source.across;
    for (int64_t column = 0; !are_alike && column < target.columns; column++)
        copy_column(&target, &source, column);
}

void view_scale(const struct view *view, double complex factor, int fill)
{
    for (int64_t column = 0; factor != 1 && column < view->columns; column++) {
        struct view line = view_column(view, column, fill);
        if (factor == 0 && line.down == 1 && line.start)
            memset(line.start, 0, line.rows * line.unit);
        else
            for (int64_t row = 0; row < line.rows; row++)
                view_set(&line, row, 0,
                         factor == 0 ? 0 : view_times(factor, view_get(&line, row, 0)));
    }
}
