/* Kernels with one sparse operand and dense ones, in any format and type. */
#include "libs/sparse/device/panel.h"
#include "libs/sparse/device/walk.h"

struct product {
    const struct task *task;
    struct panel a, b, sums;
};

static void add_multiple(void *state, int64_t row, int64_t column, int64_t at)
{
    struct product *product = state;
    panel_add(&product->sums, panel_row(&product->sums, row), value_get(&product->task->a, at),
              panel_row(&product->b, column));
}

void kernel_multiply(struct job *job)
{
    const struct task *task = &job->task;
    struct product product = {task, .b = panel_of(job, &task->b),
                              .sums = panel_of_zeros(job, &task->d)};
    walk(job, &task->a, add_multiple, &product);
    panel_store(job, &product.sums, task->alpha.value, task->beta.value);
}

static void add_entry(void *state, int64_t row, int64_t column, int64_t at)
{
    struct product *product = state;
    double complex value = value_get(&product->task->a, at);
    double *sum = panel_row(&product->sums, row) + (column << product->sums.is_complex);
    sum[0] += creal(value);
    if (product->sums.is_complex)
        sum[1] += cimag(value);
}

void kernel_add(struct job *job)
{
    const struct task *task = &job->task;
    struct product product = {task, .sums = panel_of_zeros(job, &task->d)};
    walk(job, &task->a, add_entry, &product);
    panel_store(job, &product.sums, task->alpha.value, task->beta.value);
}

static void sample(void *state, int64_t row, int64_t column, int64_t at)
{
    struct product *product = state;
    const struct task *task = product->task;
    double complex sum =
        panel_dot(&product->a, panel_row(&product->a, row), panel_row(&product->b, column));
    value_blend(&task->d, at, value_times(task->alpha.value, sum), task->beta.value);
}

void kernel_sample(struct job *job)
{
    const struct task *task = &job->task;
    struct matrix columns = task->b;
    columns.is_transposed = !columns.is_transposed;
    if (!task->d.count || !job_check(job, &task->d, JOB_VALUES))
        return;
    struct product product = {task, .a = panel_of(job, &task->a), .b = panel_of(job, &columns)};
    walk(job, &task->d, sample, &product);
    job_wrote(job, &task->d, MATRIX_VALUES, 0, matrix_extent(&task->d, MATRIX_VALUES));
}
