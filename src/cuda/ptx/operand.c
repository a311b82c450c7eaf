/* Operands of instructions. */
#include "base/array.h"
#include "cuda/ptx/parser.h"

#define MAX_LIST_ITEMS (1 << 16)

void *parser_copy(struct parser *parser, const void *bytes, size_t size)
{
    void *copy = stash_copy(&parser->stash, bytes, size);
    if (!copy)
        lexer_no_memory(&parser->lexer);
    return copy;
}

static void select_element(struct lexer *lexer, struct ptx_operand *operand, struct ptx_text suffix)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = suffix.length == 2 ? strchr(letters, suffix.start[1]) : NULL;
    uint32_t element = letter ? (letter - letters) % 4 : UINT32_MAX;
    if (element >= operand->count) {
        lexer_fail(lexer, "'%.*s' has no element '%.*s'", PTX_TEXT(operand->name),
                   PTX_TEXT(suffix));
        return;
    }
    operand->kind = PTX_OPERAND_REGISTER;
    operand->index += element;
    operand->items = NULL;
    operand->count = 0;
}

static void parse_named(struct parser *parser, struct ptx_operand *operand)
{
    struct lexer *lexer = &parser->lexer;
    operand->name = lexer_take(lexer);
    scope_resolve(parser, operand);
    if (lexer->kind == TOKEN_DOTTED && lexer->text.start == lexer->previous_end) {
        struct ptx_text suffix = lexer_take(lexer);
        if (operand->kind == PTX_OPERAND_REGISTER) {
            operand->selector = (struct ptx_text){suffix.start + 1, suffix.length - 1};
        } else {
            if (operand->kind == PTX_OPERAND_VECTOR)
                select_element(lexer, operand, suffix);
            operand->name.length += suffix.length;
        }
    }
    if (operand->kind != PTX_OPERAND_REGISTER && lexer_accept(lexer, "[")) {
        operand->indexed = true;
        operand->value = parse_integer(lexer);
        lexer_expect(lexer, "]");
    } else {
        operand->value = parse_offset(lexer);
    }
}

static bool at_name(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_NAME && !lexer_at(lexer, "WARP_SZ");
}

/* "-" and "!" also start constants, so this looks one token ahead. */
static bool accept_negation(struct lexer *lexer)
{
    if (!lexer_at(lexer, "!") && !lexer_at(lexer, "-"))
        return false;
    struct lexer ahead = *lexer;
    lexer_take(&ahead);
    if (at_name(&ahead))
        *lexer = ahead;
    return at_name(&ahead);
}

static struct ptx_operand parse_single(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *start = lexer->text.start;
    struct ptx_operand operand = {.negated = accept_negation(lexer)};
    if (lexer_accept(lexer, "_")) {
        operand.kind = PTX_OPERAND_SINK;
    } else if (at_name(lexer)) {
        parse_named(parser, &operand);
    } else if (lexer_accept(lexer, "{")) {
        operand.kind = PTX_OPERAND_VECTOR;
        parse_operand_list(parser, "}", &operand);
    } else if (lexer_accept(lexer, "[")) {
        operand.kind = PTX_OPERAND_ADDRESS;
        if (lexer_at(lexer, "]"))
            lexer_expected(lexer, "an address");
        parse_operand_list(parser, "]", &operand);
        lexer_accept(lexer, ".unified");
    } else if (parser->in_call && lexer_accept(lexer, "(")) {
        operand.kind = PTX_OPERAND_LIST;
        parse_operand_list(parser, ")", &operand);
    } else {
        struct constant constant = parse_constant(lexer);
        operand.kind = constant.kind;
        operand.value = (int64_t)constant.bits;
    }
    operand.source = lexer_span(lexer, start);
    return operand;
}

struct ptx_operand parse_operand(struct parser *parser)
{
    struct ptx_operand first = parse_single(parser);
    if (!lexer_accept(&parser->lexer, "|"))
        return first;
    struct ptx_operand both[] = {first, parse_single(parser)};
    return (struct ptx_operand){.kind = PTX_OPERAND_PAIR,
                                .count = 2,
                                .items = parser_copy(parser, both, sizeof both),
                                .source = lexer_span(&parser->lexer, first.source.start)};
}

void parse_operand_list(struct parser *parser, const char *closer, struct ptx_operand *list)
{
    struct lexer *lexer = &parser->lexer;
    size_t first = parser->stack_count;
    if (!lexer_descend(lexer))
        return;
    for (bool more = !lexer_at(lexer, closer); more; more = lexer_accept(lexer, ",")) {
        struct ptx_operand item = parse_operand(parser);
        if (parser->stack_count == MAX_LIST_ITEMS)
            lexer_fail(lexer, "a list has more than %d items", MAX_LIST_ITEMS);
        else if (ARRAY_RESERVE(parser->stack, parser->stack_capacity, parser->stack_count + 1))
            lexer_no_memory(lexer);
        else
            parser->stack[parser->stack_count++] = item;
    }
    lexer->depth--;
    lexer_expect(lexer, closer);
    size_t count = parser->stack_count - first;
    list->items = count ? parser_copy(parser, parser->stack + first, count * sizeof *list) : NULL;
    list->count = list->items ? count : 0;
    parser->stack_count = first;
}
