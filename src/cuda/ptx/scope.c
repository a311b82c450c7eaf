/* Names in nested scopes. */
#include "base/array.h"
#include "cuda/ptx/parser.h"

#define MAX_REGISTERS (1 << 22)
#define MAX_RANGE_DIGITS 9

static struct names *table_of(struct parser *parser, const struct binding *binding)
{
    if (binding->kind == PTX_OPERAND_LABEL)
        return &parser->labels;
    return binding->is_range ? &parser->ranges : &parser->names;
}

void scope_bind(struct parser *parser, struct binding binding)
{
    struct names *table = table_of(parser, &binding);
    const struct binding *twin = names_find(table, binding.name);
    if (twin && twin->depth == parser->lexer.depth && !ptx_text_is(binding.name, "_")) {
        lexer_fail(&parser->lexer, "'%.*s' is declared twice", PTX_TEXT(binding.name));
        return;
    }
    binding.depth = parser->lexer.depth;
    binding.previous = parser->last_binding;
    if (binding.kind == PTX_OPERAND_REGISTER)
        binding.index = ++parser->register_serial;
    struct binding *kept = parser_copy(parser, &binding, sizeof binding);
    if (!kept || names_add(table, binding.name, kept))
        lexer_no_memory(&parser->lexer);
    else
        parser->last_binding = kept;
}

/* The innermost binding of `name`, and its number where that is a range such as %r<10>. */
static const struct binding *find(const struct parser *parser, struct ptx_text name,
                                  uint32_t *number)
{
    const struct binding *best = names_find(&parser->names, name);
    uint32_t value = 0, scale = 1;
    *number = 0;
    for (int digits = 0; digits < MAX_RANGE_DIGITS && name.length > 1; digits++, scale *= 10) {
        char digit = name.start[--name.length];
        if (digit < '0' || digit > '9')
            break;
        value += (digit - '0') * scale;
        const struct binding *range = names_find(&parser->ranges, name);
        if (range && value < range->range && (!best || range->depth > best->depth)) {
            best = range;
            *number = value;
        }
    }
    return best;
}

/* Registers get their indices as they are first used, so a huge range costs nothing. */
static uint32_t register_index(struct parser *parser, const struct binding *binding,
                               uint32_t number)
{
    struct ptx_body *body = &parser->body;
    uint64_t key = (uint64_t)binding->index << 32 | number;
    uintptr_t known = (uintptr_t)map_get(&parser->used_registers, key);
    if (known)
        return known - 1;
    size_t first = body->register_count;
    if (first >= MAX_REGISTERS)
        return lexer_fail(&parser->lexer, "more than %d registers are in use", MAX_REGISTERS);
    if (ARRAY_RESERVE(body->registers, parser->register_capacity, first + binding->vector) ||
        map_put(&parser->used_registers, key, (void *)(first + 1)))
        return lexer_no_memory(&parser->lexer);
    for (uint32_t i = 0; i < binding->vector; i++)
        body->registers[body->register_count++] = (struct ptx_register){binding->type};
    return first;
}

void scope_resolve(struct parser *parser, struct ptx_operand *operand)
{
    uint32_t number;
    const struct binding *binding = find(parser, operand->name, &number);
    operand->kind = binding ? binding->kind : PTX_OPERAND_NAME;
    if (!binding)
        return;
    bool is_register = binding->kind == PTX_OPERAND_REGISTER;
    operand->index = is_register ? register_index(parser, binding, number) : binding->index;
    if (!is_register || binding->vector == 1)
        return;

    struct ptx_operand elements[8];
    for (uint32_t i = 0; i < binding->vector; i++)
        elements[i] =
            (struct ptx_operand){.kind = PTX_OPERAND_REGISTER, .index = operand->index + i};
    operand->kind = PTX_OPERAND_VECTOR;
    operand->items = parser_copy(parser, elements, binding->vector * sizeof *elements);
    operand->count = operand->items ? binding->vector : 0;
}

void scope_defer(struct parser *parser, struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_NAME)
        return;
    if (ARRAY_RESERVE(parser->unresolved, parser->unresolved_capacity,
                      parser->unresolved_count + 1))
        lexer_no_memory(&parser->lexer);
    else
        parser->unresolved[parser->unresolved_count++] = operand;
}

void scope_close(struct parser *parser, size_t first_unresolved)
{
    unsigned depth = parser->lexer.depth;
    size_t kept = first_unresolved;
    for (size_t i = first_unresolved; i < parser->unresolved_count; i++) {
        struct ptx_operand *operand = parser->unresolved[i];
        const struct binding *label = names_find(&parser->labels, operand->name);
        if (label && label->depth == depth) {
            operand->kind = PTX_OPERAND_LABEL;
            operand->index = label->index;
        } else {
            parser->unresolved[kept++] = operand;
        }
    }
    parser->unresolved_count = kept;

    struct binding *binding = parser->last_binding;
    for (; binding && binding->depth == depth; binding = binding->previous)
        names_undo(table_of(parser, binding), binding->name);
    parser->last_binding = binding;
}
