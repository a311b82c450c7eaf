#include "libs/numbers/numbers.h"

#include <complex.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/macros.h"
#include "libs/numbers/floats.h"

enum {
    CHUNK = 256
};

static double saturate(double value, double least, double most)
{
    return isnan(value) ? 0 : value < least ? least : value > most ? most : nearbyint(value);
}

#define TO_I8(value) saturate(value, INT8_MIN, INT8_MAX)
#define TO_U8(value) saturate(value, 0, UINT8_MAX)
#define TO_I32(value) saturate(value, INT32_MIN, INT32_MAX)

/* Each real type: its name, how it is stored, and the ways from it to a float and back. */
#define REALS(X)                                                                                   \
    X(64F, double, , )                                                                             \
    X(32F, float, , )                                                                              \
    X(16F, uint16_t, floats_from_half, floats_to_half)                                             \
    X(16BF, uint16_t, floats_from_bfloat, floats_to_bfloat)                                        \
    X(8F_E4M3, uint8_t, floats_from_e4m3, floats_to_e4m3)                                          \
    X(8F_E5M2, uint8_t, floats_from_e5m2, floats_to_e5m2)                                          \
    X(8I, int8_t, , TO_I8)                                                                         \
    X(8U, uint8_t, , TO_U8)                                                                        \
    X(32I, int32_t, , TO_I32)

#define LOOPS(name, stored, from_stored, to_stored)                                                \
    static void widen_##name(float *restrict to, const void *restrict from, size_t count)          \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            to[i] = from_stored(((const stored *)from)[i]);                                        \
    }                                                                                              \
    static void narrow_##name(void *restrict to, const float *restrict from, size_t count)         \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((stored *)to)[i] = to_stored(from[i]);                                                \
    }
REALS(LOOPS)

static const struct real {
    unsigned size;
    void (*widen)(float *to, const void *from, size_t count);
    void (*narrow)(void *to, const float *from, size_t count);
} reals[] = {
#define ROW(name, stored, ...) [CUDA_R_##name] = {sizeof(stored), widen_##name, narrow_##name},
    REALS(ROW)};

int numbers_part(int type)
{
    /* Each is one more than the part's type, so that 0 stands for a real type. */
    static const uint8_t parts[] = {
        [CUDA_C_64F] = CUDA_R_64F + 1, [CUDA_C_32F] = CUDA_R_32F + 1,
        [CUDA_C_16F] = CUDA_R_16F + 1, [CUDA_C_16BF] = CUDA_R_16BF + 1,
        [CUDA_C_8I] = CUDA_R_8I + 1,   [CUDA_C_8U] = CUDA_R_8U + 1,
        [CUDA_C_32I] = CUDA_R_32I + 1,
    };
    return (unsigned)type < ARRAY_SIZE(parts) && parts[type] ? parts[type] - 1 : type;
}

unsigned numbers_size(int type)
{
    unsigned part = numbers_part(type);
    return part < ARRAY_SIZE(reals) ? reals[part].size << numbers_is_complex(type) : 0;
}

static double get_real(const void *at, int type)
{
    float value;
    if (type == CUDA_R_64F || type == CUDA_R_32I)
        return type == CUDA_R_64F ? *(const double *)at : *(const int32_t *)at;
    reals[type].widen(&value, at, 1);
    return value;
}

/* Rounds to the odd neighbour, so that a second rounding gives what one alone would have given. */
static float round_to_odd(double value)
{
    union floats_bits near = {.real = (float)value};
    if (!isnan(value) && near.real != value)
        near.integer = (near.integer - (fabsf(near.real) > fabs(value))) | 1;
    return near.real;
}

static void set_real(void *at, int type, double value)
{
    if (type == CUDA_R_64F)
        *(double *)at = value;
    else if (type == CUDA_R_32F)
        *(float *)at = (float)value;
    else if (type == CUDA_R_32I)
        *(int32_t *)at = TO_I32(value);
    else
        reals[type].narrow(at, &(float){round_to_odd(value)}, 1);
}

double complex numbers_get(const void *at, int type)
{
    int part = numbers_part(type);
    double imaginary = part == type ? 0 : get_real((const char *)at + reals[part].size, part);
    return __builtin_complex(get_real(at, part), imaginary);
}

void numbers_set(void *at, int type, double complex value)
{
    int part = numbers_part(type);
    set_real(at, part, creal(value));
    if (part != type)
        set_real((char *)at + reals[part].size, part, cimag(value));
}

/* Returns how many it has done. A model's weights are widened anew for each token. */
#ifdef __x86_64__
__attribute__((target("avx2,f16c"))) static size_t widen_halves(float *to, const uint16_t *from,
                                                                size_t count)
{
    size_t done = 0;
    for (; done + 8 <= count; done += 8)
        _mm256_storeu_ps(to + done, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + done))));
    return done;
}
#endif

static void widen(float *to, const char *from, int type, size_t count)
{
    size_t done = 0;
#ifdef __x86_64__
    if (type == CUDA_R_16F && __builtin_cpu_supports("avx2"))
        done = widen_halves(to, (const uint16_t *)from, count);
#endif
    reals[type].widen(to + done, from + done * reals[type].size, count - done);
}

static void convert_reals(char *to, int to_type, const char *from, int from_type, size_t count)
{
    if (to_type == CUDA_R_32F) {
        widen((float *)to, from, from_type, count);
    } else if (from_type == CUDA_R_32F) {
        reals[to_type].narrow(to, (const float *)from, count);
    } else {
        float chunk[CHUNK];
        for (size_t done = 0; done < count; done += CHUNK) {
            size_t some = min_u64(CHUNK, count - done);
            widen(chunk, from + done * reals[from_type].size, from_type, some);
            reals[to_type].narrow(to + done * reals[to_type].size, chunk, some);
        }
    }
}

void numbers_convert(void *to, int to_type, const void *from, int from_type, size_t count)
{
    int to_part = numbers_part(to_type), from_part = numbers_part(from_type);
    size_t to_size = numbers_size(to_type), from_size = numbers_size(from_type);
    bool is_complex = to_part != to_type;
    bool floats_lose =
        (from_part == CUDA_R_64F || from_part == CUDA_R_32I) && to_part != CUDA_R_32F;
    if (to_type == from_type && count)
        memmove(to, from, count * to_size);
    else if (is_complex == (from_part != from_type) && !floats_lose)
        convert_reals(to, to_part, from, from_part, count << is_complex);
    else
        for (size_t i = 0; i < count; i++)
            numbers_set((char *)to + i * to_size, to_type,
                        numbers_get((const char *)from + i * from_size, from_type));
}
