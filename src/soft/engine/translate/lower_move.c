/* Moves between registers, and conversions of addresses. */
#include "soft/engine/translate/lower.h"

#define MOVED_TYPES (PLAIN_TYPES | BYTE_TYPES | HALF_TYPES | TYPE(PRED) | TYPE(B128))
#define MAX_PIECES 8

static enum ptx_type piece_type(struct builder *b, unsigned bits, uint32_t count)
{
    static const enum ptx_type types[] = {PTX_B8, PTX_B16, PTX_B32, PTX_B64};
    for (size_t i = 0; i < ARRAY_SIZE(types) && count <= MAX_PIECES; i++)
        if (ptx_type_bits(types[i]) * count == bits)
            return types[i];
    invalid(b, "%u bits cannot be cut into %u pieces", bits, count);
    return PTX_B32;
}

/* One value of `count` pieces of `type`, the lowest first. */
static value join(struct builder *b, const struct ptx_operand *pieces, uint32_t count,
                  enum ptx_type type)
{
    if (count <= 1)
        return read_operand(b, pieces, type);
    unsigned half_bits = ptx_type_bits(type) * count / 2;
    value low = join(b, pieces, count / 2, type),
          high = join(b, pieces + count / 2, count / 2, type);
    if (half_bits == 8)
        return bit_or(b, extend_small(b, low, PTX_B8), shift_left(b, high, 8));
    return APPLY(b, half_bits == 16 ? LANE_join_halves : LANE_join_words, low, high);
}

static void split(struct builder *b, value whole, const struct ptx_operand *pieces, uint32_t count,
                  enum ptx_type type)
{
    value parts[MAX_PIECES];
    for (uint32_t i = 0; i < count; i++) {
        unsigned start = i * ptx_type_bits(type);
        bool from_words = width_of(b, whole) == WIDTH_WIDE && count > 1;
        value word =
            from_words ? APPLY(b, start < 32 ? LANE_low_word : LANE_high_word, whole) : whole;
        parts[i] = shift_right(b, word, start % 32);
    }
    for (uint32_t i = 0; i < count; i++)
        write_operand(b, &pieces[i], parts[i], type);
}

/* mov.b64 %rd1, {%r1, %r2} and the reverse. 128 bits are done as two halves. */
static void move_pieces(struct builder *b, enum ptx_type type)
{
    const struct ptx_operand *to = take_operand(b, 0), *from = take_operand(b, 1);
    bool joins = from->kind == PTX_OPERAND_VECTOR;
    const struct ptx_operand *vector = joins ? from : to;
    enum ptx_type piece = piece_type(b, ptx_type_bits(type), vector->count);
    uint32_t halves = type == PTX_B128 ? 2 : 1, count = vector->count / halves;
    for (uint32_t half = 0; half < halves && !b->status; half++) {
        const struct ptx_operand *pieces = vector->items + half * count;
        if (!joins)
            split(b, halves == 2 ? half_of_128(b, from, half) : read_operand(b, from, type), pieces,
                  count, piece);
        else if (halves == 2)
            assign(b, half_of_128(b, to, half), join(b, pieces, count, piece));
        else
            write_operand(b, to, join(b, pieces, count, piece), type);
    }
}

static void move_vector(struct builder *b, enum ptx_type type, uint32_t count)
{
    value copies[MAX_PIECES];
    for (uint32_t i = 0; i < count; i++) {
        copies[i] = new_value(b, width_for(type));
        assign(b, copies[i], read_operand(b, element(b, take_operand(b, 1), i, count), type));
    }
    for (uint32_t i = 0; i < count; i++)
        write_operand(b, element(b, take_operand(b, 0), i, count), copies[i], type);
}

static void lower_move(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, MOVED_TYPES);
    const struct ptx_operand *to = take_operand(b, 0), *from = take_operand(b, 1);
    if (take_vector(b) > 1)
        move_vector(b, type, take_vector(b));
    else if (to->kind == PTX_OPERAND_VECTOR || from->kind == PTX_OPERAND_VECTOR)
        move_pieces(b, type);
    else if (type == PTX_B128)
        for (int half = 0; half < 2; half++)
            assign(b, half_of_128(b, to, half), half_of_128(b, from, half));
    else
        output(b, input(b, 1, type), type);
}

static uint64_t take_window(struct builder *b)
{
    enum ptx_space space = take_space(b);
    if (space == PTX_GENERIC)
        unsupported(b);
    return window_of(space == PTX_PARAM && !b->is_kernel ? PTX_LOCAL : space);
}

static void lower_convert_address(struct builder *b, int unused)
{
    enum ptx_type type = take_type(b, 0, TYPE(U64));
    uint64_t window = take_window(b);
    uint64_t change = take(b, "to") ? -window : window;
    value address = input(b, 1, type);
    output(b, change ? add(b, address, constant(b, WIDTH_WIDE, change)) : address, type);
}

static void lower_is_space(struct builder *b, int unused)
{
    uint64_t window = take_window(b);
    value high = APPLY(b, LANE_high_word, input(b, 1, PTX_U64));
    if (window) {
        output(b, equal(b, high, narrow_constant(b, window >> 32)), PTX_PRED);
    } else if (b->instruction->space == PTX_CONST) {
        unsupported(b); /* constants lie among the global variables */
    } else {
        value is_shared = equal(b, high, narrow_constant(b, SHARED_WINDOW >> 32));
        value is_local = equal(b, high, narrow_constant(b, LOCAL_WINDOW >> 32));
        output(b, invert(b, bit_or(b, is_shared, is_local)), PTX_PRED);
    }
}

const struct lowering move_lowerings[] = {
    {"mov", ANY_TYPE, lower_move, 0},
    {"cvta", ANY_TYPE, lower_convert_address, 0},
    {"isspacep", ANY_TYPE, lower_is_space, 0},
    {0},
};
