/* Transforms of every kind against the sums that define them. Run by test_fft.py. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include <libs/fft/calls.h>

#include "libs/fft/device.h"
#include "libs/numbers/numbers.h"

/* Unused axes have length 1, and come first. */
struct side {
    int type;
    long long sizes[3], embedding[3], stride, distance;
};

struct trial {
    int rank, sign, batch;
    bool is_advanced, is_in_place;
    long long n[3];
    struct side input, output;
};

static const struct precision {
    int type;
    double error;
} precisions[] = {{CUDA_C_32F, 2e-6}, {CUDA_C_64F, 5e-15}, {CUDA_C_16F, 3e-3}, {CUDA_C_16BF, 2e-2}};

static void lay_out(struct side *side, const struct trial *trial, bool is_real_transform)
{
    memcpy(side->sizes, trial->n, sizeof trial->n);
    if (is_real_transform && numbers_is_complex(side->type))
        side->sizes[2] = trial->n[2] / 2 + 1;
    memcpy(side->embedding, side->sizes, sizeof side->sizes);
    if (trial->is_in_place && !trial->is_advanced && !numbers_is_complex(side->type))
        side->embedding[2] = trial->n[2] / 2 * 2 + 2;
    for (int axis = 3 - trial->rank; trial->is_advanced && axis < 3; axis++)
        side->embedding[axis] += random_below(3);
    bool is_interleaved = trial->is_advanced && random_below(2);
    side->stride = is_interleaved ? trial->batch : trial->is_advanced ? 1 + random_below(2) : 1;
    side->distance = side->embedding[0] * side->embedding[1] * side->embedding[2] * side->stride;
    side->distance = is_interleaved ? 1 : side->distance;
}

static long long count_of(const struct side *side)
{
    return side->sizes[0] * side->sizes[1] * side->sizes[2];
}

/* The offset in bytes of a signal's number `at`, whose index along each axis goes to `index`. */
static size_t place(const struct side *side, int signal, long long at, long long *index)
{
    EXPECT(side->sizes[0] && side->sizes[1] && side->sizes[2]);
    for (int axis = 2; axis >= 0; at /= side->sizes[axis--])
        index[axis] = at % side->sizes[axis];
    at = (index[0] * side->embedding[1] + index[1]) * side->embedding[2] + index[2];
    return (signal * side->distance + at * side->stride) * numbers_size(side->type);
}

static size_t size_of(const struct side *side, int batch)
{
    return place(side, batch - 1, count_of(side) - 1, (long long[3]){0}) + numbers_size(side->type);
}

static double complex define(const struct trial *trial, const char *input, int signal,
                             const long long *k)
{
    bool is_to_real = !numbers_is_complex(trial->output.type);
    long double complex sum = 0;
    for (long long at = 0, j[3]; at < count_of(&trial->input); at++) {
        double complex x =
            numbers_get(input + place(&trial->input, signal, at, j), trial->input.type);
        double turns = 0;
        for (int axis = 0; axis < 3; axis++)
            turns += (double)(j[axis] * k[axis] % trial->n[axis]) / (double)trial->n[axis];
        /* Half of a real signal's spectrum is left out, and mirrors the other. */
        x *= is_to_real && 2 * j[2] % trial->n[2] ? 2 : 1;
        sum += x * cexp(trial->sign * 2 * M_PI * (turns - round(turns)) * I);
    }
    return is_to_real ? (double)creall(sum) : (double complex)sum;
}

/* Then puts back what `after` held before, so that any other change is left over. */
static void compare(const struct trial *trial, const char *input, const char *before, char *after,
                    double error)
{
    const struct side *output = &trial->output;
    long long count = count_of(output), all = count * trial->batch, k[3];
    long long terms = trial->n[0] * trial->n[1] * trial->n[2];
    for (long long samples = min_u64(all, (terms < 100000 ? 6 : 2) + 10000 / terms), i = 0;
         i < samples; i++) {
        long long at = samples == all || !i ? all - 1 - i : random_below((int)all);
        size_t offset = place(output, (int)(at / count), at % count, k);
        double complex right = define(trial, input, (int)(at / count), k);
        EXPECT(cabs(numbers_get(after + offset, output->type) - right) < error * sqrt(terms));
    }
    for (long long at = 0; at < all; at++) {
        size_t offset = place(output, (int)(at / count), at % count, k);
        memcpy(after + offset, before + offset, numbers_size(output->type));
    }
}

static int make_plan(struct trial *trial, int execution_type)
{
    struct side *in = &trial->input, *out = &trial->output;
    int plan, skip = 3 - trial->rank, is_lent = random_below(2);
    size_t size;
    EXPECT(!cufftCreate(&plan) && !cufftSetAutoAllocation(plan, !is_lent));
    EXPECT(!cufftXtMakePlanMany(
        plan, trial->rank, trial->n + skip, trial->is_advanced ? in->embedding + skip : NULL,
        in->stride, in->distance, in->type, trial->is_advanced ? out->embedding + skip : NULL,
        out->stride, out->distance, out->type, trial->batch, &size, execution_type));
    EXPECT(!is_lent || !cufftSetWorkArea(plan, device_new(NULL, size)));
    return plan;
}

/* `kind` is 0 and 1 for the two directions, 2 from real numbers, and 3 to them. */
static void try(struct trial trial, const struct precision *precision, int kind)
{
    int type = precision->type, part = numbers_part(type);
    trial.sign = kind % 2 ? FFT_INVERSE : FFT_FORWARD;
    trial.input.type = kind == 2 ? part : type;
    trial.output.type = kind == 3 ? part : type;
    lay_out(&trial.input, &trial, kind > 1);
    lay_out(&trial.output, &trial, kind > 1);
    snprintf(device_case, sizeof device_case,
             "%d of %lld x %lld x %lld, type %d, kind %d, advanced %d, in place %d", trial.batch,
             trial.n[0], trial.n[1], trial.n[2], type, kind, trial.is_advanced, trial.is_in_place);

    size_t size = max_u64(size_of(&trial.input, trial.batch), size_of(&trial.output, trial.batch));
    char *before = malloc(size), *after = malloc(size);
    for (size_t at = 0; at < size; at += numbers_size(part))
        numbers_set(before + at, part, random_number());
    void *input = device_new(before, size);
    void *output = trial.is_in_place ? input : device_new(before, size);
    int plan = make_plan(&trial, type);
    EXPECT(!cufftXtExec(plan, input, output, trial.sign));
    device_read(after, input, size);
    EXPECT(trial.is_in_place || !memcmp(before, after, size));
    device_read(after, output, size);
    compare(&trial, before, before, after, precision->error);
    EXPECT(!memcmp(before, after, size) && !cufftDestroy(plan));
    device_free_all();
    free(before);
    free(after);
}

static void try_random_shapes(void)
{
    static const int longest[] = {300, 40, 12};
    for (int i = 0; i < 320; i++) {
        struct trial trial = {.rank = 1 + random_below(3), .n = {1, 1, 1}};
        trial.batch = 1 + random_below(i % 3 ? 3 : 36);
        trial.is_advanced = random_below(2);
        trial.is_in_place = random_below(2);
        for (int axis = 3 - trial.rank; axis < 3; axis++)
            trial.n[axis] = 1 + random_below(i % 5 ? longest[trial.rank - 1] : 4);
        try(trial, &precisions[i / 4 % 4], i % 4);
    }
}

/* Lines that are split, convolved or both, along each axis, and enough of them for threads. */
static void try_long_lines(void)
{
    static const struct trial trials[] = {
        {1, .batch = 2, .n = {1, 1, 16384}},
        {1, .batch = 1, .n = {1, 1, 67 * 67 * 67}},
        {1, .batch = 2, .n = {1, 1, 10007}},
        {1, .batch = 2, .n = {1, 1, 2 * 97 * 97}, .is_advanced = true},
        {1, .batch = 1, .n = {1, 1, 3 * 5 * 7 * 9 * 11}},
        {2, .batch = 2, .n = {1, 4200, 3}},
        {3, .batch = 1, .n = {101, 2, 206}},
    };
    for (size_t i = 0; i < 4 * ARRAY_SIZE(trials); i++) {
        struct trial trial = trials[i / 4];
        trial.is_in_place = random_below(2);
        try(trial, &precisions[random_below(2)], (int)i % 4);
    }
}

int main(void)
{
    device_start();
    try_random_shapes();
    try_long_lines();
    puts("passed");
    return 0;
}
