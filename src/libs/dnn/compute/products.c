/* Products of batches of matrices, and attention. */
#include <math.h>

#include "libs/dnn/compute/job.h"

/* The matrix that goes with one of y's. Where a tensor has fewer, neighbours share one. */
static struct tensor matrix_of(const struct tensor *tensor, const struct tensor *y, int64_t index)
{
    struct tensor matrix = *tensor;
    for (int i = y->rank - 3; i >= 0; index /= y->dims[i--]) {
        int64_t own = index % y->dims[i] / (y->dims[i] / tensor->dims[i]);
        matrix.address += own * tensor->strides[i] * tensor_type_size(tensor->type);
        matrix.dims[i] = 1;
    }
    return matrix;
}

/* Copies the matrices that go with one of Y's into C arrays, which the first index makes. */
static void load_matrices(struct job *job, const struct task *task, int count, int64_t index,
                          struct tensor *arrays)
{
    for (int i = 0; i < count; i++) {
        struct tensor matrix = matrix_of(&task->tensors[i], &task->tensors[TASK_Y], index);
        if (!index)
            arrays[i] = job_array(job, &matrix, DNN_DATA_DOUBLE);
        if (i != TASK_Y)
            map_copy(&arrays[i], &matrix, BLEND_NONE);
    }
}

static void store_matrix(const struct task *task, int place, int64_t index, const double *values)
{
    if (!task->tensors[place].rank)
        return;
    struct tensor matrix = matrix_of(&task->tensors[place], &task->tensors[TASK_Y], index);
    job_store(&matrix, values, BLEND_NONE);
}

#define VALUES(place) ((double *)arrays[place].address)

void run_matmul(struct job *job, const struct task *task)
{
    const struct tensor *y = &task->tensors[TASK_Y];
    int64_t m = y->dims[y->rank - 2], n = y->dims[y->rank - 1],
            k = task->tensors[TASK_X].dims[y->rank - 1];
    struct tensor arrays[3] = {0};
    for (int64_t index = 0, count = tensor_count(y) / (m * n); index < count; index++) {
        load_matrices(job, task, 3, index, arrays);
        job_multiply(job, m, n, k, (struct factor){VALUES(TASK_X), k, 'N'},
                     (struct factor){VALUES(TASK_B), n, 'N'}, 0, VALUES(TASK_Y), n);
        store_matrix(task, TASK_Y, index, VALUES(TASK_Y));
    }
}

/* Turns scores into weights, and returns the logarithm of the sum of their powers. */
static double weigh(double *scores, int64_t count, double scale)
{
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        largest = map_max(largest, scores[i] *= scale);
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - largest);
    for (int64_t i = 0; i < count; i++)
        scores[i] /= sum;
    return largest + log(sum);
}

/* It takes so many queries at a time, so that its memory grows only as the tokens do. */
void run_attend(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors, *o = &all[ATTEND_O];
    int64_t queries = o->dims[2], keys = all[ATTEND_K].dims[2], depth = all[ATTEND_K].dims[3],
            width = o->dims[3], most = 64;
    double scale = all[ATTEND_SCALE].rank ? *job_load(job, &all[ATTEND_SCALE]) : 1;
    double *scores = job_take(job, most * keys, sizeof *scores),
           *sums = job_take(job, queries, sizeof *sums);
    struct tensor arrays[4] = {0};
    for (int64_t index = 0; index < o->dims[0] * o->dims[1]; index++) {
        load_matrices(job, task, 4, index, arrays);
        for (int64_t first = 0; first < queries; first += most) {
            int64_t count = min_u64(most, queries - first);
            job_multiply(job, count, keys, depth,
                         (struct factor){VALUES(ATTEND_Q) + first * depth, depth, 'N'},
                         (struct factor){VALUES(ATTEND_K), depth, 'T'}, 0, scores, keys);
            for (int64_t i = 0; i < count; i++)
                sums[first + i] = weigh(scores + i * keys, keys, scale);
            job_multiply(job, count, width, keys, (struct factor){scores, keys, 'N'},
                         (struct factor){VALUES(ATTEND_V), width, 'N'}, 0,
                         VALUES(ATTEND_O) + first * width, width);
        }
        store_matrix(task, ATTEND_O, index, VALUES(ATTEND_O));
        store_matrix(task, ATTEND_SUMS, index, sums);
    }
}
