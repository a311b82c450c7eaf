/* Single instructions at their corners, with the results that the PTX manual's definitions give. */
#include <inttypes.h>

#include "soft/engine/rig.h"

/* The code leaves its result in %d0, %r0, %h0 or %p0: whichever it names first. */
struct example {
    const char *code;
    uint64_t result;
};

static const struct example integers[] = {
    {"add.sat.s32 %r0, 0x7fffffff, 5", 0x7fffffff},
    {"sub.sat.s32 %r0, -0x7fffffff, 5", 0x80000000},
    {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 7, 0", 8},
    {"sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 9, 2", 6},
    {"mad.lo.cc.u32 %r1, 0xffff, 0x10001, 1; madc.hi.u32 %r0, 0x80000000, 6, 1", 5},
    {"mul.hi.s32 %r0, -2, 0x40000001", 0xffffffff},
    {"mul.hi.u64 %d0, -1, -1", UINT64_MAX - 1},
    {"mul.hi.s16 %h0, 0x8000, 4", 0xfffe},
    {"mul.wide.s16 %r0, 0xffff, 3", 0xfffffffd},
    {"mad.wide.s32 %d0, -2, 3, 1", -UINT64_C(5)},
    {"mul24.hi.u32 %r0, 0xffffffff, 0x100", 0xffff},
    {"mad24.lo.s32 %r0, 0x00ffffff, 5, 1", 0xfffffffc},
    {"div.s32 %r0, -7, 2", 0xfffffffd},
    {"div.s32 %r0, 0x80000000, -1", 0x80000000},
    {"div.u32 %r0, 0xffffffff, 1", 0xffffffff},
    {"div.u32 %r0, 5, 0", 0xffffffff},
    {"div.s64 %d0, 0x8000000000000000, -1", UINT64_C(1) << 63},
    {"rem.s16 %h0, -7, 4", 0xfffd},
    {"abs.s32 %r0, 0x80000000", 0x80000000},
    {"add.u16 %h1, 0xffff, 2; min.u16 %h0, %h1, 5", 1},
    {"max.relu.s32 %r0, -3, -4", 0},
    {"min.s16x2 %r0, 0x0001ffff, 0x80000005", 0x8000ffff},
    {"add.u16x2 %r0, 0x0001ffff, 0x00010001", 0x00020000},
    {"sad.s32 %r0, -3, 4, 10", 17},
    {"dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 0", -255 + 9 + (UINT64_C(1) << 32)},
    {"dp2a.hi.u32.s32 %r0, 0x0002ffff, 0xff020000, 2", 2 * 0xffff},
    {"add.u32 %r0, (1 << 4) + 2 * 3, WARP_SZ > 31 ? 010 : 0b1", 30},
};

static const struct example bits[] = {
    {"shl.b32 %r0, 1, 32", 0},
    {"shr.s32 %r0, -8, 200", 0xffffffff},
    {"shr.u64 %d0, -1, 64", 0},
    {"shr.s16 %h0, 0x8000, 3", 0xf000},
    {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
    {"shf.r.clamp.b32 %r0, 1, 2, 40", 2},
    {"shf.r.wrap.b32 %r0, 1, 2, 0", 1},
    {"popc.b64 %r0, 0xf0000000000000f1", 9},
    {"clz.b32 %r0, 0", 32},
    {"clz.b64 %r0, 0x10000", 47},
    {"brev.b64 %d0, 6", UINT64_C(3) << 61},
    {"bfind.s32 %r0, -1", 0xffffffff},
    {"bfind.shiftamt.u64 %r0, 0x100", 55},
    {"fns.b32 %r0, 0xaaaaaaaa, 3, 1", 3},
    {"fns.b32 %r0, 0xaaaaaaaa, 2, -1", 1},
    {"bfe.s32 %r0, 0x00000f00, 8, 4", 0xffffffff},
    {"bfe.u32 %r0, 0xf0000000, 28, 16", 15},
    {"bfe.s64 %d0, 0x8000000000000000, 70, 3", UINT64_MAX},
    {"bfi.b32 %r0, 0xff, 0, 28, 8", 0xf0000000},
    {"bfi.b64 %d0, 0, -1, 4, 200", 15},
    {"bmsk.wrap.b32 %r0, 1, 2", 6},
    {"bmsk.clamp.b32 %r0, 4, 99", 0xfffffff0},
    {"szext.clamp.s32 %r0, 0x1f0, 8", 0xfffffff0},
    {"szext.wrap.u32 %r0, -1, 0", 0},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740", 0xff774480},
    {"prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1", 0x66770011},
    {"prmt.b32.ecl %r0, 0x33221100, 0, 1", 0x33221111},
    {"prmt.b32.rc16 %r0, 0x33221100, 0, 1", 0x33223322},
    {"cnot.b32 %r0, 0", 1},
    {"mov.b64 %d0, {1, 2, 3, 4}", 0x0004000300020001},
    {"mov.b32 {_, %h0}, 0x12345678", 0x1234},
    {".reg .b128 q; mov.b128 q, {5, 6}; mov.b128 {%d1, %d0}, q", 6},
    {"vabsdiff4.u32.u32.u32.add %r0, 0x01ff0005, 0x0200ff03, 10", 1 + 255 + 255 + 2 + 10},
    {"vadd2.s32.s32.s32.sat %r0, 0x7fff8000, 0x0001ffff, 0", 0x7fff8000},
    {"vset4.u32.u32.gt %r0, 0x01020304, 0x04030201, 0", 0x00000101},
    {"mov.b32 %r1, 0x80ff; vadd.s32.s32.u32 %r0.h1, %r1.b1, %r1.b0, 7", 0x007f0007},
    {"vshr.s32.s32.u32.clamp %r0, -4, 99", 0xffffffff},
};

static const struct example floats[] = {
    {"add.rz.f32 %r0, 0f3f800000, 0f33ffffff", 0x3f800000},
    {"add.rp.f32 %r0, 0f3f800000, 0f00000001", 0x3f800001},
    {"add.rp.ftz.f32 %r0, 0f3f800000, 0f00000001", 0x3f800000},
    {"sub.rm.f32 %r0, 1.0, 1.0", 0x80000000},
    {"mul.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000},
    {"mul.sat.f32 %r0, 0f7f800000, 0.0", 0},
    {"fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002", 0x28800000},
    {"fma.rm.f64 %d0, 0d3ff0000000000001, 0dbff0000000000001, 0.0", 0xbff0000000000003},
    {"div.rz.f32 %r0, 1.0, 3.0", 0x3eaaaaaa},
    {"div.rn.f32 %r0, 0.0, 0.0", 0x7fffffff},
    {"div.approx.f32 %r0, 1.0, 0f7f000000", 0},
    {"rcp.rp.f64 %d0, 3.0", 0x3fd5555555555556},
    {"rcp.approx.ftz.f64 %d0, 0d0000000000000001", 0x7ff0000000000000},
    {"sqrt.rp.f32 %r0, 2.0", 0x3fb504f4},
    {"ex2.approx.f32 %r0, -149.0", 1},
    {"ex2.approx.ftz.f32 %r0, -127.0", 0},
    {"lg2.approx.f32 %r0, 0f00000001", 0xc3150000},
    {"cos.approx.f32 %r0, 0.0", 0x3f800000},
    {"min.f32 %r0, 0.0, -0.0", 0x80000000},
    {"max.f64 %d0, -0.0, 0.0", 0},
    {"max.f32 %r0, 0f7fc00000, -2.0", 0xc0000000},
    {"min.NaN.f32 %r0, 0f7fc00000, 2.0", 0x7fffffff},
    {"max.xorsign.abs.f32 %r0, -1.0, 2.0", 0xc0000000},
    {"copysign.f64 %d0, -1.0, 2.0", 0xc000000000000000},
    {"testp.subnormal.f32 %p0, 0f007fffff", true},
    {"testp.normal.f64 %p0, 0.0", true},
    {"setp.ne.f32 %p0, 0f7fc00000, 1.0", false},
    {"setp.geu.f64 %p0, 0d7ff8000000000000, 1.0", true},
    {"setp.eq.ftz.f32 %p0, 0f00000001, 0.0", true},
    {"setp.lo.s32 %p0, -1, 1", false},
    {"setp.eq.u32 %p1, 1, 2; setp.lt.and.s16 %p2|%p0, 1, -1, !%p1", true},
    {"set.lt.f32.s32 %r0, -1, 0", 0x3f800000},
    {"set.gt.u32.f16x2 %r0, 0x40003c00, 0x3c004000", 0xffff0000},
    {"slct.u32.f32 %r0, 1, 2, -0.0", 1},
    {"add.f16x2 %r0, 0x7bff3c00, 0x7bff1000", 0x7c003c00},
    {"mul.ftz.f16 %h0, 0x0400, 0x3800", 0},
    {"fma.rn.relu.f16 %h0, 0xbc00, 0x3c00, 0", 0},
    /* The product is a tie, which the tiny addend breaks. */
    {"fma.rn.bf16 %h0, 0x3f88, 0x3f88, 0x0080", 0x3f91},
    {"neg.bf16x2 %r0, 0x3f80bf80", 0xbf803f80},
    {"add.rn.f32x2 %d0, 0x3f80000040000000, 0x3f80000040000000", 0x4000000040800000},
};

static const struct example conversions[] = {
    {"cvt.s32.s8 %r0, 0x180", 0xffffff80},
    {"cvt.u64.s16 %d0, 0x8000", 0xffffffffffff8000},
    {"cvt.s8.s32 %h0, 0x1ff", 0xffff},
    {"cvt.sat.u8.s32 %r0, -5", 0},
    {"cvt.sat.s32.u64 %r0, -1", 0x7fffffff},
    {"cvt.sat.u64.s32 %d0, -1", 0},
    {"cvt.sat.s16.s64 %h0, -40000", 0x8000},
    {"cvt.rni.s32.f32 %r0, 2.5", 2},
    {"cvt.rmi.s32.f32 %r0, 0f80000001", 0xffffffff},
    {"cvt.rmi.ftz.s32.f32 %r0, 0f80000001", 0},
    {"cvt.rzi.s32.f32 %r0, 3e9", 0x7fffffff},
    {"cvt.rzi.u32.f32 %r0, 3e9", 3000000000},
    {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
    {"cvt.rzi.s32.f64 %r0, 0d7ff8000000000000", 0x80000000},
    {"cvt.rzi.u64.f32 %d0, 0f7fc00000", UINT64_C(1) << 63},
    {"cvt.rzi.u64.f64 %d0, 1e30", UINT64_MAX},
    {"cvt.rpi.u8.f32 %r0, 255.5", 255},
    {"cvt.rz.f32.u32 %r0, -1", 0x4f7fffff},
    {"cvt.rm.f32.u32 %r0, 0", 0},
    {"cvt.rp.f64.u64 %d0, 0x8000000000000001", 0x43e0000000000001},
    {"cvt.rz.f32.f64 %r0, 1e300", 0x7f7fffff},
    {"cvt.sat.f32.f32 %r0, 0f7fc00000", 0},
    {"cvt.rni.f64.f64 %d0, -0.5", UINT64_C(1) << 63},
    {"cvt.rz.f16.f32 %h0, 1e9", 0x7bff},
    {"cvt.rm.f16.f32 %h0, -1e-30", 0x8001},
    {"cvt.rn.f16.f64 %h0, 0d3ff0020000000001", 0x3c01},
    {"cvt.rn.bf16.u32 %h0, 0x80800001", 0x4f01},
    {"cvt.rn.satfinite.f16x2.f32 %r0, 0fff800000, 1.0", 0xfbff3c00},
    {"cvt.rn.relu.bf16x2.f32 %r0, -1.0, 1.0", 0x3f80},
    {"cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f802000},
    {"cvt.rna.tf32.f32 %r0, 0fbf800fff", 0xbf800000},
    {"cvt.rna.tf32.f32 %r0, 0f7f7ff000", 0x7f800000},
    {"cvt.rna.tf32.f32 %r0, 0fff800001", 0x7fffe000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 0f7fc00000", 0x7e7f},
    {"mov.b16 %h1, 0xfc01; cvt.f32.f16 %r0, %h1", 0xffc02000},
    {"cvt.rn.f16.f32 %h0, 0fff800001", 0x7fff},
    {"cvt.rn.f16.f32 %h0, 0f33000001", 0x0001},
    {"cvt.rn.f16x2.e5m2x2 %r0, 0x7c01", 0x7c000100},
    {"cvt.rn.f16x2.e4m3x2 %r0, 0x7e01", 0x5f001800},
    {"cvt.pack.sat.u8.s32.b32 %r0, 300, -1, 0x12345678", 0x5678ff00},
    {"cvt.pack.sat.s16.s32 %r0, -40000, 5", 0x80000005},
};

#define ATOMIC(type, initial, operation)                                                           \
    ".shared .b64 cells[32]; mov.u32 %r1, cells; mad.lo.u32 %r1, %t, 8, %r1; st.shared." type      \
    " [%r1], " initial "; " operation "; ld.shared." type

static const struct example atomics[] = {
    {ATOMIC("u32", "7", "red.shared.inc.u32 [%r1], 7") " %r0, [%r1]", 0},
    {ATOMIC("u32", "0", "red.shared.dec.u32 [%r1], 7") " %r0, [%r1]", 7},
    {ATOMIC("u32", "1", "red.shared.min.s32 [%r1], -1") " %r0, [%r1]", 0xffffffff},
    {ATOMIC("u64", "1", "red.shared.min.u64 [%r1], -1") " %d0, [%r1]", 1},
    {ATOMIC("u16", "5", "atom.shared.cas.b16 %h1, [%r1], 5, 9") " %h0, [%r1]", 9},
    {ATOMIC("f64", "1.5", "red.shared.add.f64 [%r1], 0.5") " %d0, [%r1]", 0x4000000000000000},
    {ATOMIC("b32", "0x3c004000", "red.shared.add.noftz.f16x2 [%r1], 0x3c004000") " %r0, [%r1]",
     0x40004400},
};

static const char *widening(const char *code)
{
    if (strstr(code, "%p0"))
        return "selp.b64 %d0, 1, 0, %p0;";
    if (strstr(code, "%h0"))
        return "cvt.u64.u16 %d0, %h0;";
    return strstr(code, "%r0") ? "cvt.u64.u32 %d0, %r0;" : "";
}

/* Only odd lanes run the code, and the even ones must keep what they had. */
static void check(struct example example)
{
    RUN(text("mov.b64 %%d0, 1; mov.b32 %%r0, 1; mov.b16 %%h0, 1; mov.pred %%p0, 1;"
             "and.b32 %%r9, %%t, 1; setp.eq.u32 %%p7, %%r9, 0; @%%p7 bra SKIP; %s; SKIP: %s"
             "mad.wide.u32 %%d9, %%t, 8, %%data; st.u64 [%%d9], %%d0;",
             example.code, widening(example.code)),
        .threads = 32);
    for (int lane = 0; lane < 32; lane++)
        if (rig.longs[lane] != (lane % 2 ? example.result : 1))
            fail_msg("%s: lane %d has 0x%" PRIx64, example.code, lane, rig.longs[lane]);
}

#define DEFINE_TEST(name, examples)                                                                \
    static void name(void **state)                                                                 \
    {                                                                                              \
        for (size_t i = 0; i < ARRAY_SIZE(examples); i++)                                          \
            check((examples)[i]);                                                                  \
    }
DEFINE_TEST(integers_wrap_saturate_and_carry, integers)
DEFINE_TEST(shifts_and_fields_clamp_their_counts, bits)
DEFINE_TEST(floats_round_flush_and_compare, floats)
DEFINE_TEST(conversions_round_and_saturate, conversions)
DEFINE_TEST(atomics_combine_as_their_type_says, atomics)

static void lop3_follows_each_truth_table(void **state)
{
    for (unsigned table = 0; table < 256; table++)
        check((struct example){text("lop3.b32 %%r0, 0xf0f0f0f0, 0xcccccccc, 0xaaaaaaaa, %u", table),
                               table * 0x01010101U});
}

static void threads_know_their_place_in_three_dimensions(void **state)
{
    assert_int_equal(
        rig_load(JOB("mad.lo.u32 %r0, %ctaid.z, %nctaid.y, %ctaid.y; mad.lo.u32 %r0, %r0, "
                     "%nctaid.x, %ctaid.x;"
                     "mad.lo.u32 %r0, %r0, %ntid.z, %tid.z; mad.lo.u32 %r0, %r0, %ntid.y, %tid.y;"
                     "mad.lo.u32 %r0, %r0, %ntid.x, %tid.x; mad.wide.u32 %d0, %r0, 4, %data;"
                     "mad.lo.u32 %r1, %warpid, 32, %laneid; red.add.u32 [%d0], %r1 + 1;")),
        0);
    struct exec_launch launch = {
        exec_module_kernel(rig.module, 0), rig.space, {2, 3, 4}, {5, 3, 7}, .params = &rig.bytes};
    assert_int_equal(exec_run(rig.pool, &launch, &rig.fault), EXEC_OK);
    for (uint32_t i = 0; i < 24 * 105 + 32; i++)
        assert_int_equal(rig.words[i], i < 24 * 105 ? i % 105 + 1 : 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(integers_wrap_saturate_and_carry),
        RIG_TEST(shifts_and_fields_clamp_their_counts),
        RIG_TEST(floats_round_flush_and_compare),
        RIG_TEST(conversions_round_and_saturate),
        RIG_TEST(atomics_combine_as_their_type_says),
        RIG_TEST(lop3_follows_each_truth_table),
        RIG_TEST(threads_know_their_place_in_three_dimensions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
