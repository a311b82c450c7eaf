/* The library that toy.txt describes. Like NVIDIA's, it trusts every pointer that it is given. */
#include <libs/toy/calls.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/open.h"
#include "libs/operation/operation.h"
#include "libs/table/handles.h"

struct toy_box {
    CUstream stream;
    int on_device;
};

struct toy_shape {
    int64_t volume;
    const struct toy_shape *part;
    void *operands[2];
};

struct work {
    enum {
        SCALE_FLOATS,
        SCALE_DOUBLES,
        FILL,
        SUM
    } kind;
    int n;
    double value;
    const void *device_value;
    void *x, *sum;
};

static _Atomic int shape_count;
static int products[16], plan_count;

static CUresult run(const void *arguments, const struct native_device *device)
{
    const struct work *work = arguments;
    unsigned unit = work->kind == SCALE_DOUBLES ? sizeof(double) : sizeof(float);
    CUresult result = operation_check(
        device, (struct operand){"the toy's array", (uint64_t)work->x, work->n, unit, true});
    if (result)
        return result;
    float *x = work->x, sum = 0;
    double value = !work->device_value     ? work->value
                   : unit == sizeof(float) ? *(const float *)work->device_value
                                           : *(const double *)work->device_value;
    for (int i = 0; i < work->n; i++) {
        if (work->kind == SCALE_DOUBLES)
            ((double *)work->x)[i] *= value;
        else if (work->kind == SUM)
            sum += x[i];
        else
            x[i] = (float)(work->kind == FILL ? value : x[i] * value);
    }
    if (work->sum)
        *(float *)work->sum = sum;
    return CUDA_SUCCESS;
}

static int submit(const struct toy_box *box, struct work work)
{
    static struct operation operation = {.name = "toy", .size = sizeof work, .run = run};
    bool waits = work.sum && !box->on_device;
    if (work.n < 0)
        return TOY_INVALID;
    return (waits ? operation_finish : operation_queue)(&operation, &work, box->stream) ? TOY_FAILED
                                                                                        : 0;
}

int toyCreate(struct toy_box **box)
{
    return !box ? TOY_INVALID : (*box = handles_new(0, sizeof **box)) ? 0 : TOY_MEMORY;
}

int toyDestroy(struct toy_box *box)
{
    return handles_end(0, box) ? 0 : TOY_STALE_BOX;
}

int toySetStream(struct toy_box *box, CUstream stream)
{
    if (!handles_is_live(0, box))
        return TOY_STALE_BOX;
    box->stream = stream;
    return 0;
}

int toyGetStream(struct toy_box *box, CUstream *stream)
{
    *stream = box->stream;
    return 0;
}

int toySetMode(struct toy_box *box, int mode)
{
    if (mode != 0 && mode != 1)
        return TOY_INVALID;
    box->on_device = mode;
    return 0;
}

int toyRecord(struct toy_box *box, CUevent event)
{
    __typeof__(cuEventRecord) *record;
    cuda_open(CUDA_DRIVER, (const char *[]){"cuEventRecord", NULL}, &record, NULL);
    return record(event, box->stream) ? TOY_FAILED : 0;
}

int toyShapeCreate(struct toy_shape **shape)
{
    shape_count++;
    return (*shape = calloc(1, sizeof **shape)) ? 0 : TOY_MEMORY;
}

int toyShapeDestroy(struct toy_shape *shape)
{
    shape_count -= shape != NULL;
    free(shape);
    return 0;
}

int toyShapeSet(struct toy_shape *shape, const int *sizes, int count)
{
    if (!shape || !sizes || count < 1 || count > TOY_RANK)
        return TOY_INVALID;
    uint64_t volume = 1;
    for (int i = 0; i < count; i++) {
        if (sizes[i] < 0)
            return TOY_INVALID;
        volume = volume * sizes[i] % INT32_MAX;
    }
    shape->volume = (int64_t)volume;
    return 0;
}

int toyShapeSetAttribute(struct toy_shape *shape, int name, int64_t count, const void *values)
{
    if (name != TOY_PART && name != TOY_OPERANDS)
        return TOY_UNSUPPORTED;
    if (count != (name == TOY_PART ? 1 : 2))
        return TOY_INVALID;
    memcpy(name == TOY_PART ? (void *)&shape->part : shape->operands, values,
           count * sizeof(void *));
    return 0;
}

int toyShapeGetAttribute(struct toy_shape *shape, int name, int64_t count, void *values)
{
    if (count != 1 || (name == TOY_PART && !shape->part))
        return TOY_INVALID;
    if (name == TOY_PART)
        (*(struct toy_shape **)values)->volume = shape->part->volume;
    else
        *(void **)values = shape->operands[0];
    return 0;
}

int toyShapeVolume(struct toy_shape *shape, int64_t *volume)
{
    if (!shape->volume)
        return TOY_UNSUPPORTED;
    *volume = shape->volume * (shape->part ? shape->part->volume : 1);
    return 0;
}

int toyShapeCount(int *count)
{
    *count = shape_count;
    return 0;
}

int toyFill(struct toy_box *box, struct toy_shape *shape, double salt)
{
    if (!shape->operands[1])
        return TOY_INVALID;
    double value = *(float *)shape->operands[1] + salt;
    return submit(box, (struct work){FILL, (int)shape->volume, value, .x = shape->operands[0]});
}

int toySscale(struct toy_box *box, int n, const float *factor, float *x)
{
    if (!factor)
        return TOY_INVALID;
    return submit(box, box->on_device ? (struct work){SCALE_FLOATS, n, 0, factor, x, NULL}
                                      : (struct work){SCALE_FLOATS, n, *factor, .x = x});
}

int toyDscale(struct toy_box *box, int n, const double *factor, double *x)
{
    return submit(box, box->on_device ? (struct work){SCALE_DOUBLES, n, 0, factor, x, NULL}
                                      : (struct work){SCALE_DOUBLES, n, *factor, .x = x});
}

int toySum(struct toy_box *box, int n, const float *x, float *sum)
{
    return submit(box, (struct work){SUM, n, .x = (void *)x, .sum = sum});
}

int toyDoubleEach(struct toy_box *box, int count, float **xs)
{
    int status = 0;
    for (int i = 0; i < count && !status; i++)
        status = submit(box, (struct work){SCALE_FLOATS, 1, 2, .x = xs[i]});
    return status;
}

/* The first plan is 0, as a handle that is an int may be. */
int toyPlanCreate(int *plan, struct toy_pair pair)
{
    if (plan_count == ARRAY_SIZE(products))
        return TOY_MEMORY;
    products[ *plan = plan_count++] = (int)(pair.a * pair.b);
    return 0;
}

int toyPlanProduct(int plan, int *product)
{
    if (plan < 0 || plan >= plan_count || !products[plan])
        return TOY_STALE_PLAN;
    *product = products[plan];
    return 0;
}

int toyPlanDestroy(int plan)
{
    products[plan] = 0;
    return 0;
}

int toyChoose(int count, struct toy_choice *choices)
{
    static const int values[] = {10, 20};
    for (int i = 0; i < count && i < (int)ARRAY_SIZE(values); i++)
        choices[i] = (struct toy_choice){&values[i], i + 1};
    return 0;
}

int toyUse(const struct toy_choice *choice, int *value)
{
    *value = *choice->hidden;
    return 0;
}

int toyMeasure(struct toy_box *box, const char *text, int *total, void *room, size_t size,
               void *reserved)
{
    *total += (int)strlen(text);
    memset(room, 1, size);
    return size > strlen(text) ? 0 : TOY_MEMORY;
}

size_t toyVersion(void)
{
    return (size_t)library_major << 40;
}

const char *toyName(int status)
{
    return status ? "failure" : "success";
}

int toyAtHome(void *anything)
{
    return 0;
}
