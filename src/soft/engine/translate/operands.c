/* Reading and writing operands, and changing the size of values. */
#include "soft/engine/translate/lower.h"

enum width width_for(enum ptx_type type)
{
    if (type == PTX_PRED)
        return WIDTH_PREDICATE;
    return ptx_type_bits(type) > 32 ? WIDTH_WIDE : WIDTH_NARROW;
}

value narrow_constant(struct builder *b, uint32_t bits)
{
    return constant(b, WIDTH_NARROW, bits);
}

value constant_like(struct builder *b, value like, uint64_t bits)
{
    return constant(b, width_of(b, like), bits);
}

value invert(struct builder *b, value predicate)
{
    return APPLY(b, LANE_xor_predicate, predicate, constant(b, WIDTH_PREDICATE, true));
}

value choose(struct builder *b, value predicate, value yes, value no)
{
    return APPLY(b, width_of(b, yes) == WIDTH_WIDE ? LANE_select64 : LANE_select32, yes, no,
                 predicate);
}

value extend_small(struct builder *b, value v, enum ptx_type type)
{
    unsigned bits = ptx_type_bits(type);
    if (bits != 8 && bits != 16)
        return v;
    if (is_signed(type))
        return APPLY(b, bits == 8 ? LANE_extend_s8 : LANE_extend_s16, v);
    return bit_and(b, v, narrow_constant(b, (1U << bits) - 1));
}

value resize(struct builder *b, value v, enum ptx_type type, enum width width)
{
    if (width_of(b, v) == width)
        return v;
    if (width == WIDTH_PREDICATE || width_of(b, v) == WIDTH_PREDICATE)
        return invalid(b, "a predicate and a number are mixed up");
    if (width == WIDTH_NARROW)
        return APPLY(b, LANE_low_word, v);
    return APPLY(b, is_signed(type) ? LANE_extend_s32 : LANE_extend_u32, extend_small(b, v, type));
}

static value read_register(struct builder *b, const struct ptx_operand *operand, enum width width)
{
    value v =
        resize(b, b->registers[operand->index], b->body->registers[operand->index].type, width);
    return operand->value ? add(b, v, constant(b, width, operand->value)) : v;
}

static value read_plain(struct builder *b, const struct ptx_operand *operand, enum ptx_type type)
{
    switch (operand->kind) {
    case PTX_OPERAND_REGISTER:
        return read_register(b, operand, width_for(type));
    case PTX_OPERAND_INTEGER:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64:
        return constant(b, width_for(type), ptx_constant_bits(operand->kind, operand->value, type));
    case PTX_OPERAND_VARIABLE:
    case PTX_OPERAND_NAME:
        return read_name(b, operand, width_for(type));
    default:
        return invalid(b, "'%.*s' is not a value", PTX_TEXT(operand->source));
    }
}

value read_operand(struct builder *b, const struct ptx_operand *operand, enum ptx_type type)
{
    if (b->status || operand->selector.length || (operand->negated && type != PTX_PRED))
        return unsupported(b);
    value v = read_plain(b, operand, type);
    return operand->negated ? invert(b, v) : v;
}

void write_operand(struct builder *b, const struct ptx_operand *operand, value v,
                   enum ptx_type type)
{
    if (operand->kind == PTX_OPERAND_SINK || b->status)
        return;
    if (operand->kind != PTX_OPERAND_REGISTER || operand->value || operand->negated ||
        operand->selector.length) {
        invalid(b, "'%.*s' is not a register that is declared", PTX_TEXT(operand->source));
        return;
    }
    enum ptx_type declared = b->body->registers[operand->index].type;
    if (width_for(declared) == WIDTH_NARROW && ptx_type_bits(declared) > ptx_type_bits(type))
        v = extend_small(b, v, type);
    assign(b, b->registers[operand->index], resize(b, v, type, width_for(declared)));
}

value input(struct builder *b, uint32_t index, enum ptx_type type)
{
    return read_operand(b, take_operand(b, index), type);
}

value exact_input(struct builder *b, uint32_t index, enum ptx_type type)
{
    return extend_small(b, input(b, index, type), type);
}

void output(struct builder *b, value v, enum ptx_type type)
{
    write_operand(b, take_operand(b, 0), v, type);
}

const struct ptx_operand *element(struct builder *b, const struct ptx_operand *operand,
                                  uint32_t index, uint32_t count)
{
    if (operand->kind == PTX_OPERAND_VECTOR && operand->count == count)
        return &operand->items[index];
    if (count != 1)
        invalid(b, "'%.*s' is not a vector of %u", PTX_TEXT(operand->source), count);
    return operand;
}

value half_of_128(struct builder *b, const struct ptx_operand *operand, int half)
{
    if (operand->kind != PTX_OPERAND_REGISTER ||
        b->body->registers[operand->index].type != PTX_B128)
        return invalid(b, "'%.*s' is not a 128-bit register", PTX_TEXT(operand->source));
    return b->status ? 0 : b->registers[operand->index] + half;
}

bool is_used(const struct builder *b, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        return b->register_uses[operand->index] > 1;
    return operand->kind != PTX_OPERAND_SINK;
}

uint64_t immediate(struct builder *b, uint32_t index)
{
    const struct ptx_operand *operand = take_operand(b, index);
    if (operand->kind != PTX_OPERAND_INTEGER)
        return invalid(b, "operand %u must be an integer constant", index + 1);
    return operand->value;
}
