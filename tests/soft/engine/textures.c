/* Texture and surface objects, over a 4 x 4 x 6 array whose texel number N holds N. */
#include <errno.h>

#include "soft/engine/rig.h"
#include "soft/engine/texture.h"

#define TEXELS_AT 1024 /* words */

static struct exec_texture numbered(void)
{
    for (int i = 0; i < 4 * 4 * 6; i++)
        rig.floats[TEXELS_AT + i] = (float)i;
    return (struct exec_texture){
        .kind = EXEC_TEXEL_FLOAT,
        .channels = 1,
        .channel_bytes = 4,
        .levels = {{(uintptr_t)&rig.floats[TEXELS_AT], 16, 64, {4, 4, 6}}},
        .level_count = 1,
        .border = {-1},
    };
}

/* The code finds the handle in %d0. %r0 to %r3 come back as the first four words. */
static enum exec_status try_with(struct exec_texture texture, const char *code)
{
    uint64_t handle;
    assert_int_equal(exec_texture_create(rig.space, &texture, &handle), 0);
    enum exec_status status = rig_try(JOB(text(
        "mov.u64 %%d0, %d; %s; st.v4.u32 [%%data], {%%r0, %%r1, %%r2, %%r3};", (int)handle, code)));
    assert_int_equal(exec_texture_destroy(rig.space, handle), 0);
    assert_int_equal(exec_texture_destroy(rig.space, handle), -ENOENT);
    return status;
}

static void assert_fetch(struct exec_texture texture, const char *instruction, const char *operands,
                         float expected)
{
    assert_int_equal(
        try_with(texture, text("%s {%%r0, %%r1, %%r2, %%r3}, [%%d0, %s", instruction, operands)),
        EXEC_OK);
    if (rig.floats[0] != expected)
        fail_msg("%s %s: %g, not %g", instruction, operands, rig.floats[0], expected);
}

static void each_address_mode_folds_coordinates_its_way(void **state)
{
    struct exec_texture texture = numbered();
    assert_fetch(texture, "tex.2d.v4.f32.f32", "{9.0, -3.0}]",
                 3); /* wrapping needs normalized ones */
    texture.normalized_coordinates = true;
    const float expected[] = {[EXEC_ADDRESS_WRAP] = 2,
                              [EXEC_ADDRESS_CLAMP] = 0,
                              [EXEC_ADDRESS_MIRROR] = 1,
                              [EXEC_ADDRESS_BORDER] = -1};
    for (size_t mode = 0; mode < ARRAY_SIZE(expected); mode++) {
        texture.address_modes[0] = mode;
        assert_fetch(texture, "tex.1d.v4.f32.f32", "{-0.3}]", expected[mode]);
    }
    texture.linear_memory = true;
    assert_fetch(texture, "tex.1d.v4.f32.s32", "{3}]", 3);
    assert_fetch(texture, "tex.1d.v4.f32.s32", "{4}]", 0);
}

static void filtering_weighs_neighbours_in_steps_of_a_256th(void **state)
{
    struct exec_texture texture = numbered();
    texture.linear_filter = true;
    assert_fetch(texture, "tex.3d.v4.f32.f32", "{1.75, 2.0, 1.5, 0.0}]", 1.25F + 4 * 1.5F + 16);
    assert_fetch(texture, "tex.1d.v4.f32.f32", "{0.6}]", 26.F / 256);
    assert_fetch(texture, "tex.2d.v4.f32.f32", "{0.5, 0.5}], {1, 2}", 9);
    assert_fetch(texture, "tld4.r.2d.v4.f32.f32", "{1.0, 1.0}]", 4);
    assert_memory_equal(rig.floats, ((float[]){4, 5, 1, 0}), 16);
}

static void layers_faces_and_levels_select_their_texels(void **state)
{
    struct exec_texture texture = numbered();
    assert_fetch(texture, "tex.a2d.v4.f32.f32", "{99, 1.5, 2.5, 0.0}]", 5 * 16 + 9);
    assert_fetch(texture, "tex.cube.v4.f32.f32", "{0.9, -1.0, 0.1, 0.0}]", 3 * 16 + 1 * 4 + 3);
    texture.levels[1] =
        (struct exec_texture_level){(uintptr_t)&rig.floats[TEXELS_AT + 80], 8, 16, {2, 2}};
    texture.level_count = 2;
    texture.max_level = 9;
    texture.normalized_coordinates = texture.linear_level_filter = true;
    assert_fetch(texture, "tex.level.2d.v4.f32.f32", "{0.0, 0.0}], 0.25", 20);
    assert_fetch(texture, "tex.grad.2d.v4.f32.f32", "{0.0, 0.0}], {0.5, 0.0}, {0.0, 0.1}", 80);
}

static void small_integers_are_read_whole_or_as_fractions(void **state)
{
    struct exec_texture texture = numbered();
    texture.kind = EXEC_TEXEL_SIGNED;
    texture.channels = 4;
    texture.channel_bytes = 1;
    rig.words[TEXELS_AT] = 0x00fe7f80;
    assert_fetch(texture, "tex.1d.v4.f32.s32", "{0}]", -1);
    assert_true(rig.floats[1] == 1);
    texture.read_as_integer = true;
    assert_int_equal(try_with(texture, "tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%d0, {0}]"),
                     EXEC_OK);
    assert_memory_equal(rig.words, ((int32_t[]){-128, 127, -2, 0}), 16);
}

static void surfaces_trap_clamp_or_give_zero_outside(void **state)
{
    struct exec_texture surface = numbered();
    assert_int_equal(
        try_with(
            surface,
            "sust.b.2d.v2.b16.trap [%d0, {4, 1}], {0, 0x4300}; sust.b.1d.b32.zero [%d0, {16}], {7};"
            "suld.b.2d.b32.trap {%r0}, [%d0, {4, 1}]; suld.b.2d.b32.clamp {%r1}, [%d0, {400, 1}];"
            "suld.b.1d.b32.zero {%r2}, [%d0, {-4}]; suld.b.a1d.b32.trap {%r3}, [%d0, {2, 4}]"),
        EXEC_OK);
    assert_memory_equal(rig.floats, ((float[]){128, 7, 0, 33}), 16);
    assert_true(rig.floats[TEXELS_AT + 4] == 4);
    assert_int_equal(try_with(surface, "suld.b.1d.b32.trap {%r0}, [%d0, {16}]"),
                     EXEC_ILLEGAL_ADDRESS);
    assert_int_equal(try_with(surface, "suld.b.1d.b32.trap {%r0}, [%d0, {2}]"),
                     EXEC_MISALIGNED_ADDRESS);
}

static void texels_outside_device_memory_are_a_fault(void **state)
{
    struct exec_texture texture = numbered();
    texture.levels[0].address = (uintptr_t)rig.bytes + RIG_BYTES;
    assert_int_equal(try_with(texture, "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {0}]"),
                     EXEC_ILLEGAL_ADDRESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_address_mode_folds_coordinates_its_way),
        RIG_TEST(filtering_weighs_neighbours_in_steps_of_a_256th),
        RIG_TEST(layers_faces_and_levels_select_their_texels),
        RIG_TEST(small_integers_are_read_whole_or_as_fractions),
        RIG_TEST(surfaces_trap_clamp_or_give_zero_outside),
        RIG_TEST(texels_outside_device_memory_are_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
