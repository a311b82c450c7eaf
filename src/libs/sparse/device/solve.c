/* Triangular solves and incomplete factorisations, and the zero pivots that they meet. */
#include <math.h>

#include "libs/sparse/device/entries.h"
#include "libs/sparse/device/panel.h"
#include "libs/sparse/device/walk.h"
#include "libs/sparse/objects.h"

#define NO_PIVOT INT64_MAX

/* Programs get the row of blocks, counted from the matrix's base. */
static void keep_pivot(const struct job *job, const struct matrix *matrix, int64_t row)
{
    object_set_pivot(job->task.info,
                     row == NO_PIVOT ? -1
                                     : row / matrix->block_rows + matrix->settings[MATRIX_BASE]);
}

void kernel_tell_pivot(struct job *job)
{
    struct object object;
    bool has_pivot = object_get(job->task.info, OBJECT_INFO, &object) && object.info.has_pivot;
    job_answer(job, has_pivot ? object.info.pivot : -1);
}

static void mark_diagonal(void *state, int64_t row, int64_t column, int64_t at)
{
    ((bool *)state)[row] |= row == column;
}

void kernel_find_gap(struct job *job)
{
    struct matrix blocks = job->task.a;
    blocks.rows = blocks.columns = matrix_lines(&blocks);
    blocks.block_rows = blocks.block_columns = 1;
    job_check(job, &blocks, 0);
    bool *has_diagonal = job_allocate(job, blocks.rows, sizeof *has_diagonal);
    if (!has_diagonal)
        return;
    walk(job, &blocks, mark_diagonal, has_diagonal);
    int64_t row = 0;
    while (row < blocks.rows && (has_diagonal[row] || blocks.settings[MATRIX_HAS_UNIT_DIAGONAL]))
        row++;
    keep_pivot(job, &blocks, row < blocks.rows ? row : NO_PIVOT);
}

/* Takes the rows that are solved out of this one, and returns its diagonal. */
static double complex substitute(const struct entries *a, struct panel *x, int64_t row,
                                 bool is_upper)
{
    double complex diagonal = 0;
    for (int64_t i = a->starts[row]; i < a->starts[row + 1]; i++) {
        const struct entry *entry = &a->items[i];
        if (entry->column == row)
            diagonal += entry->value;
        else if ((entry->column > row) == is_upper)
            panel_add(x, panel_row(x, row), -entry->value, panel_row(x, entry->column));
    }
    return diagonal;
}

/* B and D may be the same, since D is written last. */
void kernel_solve(struct job *job)
{
    const struct task *task = &job->task;
    struct panel b = panel_of(job, &task->b), x = panel_of_zeros(job, &task->d);
    if (!x.length)
        return;
    struct entries a = entries_index(job, &task->a);
    bool is_upper = task->a.settings[MATRIX_IS_UPPER] != task->a.is_transposed;
    int64_t pivot = NO_PIVOT;
    for (int64_t step = 0; step < a.rows && !job->result; step++) {
        int64_t row = is_upper ? a.rows - 1 - step : step;
        panel_add(&x, panel_row(&x, row), task->alpha.value, panel_row(&b, row));
        double complex diagonal = substitute(&a, &x, row, is_upper);
        if (task->a.settings[MATRIX_HAS_UNIT_DIAGONAL])
            continue;
        panel_divide(&x, panel_row(&x, row), diagonal);
        if (diagonal == 0 && row < pivot)
            pivot = row;
    }
    panel_store(job, &x, 1, 0);
    keep_pivot(job, &task->a, pivot);
}

struct factors {
    struct entries entries;
    struct entry **in_row;     /* by column, for the row at hand */
    double complex *diagonals; /* of the rows that are done */
};

/* These two finish an entry left of the diagonal, once those before it are done. */
static void eliminate_lu(struct factors *factors, struct entry *entry)
{
    const struct entries *all = &factors->entries;
    entry->value = value_over(entry->value, factors->diagonals[entry->column]);
    for (int64_t i = all->starts[entry->column]; i < all->starts[entry->column + 1]; i++) {
        const struct entry *above = &all->items[i];
        if (above->column > entry->column && factors->in_row[above->column])
            factors->in_row[above->column]->value -= value_times(entry->value, above->value);
    }
}

static void eliminate_cholesky(struct factors *factors, struct entry *entry)
{
    const struct entries *all = &factors->entries;
    for (int64_t i = all->starts[entry->column]; i < all->starts[entry->column + 1]; i++) {
        const struct entry *above = &all->items[i];
        if (above->column < entry->column && factors->in_row[above->column])
            entry->value -= value_times(factors->in_row[above->column]->value, conj(above->value));
    }
    entry->value = value_over(entry->value, factors->diagonals[entry->column]);
    if (factors->in_row[entry->row])
        factors->in_row[entry->row]->value -= creal(value_times(entry->value, conj(entry->value)));
}

/* Returns the row's pivot, which is 0 where the matrix has none. */
static double complex factor_row(struct job *job, struct factors *factors, int64_t row)
{
    const struct task *task = &job->task;
    const struct entries *all = &factors->entries;
    bool is_lu = !task->is_cholesky;
    int64_t first = all->starts[row], end = all->starts[row + 1];
    for (int64_t i = first; i < end; i++)
        factors->in_row[all->items[i].column] = &all->items[i];
    for (int64_t i = first; i < end && all->items[i].column < row; i++)
        (is_lu ? eliminate_lu : eliminate_cholesky)(factors, &all->items[i]);
    struct entry *diagonal = factors->in_row[row];
    if (diagonal && !is_lu)
        diagonal->value = sqrt(creal(diagonal->value));
    if (diagonal && task->boosts_pivots && cabs(diagonal->value) <= creal(task->alpha.value))
        diagonal->value = task->beta.value;
    for (int64_t i = first; i < end; i++) {
        factors->in_row[all->items[i].column] = NULL;
        if (is_lu || all->items[i].column <= row)
            value_set(&task->a, all->items[i].at, all->items[i].value);
    }
    return diagonal ? diagonal->value : 0;
}

void kernel_factor(struct job *job)
{
    const struct matrix *matrix = &job->task.a;
    if (!job_check(job, matrix, JOB_VALUES))
        return;
    struct factors factors = {entries_index(job, matrix),
                              job_allocate(job, matrix->rows, sizeof *factors.in_row),
                              job_allocate(job, matrix->rows, sizeof *factors.diagonals)};
    int64_t pivot = NO_PIVOT;
    for (int64_t row = 0; row < matrix->rows && job_goes_on(job); row++) {
        double complex diagonal = factors.diagonals[row] = factor_row(job, &factors, row);
        bool is_negative = job->task.is_cholesky && isnan(creal(diagonal));
        if ((diagonal == 0 || is_negative) && row < pivot)
            pivot = row;
    }
    keep_pivot(job, matrix, pivot);
}
