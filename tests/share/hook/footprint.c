/* The sizes of variables, read from PTX, cubins and fatbins. */
#include "share/hook/footprint.h"

#include <stdio.h>
#include <string.h>

#include "support/unit.h"

/* What variables.cu declares. */
#define DECLARED (4 * MIB + 8 * 4 + 4 * KIB + 1024)

static uint64_t variables_in(const char *declarations)
{
    char text[4096];
    int length = snprintf(text, sizeof text, ".version 8.0\n.target sm_80\n%s", declarations);
    return footprint_of((struct image){(const uint8_t *)text, (size_t)length}).variables;
}

static void each_form_of_declaration_has_its_size(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {".global .u32 a;", 4},
        {".visible .const .align 16 .b8 a[0x100];", 256},
        {".global .v4 .f64 a[2][3], b;", 7 * 32},
        {".global .f16x2 a<10>;", 40},
        {".global .attribute(.managed) .align 8 .u64 a[3] = {1, generic(b)+8, 3};", 24},
        {".global .s16 a[] = {1, 2, 3};", 6},
        {".global .b8 a[18446744073709551615][2]; .global .b8 b[5];", UINT64_MAX},
        {".file 1 \"C:\\dir\\\" .global .b8 a[7]; \x1a .global .b8 b[5];", 12},
        {".extern .global .b8 a[64];", 0},
        {".global .b8 $str[3] = {1, 2, 0};", 0},
        {"// .global .b8 a[9];\n/* .const .b8 b[9]; */ .file 1 \" .global .b8 c[9];\"", 0},
        {".entry k(.param .u64 .ptr .global .align 8 p) { .shared .b8 s[9];"
         " ld.global.u32 %r1, [p]; cvta.to.global.u64 %rd1, %rd2; }",
         0},
    };
    for (size_t index = 0; index < ARRAY_SIZE(cases); index++)
        assert_int_equal(variables_in(cases[index].text), cases[index].bytes);
}

static void random_declarations_add_up(void **state)
{
    static const char *const blanks[] = {" ", "\n\t", " /* .global ; */ ", " // [7]\r\n"};
    for (uint64_t seed = 1, round = 0; round < 500; round++) {
        char text[4000];
        size_t length = 0;
        uint64_t expected = 0;
        for (int variable = 0; variable < 20; variable++) {
            unsigned bytes = 1U << random_below(&seed, 4), count = random_below(&seed, 1 << 20);
            const char *blank = blanks[random_below(&seed, ARRAY_SIZE(blanks))];
            length += (size_t)sprintf(text + length, ".global%s.b%u%sv%d[%u]%s;", blank, bytes * 8,
                                      blank, variable, count, blank);
            expected += (uint64_t)bytes * count;
        }
        assert_int_equal(variables_in(text), expected);
        text[random_below(&seed, length)] = '\0';
        assert_true(variables_in(text) <= expected + 8 * KIB);
    }
}

static void what_nvcc_writes_gives_one_answer(void **state)
{
    static const char *const kinds[] = {"ptx", "cubin", "fatbin"};
    static uint8_t bytes[256 * KIB];
    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/images/hook_variables.%s", getenv("TEST_BUILD_DIR"),
                 kinds[kind]);
        FILE *file = fopen(path, "rb");
        assert_non_null(file);
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        struct footprint footprint = footprint_of((struct image){bytes, size});
        assert_int_equal(footprint.variables, DECLARED);
        assert_true(footprint.code > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_declaration_has_its_size),
        cmocka_unit_test(random_declarations_add_up),
        cmocka_unit_test(what_nvcc_writes_gives_one_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
