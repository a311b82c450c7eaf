/* Reads any text as PTX, all the way down, and aborts where the result breaks a promise of ptx.h.
 */
#include <stdlib.h>

#include "cuda/ptx/ptx.h"

static void require(bool promise)
{
    if (!promise)
        abort();
}

static int check_datum(void *variable, const struct ptx_datum *datum)
{
    require(datum->offset + datum->size <= ((const struct ptx_variable *)variable)->size);
    return 0;
}

static void check_operands(const struct ptx_body *body, const struct ptx_operand *operands,
                           uint32_t count)
{
    for (const struct ptx_operand *operand = operands; count--; operand++) {
        require(operand->kind != PTX_OPERAND_REGISTER || operand->index < body->register_count);
        require(operand->kind != PTX_OPERAND_VARIABLE || operand->index < body->variable_count);
        require(operand->kind != PTX_OPERAND_LABEL || operand->index < body->label_count);
        check_operands(body, operand->items, operand->count);
    }
}

/* The caller frees it. */
static char *as_body(const struct ptx_instruction *instruction)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    require(out);
    fputc('{', out);
    ptx_print_instruction(out, instruction);
    fputc('}', out);
    fclose(out);
    return text;
}

/* What is printed must parse, and must then print the same. */
static void check_printing(const struct ptx_instruction *instruction)
{
    char *first = as_body(instruction);
    struct ptx_function function = {.body = {first, strlen(first)}};
    struct ptx_body *body;
    struct ptx_error error;
    if (ptx_body_parse(&function, &body, &error) == 0) {
        char *second = as_body(&body->instructions[0]);
        require(strcmp(first, second) == 0);
        free(second);
        ptx_body_free(body);
    } else {
        require(strstr(error.message, "nested"));
    }
    free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ptx_module *module;
    struct ptx_error error = {0};
    if (ptx_module_scan((const char *)data, size, &module, &error)) {
        require(error.line && error.message[0]);
        return 0;
    }
    for (size_t i = 0; i < module->variable_count; i++)
        ptx_initializer_walk(&module->variables[i], check_datum, &module->variables[i], &error);
    for (size_t i = 0; i < module->function_count; i++) {
        struct ptx_body *body;
        if (ptx_body_parse(&module->functions[i], &body, &error))
            continue;
        for (size_t k = 0; k < body->instruction_count; k++) {
            check_operands(body, body->instructions[k].operands,
                           body->instructions[k].operand_count);
            check_printing(&body->instructions[k]);
        }
        ptx_body_free(body);
    }
    ptx_module_free(module);
    return 0;
}
