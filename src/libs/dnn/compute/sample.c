/* Spatial transformers: affine grids, and bilinear sampling. -1 and 1 are the corner pixels'
 * middles. */
#include <math.h>

#include "libs/dnn/compute/job.h"

static double coordinate(int64_t index, int64_t size)
{
    return size > 1 ? 2.0 * index / (size - 1) - 1 : 0;
}

/* Y is the grid, N by H by W by 2, and X the matrices, N by 2 by 3. Going backward, X is written.
 */
void run_grid(struct job *job, const struct task *task)
{
    const struct tensor *grid = &task->tensors[TASK_Y], *matrices = &task->tensors[TASK_X];
    const struct tensor *output = task->is_backward ? matrices : grid;
    const double *in = job_load(job, task->is_backward ? grid : matrices);
    double *out = job_take(job, tensor_count(output), sizeof *out);
    int64_t height = grid->dims[1], width = grid->dims[2];
    for (int64_t at = 0, count = tensor_count(grid); at < count; at++) {
        int64_t pixel = at / 2, row = (pixel / (height * width) * 2 + at % 2) * 3;
        double base[] = {coordinate(pixel % width, width),
                         coordinate(pixel / width % height, height), 1};
        for (int i = 0; i < 3; i++)
            if (task->is_backward)
                out[row + i] += base[i] * in[at];
            else
                out[at] += base[i] * in[row + i];
    }
    job_store(output, out, BLEND_NONE);
}

/* One image's C arrays. Going forward there are no gradients, and y is written. */
struct image {
    const double *x;
    double *y, *dx;
    int64_t channels, height, width, pixels;
};

static void sample_pixel(const struct image *image, int64_t pixel, const double *point,
                         double *dpoint)
{
    double across = (image->width - 1) / 2.0, down = (image->height - 1) / 2.0;
    double u = (point[0] + 1) * across, v = (point[1] + 1) * down;
    for (int corner = 0; corner < 4; corner++) {
        bool is_right = corner & 1, is_lower = corner & 2;
        double column = floor(u) + is_right, row = floor(v) + is_lower;
        if (!(column >= 0 && column < image->width && row >= 0 && row < image->height))
            continue;
        double by_u = 1 - fabs(u - column), by_v = 1 - fabs(v - row);
        for (int64_t channel = 0; channel < image->channels; channel++) {
            int64_t from =
                (channel * image->height + (int64_t)row) * image->width + (int64_t)column;
            double *y = &image->y[channel * image->pixels + pixel];
            if (!dpoint) {
                *y += by_u * by_v * image->x[from];
                continue;
            }
            image->dx[from] += by_u * by_v * *y;
            dpoint[0] += (is_right ? across : -across) * by_v * image->x[from] * *y;
            dpoint[1] += (is_lower ? down : -down) * by_u * image->x[from] * *y;
        }
    }
}

/* Going backward, Y is the gradient. */
void run_sample(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors, *x = &all[SAMPLE_X], *y = &all[SAMPLE_Y];
    bool is_backward = task->is_backward;
    const double *xs = job_load(job, x), *grid = job_load(job, &all[SAMPLE_GRID]);
    double *ys = is_backward ? job_load(job, y) : job_take(job, tensor_count(y), sizeof *ys);
    double *dx = job_take(job, is_backward ? tensor_count(x) : 0, sizeof *dx);
    double *dgrid = job_take(job, tensor_count(&all[SAMPLE_DGRID]), sizeof *dgrid);
    int64_t pixels = y->dims[2] * y->dims[3], size = tensor_count(x) / x->dims[0];
    for (int64_t n = 0; n < x->dims[0]; n++) {
        struct image image = {xs + n * size,
                              ys + n * y->dims[1] * pixels,
                              is_backward ? dx + n * size : NULL,
                              x->dims[1],
                              x->dims[2],
                              x->dims[3],
                              pixels};
        for (int64_t pixel = 0, at = n * pixels * 2; pixel < pixels; pixel++, at += 2)
            sample_pixel(&image, pixel, grid + at, is_backward ? dgrid + at : NULL);
    }
    job_store(is_backward ? &all[SAMPLE_DX] : y, is_backward ? dx : ys, task->blend);
    job_store(&all[SAMPLE_DGRID], dgrid, task->second_blend);
}
