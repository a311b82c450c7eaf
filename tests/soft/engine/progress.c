/* Threads that wait for each other, and launches that run side by side or are stopped. */
#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "soft/engine/rig.h"

static void atomics_from_all_cores_add_up(void **state)
{
    RUN("atom.add.u32 %r0, [%data], 1; mad.wide.u32 %d0, %r0, 4, %data; red.add.u32 [%d0+64], 1;"
        "red.add.f32 [%data+4], 1.0; red.max.s32 [%data+8], %t;",
        .blocks = 300, .threads = 100);
    assert_int_equal(rig.words[0], 30000);
    assert_true(rig.floats[1] == 30000);
    assert_int_equal(rig.words[2], 29999);
    for (int i = 0; i < 30000; i++)
        assert_int_equal(rig.words[16 + i], 1);
}

#define CRITICAL                                                                                   \
    "ld.volatile.u32 %r1, [%data+4]; st.volatile.u32 [%data+4], %r1 + 1; membar.gl; "              \
    "atom.exch.b32 %r1, [%data], 0;"

static void lanes_of_one_warp_take_turns_at_a_lock(void **state)
{
    RUN("SPIN: atom.cas.b32 %r0, [%data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;" CRITICAL,
        .blocks = 3, .threads = 64);
    assert_int_equal(rig.words[1], 192);
    RUN("SPIN: call (%r0), try, (%data); setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;" CRITICAL,
        .threads = 64,
        .before = ".func (.reg .b32 old) try(.reg .b64 lock) { atom.cas.b32 old, [lock], 0, 1; }");
    assert_int_equal(rig.words[1], 256);
}

static void a_lane_may_wait_for_any_other(void **state)
{
    RUN("sub.u32 %r1, 95, %t; SPIN: ld.acquire.gpu.u32 %r0, [%data]; setp.ne.u32 %p0, %r0, %r1; "
        "@%p0 bra SPIN;"
        "st.release.gpu.u32 [%data], %r0 + 1;",
        .threads = 96);
    assert_int_equal(rig.words[0], 96);
}

static void a_block_may_look_back_at_its_predecessor(void **state)
{
    rig.words[0] = 1;
    RUN("SPIN: ld.relaxed.gpu.u32 %r0, [%mine]; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN; "
        "st.relaxed.gpu.u32 [%mine+4], %r0 + 1;",
        .blocks = 300);
    assert_int_equal(rig.words[300], 301);
}

static void run_grid_barrier(const char *counter, uint32_t blocks, bool cooperative)
{
    RUN(text("%s setp.ne.u32 %%p0, %%tid.x, 0; @%%p0 bra WAIT; red.add.u32 [%%d0], 1;"
             "SPIN: ld.acquire.gpu.u32 %%r0, [%%d0]; setp.lt.u32 %%p0, %%r0, %%nctaid.x; @%%p0 bra "
             "SPIN;"
             "WAIT: bar.sync 0; ld.relaxed.gpu.u32 %%r0, [%%d0]; st.u32 [%%mine+4], %%r0;",
             counter),
        .blocks = blocks, .threads = 40, .cooperative = cooperative);
    for (uint32_t i = 0; i < blocks * 40; i++)
        assert_int_equal(rig.words[1 + i], blocks);
}

static void more_blocks_than_threads_meet_at_a_grid_barrier(void **state)
{
    run_grid_barrier("mov.b64 %d0, %data;", 20, false);
    run_grid_barrier("mov.b64 %d0, {%envreg2, %envreg1};", 200, true);
}

static void clocks_and_sleeps_take_real_time(void **state)
{
    const char *waits[] = {
        "mov.u64 %d0, %globaltimer; L: sub.u64 %d1, %globaltimer, %d0; setp.lt.u64 %p0, %d1, "
        "5000000; @%p0 bra L;",
        "mov.u64 %d0, %clock64; L: sub.u64 %d1, %clock64, %d0; setp.lt.u64 %p0, %d1, 5000000; @%p0 "
        "bra L;",
        "mov.u32 %r0, 10; L: nanosleep.u32 500000; sub.u32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0; "
        "@%p0 bra L;",
    };
    for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
        uint64_t start = clock_now_ns();
        RUN(waits[i], .threads = 64);
        assert_true(clock_now_ns() - start >= 5 * NS_PER_MS);
    }
}

struct background {
    struct job job;
    pthread_t thread;
    struct exec_fault fault;
    enum exec_status status;
};

static void *launch(void *argument)
{
    struct background *background = argument;
    background->status = rig_launch(background->job, &background->fault);
    return NULL;
}

static void start(struct background *background, struct job job)
{
    background->job = job;
    assert_int_equal(pthread_create(&background->thread, NULL, launch, background), 0);
}

static enum exec_status finish(struct background *background)
{
    pthread_join(background->thread, NULL);
    return background->status;
}

/* The kernel shows that it runs by making word 0 other than zero. */
static void start_and_see_it_run(struct background *background, struct job job)
{
    rig.words[0] = 0;
    assert_int_equal(rig_load(job), 0);
    start(background, job);
    while (!__atomic_load_n(rig.words, __ATOMIC_ACQUIRE))
        sched_yield();
}

static void endless_kernels_of_every_kind_can_be_aborted(void **state)
{
    const char *endless[] = {
        "L: bra L;",
        "L: bar.sync 0; bra L;",
        "L: nanosleep.u32 4000000000; bra L;",
        "T: .branchtargets L; L: brx.idx 0, T;",
        "call twice, (60);",
        "ret;",
    };
    for (size_t i = 0; i < ARRAY_SIZE(endless); i++) {
        atomic_bool stop = false;
        struct background background;
        start_and_see_it_run(
            &background, JOB(text("red.or.b32 [%%data], 1; %s", endless[i]), .blocks = INT32_MAX,
                             .threads = 64, .abort = &stop,
                             .before = ".func twice(.reg .b32 n) { .reg .pred p; setp.eq.u32 p, n, "
                                       "0; @p ret; call twice, (n + -1); call twice, (n + -1); }"));
        stop = true;
        assert_int_equal(finish(&background), EXEC_ABORTED);
    }
}

static void memory_that_is_unmapped_under_a_kernel_is_left_alone(void **state)
{
    struct background background;
    start_and_see_it_run(&background,
                         JOB("L: red.add.u64 [%data], 1; bra L;", .blocks = 8, .threads = 32));
    exec_space_unmap(rig.space, (uintptr_t)rig.bytes, RIG_BYTES);
    rig.longs[0] = 0;
    assert_int_equal(finish(&background), EXEC_ILLEGAL_ADDRESS);
    assert_int_equal(rig.longs[0], 0);
}

static void more_launches_than_threads_can_wait_for_each_other(void **state)
{
    struct background launches[5];
    struct job job = JOB("red.add.u32 [%data], 1; L: atom.or.b32 %r0, [%data], 0; setp.lt.u32 %p0, "
                         "%r0, 10; @%p0 bra L;",
                         .blocks = 2);
    assert_int_equal(rig_load(job), 0);
    for (size_t i = 0; i < ARRAY_SIZE(launches); i++)
        start(&launches[i], job);
    for (size_t i = 0; i < ARRAY_SIZE(launches); i++)
        assert_int_equal(finish(&launches[i]), EXEC_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(atomics_from_all_cores_add_up),
        RIG_TEST(lanes_of_one_warp_take_turns_at_a_lock),
        RIG_TEST(a_lane_may_wait_for_any_other),
        RIG_TEST(a_block_may_look_back_at_its_predecessor),
        RIG_TEST(more_blocks_than_threads_meet_at_a_grid_barrier),
        RIG_TEST(clocks_and_sleeps_take_real_time),
        RIG_TEST(endless_kernels_of_every_kind_can_be_aborted),
        RIG_TEST(memory_that_is_unmapped_under_a_kernel_is_left_alone),
        RIG_TEST(more_launches_than_threads_can_wait_for_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
