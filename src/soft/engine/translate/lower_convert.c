/* cvt. The common conversions are vector operations; the others go through small_floats.h. */
#include "soft/engine/lanes/math.h"
#include "soft/engine/translate/lower.h"
#include "soft/engine/translate/small_floats.h"

#define CONVERTED_INTEGERS (INTEGER_TYPES | TYPE(U8) | TYPE(S8))
#define EIGHT_BIT_PAIRS (TYPE(E4M3X2) | TYPE(E5M2X2))
#define CONVERTED_TYPES (CONVERTED_INTEGERS | FLOAT_TYPES | EIGHT_BIT_PAIRS)

struct conversion {
    enum ptx_type to, from;
    int rounding, whole_rounding; /* -1 where not given */
    bool flush, saturate, relu, finite;
};

/* Brings an integer into the range of `bits` bits, signed or not. */
static value clamp(struct builder *b, value v, enum ptx_type from, unsigned bits, bool to_signed)
{
    unsigned digits = bits - to_signed;
    if (digits < ptx_type_bits(from) - is_signed(from))
        v = minimum(b, v, constant_like(b, v, (UINT64_C(1) << digits) - 1), is_signed(from));
    if (is_signed(from) && (!to_signed || bits < ptx_type_bits(from)))
        v = maximum(b, v, constant_like(b, v, to_signed ? UINT64_MAX << digits : 0), true);
    return v;
}

static value integer_from_integer(struct builder *b, struct conversion c)
{
    value v = input(b, 1, c.from);
    if (c.saturate || ptx_type_bits(c.to) > ptx_type_bits(c.from))
        v = extend_small(b, v, c.from);
    if (c.saturate)
        v = clamp(b, v, c.from, ptx_type_bits(c.to), is_signed(c.to));
    return resize(b, v, is_signed(c.from) ? PTX_S32 : PTX_U32, width_for(c.to));
}

static value round_to_whole(struct builder *b, value v, int rounding)
{
    static const enum lane_op ops[2][4] = {
        {LANE_nearest_f32, LANE_truncate_f32, LANE_floor_f32, LANE_ceil_f32},
        {LANE_nearest_f64, LANE_truncate_f64, LANE_floor_f64, LANE_ceil_f64}};
    return rounding < 0 ? v : APPLY(b, ops[width_of(b, v) == WIDTH_WIDE][rounding], v);
}

static value integer_from_float(struct builder *b, struct conversion c)
{
    unsigned bits = ptx_type_bits(c.to);
    bool to_signed = is_signed(c.to);
    value v = unpack_float(b, input(b, 1, c.from), c.from, 0, c.flush && c.from == PTX_F32);
    if (c.whole_rounding < 0 || part_count(c.from) > 1)
        return unsupported(b);
    if (c.whole_rounding != ROUND_ZERO)
        v = round_to_whole(b, v, c.whole_rounding);
    if (bits == 64)
        return APPLY(b, to_signed ? LANE_s64_from_f64 : LANE_u64_from_f64,
                     c.from == PTX_F64 ? v : APPLY(b, LANE_f64_from_f32, v));
    value whole = c.from == PTX_F64
                      ? APPLY(b, to_signed ? LANE_s32_from_f64 : LANE_u32_from_f64, v)
                      : APPLY(b, to_signed ? LANE_s32_from_f32 : LANE_u32_from_f32, v);
    whole = clamp(b, whole, to_signed ? PTX_S32 : PTX_U32, bits, to_signed);
    if (c.from == PTX_F64 && bits < 32)
        whole = choose(b, APPLY(b, LANE_ordered_f64, v, v), whole,
                       narrow_constant(b, 1U << (bits - 1)));
    return whole;
}

/* The mode of the scalar functions. */
union encoding {
    uint32_t bits;
    struct {
        uint8_t to, from, rounding, finite;
    };
};

static uint64_t encode(const uint64_t *in, uint32_t mode)
{
    union encoding encoding = {mode};
    long double number = encoding.from == PTX_F32   ? as_f32(in[0])
                         : encoding.from == PTX_F64 ? as_f64(in[0])
                         : encoding.from == PTX_S64 ? (long double)(int64_t)in[0]
                                                    : (long double)in[0];
    return small_float_encode(number, encoding.to, encoding.rounding, encoding.finite);
}

static uint64_t decode(const uint64_t *in, uint32_t type)
{
    return f32_bits(small_float_decode(in[0], type));
}

/* `from` is f32, f64, s64 or u64. */
static value small_float(struct builder *b, value v, enum ptx_type from, struct conversion c)
{
    enum ptx_type to = part_type(c.to);
    int rounding = c.rounding < 0 ? ROUND_NEAREST : c.rounding;
    if (from == PTX_F32 && rounding == ROUND_NEAREST && !c.finite && is_among(to, HALF_TYPES))
        return pack_float(b, v, to);
    if (from == PTX_F32 && rounding == ROUND_NEAREST_AWAY && !c.finite && to == PTX_TF32)
        return APPLY(b, LANE_tf32_from_f32, v);
    union encoding encoding = {.to = to, .from = from, .rounding = rounding, .finite = c.finite};
    return SCALAR(b, WIDTH_NARROW, encode, encoding.bits, v);
}

static value saturated(struct builder *b, value v, struct conversion c)
{
    if (c.saturate)
        v = APPLY(b, width_of(b, v) == WIDTH_WIDE ? LANE_saturate_f64 : LANE_saturate_f32, v);
    return c.relu ? APPLY(b, LANE_relu, v) : v;
}

static value rounded(struct builder *b, enum lane_op op, value v, struct conversion c)
{
    if (c.rounding == ROUND_NEAREST_AWAY)
        return unsupported(b);
    return apply(b, (struct application){op, {v}, rounding_mode(c.rounding)});
}

static value float_from_integer(struct builder *b, struct conversion c)
{
    /* By the result's width, the source's width and its sign. */
    static const enum lane_op ops[2][2][2] = {
        {{LANE_f32_from_u32, LANE_f32_from_s32}, {LANE_f32_from_u64, LANE_f32_from_s64}},
        {{LANE_f64_from_u32, LANE_f64_from_s32}, {LANE_f64_from_u64, LANE_f64_from_s64}}};
    value v = exact_input(b, 1, c.from);
    bool is_small = c.to != PTX_F32 && c.to != PTX_F64;
    if (part_count(c.to) > 1)
        return unsupported(b);
    /* f32 holds every integer that is not far beyond the range of f16, but not so for bf16. */
    if (is_small && !c.saturate && c.to != PTX_F16 && ptx_type_bits(c.from) > 16)
        return small_float(b, resize(b, v, c.from, WIDTH_WIDE),
                           is_signed(c.from) ? PTX_S64 : PTX_U64, c);
    v = saturated(
        b, rounded(b, ops[c.to == PTX_F64][ptx_type_bits(c.from) == 64][is_signed(c.from)], v, c),
        c);
    return is_small ? small_float(b, v, PTX_F32, c) : v;
}

/* `v` is an f32 or an f64. */
static value float_from_float(struct builder *b, value v, struct conversion c)
{
    bool wide = width_of(b, v) == WIDTH_WIDE;
    v = saturated(b, round_to_whole(b, v, c.whole_rounding), c);
    if (c.to == PTX_F64)
        return wide ? v : APPLY(b, LANE_f64_from_f32, v);
    if (c.to != PTX_F32)
        return small_float(b, v, wide ? PTX_F64 : PTX_F32, c);
    v = wide ? rounded(b, LANE_f32_from_f64, v, c) : v;
    return c.flush ? APPLY(b, LANE_flush, v) : v;
}

static value float_part(struct builder *b, struct conversion c, uint32_t part)
{
    /* Of two separate sources, the first goes into the upper half. */
    bool separate = part_count(c.to) > part_count(c.from);
    value v = input(b, separate ? 2 - part : 1, c.from);
    if (is_among(c.from, EIGHT_BIT_PAIRS))
        v = SCALAR(b, WIDTH_NARROW, decode, part_type(c.from), shift_right(b, v, 8 * part));
    else
        v = unpack_float(b, v, c.from, separate ? 0 : part, c.flush && c.from == PTX_F32);
    return float_from_float(b, v, c);
}

static value floats_from_floats(struct builder *b, struct conversion c)
{
    value low = float_part(b, c, 0);
    if (part_count(c.to) == 1)
        return part_count(c.from) == 1 ? low : unsupported(b);
    return bit_or(b, low, shift_left(b, float_part(b, c, 1), ptx_type_bits(c.to) / 2));
}

static void lower_pack(struct builder *b)
{
    int tiny = take_choice(b, "u2 s2");
    uint32_t next_type = tiny < 0;
    enum ptx_type to =
        tiny >= 0
            ? PTX_NONE
            : take_type(b, 0, TYPE(U16) | TYPE(S16) | TYPE(U8) | TYPE(S8) | TYPE(U4) | TYPE(S4));
    unsigned bits = tiny >= 0 ? 2 : ptx_type_bits(to);
    enum ptx_type from = take_type(b, next_type++, TYPE(S32));
    value packed =
        bits < 16 ? input(b, 3, take_type(b, next_type, TYPE(B32))) : narrow_constant(b, 0);
    for (int i = 1; i <= 2; i++) {
        value part = clamp(b, input(b, i, from), from, bits, tiny == 1 || is_signed(to));
        packed = bit_or(b, shift_left(b, packed, bits),
                        bit_and(b, part, narrow_constant(b, (1U << bits) - 1)));
    }
    output(b, packed, PTX_B32);
}

static void lower_convert(struct builder *b, int unused)
{
    struct conversion c = {.saturate = take(b, "sat")};
    if (take(b, "pack")) {
        lower_pack(b);
        return;
    }
    c.to = take_type(b, 0, CONVERTED_TYPES | TYPE(TF32));
    c.from = take_type(b, 1, CONVERTED_TYPES);
    bool to_integer = is_among(c.to, CONVERTED_INTEGERS),
         from_integer = is_among(c.from, CONVERTED_INTEGERS);
    c.whole_rounding = from_integer ? -1 : take_choice(b, "rni rzi rmi rpi");
    c.rounding = to_integer ? -1 : take_choice(b, "rn rz rm rp rna");
    c.flush = take(b, "ftz");
    c.relu = !to_integer && take(b, "relu");
    c.finite = !to_integer && take(b, "satfinite");
    if (to_integer)
        output(b, from_integer ? integer_from_integer(b, c) : integer_from_float(b, c), c.to);
    else
        output(b, from_integer ? float_from_integer(b, c) : floats_from_floats(b, c), c.to);
}

const struct lowering convert_lowerings[] = {
    {"cvt", ANY_TYPE, lower_convert, 0},
    {0},
};
