/* Walking over tensors of any type and layout, in runs of elements that are held as doubles. */
#include <math.h>

#include "libs/dnn/compute/job.h"
#include "libs/numbers/floats.h"

enum {
    RUN = 128,
    OUT = MAP_INPUTS, /* the output's place among the cursors */
};

/* Stops at the type's ends, and a NaN becomes 0. */
#define WHOLE(value, least, most)                                                                  \
    (isnan(value)                ? 0                                                               \
     : (value) <= (least)        ? (least)                                                         \
     : (value) >= (double)(most) ? (most)                                                          \
                                 : (int64_t)(value))

#define TYPES(X)                                                                                   \
    X(FLOAT, float, stored, value)                                                                 \
    X(DOUBLE, double, stored, value)                                                               \
    X(HALF, uint16_t, floats_from_half(stored), floats_to_half(value))                             \
    X(BFLOAT16, uint16_t, floats_from_bfloat(stored), floats_to_bfloat(value))                     \
    X(INT32, int32_t, stored, WHOLE(value, INT32_MIN, INT32_MAX))                                  \
    X(INT64, int64_t, stored, WHOLE(value, INT64_MIN, INT64_MAX))                                  \
    X(BOOLEAN, uint8_t, stored != 0, value != 0)

// NOLINTBEGIN(bugprone-macro-parentheses): declarations
#define CONVERTERS(name, type, from_stored, to_stored)                                             \
    static void read_##name(double *values, const void *at, int64_t step, int count)               \
    {                                                                                              \
        for (int i = 0; i < count; i++) {                                                          \
            type stored = ((const type *)at)[i * step];                                            \
            values[i] = from_stored;                                                               \
        }                                                                                          \
    }                                                                                              \
    static void write_##name(const double *values, void *at, int64_t step, int count)              \
    {                                                                                              \
        for (int i = 0; i < count; i++) {                                                          \
            double value = values[i];                                                              \
            ((type *)at)[i * step] = to_stored;                                                    \
        }                                                                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)
TYPES(CONVERTERS)

static const struct converter {
    void (*read)(double *, const void *, int64_t, int);
    void (*write)(const double *, void *, int64_t, int);
} converters[] = {
#define ROW(name, ...) [DNN_DATA_##name] = {read_##name, write_##name},
    TYPES(ROW)
#undef ROW
};

bool task_has_type(int type)
{
    return (unsigned)type < ARRAY_SIZE(converters) && converters[type].read;
}

/* The dimensions that are walked, innermost first, with each tensor's step in elements. */
struct walk {
    const struct mapping *mapping;
    const struct tensor *tensors[OUT + 1]; /* NULL where absent */
    int rank;
    struct axis {
        int64_t size, steps[OUT + 1];
    } axes[DNN_DIM_MAX];
};

static void *place(const struct walk *walk, int tensor, int64_t offset)
{
    return (char *)walk->tensors[tensor]->address +
           offset * (int64_t)tensor_type_size(walk->tensors[tensor]->type);
}

static void give_results(const struct walk *walk, double *results, int64_t offset, int count)
{
    const struct mapping *mapping = walk->mapping;
    const struct converter *converter = &converters[mapping->out->type];
    int64_t step = walk->axes->steps[OUT];
    void *at = place(walk, OUT, offset);
    if (mapping->fold) {
        for (int i = 0; i < count; i++)
            ((double *)at)[i * step] = mapping->fold(((double *)at)[i * step], results[i]);
        return;
    }
    for (int i = 0; mapping->blend.alpha != 1 && i < count; i++)
        results[i] *= mapping->blend.alpha;
    if (mapping->blend.beta != 0) {
        double old[RUN];
        converter->read(old, at, step, count);
        for (int i = 0; i < count; i++)
            results[i] += mapping->blend.beta * old[i];
    }
    converter->write(results, at, step, count);
}

static void map_run(const struct walk *walk, const int64_t *offsets, int count)
{
    double inputs[MAP_INPUTS][RUN], element[MAP_INPUTS] = {0};
    int present[MAP_INPUTS], input_count = 0;
    for (int i = 0; i < MAP_INPUTS; i++)
        if (walk->tensors[i]) {
            converters[walk->tensors[i]->type].read(inputs[i], place(walk, i, offsets[i]),
                                                    walk->axes->steps[i], count);
            present[input_count++] = i;
        }
    for (int at = 0; walk->mapping->function && at < count; at++) {
        for (int i = 0; i < input_count; i++)
            element[present[i]] = inputs[present[i]][at];
        inputs[0][at] = walk->mapping->function(element, walk->mapping->context);
    }
    give_results(walk, inputs[0], offsets[OUT], count);
}

static void map_axis(const struct walk *walk, int depth, const int64_t *start)
{
    const struct axis *axis = &walk->axes[depth];
    for (int64_t at = 0; at < axis->size; at += depth ? 1 : RUN) {
        int64_t offsets[OUT + 1];
        for (int i = 0; i <= OUT; i++)
            offsets[i] = start[i] + at * axis->steps[i];
        if (depth)
            map_axis(walk, depth - 1, offsets);
        else
            map_run(walk, offsets, min_u64(RUN, axis->size - at));
    }
}

/* Keeps the axes in the order of the leading tensor's memory. */
static void add_axis(struct walk *walk, int dimension, int leader)
{
    struct axis axis = {.size = walk->tensors[leader]->dims[dimension]};
    for (int i = 0; i <= OUT; i++)
        if (walk->tensors[i] && walk->tensors[i]->dims[dimension] > 1)
            axis.steps[i] = walk->tensors[i]->strides[dimension];
    int at = walk->rank++;
    for (; at && walk->axes[at - 1].steps[leader] > axis.steps[leader]; at--)
        walk->axes[at] = walk->axes[at - 1];
    walk->axes[at] = axis;
}

/* Two axes are one if every tensor's outer step goes on where its inner steps end. */
static void join_axes(struct walk *walk)
{
    int last = 0;
    for (int next = 1; next < walk->rank; next++) {
        bool goes_on = true;
        for (int i = 0; i <= OUT; i++)
            goes_on &=
                walk->axes[next].steps[i] == walk->axes[last].steps[i] * walk->axes[last].size;
        if (goes_on)
            walk->axes[last].size *= walk->axes[next].size;
        else
            walk->axes[++last] = walk->axes[next];
    }
    walk->rank = last + 1;
}

void map(const struct mapping *mapping)
{
    struct walk walk = {.mapping = mapping, .axes = {{.size = 1}}};
    for (int i = 0; i <= OUT; i++) {
        const struct tensor *tensor = i == OUT ? mapping->out : mapping->in[i];
        walk.tensors[i] = tensor && tensor->rank ? tensor : NULL;
    }
    int leader = mapping->fold ? 0 : OUT;
    if (!walk.tensors[OUT] || !walk.tensors[leader] || !tensor_count(walk.tensors[leader]))
        return;
    for (int i = 0; i < walk.tensors[leader]->rank; i++)
        if (walk.tensors[leader]->dims[i] > 1)
            add_axis(&walk, i, leader);
    join_axes(&walk);
    map_axis(&walk, walk.rank - 1, (int64_t[OUT + 1]){0});
}

void map_copy(const struct tensor *to, const struct tensor *from, struct blend blend)
{
    MAP(to, blend, NULL, NULL, from);
}

double map_sum(double a, double b)
{
    return a + b;
}

double map_max(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

double map_min(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}
