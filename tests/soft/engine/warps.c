/* Lanes and warps that work together. */
#include "soft/engine/rig.h"

/* The code leaves a result in %r0, which must equal the C expression of the thread's index `t`. */
#define EXPECT(thread_count, code, expression)                                                     \
    do {                                                                                           \
        RUN(text("%s; st.u32 [%%mine], %%r0;", code), .threads = (thread_count));                  \
        for (uint32_t t = 0; t < (thread_count); t++)                                              \
            assert_int_equal(rig.words[t], (uint32_t)(expression));                                \
    } while (0)

#define IF_ODD "and.b32 %r9, %t, 1; setp.eq.u32 %p7, %r9, 1;"

static void shuffles_stay_within_their_segments(void **state)
{
    EXPECT(64, "shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1", t % 8 < 3 ? t : t - 3);
    EXPECT(64, "shfl.sync.down.b32 %r0|%p0, %t, 5, 0x101f, -1; @!%p0 mov.u32 %r0, 99",
           t % 16 > 10 ? 99 : t + 5);
    EXPECT(64, "mov.u32 %r0, %t; shfl.sync.bfly.b32 %r0, %r0, 21, 31, -1", t ^ 21);
    EXPECT(64, "not.b32 %r1, %t; shfl.sync.idx.b32 %r0, %t, %r1, 0x1c1f, -1", t ^ 3);
}

static void lanes_meet_from_different_instructions(void **state)
{
    EXPECT(32,
           IF_ODD "@%p7 bra ODD; shfl.sync.bfly.b32 %r0, %t + 100, 1, 31, -1; bra END;"
                  "ODD: shfl.sync.bfly.b32 %r0, %t + 200, 1, 31, -1; END:",
           (t ^ 1) + (t % 2 ? 100 : 200));
    EXPECT(32,
           IF_ODD ".shared .u32 s; @%p7 bra ODD; bar.warp.sync -1; ld.shared.u32 %r0, [s]; bra END;"
                  "ODD: st.shared.u32 [s], 7; mov.u32 %r0, 8; bar.warp.sync -1; END:",
           7 + t % 2);
}

static void votes_count_only_their_members(void **state)
{
    EXPECT(40, IF_ODD "vote.sync.ballot.b32 %r0, %p7, -1", t < 32 ? 0xaaaaaaaa : 0xaa);
    EXPECT(32,
           "and.b32 %r1, %t, 24; shl.b32 %r1, 255, %r1; setp.lt.u32 %p0, %t, 12; "
           "vote.sync.all.pred %p1, %p0, %r1;"
           "vote.sync.any.pred %p2, %p0, %r1; vote.sync.uni.pred %p3, %p0, %r1; selp.u32 %r0, 1, "
           "0, %p1;"
           "@%p2 add.u32 %r0, %r0, 2; @%p3 add.u32 %r0, %r0, 4",
           t < 8    ? 7
           : t < 16 ? 2
                    : 4);
}

static void matches_and_reductions_group_lanes(void **state)
{
    EXPECT(32, "and.b32 %r1, %t, 3; mov.b64 %d0, {5, %r1}; match.any.sync.b64 %r0, %d0, -1",
           0x11111111U << t % 4);
    EXPECT(64, "div.u32 %r1, %t, 40; match.all.sync.b32 %r0|%p0, %r1, -1", t < 32 ? -1 : 0);
    EXPECT(32, IF_ODD "selp.b32 %r1, 0xaaaaaaaa, 0x55555555, %p7; redux.sync.add.u32 %r0, %t, %r1",
           t % 2 ? 256 : 240);
    EXPECT(32, "redux.sync.min.s32 %r0, %t + -3, -1", -3);
    EXPECT(32, "elect.sync %r1|%p0, -1; selp.u32 %r0, 1, 0, %p0", t == 0);
}

static void a_barrier_waits_for_all_who_have_not_exited(void **state)
{
    EXPECT(200,
           ".shared .u32 s[256]; mad.lo.u32 %r1, %t, 4, s; st.shared.u32 [%r1], %t; setp.ge.u32 "
           "%p0, %t, 150;"
           "@%p0 st.u32 [%mine], 0; @%p0 exit; bar.sync 0; mad.lo.u32 %r1, %t, -4, s; "
           "ld.shared.u32 %r0, [%r1+796]",
           t < 150 ? 199 - t : 0);
    EXPECT(100,
           IF_ODD "@%p7 bra ODD; barrier.red.popc.u32 %r0, 1, %p7; bra END; ODD: "
                  "barrier.red.popc.u32 %r0, 1, %p7; END:",
           50);
    EXPECT(100,
           "setp.eq.u32 %p0, %t, 99; bar.red.or.pred %p1, 0, %p0; bar.red.and.pred %p2, 0, !%p0;"
           "selp.u32 %r0, 1, 0, %p1; @%p2 add.u32 %r0, %r0, 2",
           1);
}

static void named_barriers_pair_a_producer_with_a_consumer(void **state)
{
    EXPECT(96,
           ".shared .u32 s; mov.u32 %r0, 0; mov.u32 %r1, 0; setp.eq.u32 %p0, %warpid, 1; @%p0 bra "
           "END; setp.eq.u32 %p0, %warpid, 2;"
           "LOOP: add.u32 %r1, %r1, 1; @%p0 bra PRODUCE; bar.sync 3, 64; ld.shared.u32 %r2, [s]; "
           "mad.lo.u32 %r0, %r0, 10, %r2;"
           "bar.arrive 4, 64; bra NEXT; PRODUCE: st.shared.u32 [s], %r1; bar.arrive 3, 64; "
           "bar.sync 4, 64;"
           "NEXT: setp.lt.u32 %p1, %r1, 4; @%p1 bra LOOP; END:",
           t < 32 ? 1234 : 0);
}

static void an_mbarrier_completes_phase_after_phase(void **state)
{
    EXPECT(
        80,
        ".shared .b64 m; .shared .align 8 .u32 s[2]; setp.eq.u32 %p0, %t, 0; @%p0 "
        "mbarrier.init.shared.b64 [m], 80;"
        "@%p0 st.shared.u64 [s], 0; bar.sync 0; red.shared.add.u32 [s], 1; "
        "mbarrier.arrive.shared.b64 %d0, [m];"
        "A: mbarrier.test_wait.shared.b64 %p1, [m], %d0; @!%p1 bra A; ld.shared.u32 %r1, [s];"
        "red.shared.add.u32 [s+4], %r1; mbarrier.arrive_drop.shared.b64 _, [m];"
        "B: mbarrier.try_wait.parity.shared.b64 %p1, [m], 1; @!%p1 bra B; ld.shared.u32 %r0, [s+4]",
        6400);
}

static void small_matrices_load_store_and_transpose(void **state)
{
    /* Element (row, column) of the matrix is 8 * row + column. */
#define FILL                                                                                       \
    ".shared .align 16 .b32 s[32]; mad.lo.u32 %r1, %t, 0x20002, 0x10000; mad.lo.u32 %r2, %t, 16, " \
    "s;"                                                                                           \
    "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r2], {%r1};"
    EXPECT(32, FILL "mad.lo.u32 %r2, %t, 4, s; ld.shared.u32 %r0, [%r2]", t * 0x20002 + 0x10000);
    EXPECT(32, FILL "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r0}, [%r2]",
           (t % 4 * 16 + t / 4) * 0x10001 + 0x80000);
    EXPECT(32, FILL "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1",
           (t % 4 * 16 + t / 4) * 0x10001 + 0x80000);
}

static void mma_takes_its_fragments_as_the_manual_lays_them_out(void **state)
{
    int8_t *a = (int8_t *)rig.bytes + 1024,
           *b = a + 16 * 32; /* 16 rows and 8 columns, of 32 each */
    uint64_t seed = 1;
    for (int i = 0; i < 24 * 32; i++)
        a[i] = (int8_t)random_next(&seed);
    RUN("shr.u32 %r0, %t, 2; mad.wide.u32 %d0, %r0, 16, %mine; ld.u32 %r1, [%d0+1024]; ld.u32 %r2, "
        "[%d0+1280];"
        "ld.u32 %r3, [%d0+1040]; ld.u32 %r4, [%d0+1296]; ld.u32 %r5, [%d0+1536]; ld.u32 %r6, "
        "[%d0+1552];"
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%r1,%r2,%r3,%r4}, {%r1,%r2,%r3,%r4}, "
        "{%r5,%r6}, {7,7,7,7};"
        "mad.wide.u32 %d0, %t, 8, %data; st.v2.u32 [%d0], {%r1,%r2}; st.v2.u32 [%d0+256], "
        "{%r3,%r4};",
        .threads = 32);
    for (int i = 0; i < 16 * 8; i++) {
        int32_t sum = 7;
        for (int k = 0; k < 32; k++)
            sum += a[i / 8 * 32 + k] * (uint8_t)b[i % 8 * 32 + k];
        assert_int_equal((int32_t)rig.words[i], sum);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(shuffles_stay_within_their_segments),
        RIG_TEST(lanes_meet_from_different_instructions),
        RIG_TEST(votes_count_only_their_members),
        RIG_TEST(matches_and_reductions_group_lanes),
        RIG_TEST(a_barrier_waits_for_all_who_have_not_exited),
        RIG_TEST(named_barriers_pair_a_producer_with_a_consumer),
        RIG_TEST(an_mbarrier_completes_phase_after_phase),
        RIG_TEST(small_matrices_load_store_and_transpose),
        RIG_TEST(mma_takes_its_fragments_as_the_manual_lays_them_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
