/* The handlers of table.h, and the loops that call handlers. */
#include <fenv.h>

#include "soft/engine/lanes/vector.h"
#include "soft/engine/run/machine.h"
#include "soft/engine/run/meeting.h"
#include "soft/engine/run/ops.h"

#define INPUT(type, name) (((const type *)(regs + op->name))[i])
#define PREDICATE(name) (*(const u32 *)(regs + op->name))

/* The copy of `op` tells the compiler that writing a result does not change the offsets. */
#define DEFINE_LOOP(name, type, inputs, expression)                                                \
    static const struct op *run_##name(const struct op *current, char *regs, struct warp *warp,    \
                                       void *out)                                                  \
    {                                                                                              \
        const struct op copy = *current, *op = &copy;                                              \
        INDEPENDENT                                                                                \
        for (int i = 0; i < LANES; i++) {                                                          \
            inputs;                                                                                \
            ((type *)out)[i] = expression;                                                         \
        }                                                                                          \
        return current + 1;                                                                        \
    }

#define X(name, D, A, expression) DEFINE_LOOP(name, D, A a = INPUT(A, a), expression)
LANE_UNARY(X)
#undef X

#define X(name, D, A, B, expression)                                                               \
    DEFINE_LOOP(name, D, A a = INPUT(A, a); B b = INPUT(B, b), expression)
LANE_BINARY(X)
#undef X

#define X(name, D, A, B, C, expression)                                                            \
    DEFINE_LOOP(name, D, A a = INPUT(A, a); B b = INPUT(B, b); C c = INPUT(C, c), expression)
LANE_TERNARY(X)
#undef X

#define X(name, type, integer, condition)                                                          \
    static OP_HANDLER(run_##name)                                                                  \
    {                                                                                              \
        u32 mask = 0;                                                                              \
        for (int i = 0; i < LANES / VECTOR_LANES(type); i++) {                                     \
            vector_##type a = INPUT(vector_##type, a), b = INPUT(vector_##type, b);                \
            mask |= mask_of_##integer((vector_##integer)(condition)) << i * VECTOR_LANES(type);    \
        }                                                                                          \
        *(u32 *)out = mask ^ op->mode.bits;                                                        \
        return op + 1;                                                                             \
    }
LANE_COMPARE(X) // NOLINT(misc-redundant-expression): a == a tests for NaN
#undef X

DEFINE_LOOP(splat32, u32, , op->with.offset)
DEFINE_LOOP(splat64, u64, , op->with.offset)

#if VECTOR_BYTES == 16
DEFINE_LOOP(f32_from_f16, f32, u32 a = INPUT(u32, a), f32_from_f16(a))
DEFINE_LOOP(f16_from_f32, u32, f32 a = INPUT(f32, a), f16_from_f32(a))
#else
static OP_HANDLER(run_f32_from_f16)
{
    const __m256i *in = (const void *)(regs + op->a);
    for (int i = 0; i < LANES / 8; i++) {
        __m256i halves = in[i] & _mm256_set1_epi32(0xffff);
        ((__m256 *)out)[i] = _mm256_cvtph_ps(
            _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    }
    return op + 1;
}

static OP_HANDLER(run_f16_from_f32)
{
    const __m256 *in = (const void *)(regs + op->a);
    for (int i = 0; i < LANES / 8; i++) {
        __m256i halves = _mm256_cvtepu16_epi32(_mm256_cvtps_ph(in[i], _MM_FROUND_TO_NEAREST_INT));
        __m256i is_nan = (__m256i)_mm256_cmp_ps(in[i], in[i], _CMP_UNORD_Q);
        ((__m256i *)out)[i] = _mm256_blendv_epi8(halves, _mm256_set1_epi32(HALF_NAN), is_nan);
    }
    return op + 1;
}
#endif

static OP_HANDLER(run_block_index)
{
    u32 index = warp->block->index[op->mode.bits - SPECIAL_BLOCK];
    for (int i = 0; i < LANES; i++)
        ((u32 *)out)[i] = index;
    return op + 1;
}

/* expf() and its like round downwards. fesetround() would also set the slow x87 unit's mode. */
static OP_HANDLER(run_rounded)
{
#if VECTOR_BYTES > 16
    unsigned usual = _mm_getcsr();
    _mm_setcsr(usual | op->mode.bits << 3); /* fenv.h has the same two bits, lower down */
    op->with.inner(op, regs, warp, out);
    _mm_setcsr(usual);
#else
    fesetround((int)op->mode.bits);
    op->with.inner(op, regs, warp, out);
    fesetround(FE_TONEAREST);
#endif
    return op + 1;
}

#define DEFINE_PREDICATE(name, expression)                                                         \
    static OP_HANDLER(run_##name##_predicate)                                                      \
    {                                                                                              \
        *(u32 *)out = expression;                                                                  \
        return op + 1;                                                                             \
    }
DEFINE_PREDICATE(splat, op->with.offset)
DEFINE_PREDICATE(move, PREDICATE(a))
DEFINE_PREDICATE(and, PREDICATE(a) & PREDICATE(b))
DEFINE_PREDICATE(or, PREDICATE(a) | PREDICATE(b))
DEFINE_PREDICATE(xor, PREDICATE(a) ^ PREDICATE(b))

static OP_HANDLER(run_select32)
{
    select_u32(out, regs + op->a, regs + op->b, PREDICATE(c));
    return op + 1;
}

static OP_HANDLER(run_select64)
{
    select_u64(out, regs + op->a, regs + op->b, PREDICATE(c));
    return op + 1;
}

LANE_INLINE void merge(void *to, const void *from, enum width width, u32 lanes)
{
    if (width == WIDTH_NARROW)
        select_u32(to, from, to, lanes);
    else if (width == WIDTH_WIDE)
        select_u64(to, from, to, lanes);
    else
        *(u32 *)to = (*(u32 *)to & ~lanes) | (*(const u32 *)from & lanes);
}

static void run_all(const struct op *op, char *regs, struct warp *warp)
{
    /* Two calls, so that the processor predicts each from its own history. */
    while ((op = op->run(op, regs, warp, regs + op->d))) {
        op = op->run(op, regs, warp, regs + op->d);
        if (!op)
            break;
    }
}

static const struct op *run_some(const struct op *op, char *regs, struct warp *warp,
                                 const struct op *stop)
{
    u64 *scratch = warp->block->scratch;
    /* NULL wraps around to the top, so one comparison covers both ends. */
    while ((uintptr_t)op - 1 < (uintptr_t)stop - 1) {
        if (!op->merge) {
            op = op->run(op, regs, warp, regs + op->d);
            continue;
        }
        const struct op *next = op->run(op, regs, warp, scratch);
        merge(regs + op->d, scratch, op->merge, warp->active);
        op = next;
    }
    return op;
}

LANE_INLINE void shuffle_by(struct exchange *exchange, enum shuffle_mode mode)
{
    alignas(64) s32 sources[LANES], valid[LANES];
    const u32 *distances = exchange->in[1], *bounds = exchange->in[2], *values = exchange->in[0];
    for (s32 lane = 0; lane < LANES; lane++) {
        s32 distance = distances[lane] & 31, segment = bounds[lane] >> 8 & 31;
        s32 bound = (lane & segment) | (bounds[lane] & 31 & ~segment);
        s32 source = mode == SHUFFLE_UP          ? lane - distance
                     : mode == SHUFFLE_DOWN      ? lane + distance
                     : mode == SHUFFLE_BUTTERFLY ? lane ^ distance
                                                 : (lane & segment) | (distance & ~segment);
        valid[lane] = -(mode == SHUFFLE_UP ? source >= bound : source <= bound);
        sources[lane] = valid[lane] ? source : lane;
    }
    exchange->flags = 0;
    for (int i = 0; i < LANES / VECTOR_LANES(u32); i++) {
        exchange->flags |= mask_of_u32(((vector_u32 *)valid)[i]) << i * VECTOR_LANES(u32);
#if VECTOR_BYTES == 64
        const __m512i *halves = (const void *)values;
        ((__m512i *)exchange->result)[i] =
            _mm512_permutex2var_epi32(halves[0], ((__m512i *)sources)[i], halves[1]);
#elif VECTOR_BYTES == 32
        const __m256 *quarters = (const void *)values;
        __m256i from = ((__m256i *)sources)[i];
        __m256 odd = (__m256)_mm256_slli_epi32(from, 28), pairs[2];
        for (int k = 0; k < 2; k++)
            pairs[k] = _mm256_blendv_ps(_mm256_permutevar8x32_ps(quarters[2 * k], from),
                                        _mm256_permutevar8x32_ps(quarters[2 * k + 1], from), odd);
        ((__m256 *)exchange->result)[i] =
            _mm256_blendv_ps(pairs[0], pairs[1], (__m256)_mm256_slli_epi32(from, 27));
#else
        for (int lane = i * VECTOR_LANES(u32); lane < (i + 1) * VECTOR_LANES(u32); lane++)
            exchange->result[lane] = values[sources[lane]];
#endif
    }
}

static void shuffle(struct exchange *exchange)
{
    if (exchange->mode == SHUFFLE_UP)
        shuffle_by(exchange, SHUFFLE_UP);
    else if (exchange->mode == SHUFFLE_DOWN)
        shuffle_by(exchange, SHUFFLE_DOWN);
    else if (exchange->mode == SHUFFLE_BUTTERFLY)
        shuffle_by(exchange, SHUFFLE_BUTTERFLY);
    else
        shuffle_by(exchange, SHUFFLE_INDEX);
}

extern const struct memory_kit VARIANT_NAME(memory_kit);
texel_sampler VARIANT_NAME(sample_texels);
op_handler VARIANT_NAME(matrix_product);

const struct lane_kit VARIANT_NAME(lane_kit) = {
#define X(name, ...) [LANE_##name] = run_##name,
    .ops = {LANE_OPS(X)},
#undef X
    .memory = &VARIANT_NAME(memory_kit),
    .rounded = run_rounded,
    .run_all = run_all,
    .run_some = run_some,
    .merge = merge,
    .shuffle = shuffle,
    .sample = VARIANT_NAME(sample_texels),
    .matrix_product = VARIANT_NAME(matrix_product),
};
