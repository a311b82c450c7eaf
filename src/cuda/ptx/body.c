/* The statements of a function's body. */
#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "cuda/ptx/parser.h"

static void add_variable(struct parser *parser, const struct ptx_variable *variable)
{
    struct ptx_body *body = &parser->body;
    if (ARRAY_RESERVE(body->variables, parser->variable_capacity, body->variable_count + 1))
        lexer_no_memory(&parser->lexer);
    else
        body->variables[body->variable_count++] = *variable;
}

static struct binding binding_for(struct parser *parser, const struct ptx_variable *variable)
{
    if (variable->space != PTX_REG)
        return (struct binding){.name = variable->name,
                                .kind = PTX_OPERAND_VARIABLE,
                                .index = parser->body.variable_count};
    uint64_t vector = variable->dimension_count ? variable->dimensions[0] : 1;
    if (variable->dimension_count > 1 || vector == 0 || vector > 8) {
        lexer_fail(&parser->lexer, "the register '%.*s' is an array", PTX_TEXT(variable->name));
        vector = 1;
    }
    return (struct binding){.name = variable->name,
                            .kind = PTX_OPERAND_REGISTER,
                            .type = variable->type,
                            .vector = vector};
}

static void place_call_param(struct parser *parser, struct ptx_variable *param)
{
    param->offset = align_up(parser->call_param_top, max_u64(param->alignment, 4));
    if (param->offset + param->size > PTX_MAX_CALL_BYTES) {
        lexer_fail(&parser->lexer, "the parameters take more than %d bytes", PTX_MAX_CALL_BYTES);
        return;
    }
    parser->call_param_top = param->offset + param->size;
    parser->body.call_param_bytes = max_u64(parser->body.call_param_bytes, parser->call_param_top);
}

static void parse_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_variable common = {.linkage =
                                      lexer_accept(lexer, ".extern") ? PTX_EXTERN : PTX_INTERNAL};
    parse_variable_type(lexer, &common);
    do {
        struct ptx_variable variable = common;
        variable.name = lexer_expect_name(lexer);
        if (variable.space != PTX_REG)
            parse_variable_shape(lexer, &variable);
        if (variable.space == PTX_PARAM)
            place_call_param(parser, &variable);
        struct binding binding = binding_for(parser, &variable);
        if (variable.space != PTX_REG) {
            add_variable(parser, &variable);
        } else if (lexer_accept(lexer, "<")) {
            binding.is_range = true;
            binding.range = parse_count(lexer);
            lexer_expect(lexer, ">");
        }
        scope_bind(parser, binding);
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

static void declare_formals(struct parser *parser, const struct ptx_function *function)
{
    size_t count = (size_t)function->param_count + function->result_count;
    struct ptx_operand *formals = stash_alloc(&parser->stash, count * sizeof *formals);
    if (!formals) {
        lexer_no_memory(&parser->lexer);
        return;
    }
    parser->body.formals = formals;
    for (size_t i = 0; i < count; i++) {
        const struct ptx_variable *formal = i < function->param_count
                                                ? &function->params[i]
                                                : &function->results[i - function->param_count];
        scope_bind(parser, binding_for(parser, formal));
        add_variable(parser, formal);
        formals[i].name = formals[i].source = formal->name;
        scope_resolve(parser, &formals[i]);
    }
}

static struct ptx_location parse_position(struct lexer *lexer)
{
    struct ptx_location location = {0};
    location.file = parse_count(lexer);
    location.line = parse_count(lexer);
    location.column = parse_count(lexer);
    return location;
}

static uint64_t position_key(struct ptx_location location)
{
    return ((uint64_t)location.file << 48 ^ (uint64_t)location.line << 17 ^
            (uint64_t)location.column << 1) |
           1;
}

/* It names an earlier .loc, which may have been inlined in its turn. */
static const struct ptx_location *parse_caller(struct parser *parser)
{
    struct ptx_location caller = parse_position(&parser->lexer);
    const struct ptx_location *earlier = map_get(&parser->locations, position_key(caller));
    return earlier ? earlier : parser_copy(parser, &caller, sizeof caller);
}

static void parse_location(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    parser->location = parse_position(lexer);
    while (lexer_accept(lexer, ",")) {
        if (lexer_accept(lexer, "inlined_at")) {
            parser->location.inlined_at = parse_caller(parser);
        } else if (lexer_expect(lexer, "function_name")) {
            lexer_take(lexer);
            parse_offset(lexer);
        }
    }
    struct ptx_location *kept = parser_copy(parser, &parser->location, sizeof *kept);
    if (kept && map_put(&parser->locations, position_key(*kept), kept))
        lexer_no_memory(lexer);
}

static void parse_label(struct parser *parser, struct ptx_text name)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_body *body = &parser->body;
    struct ptx_label label = {.name = name, .instruction = body->instruction_count};
    if (lexer_accept(lexer, ".callprototype")) {
        lexer_skip_statement(lexer);
    } else if (lexer_accept(lexer, ".branchtargets") || lexer_accept(lexer, ".calltargets")) {
        struct ptx_operand list = {.kind = PTX_OPERAND_LIST};
        parse_operand_list(parser, ";", &list);
        for (uint32_t i = 0; i < list.count; i++)
            scope_defer(parser, &list.items[i]);
        label.targets = parser_copy(parser, &list, sizeof list);
    }
    scope_bind(parser, (struct binding){
                           .name = name, .kind = PTX_OPERAND_LABEL, .index = body->label_count});
    if (ARRAY_RESERVE(body->labels, parser->label_capacity, body->label_count + 1))
        lexer_no_memory(lexer);
    else
        body->labels[body->label_count++] = label;
}

static void parse_mnemonic(struct parser *parser, struct ptx_instruction *instruction)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_text modifiers[PTX_MAX_MODIFIERS];
    while (lexer->kind == TOKEN_DOTTED) {
        struct ptx_text word = lexer_take(lexer);
        enum ptx_type type = type_named(word);
        if (type != PTX_NONE && instruction->type_count < PTX_MAX_TYPES)
            instruction->types[instruction->type_count++] = type;
        else if (instruction->space == PTX_GENERIC && space_named(word) != PTX_GENERIC)
            instruction->space = space_named(word);
        else if (vector_named(word))
            instruction->vector = vector_named(word);
        else if (instruction->modifier_count < PTX_MAX_MODIFIERS)
            modifiers[instruction->modifier_count++] =
                (struct ptx_text){word.start + 1, word.length - 1};
        else
            lexer_fail(lexer, "an instruction has more than %d modifiers", PTX_MAX_MODIFIERS);
    }
    instruction->mnemonic = lexer_span(lexer, instruction->opcode.start);
    if (instruction->modifier_count)
        instruction->modifiers =
            parser_copy(parser, modifiers, instruction->modifier_count * sizeof *modifiers);
}

static void parse_instruction_or_label(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_body *body = &parser->body;
    const char *start = lexer->text.start;
    struct ptx_instruction instruction = {
        .vector = 1, .line = lexer->line, .location = parser->location};
    if (lexer_accept(lexer, "@")) {
        struct ptx_operand guard = parse_operand(parser);
        instruction.guard = parser_copy(parser, &guard, sizeof guard);
    }
    if (lexer->kind != TOKEN_NAME)
        lexer_expected(lexer, "an instruction");
    instruction.opcode = lexer_take(lexer);
    if (!instruction.guard && lexer_accept(lexer, ":")) {
        parse_label(parser, instruction.opcode);
        return;
    }
    parse_mnemonic(parser, &instruction);

    struct ptx_operand list = {0};
    parser->in_call = ptx_text_is(instruction.opcode, "call");
    parse_operand_list(parser, ";", &list);
    for (uint32_t i = 0; i < list.count; i++)
        scope_defer(parser, &list.items[i]);
    instruction.operands = list.items;
    instruction.operand_count = list.count;
    instruction.source = lexer_span(lexer, start);
    if (ARRAY_RESERVE(body->instructions, parser->instruction_capacity,
                      body->instruction_count + 1))
        lexer_no_memory(lexer);
    else
        body->instructions[body->instruction_count++] = instruction;
}

static void parse_scope(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    size_t first_unresolved = parser->unresolved_count;
    uint32_t call_param_top = parser->call_param_top;
    if (!lexer_expect(lexer, "{") || !lexer_descend(lexer))
        return;
    while (lexer->kind != TOKEN_END && !lexer_at(lexer, "}")) {
        if (lexer_at(lexer, "{"))
            parse_scope(parser);
        else if (lexer_accept(lexer, ".loc"))
            parse_location(parser);
        else if (lexer_accept(lexer, ".pragma") || lexer_at(lexer, ";"))
            lexer_skip_statement(lexer);
        else if (lexer->kind == TOKEN_DOTTED)
            parse_declaration(parser);
        else
            parse_instruction_or_label(parser);
    }
    if (lexer_expect(lexer, "}"))
        scope_close(parser, first_unresolved);
    parser->call_param_top = call_param_top;
    lexer->depth--;
}

int ptx_body_parse(const struct ptx_function *function, struct ptx_body **body,
                   struct ptx_error *error)
{
    if (function->body.length == 0) {
        *error = (struct ptx_error){function->line, "the function is only declared"};
        return -EINVAL;
    }
    struct parser *parser = calloc(1, sizeof *parser);
    if (!parser) {
        *error = (struct ptx_error){function->line, "out of memory"};
        return -ENOMEM;
    }
    lexer_start(&parser->lexer, function->body, function->body_line, error);
    declare_formals(parser, function);
    parse_scope(parser);

    names_clear(&parser->names);
    names_clear(&parser->ranges);
    names_clear(&parser->labels);
    map_clear(&parser->used_registers);
    map_clear(&parser->locations);
    free(parser->unresolved);
    free(parser->stack);
    int status = parser->lexer.status;
    if (status)
        ptx_body_free(&parser->body);
    else
        *body = &parser->body;
    return status;
}

void ptx_body_free(struct ptx_body *body)
{
    if (!body)
        return;
    struct parser *parser = CONTAINER_OF(body, struct parser, body);
    free(body->instructions);
    free(body->registers);
    free(body->variables);
    free(body->labels);
    stash_clear(&parser->stash);
    free(parser);
}
