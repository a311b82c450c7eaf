/* Control flow: any tangle of branches must give each thread what it would compute alone. */
#include "soft/engine/rig.h"

#define REGISTERS 6
#define STEPS 40
#define JUMPS_ALLOWED 24
#define THREADS 45
#define BLOCKS 5

enum kind {
    ADD,
    MIX,
    COPY,
    CONSTANT,
    GUARDED,
    ADDRESS,
    BRANCH,
    TABLE,
    CALL,
    LEAVE,
    KINDS
};

struct step {
    enum kind kind;
    unsigned d, a, b, target;
};

/* Each step has a temporary of its own, as a compiler's output has. %r8 counts the jumps left. */
static void print_step(FILE *out, struct step step, unsigned index)
{
    unsigned d = step.d, a = step.a, b = step.b;
    fprintf(out, "L%u: { .reg .b32 x; .reg .b64 w; .reg .pred p;", index);
    if (step.kind >= BRANCH || step.kind == GUARDED)
        fprintf(out, "and.b32 x, %%r%u, %u; setp.eq.u32 p, x, 0;", a,
                step.kind == LEAVE ? 15 : 1 << b);
    if (step.kind == BRANCH || step.kind == TABLE)
        fputs("setp.gt.and.s32 p, %r8, 0, p; @p sub.u32 %r8, %r8, 1;", out);
    const char *code[KINDS] = {
        [ADD] = text("add.u32 %%r%u, %%r%u, %%r%u;", d, a, b),
        [MIX] = text("shr.u32 x, %%r%u, 3; mad.lo.u32 x, x, 77, %%r%u; xor.b32 %%r%u, x, %%t;", a,
                     b, d),
        [COPY] = text("mov.b64 w, {%%r%u, %%r%u}; mov.b64 {%%r%u, %%r%u}, w;", a, d, d, a),
        [CONSTANT] = text("mad.lo.u32 x, %%tid.x, %u, 5; mov.u32 %%r%u, x;", b, d),
        [GUARDED] = text("@!p sub.u32 %%r%u, %%r%u, 9;", d, b),
        [ADDRESS] = text("mul.wide.u32 w, %%r%u, 12; add.u64 %%d0, %%d0, w;", a),
    };
    if (step.kind == BRANCH)
        fprintf(out, "@p bra L%u;", step.target);
    else if (step.kind == TABLE)
        fprintf(out, "T: .branchtargets L%u, L%u; selp.u32 x, 1, 0, p; brx.idx x, T;", index + 1,
                step.target);
    else if (step.kind == CALL)
        fprintf(out, "@p call (%%r%u), f, (%%r%u);", d, b);
    else
        fputs(step.kind == LEAVE ? "@p bra END;" : code[step.kind], out);
    fputs("}\n", out);
}

static uint32_t interpret(const struct step *steps, uint32_t thread)
{
    uint32_t r[REGISTERS], jumps = JUMPS_ALLOWED, sum = 0;
    for (uint32_t i = 0; i < REGISTERS; i++)
        r[i] = thread * (2 * i + 1) + i;
    for (unsigned at = 0; at < STEPS;) {
        struct step step = steps[at++];
        uint32_t a = r[step.a], b = r[step.b], d = r[step.d];
        bool p = !(a & (step.kind == LEAVE ? 15 : 1U << step.b));
        const uint32_t results[KINDS] = {a + b,
                                         ((a >> 3) * 77 + b) ^ thread,
                                         a,
                                         thread % THREADS * step.b + 5,
                                         p ? d : b - 9,
                                         d,
                                         d,
                                         d,
                                         p ? (b % 2 ? 3 * b + 1 : b / 2) : d,
                                         d};
        r[step.d] = results[step.kind];
        r[step.a] = step.kind == COPY ? d : r[step.a];
        sum += step.kind == ADDRESS ? a * 12 : 0;
        if (p && step.kind == LEAVE)
            break;
        if (p && jumps && (step.kind == BRANCH || step.kind == TABLE)) {
            jumps--;
            at = step.target;
        }
    }
    for (int i = 0; i < REGISTERS; i++)
        sum = sum * 31 + r[i];
    return sum;
}

static char *program_text(const struct step *steps)
{
    char *body;
    size_t length;
    FILE *out = open_memstream(&body, &length);
    fprintf(out, "mov.u32 %%r8, %d; mov.u64 %%d0, 0;", JUMPS_ALLOWED);
    for (int i = 0; i < REGISTERS; i++)
        fprintf(out, "mad.lo.u32 %%r%d, %%t, %d, %d;", i, 2 * i + 1, i);
    for (unsigned i = 0; i < STEPS; i++)
        print_step(out, steps[i], i);
    fprintf(out, "L%d: END: cvt.u32.u64 %%r9, %%d0;", STEPS);
    for (int i = 0; i < REGISTERS; i++)
        fprintf(out, "mad.lo.u32 %%r9, %%r9, 31, %%r%d;", i);
    fputs("st.u32 [%mine], %r9;", out);
    fclose(out);
    return body;
}

static void random_programs_match_a_scalar_interpreter(void **state)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct step steps[STEPS];
        for (int i = 0; i < STEPS; i++)
            steps[i] = (struct step){random_below(&seed, KINDS), random_below(&seed, REGISTERS),
                                     random_below(&seed, REGISTERS), random_below(&seed, REGISTERS),
                                     random_below(&seed, STEPS)};
        char *body = program_text(steps);
        RUN(body, .blocks = BLOCKS, .threads = THREADS,
            .before = ".func (.reg .b32 y) f(.reg .b32 x) { .reg .pred odd; and.b32 y, x, 1; "
                      "setp.eq.u32 odd, y, 1;"
                      "@odd bra ODD; shr.u32 y, x, 1; ret; ODD: mad.lo.u32 y, x, 3, 1; }");
        for (uint32_t thread = 0; thread < BLOCKS * THREADS; thread++)
            if (rig.words[thread] != interpret(steps, thread))
                fail_msg("thread %u is wrong in:\n%s", thread, body);
        free(body);
    }
}

static void assert_whole_warp_at_the_end(const char *code)
{
    RUN(text("%s activemask.b32 %%r0; st.u32 [%%mine], %%r0; ret; COLD: add.u32 %%r1, %%r1, 1; bra "
             "JOIN;",
             code),
        .threads = 32);
    for (int lane = 0; lane < 32; lane++)
        assert_int_equal(rig.words[lane], UINT32_MAX);
}

static void lanes_rejoin_wherever_the_text_puts_the_blocks(void **state)
{
    assert_whole_warp_at_the_end("setp.lt.u32 %p0, %t, 5; @%p0 bra COLD; JOIN:");
    /* The loop's exit stands before its body, and it runs long enough to give way to other warps.
     */
    assert_whole_warp_at_the_end(
        "mul.lo.u32 %r1, %t, 300; bra TEST; BODY: sub.u32 %r1, %r1, 1; bra TEST; JOIN: bra OUT;"
        "TEST: setp.eq.u32 %p0, %r1, 0; @%p0 bra JOIN; bra BODY; OUT:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(random_programs_match_a_scalar_interpreter),
        RIG_TEST(lanes_rejoin_wherever_the_text_puts_the_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
