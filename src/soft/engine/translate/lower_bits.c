/* Logic, shifts and bit fields. */
#include "soft/engine/translate/lower.h"

#define LOGIC_TYPES (BIT_TYPES | INTEGER_TYPES | TYPE(PRED))
#define FIELD_TYPES (WORD_TYPES | TYPE(U64) | TYPE(S64))
#define NOT_FOUND UINT32_MAX

/* The mode of the scalar functions. */
enum {
    IS_WIDE = 1,
    IS_SIGNED = 2,
    WANTS_SHIFT = 4,
    CLAMPS = 8
};

static uint32_t mode_of(enum ptx_type type)
{
    return (ptx_type_bits(type) == 64 ? IS_WIDE : 0) | (is_signed(type) ? IS_SIGNED : 0);
}

static uint64_t ones(uint64_t count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

enum {
    LOGIC_AND,
    LOGIC_OR,
    LOGIC_XOR
};

static value (*const logic[])(struct builder *, value, value) = {bit_and, bit_or, bit_xor};

static void lower_logic(struct builder *b, int variant)
{
    enum ptx_type type = take_type(b, 0, LOGIC_TYPES);
    output(b, logic[variant](b, input(b, 1, type), input(b, 2, type)), type);
}

static value complement(struct builder *b, value x)
{
    return bit_xor(b, x, constant_like(b, x, UINT64_MAX));
}

static void lower_not(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, LOGIC_TYPES);
    output(b, complement(b, input(b, 1, type)), type);
}

static void lower_logical_not(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, BIT_TYPES);
    value x = exact_input(b, 1, type), zero = constant_like(b, x, 0);
    output(b, choose(b, equal(b, x, zero), constant_like(b, x, 1), zero), type);
}

/* A truth table of `count` inputs is low ^ (first & (low ^ high)), for its two halves. */
static value from_table(struct builder *b, uint32_t table, const value *ins, int count)
{
    if (count == 0)
        return narrow_constant(b, table ? UINT32_MAX : 0);
    uint32_t half = 1U << (count - 1), all = ones(half);
    uint32_t low = table & all, change = low ^ table >> half;
    if (!change)
        return from_table(b, low, ins + 1, count - 1);
    value term =
        change == all ? ins[0] : bit_and(b, ins[0], from_table(b, change, ins + 1, count - 1));
    return low ? bit_xor(b, term, from_table(b, low, ins + 1, count - 1)) : term;
}

static void lower_table(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32));
    value ins[] = {input(b, 1, type), input(b, 2, type), input(b, 3, type)};
    output(b, from_table(b, immediate(b, 4) & 0xff, ins, 3), type);
}

static void lower_shift(struct builder *b, int left)
{
    static const enum lane_op rights[2][2] = {{LANE_right_u32, LANE_right_s32},
                                              {LANE_right_u64, LANE_right_s64}};
    enum ptx_type type = take_type(b, 0, BIT_TYPES | INTEGER_TYPES);
    bool wide = ptx_type_bits(type) == 64;
    value count = input(b, 2, PTX_U32);
    if (left)
        output(b, APPLY(b, wide ? LANE_left64 : LANE_left32, input(b, 1, type), count), type);
    else
        output(b, APPLY(b, rights[wide][is_signed(type)], exact_input(b, 1, type), count), type);
}

static void lower_funnel(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32));
    bool right = need_choice(b, "l r");
    value low = input(b, 1, type), high = input(b, 2, type), count = input(b, 3, PTX_U32);
    value result = APPLY(b, right ? LANE_funnel_right : LANE_funnel_left, low, high, count);
    if (need_choice(b, "wrap clamp"))
        result =
            choose(b, less(b, count, narrow_constant(b, 32), false), result, right ? high : low);
    output(b, result, type);
}

/* Applies a 32-bit operation to the word of a narrow operand, or to both of a wide one. */
static bool on_words(struct builder *b, enum lane_op op, value *low, value *high)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32) | TYPE(B64));
    value x = input(b, 1, type);
    *low = APPLY(b, op, resize(b, x, type, WIDTH_NARROW));
    *high = type == PTX_B64 ? APPLY(b, op, APPLY(b, LANE_high_word, x)) : 0;
    return type == PTX_B64;
}

static void lower_count(struct builder *b, int op)
{
    value low, high;
    if (on_words(b, op, &low, &high)) {
        value sum = add(b, low, high);
        low = op == LANE_count_ones ? sum
                                    : choose(b, equal(b, high, narrow_constant(b, 32)), sum, high);
    }
    output(b, low, PTX_U32);
}

static void lower_reverse(struct builder *b, int unused)
{
    value low, high;
    if (on_words(b, LANE_reverse, &low, &high))
        output(b, APPLY(b, LANE_join_words, high, low), PTX_B64);
    else
        output(b, low, PTX_B32);
}

static uint64_t find_top_bit(const uint64_t *in, uint32_t mode)
{
    unsigned top = mode & IS_WIDE ? 63 : 31;
    uint64_t x = mode & IS_SIGNED && in[0] >> top ? ~in[0] & ones(top) : in[0];
    if (!x)
        return NOT_FOUND;
    unsigned position = 63 - __builtin_clzll(x);
    return mode & WANTS_SHIFT ? top - position : position;
}

static void lower_find(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, FIELD_TYPES);
    uint32_t mode = mode_of(type) | (take(b, "shiftamt") ? WANTS_SHIFT : 0);
    output(b, SCALAR(b, WIDTH_NARROW, find_top_bit, mode, input(b, 1, type)), PTX_U32);
}

static uint64_t find_nth_bit(const uint64_t *in, uint32_t mode)
{
    int64_t position = (uint32_t)in[1], count = (int32_t)in[2];
    int step = count < 0 ? -1 : 1;
    if (count == 0)
        return position < 32 && in[0] >> position & 1 ? (uint32_t)position : NOT_FOUND;
    for (; position >= 0 && position < 32; position += step)
        if (in[0] >> position & 1 && (count -= step) == 0)
            return position;
    return NOT_FOUND;
}

static void lower_find_nth(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32));
    output(b,
           SCALAR(b, WIDTH_NARROW, find_nth_bit, 0, input(b, 1, type), input(b, 2, type),
                  input(b, 3, type)),
           type);
}

static uint64_t extract_field(const uint64_t *in, uint32_t mode)
{
    uint64_t bits = mode & IS_WIDE ? 64 : 32, start = in[1] & 0xff, length = in[2] & 0xff;
    if (length == 0)
        return 0;
    bool negative = mode & IS_SIGNED && in[0] >> min_u64(start + length - 1, bits - 1) & 1;
    uint64_t kept = start < bits ? ones(min_u64(length, bits - start)) : 0;
    return (in[0] >> (start & 63) & kept) | (negative ? ~kept : 0);
}

static void lower_extract(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, FIELD_TYPES);
    value x = input(b, 1, type), start = input(b, 2, PTX_U32), length = input(b, 3, PTX_U32);
    output(b,
           type == PTX_U32
               ? APPLY(b, LANE_field_u32, x, start, length)
               : SCALAR(b, width_for(type), extract_field, mode_of(type), x, start, length),
           type);
}

static void lower_insert(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(B32) | TYPE(B64));
    enum lane_op left = type == PTX_B64 ? LANE_left64 : LANE_left32;
    value field = input(b, 1, type), into = input(b, 2, type), byte = narrow_constant(b, 0xff);
    value start = bit_and(b, input(b, 3, PTX_U32), byte),
          length = bit_and(b, input(b, 4, PTX_U32), byte);
    value mask = complement(b, APPLY(b, left, constant_like(b, into, UINT64_MAX), length));
    value change = bit_xor(b, into, APPLY(b, left, field, start));
    output(b, bit_xor(b, into, bit_and(b, change, APPLY(b, left, mask, start))), type);
}

static uint64_t bounded(uint64_t count, uint32_t mode)
{
    return mode & CLAMPS ? min_u64(count, 32) : count & 31;
}

static uint64_t make_mask(const uint64_t *in, uint32_t mode)
{
    return ones(bounded(in[1], mode)) << bounded(in[0], mode);
}

static uint64_t extend_field(const uint64_t *in, uint32_t mode)
{
    return extract_field((uint64_t[]){in[0], 0, bounded(in[1], mode)}, mode);
}

static void lower_bounded(struct builder *b, int extends)
{
    enum ptx_type type = take_type(b, 0, extends ? WORD_TYPES : TYPE(B32));
    uint32_t mode = mode_of(type) | (need_choice(b, "wrap clamp") ? CLAMPS : 0);
    output(b,
           SCALAR(b, WIDTH_NARROW, extends ? extend_field : make_mask, mode, input(b, 1, type),
                  input(b, 2, type)),
           type);
}

static void lower_permute(struct builder *b, int unused)
{
    /* For each mode, the four selectors that the two low bits choose from. */
    static const uint64_t modes[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                     0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    enum ptx_type type = take_type(b, 0, TYPE(B32));
    int mode = take_choice(b, "f4e b4e rc8 ecl ecr rc16");
    value selectors = input(b, 3, type);
    if (mode >= 0) {
        value shift = shift_left(b, bit_and(b, selectors, narrow_constant(b, 3)), 4);
        selectors = APPLY(b, LANE_low_word,
                          APPLY(b, LANE_right_u64, constant(b, WIDTH_WIDE, modes[mode]), shift));
    }
    output(b, APPLY(b, LANE_permute, input(b, 1, type), input(b, 2, type), selectors), type);
}

const struct lowering bit_lowerings[] = {
    {"and", ANY_TYPE, lower_logic, LOGIC_AND},
    {"or", ANY_TYPE, lower_logic, LOGIC_OR},
    {"xor", ANY_TYPE, lower_logic, LOGIC_XOR},
    {"not", ANY_TYPE, lower_not, 0},
    {"cnot", ANY_TYPE, lower_logical_not, 0},
    {"lop3", ANY_TYPE, lower_table, 0},
    {"shl", ANY_TYPE, lower_shift, true},
    {"shr", ANY_TYPE, lower_shift, false},
    {"shf", ANY_TYPE, lower_funnel, 0},
    {"popc", ANY_TYPE, lower_count, LANE_count_ones},
    {"clz", ANY_TYPE, lower_count, LANE_count_zeros},
    {"brev", ANY_TYPE, lower_reverse, 0},
    {"bfind", ANY_TYPE, lower_find, 0},
    {"fns", ANY_TYPE, lower_find_nth, 0},
    {"bfe", ANY_TYPE, lower_extract, 0},
    {"bfi", ANY_TYPE, lower_insert, 0},
    {"bmsk", ANY_TYPE, lower_bounded, false},
    {"szext", ANY_TYPE, lower_bounded, true},
    {"prmt", ANY_TYPE, lower_permute, 0},
    {0},
};
