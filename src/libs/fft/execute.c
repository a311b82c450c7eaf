/* Executing a plan: the calls that queue a transform, and the operation that does it later. */
#include <libs/fft/calls.h>

#include "base/diag.h"
#include "libs/fft/compute/transform.h"
#include "libs/fft/plans.h"
#include "libs/numbers/numbers.h"
#include "libs/operation/operation.h"

struct task {
    struct fft_lines signals;
    uint64_t work;
    int sign;
};

static CUresult check(const struct native_device *device, const char *what,
                      const struct fft_lines *signals, const struct fft_array *array)
{
    unsigned unit = numbers_size(array->type) + array->imaginary;
    return operation_check(device,
                           (struct operand){what, array->start, fft_span(signals, array) / unit,
                                            unit, array == &signals->to});
}

/* A checker must still see the gaps of a layout as never written. */
static void report_output(const struct fft_lines *signals, const struct native_device *device)
{
    const struct fft_array *to = &signals->to;
    int64_t unit = numbers_size(to->type) + to->imaginary, lines = fft_lines_count(signals);
    int64_t length = fft_transform_length(signals, to), span = fft_span(signals, to);
    if (span == lines * length * unit) {
        device->written(device, to->start, span);
        return;
    }
    int64_t run = to->step == unit ? length : 1;
    for (struct fft_cursor at = fft_cursor_at(signals, 0); lines--; fft_cursor_next(&at))
        for (int64_t k = 0; k < length; k += run)
            device->written(device, at.to + k * to->step, run * unit);
}

static CUresult run(const void *arguments, const struct native_device *device)
{
    const struct task *task = arguments;
    const struct fft_lines *signals = &task->signals;
    struct operand work = {"a cuFFT plan's work area", task->work,
                           fft_transform_work_size(signals, task->work), 1, true};
    CUresult result = check(device, "a cuFFT call's input", signals, &signals->from)
                          ?: check(device, "a cuFFT call's output", signals, &signals->to)
                                 ?: operation_check(device, work);
    if (result)
        return result;
    if (!fft_transform(signals, task->sign, task->work)) {
        diag("a cuFFT call failed: the host is out of memory");
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    if (device->is_checked)
        report_output(signals, device);
    return CUDA_SUCCESS;
}

static bool is_aligned(const void *address, int type)
{
    return address && (uintptr_t)address % numbers_size(type) == 0;
}

static int queue(const struct fft_plan *plan, void *input, void *output, int direction)
{
    static struct operation transform = {.name = "cufft", .size = sizeof(struct task), .run = run};
    const struct fft_shape *shape = &plan->shape;
    bool is_complex = shape->input_type == shape->output_type;
    if (!is_aligned(input, shape->input_type) || !is_aligned(output, shape->output_type) ||
        (is_complex && direction != FFT_FORWARD && direction != FFT_INVERSE))
        return FFT_INVALID_VALUE;
    if (shape->work_size && !plan->work)
        return FFT_NO_WORKSPACE;
    struct task task = {input == output ? shape->in_place : shape->apart, plan->work, direction};
    task.signals.from.start = (uintptr_t)input;
    task.signals.to.start = (uintptr_t)output;
    return operation_queue(&transform, &task, plan->stream) ? FFT_EXEC_FAILED : FFT_SUCCESS;
}

int cufftXtExec(int handle, void *input, void *output, int direction)
{
    struct fft_plan plan;
    if (!fft_plan_get(handle, &plan) || !plan.is_made)
        return FFT_INVALID_PLAN;
    return queue(&plan, input, output, direction);
}

static int execute(int handle, int type, void *input, void *output, int direction)
{
    struct fft_plan plan;
    int input_type, output_type;
    if (!fft_plan_get(handle, &plan) || !plan.is_made ||
        !fft_types_of(type, &input_type, &output_type) || plan.shape.input_type != input_type ||
        plan.shape.output_type != output_type)
        return FFT_INVALID_PLAN;
    return queue(&plan, input, output, direction);
}

#define COMPLEX(type)                                                                              \
    int cufftExec##type(int handle, void *input, void *output, int direction)                      \
    {                                                                                              \
        return execute(handle, FFT_##type, input, output, direction);                              \
    }
#define REAL(type)                                                                                 \
    int cufftExec##type(int handle, void *input, void *output)                                     \
    {                                                                                              \
        return execute(handle, FFT_##type, input, output, 0);                                      \
    }

COMPLEX(C2C)
COMPLEX(Z2Z)
REAL(R2C)
REAL(D2Z)
REAL(C2R)
REAL(Z2D)
