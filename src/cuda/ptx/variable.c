/* Declarations of variables, and their initializers. */
#include "cuda/ptx/grammar.h"

#define MAX_ALIGNMENT (1 << 21)

static void parse_attributes(struct lexer *lexer, struct ptx_variable *variable)
{
    lexer_expect(lexer, "(");
    for (int open = 1; open && lexer->kind != TOKEN_END; lexer_take(lexer)) {
        variable->managed |= lexer_at(lexer, ".managed");
        open += lexer_at(lexer, "(") - lexer_at(lexer, ")");
    }
}

static uint32_t parse_alignment(struct lexer *lexer)
{
    uint32_t alignment = parse_count(lexer);
    if (alignment == 0 || (alignment & (alignment - 1)) || alignment > MAX_ALIGNMENT)
        lexer_fail(lexer, "an alignment must be a power of two up to %d", MAX_ALIGNMENT);
    return alignment;
}

/* ".ptr.global.align 16" describes what a parameter points to, not the parameter. */
static void skip_pointee(struct lexer *lexer)
{
    if (space_named(lexer->text) != PTX_GENERIC)
        lexer_take(lexer);
    if (lexer_accept(lexer, ".align"))
        parse_alignment(lexer);
}

void parse_variable_type(struct lexer *lexer, struct ptx_variable *variable)
{
    uint32_t vector = 1;
    variable->line = lexer->line;
    variable->space = space_named(lexer->text);
    if (variable->space == PTX_GENERIC)
        lexer_expected(lexer, "a state space");
    lexer_take(lexer);
    while (lexer->kind == TOKEN_DOTTED) {
        if (lexer_accept(lexer, ".align"))
            variable->alignment = parse_alignment(lexer);
        else if (lexer_accept(lexer, ".attribute"))
            parse_attributes(lexer, variable);
        else if (lexer_accept(lexer, ".ptr"))
            skip_pointee(lexer);
        else if (vector_named(lexer->text))
            vector = vector_named(lexer_take(lexer));
        else if (type_named(lexer->text) != PTX_NONE)
            variable->type = type_named(lexer_take(lexer));
        else
            lexer_expected(lexer, "a type");
    }
    if (variable->type == PTX_NONE)
        lexer_expected(lexer, "a type");
    variable->size = (ptx_type_bits(variable->type) + 7) / 8 * vector;
    variable->alignment = max_u64(max_u64(variable->alignment, variable->size), 1);
    if (vector > 1)
        variable->dimensions[variable->dimension_count++] = vector;
}

static void grow(struct lexer *lexer, struct ptx_variable *variable, uint64_t factor)
{
    if (__builtin_mul_overflow(variable->size, factor, &variable->size) ||
        variable->size > PTX_MAX_VARIABLE_BYTES)
        lexer_fail(lexer, "'%.*s' is larger than 1 TiB", PTX_TEXT(variable->name));
}

static void skip_initializer(struct lexer *lexer)
{
    if (lexer_at(lexer, "{")) {
        lexer_skip_braces(lexer);
        return;
    }
    while (lexer->kind != TOKEN_END && !lexer_at(lexer, ";") && !lexer_at(lexer, ","))
        lexer_take(lexer);
}

/* The items in the outermost braces, which size an array declared with "[]". */
static uint64_t count_items(struct ptx_text initializer)
{
    struct ptx_error ignored;
    struct lexer lexer;
    lexer_start(&lexer, initializer, 1, &ignored);
    if (!lexer_accept(&lexer, "{") || lexer_at(&lexer, "}"))
        return 0;
    uint64_t count = 0;
    do {
        skip_initializer(&lexer);
        count++;
    } while (lexer_accept(&lexer, ","));
    return count;
}

void parse_variable_shape(struct lexer *lexer, struct ptx_variable *variable)
{
    uint64_t vector = variable->dimension_count ? variable->dimensions[0] : 0;
    bool unsized = false;
    variable->dimension_count = 0;
    while (lexer_accept(lexer, "[")) {
        if (variable->dimension_count + (vector != 0) == ARRAY_SIZE(variable->dimensions)) {
            lexer_fail(lexer, "'%.*s' has too many dimensions", PTX_TEXT(variable->name));
            return;
        }
        bool empty = variable->dimension_count == 0 && lexer_at(lexer, "]");
        uint64_t length = empty ? 1 : (uint64_t)parse_integer(lexer);
        unsized |= empty;
        variable->dimensions[variable->dimension_count++] = length;
        grow(lexer, variable, length);
        lexer_expect(lexer, "]");
    }
    if (vector)
        variable->dimensions[variable->dimension_count++] = vector;
    if (lexer_accept(lexer, "=")) {
        const char *start = lexer->text.start;
        skip_initializer(lexer);
        variable->initializer = lexer_span(lexer, start);
    }
    if (unsized) {
        variable->dimensions[0] =
            variable->initializer.length ? count_items(variable->initializer) : 0;
        grow(lexer, variable, variable->dimensions[0]);
    }
}

struct walk {
    struct lexer lexer;
    const struct ptx_variable *variable;
    int (*visit)(void *user, const struct ptx_datum *datum);
    void *user;
    int result;
};

static void parse_address(struct lexer *lexer, struct ptx_datum *datum)
{
    datum->symbol = lexer_expect_name(lexer);
    if (ptx_text_is(datum->symbol, "generic") && lexer_accept(lexer, "(")) {
        datum->symbol = lexer_expect_name(lexer);
        lexer_expect(lexer, ")");
    }
    datum->bits = parse_offset(lexer);
}

static bool at_symbol(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_NAME && !lexer_at(lexer, "WARP_SZ");
}

static void parse_datum(struct lexer *lexer, enum ptx_type type, struct ptx_datum *datum)
{
    if (at_symbol(lexer)) {
        parse_address(lexer, datum);
        return;
    }
    struct constant value = parse_constant(lexer);
    datum->bits = ptx_constant_bits(value.kind, value.bits, type);
    if (value.bits == 0 || !lexer_accept(lexer, "("))
        return;
    uint32_t shift = __builtin_ctzll(value.bits);
    if (at_symbol(lexer)) {
        parse_address(lexer, datum);
        datum->shift = shift;
    } else {
        datum->bits = (uint64_t)parse_integer(lexer) >> shift;
    }
    lexer_expect(lexer, ")");
}

/* Reads one value or one pair of braces into [offset, end), and returns where the next one goes. */
static uint64_t walk_item(struct walk *walk, uint32_t level, uint64_t offset, uint64_t end)
{
    struct lexer *lexer = &walk->lexer;
    const struct ptx_variable *variable = walk->variable;
    uint32_t element = (ptx_type_bits(variable->type) + 7) / 8;
    if (lexer_accept(lexer, "{") && lexer_descend(lexer)) {
        uint64_t span = element;
        for (uint32_t i = level; i < variable->dimension_count; i++)
            span *= variable->dimensions[i];
        end = offset + min_u64(span, end - offset);
        if (!lexer_at(lexer, "}"))
            do
                offset = walk_item(walk, level + 1, offset, end);
            while (lexer_accept(lexer, ","));
        lexer_expect(lexer, "}");
        lexer->depth--;
        return end;
    }
    struct ptx_datum datum = {.offset = offset, .size = min_u64(element, sizeof datum.bits)};
    parse_datum(lexer, variable->type, &datum);
    if (end - offset < element)
        lexer_fail(lexer, "too many initial values for '%.*s'", PTX_TEXT(variable->name));
    if (lexer->status)
        return end;
    walk->result = walk->visit(walk->user, &datum);
    if (walk->result)
        lexer_fail(lexer, "an initial value of '%.*s' cannot be used", PTX_TEXT(variable->name));
    return offset + element;
}

int ptx_initializer_walk(const struct ptx_variable *variable,
                         int (*visit)(void *user, const struct ptx_datum *datum), void *user,
                         struct ptx_error *error)
{
    if (variable->initializer.length == 0 || ptx_type_kind(variable->type) == PTX_KIND_OPAQUE)
        return 0;
    struct walk walk = {.variable = variable, .visit = visit, .user = user};
    lexer_start(&walk.lexer, variable->initializer, variable->line, error);
    walk_item(&walk, 0, 0, variable->size);
    if (walk.lexer.kind != TOKEN_END)
        lexer_expected(&walk.lexer, "';'");
    return walk.result ? walk.result : walk.lexer.status;
}
