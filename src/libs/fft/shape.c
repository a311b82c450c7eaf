#include "libs/fft/shape.h"

#include "base/saturate.h"
#include "libs/fft/compute/transform.h"
#include "libs/numbers/numbers.h"

/* Beyond any device's memory, and low enough that no later arithmetic overflows. */
#define NUMBERS_MAX (UINT64_C(1) << 40)
#define SPAN_MAX (UINT64_C(1) << 48)

bool fft_types_of(int type, int *input_type, int *output_type)
{
    static const int types[][3] = {
        {FFT_C2C, CUDA_C_32F, CUDA_C_32F}, {FFT_Z2Z, CUDA_C_64F, CUDA_C_64F},
        {FFT_R2C, CUDA_R_32F, CUDA_C_32F}, {FFT_D2Z, CUDA_R_64F, CUDA_C_64F},
        {FFT_C2R, CUDA_C_32F, CUDA_R_32F}, {FFT_Z2D, CUDA_C_64F, CUDA_R_64F},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (types[i][0] == type) {
            *input_type = types[i][1];
            *output_type = types[i][2];
            return true;
        }
    }
    return false;
}

/* All three have one precision. Only one side may be real. */
static bool are_types_valid(const struct fft_request *request)
{
    int input = request->input.type, output = request->output.type, all = request->execution_type;
    if (all != CUDA_C_64F && all != CUDA_C_32F && all != CUDA_C_16F && all != CUDA_C_16BF)
        return false;
    return (input == all && (output == all || output == numbers_part(all))) ||
           (output == all && input == numbers_part(all));
}

uint64_t fft_span(const struct fft_lines *signals, const struct fft_array *array)
{
    uint64_t span = size_multiply(fft_transform_length(signals, array) - 1, array->step);
    for (int i = 0; i < signals->rank; i++)
        span = size_add(span, size_multiply(signals->counts[i] - 1, array->strides[i]));
    return size_add(span, numbers_size(array->type) + array->imaginary);
}

static struct fft_array array_of(int type)
{
    int part = numbers_part(type);
    return (struct fft_array){.type = part, .imaginary = numbers_size(type) - numbers_size(part)};
}

/* A stride that is too long stays so, and shows in the span unless it is never taken. */
static int64_t times(int64_t stride, int64_t count)
{
    return min_u64(size_multiply(stride, count), SPAN_MAX);
}

static void lay_out_densely(struct fft_lines *signals, struct fft_array *array, bool is_padded)
{
    int64_t length = fft_transform_length(signals, array);
    array->step = numbers_size(array->type) + array->imaginary;
    int64_t stride = array->step * (is_padded && !array->imaginary ? length / 2 * 2 + 2 : length);
    for (int i = 0; i < signals->rank; stride *= signals->counts[i++])
        array->strides[i] = stride;
}

/* The first size of an embedding says nothing that the distance does not. */
static bool lay_out(struct fft_lines *signals, struct fft_array *array, struct fft_layout layout)
{
    int rank = signals->rank;
    if (layout.stride < 1 || layout.distance < 0)
        return false;
    int64_t stride = array->step = times(numbers_size(layout.type), layout.stride);
    for (int i = 0; i < rank - 1; i++) {
        if (layout.embedding[rank - 1 - i] < 1)
            return false;
        stride = array->strides[i] = times(stride, layout.embedding[rank - 1 - i]);
    }
    array->strides[rank - 1] = times(numbers_size(layout.type), layout.distance);
    return fft_span(signals, array) < SPAN_MAX;
}

/* Inputs may overlap, as the frames of a spectrogram do, but the output must have room. */
static bool has_room(const struct fft_lines *signals, int type)
{
    uint64_t numbers = fft_lines_count(signals) * fft_transform_length(signals, &signals->to);
    return numbers * numbers_size(type) <= fft_span(signals, &signals->to);
}

static enum fft_status take_sizes(struct fft_lines *signals, const struct fft_request *request)
{
    int rank = signals->rank = request->rank;
    if (rank < 1 || rank > FFT_RANK_MAX || !request->lengths)
        return FFT_INVALID_VALUE;
    signals->length = request->lengths[rank - 1];
    uint64_t numbers = max_u64(signals->length, 1);
    for (int i = 0; i < rank; i++) {
        signals->counts[i] = i < rank - 1 ? request->lengths[rank - 2 - i] : request->batch;
        if (signals->counts[i] < 1 || signals->length < 1)
            return FFT_INVALID_SIZE;
        numbers = size_multiply(numbers, signals->counts[i]);
    }
    return numbers > NUMBERS_MAX ? FFT_INVALID_SIZE : FFT_SUCCESS;
}

static size_t work_size(struct fft_lines signals, bool is_in_place)
{
    signals.to.start = is_in_place ? 0 : SPAN_MAX;
    return fft_transform_work_size(&signals, 2 * SPAN_MAX);
}

enum fft_status fft_shape_make(struct fft_shape *shape, const struct fft_request *request)
{
    if (!are_types_valid(request))
        return FFT_INVALID_TYPE;
    *shape = (struct fft_shape){
        .input_type = request->input.type,
        .output_type = request->output.type,
        .apart = {.from = array_of(request->input.type), .to = array_of(request->output.type)}};
    struct fft_lines *apart = &shape->apart, *in_place = &shape->in_place;
    enum fft_status status = take_sizes(apart, request);
    if (status)
        return status;
    /* Where either embedding is missing, cuFFT ignores both layouts. */
    if (request->input.embedding && request->output.embedding) {
        if (!lay_out(apart, &apart->from, request->input) ||
            !lay_out(apart, &apart->to, request->output) || !has_room(apart, shape->output_type))
            return FFT_INVALID_VALUE;
        *in_place = *apart;
    } else {
        *in_place = *apart;
        lay_out_densely(apart, &apart->from, false);
        lay_out_densely(apart, &apart->to, false);
        lay_out_densely(in_place, &in_place->from, true);
        lay_out_densely(in_place, &in_place->to, true);
    }
    shape->work_size = max_u64(work_size(*apart, false), work_size(*in_place, true));
    return FFT_SUCCESS;
}
