/* Integer arithmetic. Types of 16 bits use the 32-bit operations. */
#include "soft/engine/translate/lower.h"

static bool is_wide(const struct builder *b, value v)
{
    return width_of(b, v) == WIDTH_WIDE;
}

#define BY_WIDTH(b, v, name) (is_wide(b, v) ? LANE_##name##64 : LANE_##name##32)
#define BY_SIGN(b, v, is_signed, name)                                                             \
    ((is_signed) ? BY_WIDTH(b, v, name##_s) : BY_WIDTH(b, v, name##_u))

value add(struct builder *b, value x, value y)
{
    return APPLY(b, BY_WIDTH(b, x, add), x, y);
}

value subtract(struct builder *b, value x, value y)
{
    return APPLY(b, BY_WIDTH(b, x, sub), x, y);
}

static value multiply(struct builder *b, value x, value y)
{
    return APPLY(b, BY_WIDTH(b, x, mul), x, y);
}

#define DEFINE_LOGIC(name)                                                                         \
    value bit_##name(struct builder *b, value x, value y)                                          \
    {                                                                                              \
        bool on_predicates = width_of(b, x) == WIDTH_PREDICATE;                                    \
        return APPLY(b, on_predicates ? LANE_##name##_predicate : BY_WIDTH(b, x, name), x, y);     \
    }
DEFINE_LOGIC(and)
DEFINE_LOGIC(or)
DEFINE_LOGIC(xor)

value shift_left(struct builder *b, value x, uint32_t count)
{
    return count ? APPLY(b, BY_WIDTH(b, x, left), x, narrow_constant(b, count)) : x;
}

value shift_right(struct builder *b, value x, uint32_t count)
{
    return count ? APPLY(b, BY_WIDTH(b, x, right_u), x, narrow_constant(b, count)) : x;
}

value minimum(struct builder *b, value x, value y, bool is_signed)
{
    return APPLY(b, BY_SIGN(b, x, is_signed, min), x, y);
}

value maximum(struct builder *b, value x, value y, bool is_signed)
{
    return APPLY(b, BY_SIGN(b, x, is_signed, max), x, y);
}

value less(struct builder *b, value x, value y, bool is_signed)
{
    return APPLY(b, BY_SIGN(b, x, is_signed, less), x, y);
}

value equal(struct builder *b, value x, value y)
{
    return APPLY(b, BY_WIDTH(b, x, equal), x, y);
}

static value saturated_sum(struct builder *b, value x, value y, bool subtracts)
{
    x = APPLY(b, LANE_extend_s32, x);
    y = APPLY(b, LANE_extend_s32, y);
    value sum = subtracts ? subtract(b, x, y) : add(b, x, y);
    sum = minimum(b, sum, constant(b, WIDTH_WIDE, INT32_MAX), true);
    return APPLY(b, LANE_low_word, maximum(b, sum, constant(b, WIDTH_WIDE, INT32_MIN), true));
}

enum {
    SUBTRACTS = 1,
    CARRIES = 2
};

/* As in the hardware, a subtraction adds the complement, and its carry means "no borrow". */
static value add_with_flags(struct builder *b, value x, value y, int variant, enum ptx_type type)
{
    bool sets_carry = take(b, "cc");
    if (type == PTX_S32 && !sets_carry && !(variant & CARRIES) && take(b, "sat"))
        return saturated_sum(b, x, y, variant & SUBTRACTS);
    if (!sets_carry && !(variant & CARRIES))
        return variant & SUBTRACTS ? subtract(b, x, y) : add(b, x, y);
    if (ptx_type_bits(type) < 32)
        return unsupported(b);
    if (!b->carry) {
        b->carry = new_value(b, WIDTH_PREDICATE);
        b->values[b->carry].temporary = false;
    }
    if (variant & SUBTRACTS)
        y = bit_xor(b, y, constant_like(b, y, UINT64_MAX));
    value one = constant_like(b, x, 1), zero = constant_like(b, x, 0);
    value carried = variant & CARRIES     ? choose(b, b->carry, one, zero)
                    : variant & SUBTRACTS ? one
                                          : zero;
    value partial = add(b, x, y), sum = add(b, partial, carried);
    if (sets_carry)
        assign(b, b->carry, bit_or(b, less(b, partial, x, false), less(b, sum, partial, false)));
    return sum;
}

static void lower_add(struct builder *b, int variant)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    output(b, add_with_flags(b, input(b, 1, type), input(b, 2, type), variant, type), type);
}

enum {
    PRODUCT_LOW,
    PRODUCT_HIGH,
    PRODUCT_WIDE
};

static enum ptx_type doubled(enum ptx_type type)
{
    if (ptx_type_bits(type) == 16)
        return is_signed(type) ? PTX_S32 : PTX_U32;
    return is_signed(type) ? PTX_S64 : PTX_U64;
}

static value product(struct builder *b, enum ptx_type type, int part)
{
    if (part == PRODUCT_LOW)
        return multiply(b, input(b, 1, type), input(b, 2, type));
    value x = exact_input(b, 1, type), y = exact_input(b, 2, type);
    if (ptx_type_bits(type) == 16)
        return shift_right(b, multiply(b, x, y), part == PRODUCT_HIGH ? 16 : 0);
    if (part == PRODUCT_HIGH)
        return APPLY(b, BY_SIGN(b, x, is_signed(type), mul_high), x, y);
    return APPLY(b, is_signed(type) ? LANE_mul_wide_s32 : LANE_mul_wide_u32, x, y);
}

static void lower_multiply(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    int part = need_choice(b, "lo hi wide");
    output(b, product(b, type, part), part == PRODUCT_WIDE ? doubled(type) : type);
}

static void lower_multiply_add(struct builder *b, int variant)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    int part = need_choice(b, "lo hi wide");
    enum ptx_type result = part == PRODUCT_WIDE ? doubled(type) : type;
    value addend = input(b, 3, result);
    if (part == PRODUCT_LOW && !is_wide(b, addend) && !variant &&
        b->instruction->modifier_count == 1)
        output(b, APPLY(b, LANE_mad32, input(b, 1, type), input(b, 2, type), addend), result);
    else
        output(b, add_with_flags(b, product(b, type, part), addend, variant, result), result);
}

static void lower_multiply_24(struct builder *b, int adds)
{
    enum ptx_type type = take_type(b, 0, WORD_TYPES);
    value factors[2];
    for (int i = 0; i < 2; i++)
        factors[i] = APPLY(b, is_signed(type) ? LANE_right_s32 : LANE_right_u32,
                           shift_left(b, input(b, 1 + i, type), 8), narrow_constant(b, 8));
    value result = multiply(b, factors[0], factors[1]);
    if (need_choice(b, "lo hi") == PRODUCT_HIGH) {
        value whole = APPLY(b, is_signed(type) ? LANE_mul_wide_s32 : LANE_mul_wide_u32, factors[0],
                            factors[1]);
        result = APPLY(b, LANE_low_word, shift_right(b, whole, 16));
    }
    output(b, adds ? add_with_flags(b, result, input(b, 3, type), 0, type) : result, type);
}

static void lower_divide(struct builder *b, int wants_remainder)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    value x = exact_input(b, 1, type), y = exact_input(b, 2, type);
    value quotient = APPLY(b, BY_SIGN(b, x, is_signed(type), div), x, y);
    output(b, wants_remainder ? subtract(b, x, multiply(b, quotient, y)) : quotient, type);
}

static void lower_absolute(struct builder *b, int negates)
{
    enum ptx_type type = take_type(b, 0, SIGNED_TYPES);
    value x = exact_input(b, 1, type);
    output(b, negates ? subtract(b, constant_like(b, x, 0), x) : APPLY(b, BY_WIDTH(b, x, abs_s), x),
           type);
}

enum {
    TAKES_MINIMUM,
    TAKES_MAXIMUM,
    TAKES_SUM
};

static value extreme(struct builder *b, value x, value y, enum ptx_type type, int variant,
                     bool relu)
{
    x = extend_small(b, x, type);
    y = extend_small(b, y, type);
    value result = (variant == TAKES_MAXIMUM ? maximum : minimum)(b, x, y, is_signed(type));
    return relu ? maximum(b, result, constant_like(b, x, 0), true) : result;
}

static void lower_extreme(struct builder *b, int variant)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    output(b, extreme(b, input(b, 1, type), input(b, 2, type), type, variant, take(b, "relu")),
           type);
}

#define PAIR_TYPES (TYPE(U16X2) | TYPE(S16X2))

static void lower_pair(struct builder *b, int variant)
{
    enum ptx_type type = take_type(b, 0, PAIR_TYPES) == PTX_S16X2 ? PTX_S16 : PTX_U16;
    bool relu = variant != TAKES_SUM && take(b, "relu");
    value halves[2];
    for (int i = 0; i < 2; i++) {
        value x = shift_right(b, input(b, 1, PTX_B32), 16 * i);
        value y = shift_right(b, input(b, 2, PTX_B32), 16 * i);
        halves[i] = variant == TAKES_SUM ? add(b, x, y) : extreme(b, x, y, type, variant, relu);
    }
    output(b, APPLY(b, LANE_join_halves, halves[0], halves[1]), PTX_B32);
}

static void lower_distance(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, INTEGER_TYPES);
    value x = exact_input(b, 1, type), y = exact_input(b, 2, type);
    value distance =
        subtract(b, maximum(b, x, y, is_signed(type)), minimum(b, x, y, is_signed(type)));
    output(b, add(b, distance, input(b, 3, type)), type);
}

static void lower_dot_4(struct builder *b, int unused)
{
    bool x_signed = is_signed(take_type(b, 0, WORD_TYPES)),
         y_signed = is_signed(take_type(b, 1, WORD_TYPES));
    enum lane_op op = x_signed != y_signed ? LANE_dot_u8_s8 : x_signed ? LANE_dot_s8 : LANE_dot_u8;
    value x = input(b, 1 + x_signed, PTX_B32), y = input(b, 2 - x_signed, PTX_B32);
    output(b, APPLY(b, op, x, y, input(b, 3, PTX_B32)), PTX_B32);
}

static void lower_dot_2(struct builder *b, int unused)
{
    enum ptx_type half = is_signed(take_type(b, 0, WORD_TYPES)) ? PTX_S16 : PTX_U16;
    enum ptx_type byte = is_signed(take_type(b, 1, WORD_TYPES)) ? PTX_S8 : PTX_U8;
    int first = 2 * need_choice(b, "lo hi");
    value sum = input(b, 3, PTX_B32);
    for (int i = 0; i < 2; i++) {
        value x = extend_small(b, shift_right(b, input(b, 1, PTX_B32), 16 * i), half);
        value y = extend_small(b, shift_right(b, input(b, 2, PTX_B32), 8 * (first + i)), byte);
        sum = APPLY(b, LANE_mad32, x, y, sum);
    }
    output(b, sum, PTX_B32);
}

const struct lowering integer_lowerings[] = {
    {"add", INTEGER_TYPES, lower_add, 0},
    {"sub", INTEGER_TYPES, lower_add, SUBTRACTS},
    {"addc", INTEGER_TYPES, lower_add, CARRIES},
    {"subc", INTEGER_TYPES, lower_add, SUBTRACTS | CARRIES},
    {"mul", INTEGER_TYPES, lower_multiply, 0},
    {"mad", INTEGER_TYPES, lower_multiply_add, 0},
    {"madc", INTEGER_TYPES, lower_multiply_add, CARRIES},
    {"mul24", INTEGER_TYPES, lower_multiply_24, false},
    {"mad24", INTEGER_TYPES, lower_multiply_24, true},
    {"div", INTEGER_TYPES, lower_divide, false},
    {"rem", INTEGER_TYPES, lower_divide, true},
    {"abs", INTEGER_TYPES, lower_absolute, false},
    {"neg", INTEGER_TYPES, lower_absolute, true},
    {"min", INTEGER_TYPES, lower_extreme, TAKES_MINIMUM},
    {"max", INTEGER_TYPES, lower_extreme, TAKES_MAXIMUM},
    {"min", PAIR_TYPES, lower_pair, TAKES_MINIMUM},
    {"max", PAIR_TYPES, lower_pair, TAKES_MAXIMUM},
    {"add", PAIR_TYPES, lower_pair, TAKES_SUM},
    {"sad", INTEGER_TYPES, lower_distance, 0},
    {"dp4a", INTEGER_TYPES, lower_dot_4, 0},
    {"dp2a", INTEGER_TYPES, lower_dot_2, 0},
    {0},
};
