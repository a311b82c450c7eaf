/* A task while it runs: its scratch memory, and the ways to work on whole tensors. */
#ifndef KERF_LIBS_DNN_COMPUTE_JOB_H
#define KERF_LIBS_DNN_COMPUTE_JOB_H

#include "base/macros.h"
#include "libs/dnn/compute/task.h"

struct job;

/* A kind's function may touch every tensor of its task. */
#define JOB_FUNCTION(name) void run_##name(struct job *job, const struct task *task);
TASK_KINDS(JOB_FUNCTION)
#undef JOB_FUNCTION

/* Ends the job at once, and fails the context. So a job holds nothing but its scratch memory. */
_Noreturn void job_fail(struct job *job, CUresult result);
/* For a tensor whose size comes from device memory. */
void job_check(struct job *job, const struct tensor *tensor, bool is_written);

/* Zeroed, and freed when the job ends. */
void *job_take(struct job *job, uint64_t count, size_t size);
/* A zeroed C array of that shape. */
struct tensor job_array(struct job *job, const struct tensor *shape, int type);
/* A copy as a C array of doubles, and the way back. An absent tensor is not stored. */
double *job_load(struct job *job, const struct tensor *tensor);
void job_store(const struct tensor *tensor, const double *values, struct blend blend);

/* C (m by n) = A B + beta C, for matrices by rows with these steps. 'T' transposes a factor. */
struct factor {
    const double *values;
    int64_t step;
    char form;
};
void job_multiply(struct job *job, int64_t m, int64_t n, int64_t k, struct factor a,
                  struct factor b, double beta, double *c, int64_t c_step);

/* The same number below 1 for the same key and index. */
double job_random(uint64_t key, uint64_t index);

enum {
    MAP_INPUTS = 6
};

/* Gets one element of each input. */
typedef double map_function(const double *in, const void *context);

/*
 * Computes each element of `out` as a double. An input's size of 1 is broadcast, and an absent
 * input is 0. Without a function the first input is copied.
 */
struct mapping {
    const struct tensor *out, *in[MAP_INPUTS];
    map_function *function;
    const void *context;
    struct blend blend;
    /* If set, the first input gives the shape, and results are folded into `out`, which has
     * doubles. */
    double (*fold)(double, double);
};

void map(const struct mapping *mapping);
void map_copy(const struct tensor *to, const struct tensor *from, struct blend blend);
double map_sum(double a, double b);
/* These give NaN if either is one. */
double map_max(double a, double b);
double map_min(double a, double b);

#define MAP(to, blending, by, with, ...)                                                           \
    map(&(struct mapping){.out = (to),                                                             \
                          .in = {__VA_ARGS__},                                                     \
                          .function = (by),                                                        \
                          .context = (with),                                                       \
                          .blend = (blending)})
#define MAP_FOLD(to, folding, by, ...)                                                             \
    map(&(struct mapping){.out = (to), .in = {__VA_ARGS__}, .function = (by), .fold = (folding)})

#endif
