/* The texture and surface handlers. The kit's sampler reads and filters the texels. */
#include "soft/engine/run/sample.h"

#include <inttypes.h>

#include "soft/engine/lanes/math.h"
#include "soft/engine/run/machine.h"

#define CUBE_FACES 6

/* One operation's work for the lanes that give the same handle. */
struct sampler {
    const struct op *op;
    const struct sampling *how;
    char *regs;
    struct warp *warp;
    uint32_t lanes;
    struct exec_texture texture;
};

static void fail(const struct sampler *sampler, enum exec_status status, uint32_t lane,
                 uint64_t address, const char *reason)
{
    warp_fault(sampler->warp, status, (struct fault_place){sampler->op, lane, address},
               "%s (0x%" PRIx64 ")", reason, address);
}

static const struct op *for_each_handle(const struct op *op, char *regs, struct warp *warp,
                                        void (*serve)(const struct sampler *sampler))
{
    struct sampler sampler = {op, op->with.data, regs, warp, .lanes = 0};
    const uint64_t *handles = (const uint64_t *)(regs + op->a);
    for (uint32_t rest = warp->active; rest && !warp->block->failed; rest &= ~sampler.lanes) {
        uint64_t handle = handles[first_lane(rest)];
        sampler.lanes = rest;
        for_each_lane (lane, rest)
            if (UNLIKELY(handles[lane] != handle))
                sampler.lanes &= ~LANE_BIT(lane);
        if (space_find_texture(warp->block->run->launch->space, handle, &sampler.texture))
            serve(&sampler);
        else
            fail(&sampler, EXEC_ILLEGAL_ADDRESS, first_lane(rest), handle,
                 "a handle is no texture or surface object");
    }
    return warp->block->failed ? NULL : op + 1;
}

/* The lanes of a narrow input. */
static const void *input_at(const struct sampler *sampler, uint32_t index)
{
    return sampler->regs + SLOT_OFFSET(sampler->op->slots[sampler->op->outs + index]);
}

static int64_t clamp(int64_t index, int64_t last)
{
    return index < 0 ? 0 : index > last ? last : index;
}

/* Turns a lane's direction into a place on a face, and returns the face. */
static uint32_t project(const f32 *const direction[TEXTURE_AXES], uint32_t lane,
                        f32 place[2][LANES])
{
    f32 x = direction[0][lane], y = direction[1][lane], z = direction[2][lane];
    uint32_t axis = fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z) ? 0 : fabsf(y) > fabsf(z) ? 1 : 2;
    uint32_t face = 2 * axis + (direction[axis][lane] < 0);
    const f32 places[CUBE_FACES][2] = {{-z, -y}, {z, -y}, {x, z}, {x, -z}, {x, -y}, {-x, -y}};
    for (int i = 0; i < 2; i++)
        place[i][lane] = (places[face][i] / fabsf(direction[axis][lane]) + 1) / 2;
    return face;
}

static void choose_slices(const struct sampler *sampler, struct fetch *fetch, f32 on_face[2][LANES])
{
    const struct sampling *how = sampler->how;
    uint32_t faces = how->cube ? CUBE_FACES : 1, last = level_size(sampler->texture.levels, 2) - 1;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t layer =
            how->layered ? min_u64(((const u32 *)input_at(sampler, 1))[lane], last / faces) : 0;
        fetch->slices[lane] = min_u64(
            layer * faces + (how->cube ? project(fetch->coordinates, lane, on_face) : 0), last);
    }
    for (int axis = 0; axis < 2 && how->cube; axis++)
        fetch->coordinates[axis] = on_face[axis];
}

static f32 level_from_gradients(const struct sampler *sampler, uint32_t input, uint32_t lane)
{
    const struct exec_texture *texture = &sampler->texture;
    f32 longest = 0;
    for (int gradient = 0; gradient < 2; gradient++) {
        f32 square = 0;
        for (uint32_t axis = 0; axis < sampler->how->axes; axis++) {
            f32 size = (f32)level_size(texture->levels, sampler->how->cube ? 0 : axis);
            f32 step = ((const f32 *)input_at(sampler, input++))[lane] *
                       (texture->normalized_coordinates ? size : 1);
            square += step * step;
        }
        longest = fmaxf(longest, square);
    }
    return log2f(longest) / 2;
}

/* Between two levels only where they are to be blended. */
static f32 level_of(const struct sampler *sampler, uint32_t lane)
{
    const struct sampling *how = sampler->how;
    const struct exec_texture *texture = &sampler->texture;
    uint32_t input = 1 + how->layered + how->axes;
    f32 level =
        how->level_source == LEVEL_GIVEN ? ((const f32 *)input_at(sampler, input))[lane] : 0;
    if (how->level_source == LEVEL_FROM_GRADIENTS)
        level = level_from_gradients(sampler, input, lane);
    level = fminf(fmaxf(level + texture->level_bias, texture->min_level), texture->max_level);
    level = fminf(fmaxf(level, 0), (f32)texture->level_count - 1);
    return texture->linear_level_filter && yields_floats(texture) ? level : floorf(level + 0.5F);
}

static bool sample_levels(const struct sampler *sampler, struct fetch *fetch, struct texels *sum)
{
    f32 levels[LANES];
    uint32_t users[EXEC_MAX_TEXTURE_LEVELS] = {0};
    for_each_lane (lane, sampler->lanes) {
        levels[lane] = level_of(sampler, lane);
        users[(int)levels[lane]] |= LANE_BIT(lane);
        users[(int)ceilf(levels[lane])] |= LANE_BIT(lane);
    }
    *sum = (struct texels){0};
    for (uint32_t level = 0; level < sampler->texture.level_count; level++) {
        struct texels term;
        if (users[level] && !sampler->warp->block->run->kit->sample(
                                fetch, &sampler->texture.levels[level], users[level], &term))
            return false;
        for_each_lane (lane, users[level]) {
            f32 weight = 1 - fabsf(levels[lane] - (f32)level);
            for (int channel = 0; channel < TEXEL_CHANNELS; channel++)
                if (weight == 1)
                    sum->channels[channel].bits[lane] = term.channels[channel].bits[lane];
                else
                    sum->channels[channel].numbers[lane] +=
                        weight * term.channels[channel].numbers[lane];
        }
    }
    return true;
}

static void serve_texture(const struct sampler *sampler)
{
    static const u32 zeros[LANES];
    const struct sampling *how = sampler->how;
    const struct lane_kit *kit = sampler->warp->block->run->kit;
    struct fetch fetch = {&sampler->texture, how, sampler->warp->space,
                          .axes = how->axes - how->cube};
    for (uint32_t axis = 0; axis < TEXTURE_AXES; axis++) {
        bool given = axis < how->axes;
        fetch.coordinates[axis] = given ? input_at(sampler, 1 + how->layered + axis) : zeros;
        fetch.offsets[axis] = given && how->has_offsets
                                  ? input_at(sampler, sampler->op->ins - how->axes + axis)
                                  : zeros;
    }
    f32 on_face[2][LANES];
    if (how->layered || how->cube)
        choose_slices(sampler, &fetch, on_face);
    struct texels result;
    if (sampler->texture.level_count == 1
            ? !kit->sample(&fetch, sampler->texture.levels, sampler->lanes, &result)
            : !sample_levels(sampler, &fetch, &result)) {
        fail(sampler, EXEC_ILLEGAL_ADDRESS, fetch.bad_lane, fetch.bad_address,
             "a texel is not in device memory");
        return;
    }
    for (int channel = 0; channel < TEXEL_CHANNELS; channel++)
        kit->merge(sampler->regs + SLOT_OFFSET(sampler->op->slots[channel]),
                   &result.channels[channel], WIDTH_NARROW, sampler->lanes);
}

OP_HANDLER(op_texture)
{
    return for_each_handle(op, regs, warp, serve_texture);
}

/* A lane's coordinates, with x in bytes. False after a fault, and where the access is dropped. */
static bool place_on_surface(const struct sampler *sampler, uint32_t lane, int64_t at[TEXTURE_AXES])
{
    const struct sampling *how = sampler->how;
    const struct exec_texture *texture = &sampler->texture;
    if (how->layered)
        at[2] = ((const u32 *)input_at(sampler, 1))[lane];
    for (uint32_t axis = 0; axis < how->axes; axis++)
        at[axis] = ((const s32 *)input_at(sampler, 1 + how->layered + axis))[lane];
    int64_t size = how->element * how->count;
    int64_t row_bytes =
        (int64_t)level_size(texture->levels, 0) * texture->channels * texture->channel_bytes;
    int64_t last[TEXTURE_AXES] = {(row_bytes & -size) - size, level_size(texture->levels, 1) - 1,
                                  level_size(texture->levels, 2) - 1};
    if (at[0] & (size - 1)) {
        fail(sampler, EXEC_MISALIGNED_ADDRESS, lane, at[0],
             "a surface's x, which counts bytes, is misaligned");
        return false;
    }
    for (int axis = 0; axis < TEXTURE_AXES; axis++) {
        if (at[axis] >= 0 && at[axis] <= last[axis])
            continue;
        if (how->boundary == BOUNDARY_TRAP)
            fail(sampler, EXEC_ILLEGAL_ADDRESS, lane, at[axis],
                 "a coordinate lies outside the surface");
        if (how->boundary != BOUNDARY_CLAMP || last[axis] < 0)
            return false;
        at[axis] = clamp(at[axis], last[axis]);
    }
    return true;
}

static char *surface_memory(const struct sampler *sampler, uint32_t lane)
{
    int64_t at[TEXTURE_AXES] = {0};
    if (!place_on_surface(sampler, lane, at))
        return NULL;
    const struct exec_texture_level *level = sampler->texture.levels;
    uint64_t address =
        level->address + at[0] + at[1] * level->row_bytes + at[2] * level->slice_bytes;
    unsigned permission = sampler->op->outs ? EXEC_READ : EXEC_WRITE;
    if (space_allows(sampler->warp->space, address, permission) &&
        space_allows(sampler->warp->space,
                     address + sampler->how->element * sampler->how->count - 1, permission))
        return (char *)address;
    fail(sampler, EXEC_ILLEGAL_ADDRESS, lane, address, "a texel is not in device memory");
    return NULL;
}

static void serve_surface(const struct sampler *sampler)
{
    const struct op *op = sampler->op;
    uint32_t element = sampler->how->element, count = sampler->how->count;
    for_each_lane (lane, sampler->lanes) {
        char *memory = surface_memory(sampler, lane);
        for (uint32_t i = 0; i < count; i++) {
            uint64_t bits = op->outs ? 0 : op_input(op, sampler->regs, op->ins - count + i, lane);
            if (memory && op->outs)
                memcpy(&bits, memory + i * element, element);
            else if (memory)
                memcpy(memory + i * element, &bits, element);
            if (op->outs)
                slot_write(sampler->regs, op->slots[i], lane, bits);
        }
    }
}

OP_HANDLER(op_surface)
{
    return for_each_handle(op, regs, warp, serve_surface);
}

static void serve_query(const struct sampler *sampler)
{
    const struct exec_texture *texture = &sampler->texture;
    const uint32_t *size = texture->levels[0].size;
    const uint32_t answers[] = {
        size[0], size[1], size[2], size[2], texture->level_count, texture->normalized_coordinates};
    for_each_lane (lane, sampler->lanes)
        slot_write(sampler->regs, sampler->op->slots[0], lane, answers[sampler->op->mode.bits]);
}

OP_HANDLER(op_texture_query)
{
    return for_each_handle(op, regs, warp, serve_query);
}
