/* Any plan that is accepted stays inside its two spans and its work area, which ASan watches. */
#include "libs/fft/shape.h"

#include <library_types.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "libs/fft/compute/transform.h"

#define BYTES_MAX (256 * KIB)

/* Mostly small numbers, but of any size and either sign. */
struct number {
    int16_t value;
    uint8_t scale;
};

struct input {
    struct number lengths[3], embeddings[2][3], strides[2], distances[2], batch;
    uint8_t rank, precision, kind, is_advanced, is_in_place;
};

static long long widen(struct number number)
{
    if (number.scale < 200)
        return number.value & (number.scale < 150 ? 15 : 0x7fff);
    return (uint64_t)number.value << (number.scale - 200);
}

static void run(struct fft_lines signals, size_t work_size, bool is_in_place)
{
    uint64_t from = fft_span(&signals, &signals.from), to = fft_span(&signals, &signals.to);
    if (from > BYTES_MAX || to > BYTES_MAX || work_size > 16 * BYTES_MAX)
        return;
    void *input = calloc(is_in_place ? max_u64(from, to) : from, 1), *output = malloc(to);
    void *work = work_size ? malloc(work_size) : NULL;
    signals.from.start = (uintptr_t)input;
    signals.to.start = (uintptr_t)(is_in_place ? input : output);
    if (!fft_transform(&signals, FFT_FORWARD, (uintptr_t)work))
        abort();
    free(input);
    free(output);
    free(work);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int types[][2] = {{CUDA_C_32F, CUDA_R_32F},
                                   {CUDA_C_64F, CUDA_R_64F},
                                   {CUDA_C_16F, CUDA_R_16F},
                                   {CUDA_C_16BF, CUDA_R_16BF}};
    struct input input;
    if (size < sizeof input)
        return 0;
    memcpy(&input, data, sizeof input);
    const int *type = types[input.precision % 4];
    long long lengths[3], embeddings[2][3];
    struct fft_layout sides[2];
    for (int side = 0; side < 2; side++) {
        for (int axis = 0; axis < 3; axis++) {
            lengths[axis] = widen(input.lengths[axis]);
            embeddings[side][axis] = widen(input.embeddings[side][axis]);
        }
        sides[side] = (struct fft_layout){input.is_advanced % 2 ? embeddings[side] : NULL,
                                          widen(input.strides[side]), widen(input.distances[side]),
                                          type[input.kind >> side & 1]};
    }
    struct fft_request request = {input.rank % 5,     lengths, sides[0], sides[1],
                                  widen(input.batch), type[0]};
    struct fft_shape shape;
    bool is_in_place = input.is_in_place % 2;
    if (!fft_shape_make(&shape, &request))
        run(is_in_place ? shape.in_place : shape.apart, shape.work_size, is_in_place);
    return 0;
}
