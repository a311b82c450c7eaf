/* Floating-point arithmetic. A 16-bit type is computed as f32 and rounded once at the end. */
#include <fenv.h>

#include "soft/engine/lanes/math.h"
#include "soft/engine/translate/lower.h"

#define ARITHMETIC_TYPES (FLOAT_TYPES | TYPE(F32X2))
#define MAX_INPUTS 3

uint32_t rounding_mode(int rounding)
{
    static const uint32_t modes[] = {0, FE_TOWARDZERO + 1, FE_DOWNWARD + 1, FE_UPWARD + 1};
    return rounding < 0 ? 0 : modes[rounding];
}

uint32_t part_count(enum ptx_type type)
{
    return ptx_type_kind(type) == PTX_KIND_PAIR ? 2 : 1;
}

enum ptx_type part_type(enum ptx_type type)
{
    static const enum ptx_type parts[PTX_SURFREF + 1] = {[PTX_F16X2] = PTX_F16,
                                                         [PTX_BF16X2] = PTX_BF16,
                                                         [PTX_F32X2] = PTX_F32,
                                                         [PTX_E4M3X2] = PTX_E4M3,
                                                         [PTX_E5M2X2] = PTX_E5M2};
    return parts[type] ? parts[type] : type;
}

static value flush_f16(struct builder *b, value v)
{
    value is_tiny = equal(b, bit_and(b, v, narrow_constant(b, 0x7c00)), narrow_constant(b, 0));
    return choose(b, is_tiny, bit_and(b, v, narrow_constant(b, 0x8000)), v);
}

value unpack_float(struct builder *b, value v, enum ptx_type type, uint32_t part, bool flush)
{
    if (part_type(type) == PTX_F16) {
        v = shift_right(b, v, 16 * part);
        return APPLY(b, LANE_f32_from_f16, flush ? flush_f16(b, v) : v);
    }
    if (part_type(type) == PTX_BF16)
        v = part ? bit_and(b, v, narrow_constant(b, 0xffff0000)) : shift_left(b, v, 16);
    else if (type == PTX_F32X2)
        v = APPLY(b, part ? LANE_high_word : LANE_low_word, v);
    return flush && type != PTX_F64 ? APPLY(b, LANE_flush, v) : v;
}

value pack_float(struct builder *b, value v, enum ptx_type type)
{
    if (part_type(type) == PTX_F16)
        return APPLY(b, LANE_f16_from_f32, v);
    return part_type(type) == PTX_BF16 ? APPLY(b, LANE_bf16_from_f32, v) : v;
}

enum operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    FUSED,
    DIVIDE,
    RECIPROCAL,
    SQUARE_ROOT,
    RECIPROCAL_ROOT,
    SINE,
    COSINE,
    LOGARITHM,
    POWER,
    TANH,
    MINIMUM,
    MAXIMUM,
    ABSOLUTE,
    NEGATE,
};

static const struct {
    uint32_t inputs;
    enum lane_op f32, f64;
    enum lane_op flushing; /* does by itself what .ftz asks of an f32 */
} operations[] = {
    [ADD] = {2, LANE_add_f32, LANE_add_f64, LANE_add_ftz},
    [SUBTRACT] = {2, LANE_sub_f32, LANE_sub_f64, LANE_sub_ftz},
    [MULTIPLY] = {2, LANE_mul_f32, LANE_mul_f64, LANE_mul_ftz},
    [FUSED] = {3, LANE_fma_f32, LANE_fma_f64, LANE_fma_ftz},
    [DIVIDE] = {2, LANE_div_f32, LANE_div_f64, LANE_NONE},
    [RECIPROCAL] = {1, LANE_div_f32, LANE_div_f64, LANE_NONE},
    [SQUARE_ROOT] = {1, LANE_sqrt_f32, LANE_sqrt_f64, LANE_NONE},
    [RECIPROCAL_ROOT] = {1, LANE_rsqrt_f32, LANE_rsqrt_f64, LANE_NONE},
    [SINE] = {1, LANE_sin, LANE_NONE, LANE_NONE},
    [COSINE] = {1, LANE_cos, LANE_NONE, LANE_NONE},
    [LOGARITHM] = {1, LANE_log2, LANE_NONE, LANE_NONE},
    [POWER] = {1, LANE_exp2, LANE_NONE, LANE_NONE},
    [TANH] = {1, LANE_tanh, LANE_NONE, LANE_NONE},
    [MINIMUM] = {2, LANE_min_f32, LANE_min_f64, LANE_NONE},
    [MAXIMUM] = {2, LANE_max_f32, LANE_max_f64, LANE_NONE},
    [ABSOLUTE] = {1, LANE_and32, LANE_and64, LANE_NONE},
    [NEGATE] = {1, LANE_xor32, LANE_xor64, LANE_NONE},
};

struct request {
    enum operation operation;
    enum ptx_type type;
    uint32_t inputs, mode;
    bool flush, approximate, saturate, relu;
    bool keeps_nan, absolute, xor_sign; /* of min and max */
};

static value sign_mask(struct builder *b, value like, bool inverted)
{
    uint64_t sign = width_of(b, like) == WIDTH_WIDE ? UINT64_C(1) << 63 : F32_SIGN;
    return constant_like(b, like, inverted ? ~sign : sign);
}

static value extreme(struct builder *b, const struct request *request, enum lane_op op, value x,
                     value y)
{
    value sign = bit_and(b, bit_xor(b, x, y), sign_mask(b, x, false));
    if (request->absolute) {
        x = bit_and(b, x, sign_mask(b, x, true));
        y = bit_and(b, y, sign_mask(b, y, true));
    }
    value result = APPLY(b, op, x, y);
    if (request->xor_sign)
        result =
            choose(b, APPLY(b, LANE_ordered_f32, result, result), bit_or(b, result, sign), result);
    if (request->keeps_nan)
        result = choose(b, APPLY(b, LANE_ordered_f32, x, y), result, narrow_constant(b, F32_NAN));
    return result;
}

static value compute(struct builder *b, const struct request *request, enum lane_op op, value *in)
{
    enum operation operation = request->operation;
    if (operation == MINIMUM || operation == MAXIMUM) {
        value result = extreme(b, request, op, in[0], in[1]);
        return request->inputs == 3 ? extreme(b, request, op, result, in[2]) : result;
    }
    if (operation == ABSOLUTE || operation == NEGATE)
        in[1] = sign_mask(b, in[0], operation == ABSOLUTE);
    if (operation == RECIPROCAL) {
        in[1] = in[0];
        in[0] = constant_like(b, in[1], request->type == PTX_F64 ? f64_bits(1) : f32_bits(1));
    }
    if (op == LANE_div_f32 && operation == DIVIDE && request->approximate)
        op = LANE_div_approx;
    if (operation == FUSED && is_among(request->type, HALF_TYPES))
        op = LANE_fma_to_odd;
    return apply(b, (struct application){op, {in[0], in[1], in[2]}, request->mode});
}

static value flush_f64(struct builder *b, value v)
{
    value exponent = bit_and(b, v, constant_like(b, v, f64_bits(INFINITY)));
    return choose(b, equal(b, exponent, constant_like(b, v, 0)),
                  bit_and(b, v, sign_mask(b, v, false)), v);
}

static value lower_part(struct builder *b, const struct request *request, uint32_t part)
{
    enum ptx_type type = request->type, scalar = part_type(type);
    enum lane_op op =
        scalar == PTX_F64 ? operations[request->operation].f64 : operations[request->operation].f32;
    bool flushes = request->flush;
    if (flushes && scalar == PTX_F32 && operations[request->operation].flushing) {
        op = operations[request->operation].flushing;
        flushes = false;
    }
    value in[MAX_INPUTS] = {0};
    for (uint32_t i = 0; i < request->inputs; i++) {
        in[i] = unpack_float(b, input(b, 1 + i, type), type, part, flushes);
        in[i] = flushes && scalar == PTX_F64 ? flush_f64(b, in[i]) : in[i];
    }
    value result = compute(b, request, op, in);
    if (request->saturate)
        result = APPLY(b, LANE_saturate_f32, result);
    if (request->relu)
        result = APPLY(b, LANE_relu, result);
    if (flushes && scalar != PTX_F16)
        result = scalar == PTX_F64 ? flush_f64(b, result) : APPLY(b, LANE_flush, result);
    result = pack_float(b, result, type);
    return flushes && scalar == PTX_F16 ? flush_f16(b, result) : result;
}

static void lower_arithmetic(struct builder *b, int operation)
{
    struct request request = {
        .operation = operation,
        .type = take_type(b, 0, ARITHMETIC_TYPES),
        .inputs = operations[operation].inputs,
        .flush = take(b, "ftz"),
    };
    bool is_half = is_among(request.type, HALF_TYPES);
    if (operation <= SQUARE_ROOT)
        request.mode = rounding_mode(take_choice(b, is_half ? "rn" : "rn rz rm rp"));
    if (operation <= FUSED) {
        request.saturate = take(b, "sat");
        request.relu = take(b, "relu");
    } else if (operation <= TANH) {
        request.approximate = take_choice(b, "approx full") == 0;
    } else if (operation <= MAXIMUM) {
        request.inputs += b->instruction->operand_count > 3;
        request.keeps_nan = take(b, "NaN");
        request.xor_sign = take(b, "xorsign");
        request.absolute = take(b, "abs");
    }
    value result = lower_part(b, &request, 0);
    if (part_count(request.type) == 2)
        result = APPLY(b, is_half ? LANE_join_halves : LANE_join_words, result,
                       lower_part(b, &request, 1));
    output(b, result, request.type);
}

static void lower_copy_sign(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(F32) | TYPE(F64));
    value sign = input(b, 1, type), magnitude = input(b, 2, type);
    output(b,
           bit_or(b, bit_and(b, sign, sign_mask(b, sign, false)),
                  bit_and(b, magnitude, sign_mask(b, magnitude, true))),
           type);
}

static void lower_test(struct builder *b, int unused)
{
    enum {
        FINITE,
        NUMBER,
        SUBNORMAL,
        INFINITE,
        NOT_A_NUMBER,
        NORMAL
    };
    enum ptx_type type = take_type(b, 0, TYPE(F32) | TYPE(F64));
    int test = need_choice(b, "finite number subnormal infinite notanumber normal");
    value x = input(b, 1, type), size = bit_and(b, x, sign_mask(b, x, true));
    value infinity = constant_like(b, x, type == PTX_F64 ? f64_bits(INFINITY) : F32_EXPONENT);
    uint64_t least_normal = UINT64_C(1) << (type == PTX_F64 ? 52 : 23);
    /* Those that the instruction does not ask for are dropped later. */
    value results[NORMAL + 1];
    results[FINITE] = less(b, size, infinity, false);
    results[INFINITE] = equal(b, size, infinity);
    results[NOT_A_NUMBER] = less(b, infinity, size, false);
    results[NUMBER] = invert(b, results[NOT_A_NUMBER]);
    results[SUBNORMAL] = less(b, subtract(b, size, constant_like(b, x, 1)),
                              constant_like(b, x, least_normal - 1), false);
    /* PTX counts zero as normal. */
    results[NORMAL] = bit_xor(b, results[FINITE], results[SUBNORMAL]);
    output(b, results[test], PTX_PRED);
}

const struct lowering float_lowerings[] = {
    {"add", ANY_TYPE, lower_arithmetic, ADD},
    {"sub", ANY_TYPE, lower_arithmetic, SUBTRACT},
    {"mul", ANY_TYPE, lower_arithmetic, MULTIPLY},
    {"fma", ANY_TYPE, lower_arithmetic, FUSED},
    {"mad", ANY_TYPE, lower_arithmetic, FUSED},
    {"div", ANY_TYPE, lower_arithmetic, DIVIDE},
    {"rcp", ANY_TYPE, lower_arithmetic, RECIPROCAL},
    {"sqrt", ANY_TYPE, lower_arithmetic, SQUARE_ROOT},
    {"rsqrt", ANY_TYPE, lower_arithmetic, RECIPROCAL_ROOT},
    {"sin", ANY_TYPE, lower_arithmetic, SINE},
    {"cos", ANY_TYPE, lower_arithmetic, COSINE},
    {"lg2", ANY_TYPE, lower_arithmetic, LOGARITHM},
    {"ex2", ANY_TYPE, lower_arithmetic, POWER},
    {"tanh", ANY_TYPE, lower_arithmetic, TANH},
    {"min", ANY_TYPE, lower_arithmetic, MINIMUM},
    {"max", ANY_TYPE, lower_arithmetic, MAXIMUM},
    {"abs", ANY_TYPE, lower_arithmetic, ABSOLUTE},
    {"neg", ANY_TYPE, lower_arithmetic, NEGATE},
    {"copysign", ANY_TYPE, lower_copy_sign, 0},
    {"testp", ANY_TYPE, lower_test, 0},
    {0},
};
