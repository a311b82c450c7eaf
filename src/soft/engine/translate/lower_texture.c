/* Texture and surface instructions, on objects. CUDA no longer has references. */
#include "soft/engine/run/sample.h"
#include "soft/engine/translate/lower.h"

/* The items of a vector that is padded to a power of two. */
static value *read_padded(struct builder *b, value *in, const struct ptx_operand *vector,
                          uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        *in++ = read_operand(b, element(b, vector, i, count == 3 ? 4 : count), PTX_B32);
    return in;
}

/* Takes the geometry and "[handle, {coordinates}]". Returns where the next input goes. */
static value *take_place(struct builder *b, struct sampling *how, struct emission *emission,
                         uint32_t index)
{
    static const struct sampling geometries[] = {
        {.axes = 1},
        {.axes = 2},
        {.axes = 3},
        {.axes = 1, .layered = true},
        {.axes = 2, .layered = true},
        {.axes = 3, .cube = true},
        {.axes = 3, .layered = true, .cube = true},
    };
    *how = geometries[need_choice(b, emission->run == op_surface ? "1d 2d 3d a1d a2d"
                                                                 : "1d 2d 3d a1d a2d cube acube")];
    emission->with.data = how;
    const struct ptx_operand *place = take_operand(b, index);
    if (place->kind != PTX_OPERAND_ADDRESS || place->count != 2 ||
        place->items[0].kind != PTX_OPERAND_REGISTER) {
        unsupported(b);
        return emission->ins;
    }
    emission->ins[0] = read_operand(b, &place->items[0], PTX_U64);
    return read_padded(b, emission->ins + 1, &place->items[1], how->axes + how->layered);
}

static void write_texel(struct builder *b, const value *channels, enum ptx_type type)
{
    const struct ptx_operand *target = take_operand(b, 0);
    if (target->kind == PTX_OPERAND_PAIR) {
        /* Every texel is resident. */
        write_operand(b, &target->items[1], constant(b, WIDTH_PREDICATE, true), PTX_PRED);
        target = &target->items[0];
    }
    uint32_t count = TEXEL_CHANNELS / part_count(type);
    if (take_vector(b) != count)
        unsupported(b);
    for (uint32_t i = 0; i < count; i++) {
        value v = pack_float(b, *channels++, type);
        if (type == PTX_F16X2)
            v = APPLY(b, LANE_join_halves, v, pack_float(b, *channels++, type));
        write_operand(b, element(b, target, i, count), v, type);
    }
}

static void lower_fetch(struct builder *b, int gathers)
{
    struct sampling *how = keep(b, sizeof *how);
    if (!how)
        return;
    struct emission fetch = {.run = op_texture};
    value *in = take_place(b, how, &fetch, 1);
    enum ptx_type type = take_type(b, 0, WORD_TYPES | TYPE(F32) | TYPE(F16) | TYPE(F16X2));
    how->integer_coordinates = take_type(b, 1, TYPE(S32) | TYPE(F32)) == PTX_S32;
    how->gathered_channel = gathers ? need_choice(b, "r g b a") : -1;
    int source = take_choice(b, "base level grad");
    how->level_source = source < 0 ? LEVEL_BASE : source;
    uint32_t next = 2;
    if (source == LEVEL_GIVEN)
        *in++ = how->integer_coordinates ? APPLY(b, LANE_f32_from_s32, input(b, next++, PTX_S32))
                                         : input(b, next++, PTX_F32);
    for (int gradient = 0; gradient < 2 && source == LEVEL_FROM_GRADIENTS; gradient++)
        in = read_padded(b, in, take_operand(b, next++), how->axes);
    how->has_offsets = next < b->instruction->operand_count &&
                       b->instruction->operands[next].kind == PTX_OPERAND_VECTOR;
    if (how->has_offsets)
        read_padded(b, in, take_operand(b, next), how->axes);
    for (int i = 0; i < TEXEL_CHANNELS; i++)
        fetch.outs[i] = new_value(b, WIDTH_NARROW);
    emit(b, &fetch);
    write_texel(b, fetch.outs, type);
}

static void lower_surface(struct builder *b, int loads)
{
    struct sampling *how = keep(b, sizeof *how);
    if (!how)
        return;
    struct emission access = {.run = op_surface};
    value *in = take_place(b, how, &access, loads);
    enum ptx_type type = take_type(b, 0, BIT_TYPES | TYPE(B8));
    need_choice(b, "b");
    take_choice(b, "ca cg cs cv wb wt");
    how->boundary = need_choice(b, "trap clamp zero");
    how->element = ptx_type_bits(type) / 8;
    how->count = take_vector(b);
    const struct ptx_operand *data = take_operand(b, !loads);
    for (uint32_t i = 0; i < how->count; i++) {
        if (loads)
            access.outs[i] = new_value(b, width_for(type));
        else
            *in++ = read_operand(b, element(b, data, i, how->count), type);
    }
    emit(b, &access);
    for (uint32_t i = 0; i < how->count && loads; i++)
        write_operand(b, element(b, data, i, how->count), access.outs[i], type);
}

static void lower_query(struct builder *b, int unused)
{
    value handle = flat_address(b, read_address(b, take_operand(b, 1), PTX_GLOBAL));
    struct emission query = {
        .run = op_texture_query,
        .mode.bits =
            need_choice(b, "width height depth array_size num_mipmap_levels normalized_coords"),
        .ins = {resize(b, handle, PTX_U32, WIDTH_WIDE)},
    };
    output(b, emit_value(b, WIDTH_NARROW, query), take_type(b, 0, TYPE(B32)));
}

const struct lowering texture_lowerings[] = {
    {"tex", ANY_TYPE, lower_fetch, false},
    {"tld4", ANY_TYPE, lower_fetch, true},
    {"suld", ANY_TYPE, lower_surface, true},
    {"sust", ANY_TYPE, lower_surface, false},
    {"txq", ANY_TYPE, lower_query, 0},
    {"suq", ANY_TYPE, lower_query, 0},
    {0},
};
