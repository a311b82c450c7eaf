/* Loads and stores: the fast paths must do, and refuse, exactly what one lane at a time would. */
#include "cuda/observer.h"
#include "soft/engine/rig.h"

/* Byte offsets into the rig's memory, which starts with each lane's offset into the area. The area
 * lies at its very end. */
enum {
    VALUES = 1024,
    AREA_BYTES = 8192,
    AREA = RIG_BYTES - AREA_BYTES
};

static const struct form {
    const char *type, *registers;
    uint32_t size;
} forms[] = {
    {"u8", "%h0", 1},
    {"u16", "%r0", 2},
    {"u32", "%r0", 4},
    {"u64", "%d0", 8},
    {"v2.u8", "{%h0,%h1}", 2},
    {"v4.u8", "{%h0,%h1,%h2,%h3}", 4},
    {"v2.u16", "{%h0,%h1}", 4},
    {"v4.s16", "{%h0,%h1,%h2,%h3}", 8},
    {"v2.u32", "{%r0,%r1}", 8},
    {"v4.u32", "{%r0,%r1,%r2,%r3}", 16},
    {"v2.u64", "{%d0,%d1}", 16},
    {"v4.u64", "{%d0,%d1,%d2,%d3}", 32},
};

enum {
    GLOBAL,
    SHARED,
    GENERIC_SHARED,
    SPACES
};

struct trial {
    struct form form;
    int space;
    bool store, observed;
    uint32_t lanes;
};

/* One of the patterns that have a fast path, often with one lane that spoils it or goes astray. */
static void choose_offsets(uint64_t *seed, uint32_t size)
{
    uint32_t elements = AREA_BYTES / size, step = random_below(seed, 3),
             pattern = random_below(seed, 4);
    uint32_t start =
        random_below(seed, 2) ? elements - random_below(seed, 70) : random_below(seed, elements);
    uint32_t jump = pattern == 0 ? random_below(seed, 20) - 16 * step : 0;
    for (uint32_t lane = 0; lane < 32; lane++)
        rig.words[lane] = size * (pattern == 1 ? random_below(seed, elements)
                                               : start + lane * step + lane / 16 * jump);
    const uint32_t changes[] = {size, -size, 1, AREA_BYTES, 0, 0, 0, 0, 0, 0};
    rig.words[random_below(seed, 32)] += changes[random_below(seed, ARRAY_SIZE(changes))];
}

static uint32_t vetoed;
static struct observed_block watched;

static void *begin_launch(void *ticket, const struct observed_launch *launch)
{
    return &vetoed;
}

static void *begin_block(void *launch, const uint32_t index[3])
{
    return &watched;
}

static void end(void *either)
{
}

/* The access under test is the only strong one. */
static uint32_t veto(void *block, const struct observed_access *access)
{
    return access->strong ? ~vetoed : UINT32_MAX;
}

static const struct observer observer = {begin_launch, end, begin_block, end, .access = veto};

static const char *copy_area(const char *label, bool back)
{
    return text(
        "cvt.u64.u32 %%d8, %%t; %s: add.u64 %%d9, %%data, %%d8; add.u64 %%d10, %%d8, area; %s"
        "add.u64 %%d8, %%d8, 32; setp.lt.u64 %%p1, %%d8, %d; @%%p1 bra %s;",
        label,
        text(back ? "ld.shared.u8 %%h7, [%%d10]; st.u8 [%%d9+%d], %%h7;"
                  : "ld.u8 %%h7, [%%d9+%d]; st.shared.u8 [%%d10], %%h7;",
             AREA),
        AREA_BYTES, label);
}

static enum exec_status run_trial(struct trial trial)
{
    const char *bases[] = {text("add.u64 %%d5, %%data, %d;", AREA), "mov.u64 %d5, area;",
                           "cvta.shared.u64 %d5, area;"};
    const char *type = trial.form.type, *registers = trial.form.registers,
               *space = trial.space == SHARED ? ".shared" : "";
    bool shared = trial.space != GLOBAL;
    const char *access = trial.store ? text("ld.%s %s, [%%d6+%d]; st.volatile%s.%s [%%d5+-16], %s;",
                                            type, registers, VALUES, space, type, registers)
                                     : text("ld.volatile%s.%s %s, [%%d5+-16]; st.%s [%%d6+%d], %s;",
                                            space, type, registers, type, VALUES, registers);
    return rig_try(JOB(text(".shared .align 32 .b8 area[%d]; %s %s ld.u32 %%d4, [%%mine]; add.u64 "
                            "%%d5, %%d5, %%d4 + 16;"
                            "mad.wide.u32 %%d6, %%t, 32, %%data; and.b32 %%r9, %%lanemask_eq, %u; "
                            "setp.eq.u32 %%p0, %%r9, 0;"
                            "@%%p0 bra SKIP; %s SKIP: %s",
                            AREA_BYTES, shared ? copy_area("IN", false) : "", bases[trial.space],
                            trial.lanes, access, shared ? copy_area("OUT", true) : ""),
                       .threads = 32, .observer = trial.observed ? &observer : NULL));
}

/* Does the trial on `memory`, a copy of the rig's. False if some lane must fault. */
static bool simulate(struct trial trial, uint8_t *memory)
{
    for (uint32_t lane = 0; lane < 32; lane++) {
        uint32_t offset = rig.words[lane], size = trial.form.size;
        uint8_t *value = memory + VALUES + 32 * lane;
        if (!(trial.lanes >> lane & 1))
            continue;
        if (trial.observed && vetoed >> lane & 1)
            memset(value, 0, trial.store ? 0 : size);
        else if (offset % size || offset >= AREA_BYTES)
            return false;
        else
            memcpy(trial.store ? memory + AREA + offset : value,
                   trial.store ? value : memory + AREA + offset, size);
    }
    return true;
}

static void every_pattern_size_and_mask_matches_single_lanes(void **state)
{
    static uint8_t expected[RIG_BYTES];
    static const uint8_t untouched[EXEC_PAGE_SIZE];
    for (uint64_t round = 0; round < 2500; round++) {
        uint64_t seed = round;
        const uint32_t masks[] = {UINT32_MAX, UINT32_MAX, UINT32_MAX,
                                  0xffff,     0xffff0f00, random_next(&seed)};
        struct trial trial = {forms[random_below(&seed, ARRAY_SIZE(forms))],
                              random_below(&seed, SPACES), random_below(&seed, 2),
                              random_below(&seed, 4) == 0,
                              masks[random_below(&seed, ARRAY_SIZE(masks))]};
        vetoed = random_below(&seed, 2) ? random_next(&seed) : 0;
        for (int i = 0; i < AREA_BYTES / 8; i++)
            rig.longs[AREA / 8 + i] = random_next(&seed);
        choose_offsets(&seed, trial.form.size);
        /* Lanes that store to one place store the same, since any of them may win. */
        for (int i = 0; i < 32 * 4; i++)
            rig.longs[VALUES / 8 + i] = random_next(&(uint64_t){rig.words[i / 4] * 4 + i % 4});
        memcpy(expected, rig.bytes, RIG_BYTES);
        bool valid = simulate(trial, expected);
        enum exec_status status = run_trial(trial);
        if (valid ? status || memcmp(expected, rig.bytes, RIG_BYTES) != 0
                  : status != EXEC_ILLEGAL_ADDRESS && status != EXEC_MISALIGNED_ADDRESS)
            fail_msg("round %d: status %d", (int)round, status);
        assert_memory_equal(rig.bytes + RIG_BYTES, untouched, sizeof untouched);
    }
}

static void each_thread_has_its_own_local_memory(void **state)
{
    RUN(".local .align 16 .b8 a[64]; mov.u64 %d0, a; st.local.v4.u32 [a], {%t, 1, 2, 3}; "
        "st.local.v2.u64 [a+16], {%mine, 5};"
        "and.b32 %r0, %t, 3; mad.wide.u32 %d1, %r0, 4, %d0; st.local.u8 [%d1+3], 0x80; "
        "cvta.local.u64 %d2, %d1;"
        "ld.u32 %r1, [%d2]; ld.local.u64 %d3, [a+16]; setp.eq.u32 %p0, %r0, 1; @%p0 st.local.u32 "
        "[a+24], 7;"
        "ld.local.u32 %r2, [a+24]; mad.lo.u32 %r1, %r2, 1024, %r1; st.u32 [%d3], %r1;",
        .threads = 70);
    for (uint32_t t = 0; t < 70; t++)
        assert_int_equal(rig.words[t],
                         0x80000000 + (t % 4 ? t % 4 : t) + (t % 4 == 1 ? 7 : 5) * 1024);
}

static void one_generic_access_may_reach_all_spaces(void **state)
{
    rig.words[100] = 1;
    RUN(".shared .u32 s; .local .u32 l; st.shared.u32 [s], 2; st.local.u32 [l], 3; add.u64 %d0, "
        "%data, 400; rem.u32 %r0, %t, 3;"
        "setp.eq.u32 %p0, %r0, 1; @%p0 cvta.shared.u64 %d0, s; setp.eq.u32 %p0, %r0, 2; @%p0 "
        "cvta.local.u64 %d0, l;"
        "ld.u32 %r1, [%d0]; isspacep.shared %p1, %d0; isspacep.global %p2, %d0;"
        "@%p1 add.u32 %r1, %r1, 10; @%p2 add.u32 %r1, %r1, 20; st.u32 [%mine], %r1;",
        .threads = 32);
    for (int t = 0; t < 32; t++)
        assert_int_equal(rig.words[t], ((uint32_t[]){21, 12, 3})[t % 3]);
}

static void dynamic_shared_memory_follows_the_static(void **state)
{
    RUN("st.shared.u8 [fixed+2], 1; st.shared.u32 [rest], 7; st.shared.u32 [rest+60], 8; "
        "ld.shared.u32 %r0, [alias];"
        "st.v4.u32 [%data], {%r0, rest, %dynamic_smem_size, fixed};",
        .before =
            ".shared .b8 unused[999], fixed[3]; .extern .shared .align 64 .b8 rest[], alias[];",
        .shared_bytes = 64);
    assert_memory_equal(rig.words, ((uint32_t[]){7, 64, 64, 0}), 16);
}

static void an_asynchronous_copy_fills_the_rest_with_zeros(void **state)
{
    memset(rig.bytes + 1024, 0xab, 16);
    RUN(".shared .align 16 .b8 s[272]; mad.lo.u32 %r0, %t, 16, s; st.shared.v2.u64 [%r0], {-1, -1};"
        "cp.async.cg.shared.global.L2::128B [%r0], [%data+1024], 16, %t; cp.async.commit_group; "
        "cp.async.wait_group 0;"
        "ld.shared.v2.u64 {%d0, %d1}, [%r0]; mad.wide.u32 %d2, %t, 16, %data; st.v2.u64 [%d2], "
        "{%d0, %d1};",
        .threads = 17);
    for (int i = 0; i < 17 * 16; i++)
        assert_int_equal(rig.bytes[i], i % 16 < i / 16 ? 0xab : 0);
}

/* Lanes read area[index] into `result`, and write 7 to the same place of a second area. */
static void try_indexing(uint64_t *seed, uint32_t size, bool is_signed, const char *result)
{
    /* The array starts so far away that a signed index is negative, and an unsigned one huge. */
    const uint32_t bias = is_signed ? -UINT32_C(100) : INT32_MAX - 100;
    int64_t skipped = (is_signed ? (int64_t)(int32_t)bias : bias) * (int64_t)size;
    uint32_t lanes = random_below(seed, 2) ? UINT32_MAX : random_below(seed, UINT32_MAX);
    uint32_t start = random_below(seed, 150), step = random_below(seed, 3), places[32];
    uint32_t jump = random_below(seed, 2) * 40, stray = random_below(seed, 64);
    memset(rig.bytes, 0, 4 * AREA_BYTES);
    for (uint32_t lane = 0; lane < 32; lane++) {
        places[lane] = start + lane * step + lane / 16 * jump + (lane == stray) * 300;
        rig.words[lane] = places[lane] + bias;
        rig.words[(AREA_BYTES + places[lane] * size) / 4] = places[lane] + 1;
    }
    RUN(text("ld.u32 %%r0, [%%mine]; add.u64 %%d0, %%data, %lld; shr.u32 %%r2, %u, %%t; "
             "and.b32 %%r2, %%r2, 1; setp.eq.u32 %%p0, %%r2, 0; @%%p0 ret; "
             "mul.wide.%c32 %%d1, %%r0, %u; add.u64 %%d2, %%d0, %%d1; "
             "st.global.u%u [%%d2 + %d], 7; ld.global.u%u %s, [%%d2]; st.u32 [%%mine], %s;",
             (long long)(AREA_BYTES - skipped), lanes, is_signed ? 's' : 'u', size, 8 * size,
             AREA_BYTES, 8 * size, result, result),
        .threads = 32);
    for (uint32_t lane = 0; lane < 32; lane++) {
        if (lanes >> lane & 1) {
            assert_int_equal(rig.words[lane], places[lane] + 1);
            assert_int_equal(rig.words[(2 * AREA_BYTES + places[lane] * size) / 4], 7);
        }
    }
}

static void an_index_into_an_array_reaches_what_its_address_would(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        try_indexing(&seed, 4, round % 2, "%r1");
        try_indexing(&seed, 4, round % 2, "%r0");
        try_indexing(&seed, 8, round % 2, "%d3");
    }
    const char *body = text("add.u32 %%r0, %%ctaid.x, %%t; mul.wide.u32 %%d1, %%r0, 4; "
                            "add.u64 %%d2, %%data, %%d1; st.global.u32 [%%d2 + %d], 1;",
                            (int)RIG_BYTES - 31 * 4);
    assert_int_equal(rig_try(JOB(body, .threads = 32)), EXEC_ILLEGAL_ADDRESS);
    assert_int_equal(rig.fault.thread[0], 31);
}

/* The parameter is the memory's address. Lanes that skip the load keep their registers. */
static void try_parameter(uint64_t *seed, struct form form, const char *join)
{
    uint32_t lanes = random_below(seed, 2) ? UINT32_MAX : random_below(seed, UINT32_MAX);
    uint32_t places[32], count = 8 / form.size, common = random_below(seed, count);
    uint32_t stray = random_below(seed, 64);
    for (uint32_t lane = 0; lane < 32; lane++) {
        places[lane] = form.size * (lane == stray ? random_below(seed, count) : common);
        rig.words[lane] = lanes >> lane & 1 ? places[lane] : 1001;
    }
    RUN(text("ld.u32 %%r4, [%%mine]; mov.u64 %%d4, data; cvt.u64.u32 %%d5, %%r4; "
             "add.u64 %%d4, %%d4, %%d5; mov.u64 %%d0, 7; setp.eq.u32 %%p0, %%r4, 1001; "
             "@%%p0 bra END; ld.param.%s %s, [%%d4]; %s; END: mad.wide.u32 %%d1, %%t, 8, %%data; "
             "st.u64 [%%d1 + %d], %%d0;",
             form.type, form.registers, join, VALUES),
        .threads = 32);
    for (uint32_t lane = 0; lane < 32; lane++) {
        uint64_t expected = 7;
        if (lanes >> lane & 1)
            memcpy(&expected, (const char *)&rig.bytes + places[lane], form.size);
        assert_int_equal(rig.longs[VALUES / 8 + lane], expected);
    }
}

static void a_parameter_is_read_through_its_address_as_single_lanes_would(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        try_parameter(&seed, (struct form){"u8", "%r0", 1}, "cvt.u64.u32 %d0, %r0");
        try_parameter(&seed, (struct form){"u16", "%r0", 2}, "cvt.u64.u32 %d0, %r0");
        try_parameter(&seed, (struct form){"u32", "%r0", 4}, "cvt.u64.u32 %d0, %r0");
        try_parameter(&seed, (struct form){"u64", "%d0", 8}, "mov.b64 %d0, %d0");
        try_parameter(&seed, (struct form){"v2.u32", "{%r0,%r1}", 8}, "mov.b64 %d0, {%r0,%r1}");
        try_parameter(&seed, (struct form){"v4.u16", "{%h0,%h1,%h2,%h3}", 8},
                      "mov.b64 %d0, {%h0,%h1,%h2,%h3}");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_pattern_size_and_mask_matches_single_lanes),
        RIG_TEST(an_index_into_an_array_reaches_what_its_address_would),
        RIG_TEST(a_parameter_is_read_through_its_address_as_single_lanes_would),
        RIG_TEST(each_thread_has_its_own_local_memory),
        RIG_TEST(one_generic_access_may_reach_all_spaces),
        RIG_TEST(dynamic_shared_memory_follows_the_static),
        RIG_TEST(an_asynchronous_copy_fills_the_rest_with_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
