/* Addressing and filtering as the "Texture Fetching" appendix of CUDA's programming guide has them.
 */
#include "soft/engine/lanes/vector.h"
#include "soft/engine/run/machine.h"
#include "soft/engine/run/sample.h"

/* The hardware's interpolation weights have 8 fractional bits. */
#define WEIGHT_STEPS 256.F
#define MAX_COORDINATE 0x1p30F
#define BORDER (-1)

/* The two texels around each lane's coordinate on one axis, and the weight of the second. */
struct neighbours {
    s32 texels[2][LANES];
    f32 weights[LANES];
};

/* Turns indices into those of texels, or into BORDER. */
static void fold(const struct fetch *fetch, uint32_t axis, s32 size, s32 *restrict indices)
{
    const struct exec_texture *texture = fetch->texture;
    enum exec_address_mode mode =
        fetch->how->cube ? EXEC_ADDRESS_CLAMP : texture->address_modes[axis];
    if (mode == EXEC_ADDRESS_BORDER || texture->linear_memory) {
        for (int lane = 0; lane < LANES; lane++)
            indices[lane] = (u32)indices[lane] < (u32)size ? indices[lane] : BORDER;
    } else if (mode == EXEC_ADDRESS_CLAMP || !texture->normalized_coordinates) {
        for (int lane = 0; lane < LANES; lane++)
            indices[lane] = indices[lane] < 0 ? 0 : indices[lane] < size ? indices[lane] : size - 1;
    } else {
        f64 period = mode == EXEC_ADDRESS_WRAP ? size : 2. * size;
        for (int lane = 0; lane < LANES; lane++) {
            f64 index = indices[lane] - period * floor(indices[lane] / period);
            indices[lane] = (s32)(index < size ? index : period - 1 - index);
        }
    }
}

static void find_neighbours(const struct fetch *fetch, uint32_t axis, s32 size, bool filters,
                            struct neighbours *restrict around)
{
    f32 scale = fetch->texture->normalized_coordinates || fetch->how->cube ? (f32)size : 1;
    f32 shift = filters ? 0.5F : 0;
    bool whole = fetch->how->integer_coordinates;
    for (int lane = 0; lane < LANES; lane++) {
        f32 given = fetch->coordinates[axis][lane], x = given * scale - shift;
        x = fabsf(x) < MAX_COORDINATE ? x : isnan(x) ? 0 : copysignf(MAX_COORDINATE, x);
        f32 below = floorf(x);
        u32 index = (whole ? f32_bits(given) : (u32)(s32)below) + fetch->offsets[axis][lane];
        around->texels[0][lane] = (s32)index;
        around->texels[1][lane] = (s32)(index + 1);
        around->weights[lane] = floorf((x - below) * WEIGHT_STEPS + 0.5F) / WEIGHT_STEPS;
    }
    for (int side = 0; side <= filters; side++)
        fold(fetch, axis, size, around->texels[side]);
}

static void decode(const struct exec_texture *texture, uint32_t channel, union lane_words *words)
{
    unsigned spare = 32 - 8 * texture->channel_bytes;
    bool is_signed = texture->kind == EXEC_TEXEL_SIGNED;
    if (!spare)
        return;
    if (texture->kind == EXEC_TEXEL_FLOAT) {
        for (int lane = 0; lane < LANES; lane++)
            words->numbers[lane] = f32_from_f16(words->bits[lane]);
        return;
    }
    if (is_signed)
        for (int lane = 0; lane < LANES; lane++)
            words->bits[lane] = (s32)(words->bits[lane] << spare) >> spare;
    if (texture->read_as_integer)
        return;
    f32 most = (f32)(UINT32_MAX >> (spare + is_signed));
    for (int lane = 0; lane < LANES; lane++) {
        f32 number = (f32)(s32)words->bits[lane] / most;
        words->numbers[lane] = number < -1 ? -1 : number;
    }
    for (f32 *x = words->numbers; texture->srgb && channel < 3 && x < words->numbers + LANES; x++)
        *x = *x <= 0.04045F ? *x / 12.92F : powf((*x + 0.055F) / 1.055F, 2.4F);
}

/* Texels are aligned to their size, so each lies in one page. */
static bool read_texels(struct fetch *fetch, const u64 *addresses, u32 lanes, struct texels *out)
{
    const struct exec_texture *texture = fetch->texture;
    u64 known_page = UINT64_MAX;
    for_each_lane (lane, lanes) {
        if (addresses[lane] / EXEC_PAGE_SIZE != known_page &&
            !space_allows(fetch->space, addresses[lane], EXEC_READ)) {
            fetch->bad_lane = lane;
            fetch->bad_address = addresses[lane];
            return false;
        }
        known_page = addresses[lane] / EXEC_PAGE_SIZE;
    }
    for (uint32_t channel = 0; channel < texture->channels; channel++) {
        u32 *bits = out->channels[channel].bits;
        if (texture->channel_bytes == 4)
            for_each_lane (lane, lanes)
                bits[lane] = ((const u32 *)addresses[lane])[channel];
        else if (texture->channel_bytes == 2)
            for_each_lane (lane, lanes)
                bits[lane] = ((const uint16_t *)addresses[lane])[channel];
        else
            for_each_lane (lane, lanes)
                bits[lane] = ((const uint8_t *)addresses[lane])[channel];
        decode(texture, channel, &out->channels[channel]);
    }
    return true;
}

/* Bit N of `corner` chooses the second neighbour on axis N. */
static bool read_corner(struct fetch *fetch, const struct exec_texture_level *level,
                        const struct neighbours *around, unsigned corner, u32 lanes,
                        struct texels *out)
{
    const struct exec_texture *texture = fetch->texture;
    const u64 strides[] = {texture->channels * texture->channel_bytes, level->row_bytes,
                           level->slice_bytes};
    alignas(64) u64 addresses[LANES];
    alignas(64) s32 signs[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++)
        addresses[lane] = level->address + fetch->slices[lane] * level->slice_bytes;
    for (uint32_t axis = 0; axis < fetch->axes; axis++) {
        const s32 *indices = around[axis].texels[corner >> axis & 1];
        for (int lane = 0; lane < LANES; lane++) {
            addresses[lane] += (u32)indices[lane] * strides[axis];
            signs[lane] |= indices[lane] >> 31;
        }
    }
    u32 outside = 0;
    for (int i = 0; i < LANES / VECTOR_LANES(u32); i++)
        outside |= mask_of_u32(((vector_u32 *)signs)[i]) << i * VECTOR_LANES(u32);
    if (!read_texels(fetch, addresses, lanes & ~outside, out))
        return false;
    for_each_lane (lane, lanes & outside)
        for (uint32_t channel = 0; channel < texture->channels; channel++)
            out->channels[channel].numbers[lane] =
                texture->linear_memory ? 0 : texture->border[channel];
    return true;
}

static void accumulate(const struct fetch *fetch, const struct neighbours *around, unsigned corner,
                       const struct texels *restrict term, struct texels *restrict sum)
{
    f32 weights[LANES];
    for (int lane = 0; lane < LANES; lane++)
        weights[lane] = 1;
    for (uint32_t axis = 0; axis < fetch->axes; axis++)
        for (int lane = 0; lane < LANES; lane++)
            weights[lane] *=
                corner >> axis & 1 ? around[axis].weights[lane] : 1 - around[axis].weights[lane];
    /* A neighbour without weight must not count, even if it is infinite. */
    for (uint32_t channel = 0; channel < fetch->texture->channels; channel++)
        for (int lane = 0; lane < LANES; lane++)
            sum->channels[channel].numbers[lane] +=
                weights[lane] != 0 ? weights[lane] * term->channels[channel].numbers[lane] : 0;
}

bool VARIANT_NAME(sample_texels)(struct fetch *fetch, const struct exec_texture_level *level,
                                 uint32_t lanes, struct texels *out)
{
    static const unsigned gathered_corners[TEXEL_CHANNELS] = {2, 3, 1, 0};
    int gathered = fetch->how->gathered_channel;
    bool filters =
        gathered >= 0 || (fetch->texture->linear_filter && yields_floats(fetch->texture) &&
                          !fetch->how->integer_coordinates);
    struct neighbours around[TEXTURE_AXES];
    for (uint32_t axis = 0; axis < fetch->axes; axis++)
        find_neighbours(fetch, axis, (s32)level_size(level, axis), filters, &around[axis]);
    *out = (struct texels){0};
    if (!filters)
        return read_corner(fetch, level, around, 0, lanes, out);

    struct texels term = {0};
    for (unsigned i = 0; i < (gathered >= 0 ? TEXEL_CHANNELS : 1U << fetch->axes); i++) {
        if (!read_corner(fetch, level, around, gathered >= 0 ? gathered_corners[i] : i, lanes,
                         &term))
            return false;
        if (gathered >= 0)
            out->channels[i] = term.channels[gathered];
        else
            accumulate(fetch, around, i, &term, out);
    }
    return true;
}
