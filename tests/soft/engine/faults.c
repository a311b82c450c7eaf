/* Kernels that go wrong, and PTX that cannot run: each gets its error, and a message that helps. */
#include <errno.h>

#include "soft/engine/rig.h"

static void each_fault_has_its_status_and_reason(void **state)
{
    const struct {
        const char *body;
        enum exec_status status;
        const char *reason;
    } faults[] = {
        {"ld.u32 %r0, [0];", EXEC_ILLEGAL_ADDRESS, "a read of 4 bytes at 0x0"},
        {"st.u8 [%data+-1], 1;", EXEC_ILLEGAL_ADDRESS, "a write of 1 bytes"},
        {"st.u64 [-8], 1;", EXEC_ILLEGAL_ADDRESS, "0xfffffffffffffff8"},
        {"red.add.u32 [%data+262144], 1;", EXEC_ILLEGAL_ADDRESS, "an atomic operation"},
        {"ld.v2.u32 {%r0, %r1}, [%data+4];", EXEC_MISALIGNED_ADDRESS, "not a multiple of 8"},
        {"ld.shared.u32 %r0, [0];", EXEC_ILLEGAL_ADDRESS, "shared memory, which has 0 bytes"},
        {".shared .u32 s; red.shared.add.u32 [s+-4], 1;", EXEC_ILLEGAL_ADDRESS,
         "which has 4 bytes"},
        {".local .u32 l; st.local.u32 [l+4], 1;", EXEC_ILLEGAL_ADDRESS, "offset 4 of local memory"},
        {"ld.param.u64 %d0, [data+8];", EXEC_ILLEGAL_ADDRESS, "param memory, which has 8 bytes"},
        {"mov.u64 %d0, data; ld.param.u32 %r0, [%d0+8];", EXEC_ILLEGAL_ADDRESS, "param memory"},
        {"mov.u64 %d0, data; ld.param.u32 %r0, [%d0+-4];", EXEC_ILLEGAL_ADDRESS, "param memory"},
        {"mov.u64 %d0, data; ld.param.u32 %r0, [%d0+2];", EXEC_MISALIGNED_ADDRESS, "multiple of 4"},
        {"st.param.u64 [data], 0;", EXEC_ILLEGAL_ADDRESS, "param memory"},
        {".local .u32 l; cvta.local.u64 %d0, l; red.add.u32 [%d0], 1;", EXEC_INVALID_ADDRESS_SPACE,
         "local"},
        {"mbarrier.init.b64 [%data], 1;", EXEC_INVALID_ADDRESS_SPACE, "outside shared memory"},
        {"P: .callprototype _ (); call %data, (), P;", EXEC_INVALID_PC, "no function"},
        {"mov.u64 %d0, k; P: .callprototype _ (); call %d0, (), P;", EXEC_INVALID_PC,
         "no function"},
        {"T: .branchtargets L; brx.idx %t, T; L:", EXEC_INVALID_PC, "entry 1 of a table of 1"},
        {"bar.sync 16;", EXEC_ILLEGAL_INSTRUCTION, "no barrier 16"},
        {"trap;", EXEC_TRAP, "trap"},
        {"bar.sync 1, 128;", EXEC_DEADLOCK, "deadlock at barrier 1"},
        {"bar.sync %warpid;", EXEC_DEADLOCK, "deadlock at barrier 0"},
        {"setp.eq.u32 %p0, %t, 3; @%p0 barrier.sync 1; @!%p0 barrier.sync 2;", EXEC_DEADLOCK,
         "deadlock"},
        {"setp.eq.u32 %p0, %t, 35; @%p0 bar.warp.sync -1; bar.sync 0;", EXEC_DEADLOCK,
         "thread (35,0,0)"},
        {"tex.1d.v4.u32.s32 {%r0, _, _, _}, [%data, {0}];", EXEC_ILLEGAL_ADDRESS, "no texture"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        if (rig_try(JOB(faults[i].body, .threads = 64)) != faults[i].status)
            fail_msg("%s: %s", faults[i].body, rig.fault.message);
        assert_contains(rig.fault.message, faults[i].reason);
        RUN("bar.sync 1; st.u32 [%mine], 1;", .threads = 64); /* nothing of it is left behind */
    }
}

static void a_fault_names_the_thread_and_the_users_line(void **state)
{
    uint32_t host = 7;
    rig.longs[0] = (uintptr_t)&host;
    struct job job = JOB("ld.u64 %d0, [%data]; setp.eq.u32 %p0, %t, 205;\n.loc 1 42 3\n"
                         ".loc 2 107 1, function_name $f, inlined_at 1 42 3\n@%p0 st.u32 [%d0], 0;",
                         .before = ".file 1 \"mine.cu\" .file 2 \"/opt/cuda/include/atomic.h\"",
                         .blocks = 4, .threads = 100);
    assert_int_equal(rig_try(job), EXEC_ILLEGAL_ADDRESS);
    assert_int_equal(host, 7);
    assert_int_equal(rig.fault.address, (uintptr_t)&host);
    assert_contains(rig.fault.message,
                    "kernel k, block (2,0,0), thread (5,0,0), mine.cu:42, PTX line 8");
}

static void read_only_memory_can_be_read_but_not_written(void **state)
{
    assert_int_equal(exec_space_map(rig.space, (uintptr_t)rig.bytes + EXEC_PAGE_SIZE, 1, EXEC_READ),
                     0);
    RUN("ld.u32 %r0, [%mine+4096];", .threads = 32);
    /* Only the last lane reaches into that page. */
    assert_int_equal(rig_try(JOB("st.u32 [%mine+3972], 1;", .threads = 32)), EXEC_ILLEGAL_ADDRESS);
    assert_contains(rig.fault.message, "read-only");
    assert_int_equal(rig.words[1024], 0);
}

static void unsupported_instructions_are_named_with_line_and_remedy(void **state)
{
    const char *instructions[] = {
        "wgmma.fence.sync.aligned", "add.mystery.u32 %r0, 1, 2", "sin.approx.f64 %d0, %d0",
        "add.u32.u32 %r0, 1, 2",    "add.u32 %r0, 1, 2, 3",      "add.v2.u32 %r0, 1, 2",
        "add.shared.u32 %r0, 1, 2", "barrier.cluster.arrive",
    };
    for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
        assert_int_equal(rig_load(JOB(text("\n%s;", instructions[i]))), -ENOTSUP);
        assert_contains(rig.error.message, "PTX line 6: ");
        assert_contains(rig.error.message,
                        text("'%.*s'", (int)strcspn(instructions[i], " "), instructions[i]));
        assert_contains(rig.error.message, "-arch=compute_80");
        assert_int_equal(rig_launch(JOB(NULL), &rig.fault), EXEC_INVALID_LAUNCH);
    }
}

static void malformed_kernels_are_refused_with_the_cause(void **state)
{
    const char *kernels[][2] = {
        {"add.u32 %r0, 1;", "operand 3 is missing"},
        {"add.u32 %r32, 1, 2;", "'%r32' is not a register"},
        {"add.u32 %r0, %nowhere, 2;", "'%nowhere' is not declared"},
        {"add.u32 %r0, %p0, 2;", "mixed up"},
        {"bra AWAY;", "'AWAY' is not a label"},
        {"ld.v4.u32 {%r0, %r1}, [%data];", "not a vector of 4"},
        {"call elsewhere;", "'elsewhere' is not defined"},
        {".local .b8 a[524289];", "512 KiB of local memory"},
        {".shared .b8 a[262145];", "256 KiB of shared memory"},
        {"add.u32 %r0, 1 2;", "line 5: expected ';', not '2'"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
        assert_int_equal(rig_load(JOB(kernels[i][0], .before = ".extern .func elsewhere();")),
                         -EINVAL);
        assert_contains(rig.error.message, kernels[i][1]);
    }
}

static void impossible_sizes_run_nothing(void **state)
{
    const char *body = "st.u32 [%data], 1;";
    assert_int_equal(rig_try(JOB(body, .threads = 1025)), EXEC_INVALID_LAUNCH);
    assert_int_equal(rig_try(JOB(body, .blocks = UINT32_MAX)), EXEC_INVALID_LAUNCH);
    assert_int_equal(rig_try(JOB(body, .shared_bytes = UINT32_MAX)), EXEC_INVALID_LAUNCH);
    assert_contains(rig.fault.message, "256 KiB");
    assert_int_equal(rig.words[0], 0);
    assert_int_equal(exec_space_map(rig.space, EXEC_PAGE_SIZE, UINT64_MAX, EXEC_READ), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_fault_has_its_status_and_reason),
        RIG_TEST(a_fault_names_the_thread_and_the_users_line),
        RIG_TEST(read_only_memory_can_be_read_but_not_written),
        RIG_TEST(unsupported_instructions_are_named_with_line_and_remedy),
        RIG_TEST(malformed_kernels_are_refused_with_the_cause),
        RIG_TEST(impossible_sizes_run_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
