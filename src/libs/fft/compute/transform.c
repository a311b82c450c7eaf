#include "libs/fft/compute/transform.h"

#include "libs/fft/abi.h"
#include "libs/fft/compute/axis.h"
#include "libs/numbers/numbers.h"

static void convert_piece(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                          int64_t end)
{
    const struct fft_array *source = &job->lines.from, *target = &job->lines.to;
    int64_t parts = source->imaginary ? 2 : 1;
    bool is_dense = source->step == parts * numbers_size(source->type) &&
                    target->step == parts * numbers_size(target->type);
    for (int64_t k = first, run = is_dense ? end - first : 1; k < end; k += run)
        numbers_convert((void *)(to + k * target->step), target->type,
                        (void *)(from + k * source->step), source->type, run * parts);
}

static void convert(struct fft_engine *engine, struct fft_lines lines, struct fft_array from,
                    struct fft_array to, int64_t length)
{
    lines.from = from;
    lines.to = to;
    fft_run_pieces(engine, (struct fft_job){.lines = lines}, 0, convert_piece, length);
}

/* Whether a line's result could land on another line that has yet to be read. */
static bool is_tangled(const struct fft_lines *signals)
{
    const struct fft_array *from = &signals->from, *to = &signals->to;
    int64_t part = numbers_size(from->type);
    bool is_alike = from->imaginary && to->imaginary
                        ? from->step == to->step
                        : from->step == part + from->imaginary && to->step == part + to->imaginary;
    for (int i = 0; i < signals->rank; i++)
        is_alike &= signals->counts[i] == 1 || from->strides[i] == to->strides[i];
    return from->start == to->start && !is_alike;
}

/* Every axis but the last. The first of them takes the numbers to `to`. */
static void transform_outer(struct fft_engine *engine, struct fft_lines lines, int sign)
{
    for (int axis = 0; axis < lines.rank - 1; axis++, lines.from = lines.to)
        fft_axis_complex(engine, fft_lines_along(lines, axis), sign);
}

static void transform_axes(struct fft_engine *engine, struct fft_lines signals, int sign)
{
    struct fft_lines spectrum = signals;
    if (signals.to.imaginary) {
        if (signals.from.imaginary)
            fft_axis_complex(engine, signals, sign);
        else
            fft_axis_from_real(engine, signals);
        spectrum.length = fft_transform_length(&signals, &signals.to);
        spectrum.from = signals.to;
        transform_outer(engine, spectrum, signals.from.imaginary ? sign : FFT_FORWARD);
        return;
    }
    if (signals.rank > 1) {
        spectrum.length = fft_transform_length(&signals, &signals.from);
        signals.from = spectrum.to = fft_borrow(engine, &signals, spectrum.length, true);
        transform_outer(engine, spectrum, FFT_INVERSE);
    }
    fft_axis_to_real(engine, signals);
}

/* Half-size numbers are floats from the first step to the last, so they are rounded only once. */
static void transform(struct fft_engine *engine, const struct fft_lines *signals, int sign)
{
    struct fft_lines staged = *signals;
    bool is_narrow = signals->from.type != engine->type;
    if (is_narrow || is_tangled(signals)) {
        int64_t length = fft_transform_length(signals, &signals->from);
        staged.from = fft_borrow(engine, signals, length, signals->from.imaginary);
        convert(engine, staged, signals->from, staged.from, length);
    }
    int64_t length = fft_transform_length(signals, &signals->to);
    if (is_narrow)
        staged.to = fft_borrow(engine, signals, length, signals->to.imaginary);
    transform_axes(engine, staged, sign);
    if (is_narrow)
        convert(engine, staged, staged.to, signals->to, length);
}

uint64_t fft_transform_work_size(const struct fft_lines *signals, uintptr_t work)
{
    struct fft_engine engine = fft_engine_for(signals->from.type);
    engine.is_measuring = true;
    engine.work = work;
    transform(&engine, signals, FFT_FORWARD);
    return engine.most_used;
}

bool fft_transform(const struct fft_lines *signals, int sign, uintptr_t work)
{
    struct fft_engine engine = fft_engine_for(signals->from.type);
    engine.work = work;
    transform(&engine, signals, sign);
    return !engine.lacks_memory;
}
