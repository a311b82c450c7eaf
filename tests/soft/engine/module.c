/* Loading, linking, and what a driver asks of a module. */
#include <errno.h>

#include "soft/engine/rig.h"

#define LOAD(...)                                                                                  \
    rig_load_sources((const char *[]){__VA_ARGS__}, ARRAY_SIZE(((const char *[]){__VA_ARGS__})))

static void kernels_are_listed_without_reading_their_bodies(void **state)
{
    assert_int_equal(
        LOAD(
            RIG_HEADER
            ".entry a(.param .u8 x, .param .align 16 .b8 y[20], .param .u64 .ptr.global.align 64 z)"
            ".maxntid 16, 8 { this is not PTX } .func f { }"
            ".entry b() .reqntid 64 { .shared .b8 s[100]; .local .b8 l[24]; }"),
        0);
    assert_int_equal(exec_module_kernel_count(rig.module), 2);
    assert_int_equal(exec_module_target(rig.module), 90);
    assert_null(exec_module_find_kernel(rig.module, "f"));
    const struct exec_signature *a =
        exec_kernel_signature(exec_module_find_kernel(rig.module, "a"));
    assert_memory_equal(a->params, ((struct exec_param[]){{0, 1}, {16, 20}, {40, 8}}),
                        3 * sizeof *a->params);
    assert_true(a->param_count == 3 && a->param_bytes == 48 && a->max_threads == 128);
    assert_int_equal(exec_kernel_prepare(exec_module_kernel(rig.module, 0), NULL, &rig.error),
                     -EINVAL);

    struct exec_resources resources;
    assert_int_equal(exec_kernel_prepare(exec_module_kernel(rig.module, 1), &resources, &rig.error),
                     0);
    assert_true(resources.shared_bytes == 100 && resources.local_bytes == 24);
    assert_int_equal(exec_kernel_signature(exec_module_kernel(rig.module, 1))->required_threads[0],
                     64);
}

static const void *variable(const char *name, uint64_t size)
{
    const struct exec_variable *found = exec_module_find_variable(rig.module, name);
    assert_non_null(found);
    assert_int_equal(found->size, size);
    return (const void *)found->address;
}

static void variables_get_their_initial_values(void **state)
{
    assert_int_equal(
        LOAD(RIG_HEADER
             ".global .s16 grid[][3] = {{1, -2}, {3}}; .const .f32 reals[3] = {1, 0f40000000};"
             ".global .attribute(.managed) .align 512 .u64 pointer = generic(reals) + 4;"
             ".global .u8 bytes[2] = {0xff(reals), 0xff00(reals)};"),
        0);
    assert_memory_equal(variable("grid", 12), ((int16_t[]){1, -2, 0, 3, 0, 0}), 12);
    const float *reals = variable("reals", 12), *second = reals + 1;
    assert_memory_equal(reals, ((float[]){1, 2, 0}), 12);
    assert_memory_equal(variable("pointer", 8), &second, 8);
    assert_int_equal((uintptr_t)variable("pointer", 8) % 512, 0);
    assert_memory_equal(variable("bytes", 2), &reals, 2);
    assert_true(exec_module_find_variable(rig.module, "pointer")->managed);
    assert_true(exec_module_find_variable(rig.module, "reals")->constant);
}

static void a_global_inside_a_function_outlives_the_launch(void **state)
{
    struct job job =
        JOB("\t.global .u32 calls = 5;\n atom.add.u32 %r0, [calls], 1; st.u32 [%data], %r0;");
    rig_run(job);
    assert_int_equal(rig_launch(job, &rig.fault), EXEC_OK);
    assert_int_equal(rig.words[0], 6);
}

static void sources_link_by_their_visible_names(void **state)
{
    assert_int_equal(LOAD(RIG_HEADER
                          ".global .u32 own = 1; .extern .global .u32 common; .weak .func (.reg "
                          ".b32 r) get { mov.u32 r, 0; }"
                          ".entry k(.param .u64 p) { .reg .b32 r<3>; .reg .b64 a; ld.param.u64 a, "
                          "[p]; ld.u32 r0, [own];"
                          "ld.u32 r1, [common]; call (r2), get; st.v4.u32 [a], {r0, r1, r2, 0}; }",
                          RIG_HEADER ".global .u32 own = 3; .visible .global .u32 common = 2; "
                                     ".func (.reg .b32 r) real { ld.u32 r, [own]; }"
                                     ".visible .func (.reg .b32 r) get; .alias get, real;"),
                     0);
    assert_int_equal(rig_launch(JOB(NULL), &rig.fault), EXEC_OK);
    assert_memory_equal(rig.words, ((uint32_t[]){1, 2, 3}), 12);
}

static void ptx_from_before_address_sizes_has_the_hosts(void **state)
{
    assert_int_equal(
        LOAD(".version 1.4 .target sm_10, map_f64_to_f32 .entry k(.param .u64 p) { .reg .u16 h; "
             ".reg .u64 a;"
             "ld.param.u64 a, [p]; mov.u16 h, %ntid.x; st.global.u16 [a+0], h; exit; $END: }"),
        0);
    assert_int_equal(rig_launch(JOB(NULL, .threads = 9), &rig.fault), EXEC_OK);
    assert_int_equal(rig.words[0], 9);
}

static void bad_modules_are_refused_with_the_cause(void **state)
{
    const char *modules[][2] = {
        {"", "expected '.version'"},
        {".version 8.0 .target sm_80 .address_size 32", "32-bit addresses"},
        {RIG_HEADER ".entry k { } .entry k { }", "'k' is defined twice"},
        {RIG_HEADER ".global .u32 a[2] = {1, 2, 3};", "too many initial values"},
        {RIG_HEADER ".global .u64 a = nowhere;", "'nowhere', which is not defined"},
        {RIG_HEADER ".global .u64 a[1 << 62];", "larger than 1 TiB"},
        {RIG_HEADER ".entry k(.param .b8 a[40000]) { }", "more than 32764 bytes"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
        assert_true(LOAD(modules[i][0]) < 0);
        assert_contains(rig.error.message, modules[i][1]);
    }
}

static void an_external_shared_array_with_a_size_is_static(void **state)
{
    struct exec_resources resources;
    assert_int_equal(LOAD(RIG_HEADER ".extern .shared .b8 a[128], b[128], rest[];"
                                     ".entry k { .reg .b32 %r; mov.u32 %r, a; mov.u32 %r, b;"
                                     "mov.u32 %r, rest; }"),
                     0);
    assert_int_equal(exec_kernel_prepare(exec_module_kernel(rig.module, 0), &resources, &rig.error),
                     0);
    assert_int_equal(resources.shared_bytes, 256);
}

static void a_form_that_we_lack_is_unsupported_and_not_malformed(void **state)
{
    assert_int_equal(
        LOAD(RIG_HEADER ".entry sparse { .reg .b32 %r<9>; .reg .f32 %f<4>;"
                        "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f0, %f1, %f2, %f3},"
                        "{%r0, %r1}, {%r2, %r3}, {%f0, %f1, %f2, %f3}, %r4, 0; }"
                        ".entry wrong { .reg .b32 %r<9>; .reg .f32 %f<4>;"
                        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f0, %f1, %f2, %f3},"
                        "{%r0, %r1}, {%r2, %r3}, {%f0, %f1, %f2, %f3}; }"),
        0);
    assert_int_equal(exec_kernel_prepare(exec_module_kernel(rig.module, 0), NULL, &rig.error),
                     -ENOTSUP);
    assert_int_equal(exec_kernel_prepare(exec_module_kernel(rig.module, 1), NULL, &rig.error),
                     -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(kernels_are_listed_without_reading_their_bodies),
        RIG_TEST(variables_get_their_initial_values),
        RIG_TEST(a_global_inside_a_function_outlives_the_launch),
        RIG_TEST(sources_link_by_their_visible_names),
        RIG_TEST(ptx_from_before_address_sizes_has_the_hosts),
        RIG_TEST(bad_modules_are_refused_with_the_cause),
        RIG_TEST(an_external_shared_array_with_a_size_is_static),
        RIG_TEST(a_form_that_we_lack_is_unsupported_and_not_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
