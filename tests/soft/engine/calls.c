/* Functions, and those that the driver supplies. */
#include <errno.h>

#include "soft/engine/rig.h"

#define SUM                                                                                        \
    ".func (.param .b32 r) sum(.param .b32 n) { .local .u32 kept; .reg .b32 x, y; .reg .pred p;"   \
    "ld.param.u32 x, [n]; st.local.u32 [kept], x; st.param.u32 [r], 0; setp.eq.u32 p, x, 0; @p "   \
    "ret;"                                                                                         \
    "{ .param .b32 a; .param .b32 b; st.param.u32 [a], x + -1; call (b), sum, (a); ld.param.u32 "  \
    "y, [b]; }"                                                                                    \
    "ld.local.u32 x, [kept]; add.u32 x, x, y; st.param.u32 [r], x; }"

static void each_lane_recurses_to_its_own_depth(void **state)
{
    RUN("call (%r0), sum, (%t); st.u32 [%mine], %r0;", .before = SUM, .threads = 70);
    for (uint32_t t = 0; t < 70; t++)
        assert_int_equal(rig.words[t], t * (t + 1) / 2);
}

static void recursion_is_bounded_by_the_stack_limit(void **state)
{
    struct job job =
        JOB("call (%r0), sum, (2000); st.u32 [%mine], %r0;", .before = SUM, .threads = 40);
    assert_int_equal(rig_try(job), EXEC_STACK_OVERFLOW);
    assert_contains(rig.fault.message, "cudaLimitStackSize");
    job.stack_bytes = 32 * KIB;
    rig_run(job);
    assert_int_equal(rig.words[39], 2000 * 2001 / 2);
    assert_int_equal(
        rig_try(JOB("call f;", .before = ".func f { call f; }", .stack_bytes = UINT32_MAX)),
        EXEC_STACK_OVERFLOW);
}

static void lanes_call_through_different_pointers(void **state)
{
    struct job job = JOB("rem.u32 %r0, %t, 3; mad.wide.u32 %d0, %r0, 8, table; ld.u64 %d0, [%d0];"
                         "P: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%r1), %d0, (%t), "
                         "P; st.u32 [%mine], %r1;",
                         .before = SUM ".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; }"
                                       ".func (.reg .b32 y) odd(.reg .b32 x) { mystery.u32 y, x; }"
                                       ".global .u64 table[3] = {twice, sum, odd};",
                         .threads = 2);
    rig_run(job);
    assert_int_equal(rig.words[1], 1);
    /* What cannot be translated is an error only once it is called. */
    job.threads = 3;
    assert_int_equal(rig_try(job), EXEC_ILLEGAL_INSTRUCTION);
    assert_contains(rig.fault.message, "mystery.u32");
}

static void barriers_and_exits_work_inside_functions(void **state)
{
    RUN(".shared .u32 s; st.shared.u32 [s], 0; call meet; red.shared.add.u32 [s], 1; call meet; "
        "ld.shared.u32 %r0, [s]; st.u32 [%mine], %r0;",
        .before = ".func meet { .reg .pred p; setp.gt.u32 p, %laneid, 9; @p exit; bar.sync 0; }",
        .threads = 64);
    for (int t = 0; t < 64; t++)
        assert_int_equal(rig.words[t], t % 32 < 10 ? 20 : 0);
}

#define SUPPLIED                                                                                   \
    ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);"                         \
    ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, "      \
    ".param .b64 e);"                                                                              \
    ".extern .func (.param .b64 r) malloc(.param .b64 a); .extern .func free(.param .b64 a);"

static enum exec_status print(const char *format, const void *arguments, size_t size)
{
    rig.output[0] = '\0';
    snprintf((char *)rig.bytes, 1024, "%s", format);
    memcpy(rig.bytes + 1024, arguments, size);
    return rig_try(JOB("call (%r0), vprintf, (%data, %data + 1024);", .before = SUPPLIED));
}

static void printf_reads_packed_arguments(void **state)
{
    snprintf((char *)rig.bytes + 2048, 8, "a%%sc");
    struct {
        int small, width;
        double real;
        int letter;
        long long large;
        const char *string, *none;
        int byte;
    } arguments = {-5, 7, 2.5, 'x', -1, (char *)rig.bytes + 2048, NULL, 0x1ff};
    assert_int_equal(
        print("%04d|%-*.2f|%c|%llx|%.3s|%s|%hhu|100%%|%n|%", &arguments, sizeof arguments),
        EXEC_OK);
    assert_string_equal(rig.output, "-005|2.50   |x|ffffffffffffffff|a%s|(null)|255|100%|%n|%");
}

static void printf_cannot_show_the_hosts_memory(void **state)
{
    const char *secret = "secret";
    assert_int_equal(print("%s", &secret, sizeof secret), EXEC_ILLEGAL_ADDRESS);
    assert_string_equal(rig.output, "");
}

static void a_failed_assertion_is_printed_for_each_thread(void **state)
{
    memcpy(rig.bytes, "x > 1\0a.cu\0f()", 15);
    struct job job = JOB(
        "setp.lt.u32 %p0, %t, 2; @%p0 call __assertfail, (%data, %data + 6, 12, %data + 11, 1);",
        .before = SUPPLIED, .threads = 8);
    assert_int_equal(rig_try(job), EXEC_ASSERT);
    assert_string_equal(
        rig.output, "! a.cu:12: f(): block: [0,0,0], thread: [0,0,0] Assertion `x > 1` failed.\n"
                    "! a.cu:12: f(): block: [0,0,0], thread: [1,0,0] Assertion `x > 1` failed.\n");
}

static void the_heap_runs_out_and_is_used_again(void **state)
{
    assert_int_equal(exec_space_set_heap_size(rig.space, 16 * KIB), 0);
    for (int round = 0; round < 2; round++) {
        RUN("call (%d0), malloc, (990); mad.wide.u32 %d1, %t, 8, %data; st.u64 [%d1], %d0;"
            "setp.ne.u64 %p0, %d0, 0; @%p0 st.u16 [%d0+988], %t;",
            .before = SUPPLIED, .threads = 20);
        uint64_t start, size;
        for (int t = 0; t < 20; t++)
            assert_int_equal(rig.longs[t] ? *(uint16_t *)(rig.longs[t] + 988) : 99,
                             t < 16 ? t : 99);
        assert_true(exec_space_find_heap_block(rig.space, rig.longs[3] + 989, &start, &size));
        assert_true(start == rig.longs[3] && size == 990);
        assert_false(exec_space_find_heap_block(rig.space, rig.longs[3] + 990, &start, &size));
        RUN("mad.wide.u32 %d1, %t, 8, %data; ld.u64 %d0, [%d1]; call free, (%d0);",
            .before = SUPPLIED, .threads = 20);
    }
    assert_int_equal(rig_launch(JOB(NULL), &rig.fault), EXEC_ILLEGAL_ADDRESS);
    assert_contains(rig.fault.message, "no live block");
    assert_int_equal(exec_space_set_heap_size(rig.space, MIB), -EBUSY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_lane_recurses_to_its_own_depth),
        RIG_TEST(recursion_is_bounded_by_the_stack_limit),
        RIG_TEST(lanes_call_through_different_pointers),
        RIG_TEST(barriers_and_exits_work_inside_functions),
        RIG_TEST(printf_reads_packed_arguments),
        RIG_TEST(printf_cannot_show_the_hosts_memory),
        RIG_TEST(a_failed_assertion_is_printed_for_each_thread),
        RIG_TEST(the_heap_runs_out_and_is_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
