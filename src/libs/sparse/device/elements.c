/* Kernels that take each entry of a sparse operand to one element of a dense one. */
#include <string.h>

#include "libs/sparse/device/walk.h"

struct sum {
    const struct task *task;
    double complex value;
};

/* Copies bits, to the task's D from its A. */
static void move(struct job *job, int64_t to, int64_t from, int64_t count)
{
    const struct task *task = &job->task;
    memmove(value_address(&task->d, to), value_address(&task->a, from),
            count * numbers_size(task->d.type));
    job_wrote(job, &task->d, MATRIX_VALUES, to, count);
}

static bool may_move(struct job *job)
{
    return job_check(job, &job->task.a, 0) && job_check(job, &job->task.d, JOB_VALUES);
}

void kernel_copy(struct job *job)
{
    if (job->task.d.rows && may_move(job))
        move(job, 0, 0, job->task.d.rows);
}

void kernel_enumerate(struct job *job)
{
    const struct matrix *d = &job->task.d;
    if (!job_check(job, d, JOB_VALUES))
        return;
    for (int64_t at = 0; at < d->rows; at++)
        value_set(d, at, at);
    job_wrote(job, d, MATRIX_VALUES, 0, d->rows);
}

static void scatter(void *state, int64_t row, int64_t column, int64_t at)
{
    struct job *job = state;
    move(job, matrix_dense_at(&job->task.d, row, column), at, 1);
}

void kernel_scatter(struct job *job)
{
    if (job_check(job, &job->task.d, JOB_VALUES))
        walk(job, &job->task.a, scatter, job);
}

static void gather(void *state, int64_t row, int64_t column, int64_t at)
{
    struct job *job = state;
    move(job, at, matrix_dense_at(&job->task.a, row, column), 1);
}

void kernel_gather(struct job *job)
{
    if (job->task.d.count && may_move(job))
        walk(job, &job->task.d, gather, job);
}

static void fill_diagonal(void *job, int64_t row, int64_t column, int64_t at)
{
    if (row == column)
        move(job, at, row, 1);
}

void kernel_fill_diagonal(struct job *job)
{
    if (job->task.d.count && may_move(job))
        walk(job, &job->task.d, fill_diagonal, job);
}

static void add_product(void *state, int64_t row, int64_t column, int64_t at)
{
    struct sum *sum = state;
    sum->value += value_times(value_get(&sum->task->a, at), value_get(&sum->task->b, column));
}

void kernel_dot(struct job *job)
{
    struct sum sum = {&job->task, 0};
    if (job_check(job, &job->task.b, 0))
        walk(job, &job->task.a, add_product, &sum);
    job_answer(job, sum.value);
}

static void rotate(void *state, int64_t row, int64_t column, int64_t at)
{
    struct job *job = state;
    const struct task *task = &job->task;
    double complex cosine = task->alpha.value, sine = task->beta.value;
    double complex x = value_get(&task->a, at), y = value_get(&task->d, row);
    value_set(&task->a, at, value_times(cosine, x) + value_times(sine, y));
    value_set(&task->d, row, value_times(cosine, y) - value_times(sine, x));
}

void kernel_rotate(struct job *job)
{
    if (job_check(job, &job->task.a, JOB_VALUES) && job_check(job, &job->task.d, JOB_VALUES))
        walk(job, &job->task.a, rotate, job);
}
