/* mma, wmma, and the moves of 8 x 8 matrices. Loads and stores become ordinary ones. */
#include <fenv.h>

#include "soft/engine/lanes/matrix.h"
#include "soft/engine/translate/lower.h"

#define FACTOR_TYPES                                                                               \
    (TYPE(F16) | TYPE(BF16) | TYPE(TF32) | TYPE(F64) | TYPE(U8) | TYPE(S8) | TYPE(U4) | TYPE(S4) | \
     TYPE(B1))
#define SUM_TYPES (TYPE(F16) | TYPE(F32) | TYPE(F64) | TYPE(S32))
#define SHAPES                                                                                     \
    "m8n8k4 m8n8k16 m8n8k32 m8n8k128 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64 m16n8k128 "        \
    "m16n8k256 m16n16k8 m16n16k16 m32n8k16 m8n32k16"

static const struct shape {
    uint32_t m, n, k;
} shapes[] = {
    {8, 8, 4},    {8, 8, 16},  {8, 8, 32},   {8, 8, 128}, {16, 8, 4},
    {16, 8, 8},   {16, 8, 16}, {16, 8, 32},  {16, 8, 64}, {16, 8, 128},
    {16, 8, 256}, {16, 16, 8}, {16, 16, 16}, {32, 8, 16}, {8, 32, 16},
};

enum role {
    ROLE_A,
    ROLE_B,
    ROLE_C,
    ROLE_D
};

static struct fragment fragment_for(struct builder *b, struct shape shape, enum role role,
                                    enum ptx_type type, bool is_wmma)
{
    uint32_t packed = elements_per_register(type);
    struct fragment fragment = {
        .type = type,
        .rows = role == ROLE_B ? shape.n : shape.m,
        .columns = role < ROLE_C ? shape.k : shape.n,
        .run = role < ROLE_C ? packed : 2,
    };
    fragment.registers = fragment_elements(&fragment) / packed;
    if (fragment.columns % (LANES_PER_ROW * fragment.run) || fragment.registers > NODE_MAX_OUTS)
        fragment.registers = unsupported(b);
    else if (is_wmma && role < ROLE_C && type == PTX_F16)
        fragment.registers = NODE_MAX_OUTS;
    return fragment;
}

static enum ptx_type register_type(const struct fragment *fragment)
{
    return fragment->type == PTX_F64 ? PTX_F64 : PTX_B32;
}

static const struct ptx_operand *register_of(struct builder *b, uint32_t operand,
                                             const struct fragment *fragment, uint32_t index)
{
    return element(b, take_operand(b, operand), index, fragment->registers);
}

static void take_product(struct builder *b, struct matrix_product *product, bool is_wmma)
{
    struct shape shape = shapes[need_choice(b, SHAPES)];
    bool a_by_columns = need_choice(b, "row col"), b_by_columns = need_choice(b, "row col");
    if (!is_wmma && (a_by_columns || !b_by_columns))
        unsupported(b);
    /* wmma leaves out the types of a and b where they are f16. */
    bool implied = is_wmma && b->instruction->type_count == 2;
    enum ptx_type a = implied ? PTX_F16 : take_type(b, 1, FACTOR_TYPES);
    product->a = fragment_for(b, shape, ROLE_A, a, is_wmma);
    product->b =
        fragment_for(b, shape, ROLE_B, implied ? a : take_type(b, 2, FACTOR_TYPES), is_wmma);
    product->c = fragment_for(b, shape, ROLE_C, take_type(b, implied ? 1 : 3, SUM_TYPES), is_wmma);
    product->d = fragment_for(b, shape, ROLE_D, take_type(b, 0, SUM_TYPES), is_wmma);
    product->saturates = product->d.type == PTX_S32 && take(b, "satfinite");
    product->counts_differences = a == PTX_B1 && take(b, "popc") && need_choice(b, "and xor");
    uint32_t mode = a == PTX_F64 ? rounding_mode(take_choice(b, "rn rz rm rp")) : 0;
    product->rounding = mode ? (int)mode - 1 : FE_TONEAREST;
}

static void lower_product(struct builder *b, int is_wmma)
{
    struct matrix_product *product = keep(b, sizeof *product);
    if (!product)
        return;
    take_product(b, product, is_wmma);
    emit_convergence(b);
    struct emission emission = {.run = b->translation->kit->matrix_product, .with.data = product};
    const struct fragment *sources[] = {&product->a, &product->b, &product->c}, *d = &product->d;
    value *in = emission.ins;
    for (uint32_t i = 0; i < ARRAY_SIZE(sources); i++)
        for (uint32_t k = 0; k < sources[i]->registers; k++)
            *in++ =
                read_operand(b, register_of(b, 1 + i, sources[i], k), register_type(sources[i]));
    for (uint32_t k = 0; k < d->registers; k++)
        emission.outs[k] = new_value(b, width_for(register_type(d)));
    emit(b, &emission);
    for (uint32_t k = 0; k < d->registers; k++)
        write_operand(b, register_of(b, 0, d, k), emission.outs[k], register_type(d));
}

static value lane_row(struct builder *b)
{
    return shift_right(b, special(b, SPECIAL_LANE), 2);
}

/* The lane's place in its row, times `scale`. */
static value lane_column(struct builder *b, uint32_t scale)
{
    value place = bit_and(b, special(b, SPECIAL_LANE), narrow_constant(b, LANES_PER_ROW - 1));
    return APPLY(b, LANE_mul32, place, narrow_constant(b, scale));
}

/* `address` plus `count` times `scale` bytes. */
static struct address advance(struct builder *b, struct address address, value count,
                              uint32_t scale)
{
    enum lane_op op = width_of(b, address.base) == WIDTH_WIDE ? LANE_mad_wide_u32 : LANE_mad32;
    address.base = APPLY(b, op, count, narrow_constant(b, scale), address.base);
    return address;
}

/* A fragment's place in memory, which consists of lines: rows or columns. */
struct layout {
    struct fragment fragment;
    bool crosswise;         /* whether a lane's runs lie across the lines */
    struct address address; /* of this lane's first element */
    value line_bytes;
};

static struct layout take_layout(struct builder *b, enum role role, uint32_t address_index)
{
    struct shape shape = shapes[need_choice(b, SHAPES)];
    enum ptx_type type = take_type(b, 0, role < ROLE_C ? FACTOR_TYPES : SUM_TYPES);
    struct layout layout = {.fragment = fragment_for(b, shape, role, type, true),
                            .crosswise = need_choice(b, "row col") != (role == ROLE_B)};
    unsigned bits = ptx_type_bits(type);
    if (layout.crosswise && bits < 8)
        unsupported(b);
    value stride =
        b->instruction->operand_count > 2
            ? input(b, 2, PTX_U32)
            : narrow_constant(b, layout.crosswise ? layout.fragment.rows : layout.fragment.columns);
    layout.line_bytes = bits < 8 ? shift_right(b, stride, __builtin_ctz(8 / bits))
                                 : shift_left(b, stride, __builtin_ctz(bits / 8));
    value line = layout.crosswise ? lane_column(b, layout.fragment.run) : lane_row(b);
    value within = layout.crosswise
                       ? APPLY(b, LANE_mul32, lane_row(b), narrow_constant(b, bits / 8))
                       : lane_column(b, layout.fragment.run * bits / 8);
    layout.address = advance(b, read_address(b, take_operand(b, address_index), take_space(b)),
                             APPLY(b, LANE_mad32, line, layout.line_bytes, within), 1);
    return layout;
}

static struct address element_address(struct builder *b, const struct layout *layout,
                                      uint32_t index)
{
    struct cell cell =
        fragment_cell(&layout->fragment, index % fragment_elements(&layout->fragment));
    uint32_t line = layout->crosswise ? cell.column : cell.row;
    uint64_t within = layout->crosswise ? cell.row : cell.column;
    struct address address =
        line ? advance(b, layout->address, layout->line_bytes, line) : layout->address;
    address.offset = (int64_t)(address.offset + within * ptx_type_bits(layout->fragment.type) / 8);
    return address;
}

/* Moves one register that is in `count` pieces of `bits`. Stores `v`, or loads where that is 0. */
static value move_pieces(struct builder *b, const struct address *addresses, uint32_t count,
                         uint32_t bits, value v)
{
    struct transfer transfer = {.element = bits / 8, .count = 1};
    value whole = 0;
    for (uint32_t i = 0; i < count; i++) {
        value piece = v ? shift_right(b, v, i * bits) : 0;
        if (v) {
            emit_store(b, addresses[i], transfer, &piece);
        } else {
            emit_load(b, addresses[i], transfer, &piece);
            whole = i ? bit_or(b, whole, shift_left(b, piece, i * bits)) : piece;
        }
    }
    return whole;
}

static void move_fragment(struct builder *b, bool stores)
{
    struct layout layout = take_layout(b, need_choice(b, "a b c d"), !stores);
    const struct fragment *fragment = &layout.fragment;
    enum ptx_type type = register_type(fragment);
    uint32_t packed = elements_per_register(fragment->type), count = layout.crosswise ? packed : 1;
    value values[NODE_MAX_OUTS] = {0};
    emit_convergence(b);
    for (uint32_t i = 0; i < fragment->registers && !b->status; i++) {
        uint32_t original = i % (fragment_elements(fragment) / packed);
        struct address addresses[sizeof(uint32_t)];
        for (uint32_t k = 0; k < count; k++)
            addresses[k] = element_address(b, &layout, i * packed + k);
        value stored = stores ? read_operand(b, register_of(b, 1, fragment, i), type) : 0;
        values[i] = original < i
                        ? values[original]
                        : move_pieces(b, addresses, count, ptx_type_bits(type) / count, stored);
    }
    for (uint32_t i = 0; i < fragment->registers && !stores; i++)
        write_operand(b, register_of(b, 0, fragment, i), values[i], type);
    /* Other lanes than these may use the memory next, without a barrier of their own. */
    if (b->translation->observed)
        emit_warp_barrier(b, narrow_constant(b, ALL_LANES));
}

static void lower_wmma(struct builder *b, int unused)
{
    enum {
        LOAD,
        STORE,
        PRODUCT
    };
    int action = need_choice(b, "load store mma");
    if (action == PRODUCT)
        lower_product(b, true);
    else
        move_fragment(b, action == STORE);
}

/* ldmatrix and stmatrix: lane 8 * N + R gives the address of row R of matrix N. */
static void lower_rows(struct builder *b, int stores)
{
    need_choice(b, "m8n8");
    take_type(b, 0, TYPE(B16));
    uint32_t matrices = 1U << need_choice(b, "x1 x2 x4"), count = take(b, "trans") ? 2 : 1;
    struct address given = read_address(b, take_operand(b, !stores), take_space(b));
    value values[4];
    emit_convergence(b);
    for (uint32_t i = 0; i < matrices; i++) {
        struct address addresses[2] = {given, given};
        for (uint32_t k = 0; k < count; k++) {
            value row = count == 2 ? lane_column(b, 2) : lane_row(b);
            addresses[k].base =
                from_lane(b, given.base, add(b, row, narrow_constant(b, i * TILE_ROWS + k)));
            addresses[k] = advance(b, addresses[k], count == 2 ? lane_row(b) : lane_column(b, 2),
                                   sizeof(uint16_t));
        }
        value stored =
            stores ? read_operand(b, element(b, take_operand(b, 1), i, matrices), PTX_B32) : 0;
        values[i] = move_pieces(b, addresses, count, 32 / count, stored);
    }
    for (uint32_t i = 0; i < matrices && !stores; i++)
        write_operand(b, element(b, take_operand(b, 0), i, matrices), values[i], PTX_B32);
}

static void lower_transpose(struct builder *b, int unused)
{
    need_choice(b, "m8n8");
    need_choice(b, "trans");
    take_type(b, 0, TYPE(B16));
    emit_convergence(b);
    value row = lane_row(b), halves[2];
    value shift = shift_left(b, bit_and(b, row, narrow_constant(b, 1)), 4);
    value first = add(b, lane_column(b, 2 * LANES_PER_ROW), shift_right(b, row, 1));
    for (int i = 0; i < 2; i++) {
        value source = add(b, first, narrow_constant(b, i * LANES_PER_ROW));
        halves[i] = APPLY(b, LANE_right_u32, from_lane(b, input(b, 1, PTX_B32), source), shift);
    }
    output(b, APPLY(b, LANE_join_halves, halves[0], halves[1]), PTX_B32);
}

const struct lowering matrix_lowerings[] = {
    {"mma", ANY_TYPE, lower_product, false},     {"wmma", ANY_TYPE, lower_wmma, 0},
    {"ldmatrix", ANY_TYPE, lower_rows, false},   {"stmatrix", ANY_TYPE, lower_rows, true},
    {"movmatrix", ANY_TYPE, lower_transpose, 0}, {0},
};
