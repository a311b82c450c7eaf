/* The typed form as text again. */
#include <inttypes.h>

#include "cuda/ptx/ptx.h"

static void print_items(FILE *out, const char *opener, const struct ptx_operand *items,
                        uint32_t count, const char *separator, const char *closer)
{
    fputs(opener, out);
    for (uint32_t i = 0; i < count; i++) {
        fputs(i ? separator : "", out);
        ptx_print_operand(out, &items[i]);
    }
    fputs(closer, out);
}

static void print_named(FILE *out, const struct ptx_operand *operand)
{
    if (operand->negated)
        fputc(operand->source.length && operand->source.start[0] == '-' ? '-' : '!', out);
    fprintf(out, "%.*s", PTX_TEXT(operand->name));
    if (operand->selector.length)
        fprintf(out, ".%.*s", PTX_TEXT(operand->selector));
    if (operand->indexed)
        fprintf(out, "[%" PRId64 "]", operand->value);
    else if (operand->value)
        fprintf(out, "+%" PRId64, operand->value);
}

void ptx_print_operand(FILE *out, const struct ptx_operand *operand)
{
    if (operand->name.length)
        print_named(out, operand);
    else if (operand->kind == PTX_OPERAND_INTEGER)
        fprintf(out, "%" PRId64, operand->value);
    else if (operand->kind == PTX_OPERAND_F32)
        fprintf(out, "0f%08" PRIX32, (uint32_t)operand->value);
    else if (operand->kind == PTX_OPERAND_F64)
        fprintf(out, "0d%016" PRIX64, (uint64_t)operand->value);
    else if (operand->kind == PTX_OPERAND_ADDRESS)
        print_items(out, "[", operand->items, operand->count, ", ", "]");
    else if (operand->kind == PTX_OPERAND_VECTOR)
        print_items(out, "{", operand->items, operand->count, ", ", "}");
    else if (operand->kind == PTX_OPERAND_LIST)
        print_items(out, "(", operand->items, operand->count, ", ", ")");
    else if (operand->kind == PTX_OPERAND_PAIR)
        print_items(out, "", operand->items, operand->count, "|", "");
    else
        fputc('_', out);
}

void ptx_print_instruction(FILE *out, const struct ptx_instruction *instruction)
{
    if (instruction->guard)
        print_items(out, "@", instruction->guard, 1, "", " ");
    fprintf(out, "%.*s", PTX_TEXT(instruction->mnemonic));
    print_items(out, instruction->operand_count ? " " : "", instruction->operands,
                instruction->operand_count, ", ", ";");
}
