#include <errno.h>

#include "cuda/ptx/mutate.h"
#include "cuda/ptx/ptx.h"

#define HEADER ".version 8.7 .target sm_90a, debug .address_size 64\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char sample[] = HEADER
    ".extern .func (.param .b32 r) f(.param .b64 a); /* } */\n"
    ".global .u64 table[][2] = {{f, 2 * 3}, {generic(table) + 8}};\n"
    ".visible .entry k(.param .u32 n, .param .align 8 .b8 s[12]) .maxntid 64 { // }\n"
    "  .reg .pred %p; .reg .b32 %r<9>; .reg .v2 .f32 v;\n"
    "  .loc 1 7 2\n"
    "  @!%p ld.shared::cta.L1::evict_last.v2.f32 {%r1, v.y}, [%r2+-8];\n"
    "  { .reg .b32 %r1; L: shfl.sync.up.b32 %r1|%p, %tid.x, 1.5e-1, 0f3F800000, -1; bra L; }\n"
    "  .pragma \"}\"; bra L;\n"
    "L: call (%r1), f, (table[1]);\n"
    "}\n"
    ".file 1 \"a.cu\", 0, 0 .section .debug_info { .b8 1 }\n";

static struct ptx_module *module;
static struct ptx_body *body;

static int parse_sample(void **state)
{
    struct ptx_error error;
    return ptx_module_scan(sample, sizeof sample, &module, &error) ||
           ptx_body_parse(&module->functions[1], &body, &error);
}

static int free_sample(void **state)
{
    ptx_body_free(body);
    ptx_module_free(module);
    return 0;
}

static void the_scan_finds_what_stands_outside_bodies(void **state)
{
    assert_true(module->version == 87 && module->target == 90 && module->target_suffix == 'a');
    assert_true(module->function_count == 2 && module->functions[0].body.length == 0);
    const struct ptx_function *kernel = &module->functions[1];
    assert_true(kernel->is_kernel && kernel->line == 4 && kernel->max_threads[0] == 64);
    assert_true(kernel->params[1].offset == 8 && kernel->param_bytes == 20);
    assert_true(ptx_text_is(kernel->param_list, ".param .u32 n, .param .align 8 .b8 s[12]"));
    assert_int_equal(module->variables[0].size, 32);
    assert_true(ptx_text_is(ptx_module_file(module, 1), "a.cu"));
}

static void an_instruction_is_taken_apart(void **state)
{
    const struct ptx_instruction *load = &body->instructions[0];
    assert_true(ptx_text_is(load->opcode, "ld") && load->guard->negated);
    assert_true(load->space == PTX_SHARED && load->vector == 2 && load->types[0] == PTX_F32);
    assert_true(load->modifier_count == 1 && ptx_has_modifier(load, "L1::evict_last"));
    assert_true(load->line == 7 && load->location.line == 7 && load->location.column == 2);
    assert_int_equal(body->registers[load->operands[0].items[1].index].type, PTX_F32);
    assert_int_equal(load->operands[1].items[0].value, -8);
}

static void inner_scopes_hide_registers_and_labels(void **state)
{
    const struct ptx_instruction *all = body->instructions;
    assert_int_not_equal(all[0].operands[0].items[0].index, all[1].operands[0].items[0].index);
    assert_int_equal(all[0].operands[0].items[0].index, all[4].operands[0].items[0].index);
    assert_int_equal(body->labels[all[2].operands[0].index].instruction, 1);
    assert_int_equal(body->labels[all[3].operands[0].index].instruction, 4);
}

static void instructions_print_as_ptx(void **state)
{
    char printed[512] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");
    for (size_t i = 0; i < body->instruction_count; i++)
        ptx_print_instruction(out, &body->instructions[i]);
    fclose(out);
    assert_string_equal(printed,
                        "@!%p ld.shared::cta.L1::evict_last.v2.f32 {%r1, v.y}, [%r2+-8];"
                        "shfl.sync.up.b32 %r1|%p, %tid.x, 0d3FC3333333333333, 0f3F800000, -1;"
                        "bra L;bra L;call (%r1), f, (table[1]);");
}

static void errors_give_the_line_and_the_cause(void **state)
{
    char deep[1024] = HEADER ".global .u32 a[";
    memset(deep + strlen(deep), '(', 500);
    const char *texts[][2] = {
        {HEADER ".entry k {", "the '{' of line 2 is not closed"},
        {HEADER "/* ", "a comment is not closed"},
        {HEADER "\x7f"
                "ELF",
         "the byte 0x7f is not PTX text"},
        {HEADER ".global .align 3 .u32 a;", "an alignment must be a power of two up to 2097152"},
        {HEADER ".global .u32 a[1 / 0];", "a constant is divided by zero"},
        {HEADER ".global .u32 a[99999999999999999999];",
         "expected a number of at most 64 bits, not '99999999999999999999'"},
        {deep, "nested more than 128 deep"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct ptx_module *unused;
        struct ptx_error error;
        assert_int_equal(ptx_module_scan(texts[i][0], strlen(texts[i][0]), &unused, &error),
                         -EINVAL);
        assert_string_equal(error.message, texts[i][1]);
        assert_int_equal(error.line, 2);
    }
}

/* The fuzz target aborts where one of its properties does not hold. The copy has no terminator. */
static void fuzz(const char *text, size_t length)
{
    uint8_t *exact = malloc(length + !length);
    assert_non_null(exact);
    assert_int_equal(LLVMFuzzerTestOneInput(memcpy(exact, text, length), length), 0);
    free(exact);
}

static void cut_or_damaged_text_is_read_safely(void **state)
{
    char mutant[MUTATE_MAX];
    for (size_t length = 0; length < sizeof sample; length++)
        fuzz(sample, length);
    for (uint64_t seed = 0; seed < 5000; seed++)
        fuzz(mutant, mutate(sample, seed, mutant));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scan_finds_what_stands_outside_bodies),
        cmocka_unit_test(an_instruction_is_taken_apart),
        cmocka_unit_test(inner_scopes_hide_registers_and_labels),
        cmocka_unit_test(instructions_print_as_ptx),
        cmocka_unit_test(errors_give_the_line_and_the_cause),
        cmocka_unit_test(cut_or_damaged_text_is_read_safely),
    };
    return cmocka_run_group_tests(tests, parse_sample, free_sample);
}
