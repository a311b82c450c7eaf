/* Finds what to change in a module, from its tokens alone. */
#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "check/rewrite/plan.h"
#include "cuda/ptx/lexer.h"

#define NO_LOCATION UINT32_MAX
/* How far back the place that a function was inlined at is looked for. */
#define INLINING_REACH 4096
#define ACCESS_SIZE_MAX 64

/* A .loc directive. */
struct location {
    uint32_t file, line, column;
    uint32_t inlined_at;
};

struct file {
    uint32_t number;
    struct ptx_text name;
};

struct scan {
    struct lexer lexer;
    struct plan *plan;
    struct location *locations;
    size_t location_count, location_capacity;
    struct file *files;
    size_t file_count, file_capacity;
    /* The function that the scan is in. Until the end, `line` is an index of a location. */
    struct rewrite_site site;
    bool unsupported;
};

#define APPEND(scan, owner, name, item)                                                            \
    (ARRAY_RESERVE((owner)->name##s, (owner)->name##_capacity, (owner)->name##_count + 1)          \
         ? (void)lexer_no_memory(&(scan)->lexer)                                                   \
         : (void)((owner)->name##s[(owner)->name##_count++] = (item)))

static void refuse(struct scan *scan, const char *what)
{
    scan->unsupported = !scan->lexer.status;
    lexer_fail(&scan->lexer, "it has %s", what);
}

static bool starts_with(struct ptx_text text, const char *prefix)
{
    return text.length >= strlen(prefix) && !memcmp(text.start, prefix, strlen(prefix));
}

static bool contains(struct ptx_text text, const char *part)
{
    return text.length && memmem(text.start, text.length, part, strlen(part));
}

static bool is_one_of(struct ptx_text text, const char *const *words)
{
    while (*words && !ptx_text_is(text, *words))
        words++;
    return *words;
}

#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static uint64_t take_number(struct lexer *lexer)
{
    char digits[32] = "";
    if (lexer->kind != TOKEN_NUMBER)
        lexer_expected(lexer, "a number");
    struct ptx_text text = lexer_take(lexer);
    memcpy(digits, text.start, min_u64(text.length, sizeof digits - 1));
    return strtoull(digits, NULL, 0);
}

/* The bytes of a type such as .f16x2, the length of a vector such as .v4, or else 1. */
static uint64_t size_factor(struct ptx_text modifier, bool *is_type)
{
    static const struct {
        const char *name;
        unsigned factor;
    } factors[] = {
        {".b8", 1},  {".s8", 1},   {".u8", 1},    {".b16", 2},    {".s16", 2}, {".u16", 2},
        {".f16", 2}, {".bf16", 2}, {".b32", 4},   {".s32", 4},    {".u32", 4}, {".f32", 4},
        {".b64", 8}, {".s64", 8},  {".f16x2", 4}, {".bf16x2", 4}, {".u64", 8}, {".f64", 8},
        {".v2", 2},  {".v4", 4},   {".v8", 8},    {".b128", 16},
    };
    for (size_t i = 0; i < ARRAY_SIZE(factors); i++) {
        if (ptx_text_is(modifier, factors[i].name)) {
            *is_type |= modifier.start[1] != 'v';
            return factors[i].factor;
        }
    }
    return 1;
}

static void skip_line(struct lexer *lexer, uint32_t line)
{
    while (lexer->kind != TOKEN_END && lexer->line == line)
        lexer_take(lexer);
}

static void skip_parentheses(struct lexer *lexer)
{
    for (size_t open = 0; lexer->kind != TOKEN_END && (open || lexer_at(lexer, "("));) {
        open += lexer_at(lexer, "(") - lexer_at(lexer, ")");
        lexer_take(lexer);
        if (!open)
            return;
    }
}

static void insert_here(struct scan *scan, enum edit_kind kind)
{
    struct edit edit = {.kind = kind, .text = {scan->lexer.previous_end, 0}};
    APPEND(scan, scan->plan, edit, edit);
}

static struct location take_location(struct lexer *lexer)
{
    struct location location = {.inlined_at = NO_LOCATION};
    location.file = take_number(lexer);
    location.line = take_number(lexer);
    location.column = take_number(lexer);
    return location;
}

static uint32_t find_location(struct scan *scan, struct location wanted)
{
    for (size_t back = 1; back <= min_u64(scan->location_count, INLINING_REACH); back++) {
        const struct location *other = &scan->locations[scan->location_count - back];
        if (other->file == wanted.file && other->line == wanted.line &&
            other->column == wanted.column)
            return scan->location_count - back;
    }
    APPEND(scan, scan, location, wanted);
    return scan->location_count - 1;
}

static void scan_location(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    struct location location = take_location(lexer);
    while (lexer_accept(lexer, ",")) {
        if (lexer_accept(lexer, "inlined_at")) {
            location.inlined_at = find_location(scan, take_location(lexer));
        } else if (lexer_expect(lexer, "function_name")) {
            lexer_take(lexer);
            if (lexer_accept(lexer, "+"))
                take_number(lexer);
        }
    }
    scan->site.line = scan->location_count;
    APPEND(scan, scan, location, location);
}

/* At "[". */
static void take_address(struct lexer *lexer, struct edit *edit)
{
    const char *start = lexer_take(lexer).start;
    edit->base = lexer->kind == TOKEN_NAME ? lexer_take(lexer) : (struct ptx_text){0};
    if (edit->base.length)
        lexer_accept(lexer, "+");
    const char *offset = lexer->text.start;
    while (lexer->kind != TOKEN_END && !lexer_at(lexer, "]"))
        lexer_take(lexer);
    edit->offset = lexer_span(lexer, offset);
    lexer_expect(lexer, "]");
    edit->address = lexer_span(lexer, start);
}

struct modifiers {
    uint64_t size;
    bool has_type, is_global, is_elsewhere, is_async, is_bulk;
};

static struct modifiers take_modifiers(struct lexer *lexer)
{
    struct modifiers found = {.size = 1};
    while (lexer->kind == TOKEN_DOTTED) {
        struct ptx_text word = lexer_take(lexer);
        found.size = min_u64(found.size * size_factor(word, &found.has_type), UINT32_MAX);
        found.is_global |= ptx_text_is(word, ".global");
        found.is_elsewhere |= starts_with(word, ".shared") || starts_with(word, ".param") ||
                              IS_ONE_OF(word, ".local", ".const");
        found.is_async |= ptx_text_is(word, ".async");
        found.is_bulk |= ptx_text_is(word, ".bulk");
    }
    return found;
}

/* After cp.async's source: its size, or 0 where a further operand says how much is really read. */
static uint64_t take_copy_size(struct lexer *lexer)
{
    if (!lexer_accept(lexer, ",") || lexer->kind != TOKEN_NUMBER)
        return 0;
    uint64_t size = take_number(lexer);
    if (!lexer_accept(lexer, ","))
        return size;
    return lexer->kind == TOKEN_NUMBER && take_number(lexer) == size ? size : 0;
}

/* `edit` has the start of the statement and its guard. */
static void scan_access(struct scan *scan, struct ptx_text opcode, struct edit edit)
{
    struct lexer *lexer = &scan->lexer;
    struct rewrite_site site = scan->site;
    site.ptx_line = lexer->line;
    site.operation = ptx_text_is(opcode, "st")          ? OBSERVED_WRITE
                     : IS_ONE_OF(opcode, "atom", "red") ? OBSERVED_ATOMIC
                                                        : OBSERVED_READ;
    struct modifiers modifiers = take_modifiers(lexer);
    bool is_copy = ptx_text_is(opcode, "cp");
    bool wanted = is_copy ? modifiers.is_global && modifiers.is_async
                          : modifiers.has_type && !modifiers.is_elsewhere && !modifiers.is_async;
    /* A copy's first address is the shared one. */
    for (int left = wanted ? 1 + is_copy : 0; left && lexer->kind != TOKEN_END;) {
        if (lexer_at(lexer, ";"))
            lexer_expected(lexer, "an address");
        else if (lexer_at(lexer, "[") && left--)
            take_address(lexer, &edit);
        else
            lexer_take(lexer);
    }
    uint64_t size = wanted && is_copy ? take_copy_size(lexer) : modifiers.size;
    lexer_skip_statement(lexer);
    edit.is_generic = !modifiers.is_global;
    /* A generic access through a name may mean a variable of any space. */
    bool by_name = edit.is_generic && edit.base.length && edit.base.start[0] != '%';
    if (!wanted || modifiers.is_bulk || by_name || !size || size > ACCESS_SIZE_MAX)
        return;
    site.size = size;
    edit.text = lexer_span(lexer, edit.text.start);
    APPEND(scan, scan->plan, edit, edit);
    APPEND(scan, scan->plan, site, site);
}

static void scan_other_instruction(struct scan *scan, struct ptx_text opcode)
{
    struct lexer *lexer = &scan->lexer;
    struct plan *plan = scan->plan;
    bool is_call = ptx_text_is(opcode, "call"), converts = ptx_text_is(opcode, "cvta");
    while (lexer->kind != TOKEN_END && !lexer_accept(lexer, ";")) {
        struct edit edit = {.kind = EDIT_MALLOC, .text = lexer_take(lexer)};
        plan->uses_workspace |= starts_with(edit.text, "%envreg");
        plan->addresses_parameters |= converts && starts_with(edit.text, ".param");
        if (is_call && ptx_text_is(edit.text, "malloc")) {
            plan->calls_malloc = true;
            APPEND(scan, plan, edit, edit);
        }
    }
}

static void scan_statement(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    struct edit edit = {.kind = EDIT_ACCESS, .text = lexer->text};
    if (lexer_accept(lexer, ".loc")) {
        scan_location(scan);
        return;
    }
    if (lexer_at(lexer, ".global") || lexer_at(lexer, ".const"))
        refuse(scan, "a global variable inside a function");
    if (lexer->kind == TOKEN_DOTTED) {
        lexer_skip_statement(lexer);
        return;
    }
    if (lexer_accept(lexer, "@")) {
        lexer_accept(lexer, "!");
        lexer_expect_name(lexer);
        edit.guard = lexer_span(lexer, edit.text.start);
    }
    struct ptx_text word = lexer_expect_name(lexer);
    if (lexer_accept(lexer, ":"))
        return;
    if (IS_ONE_OF(word, "ld", "ldu", "st", "atom", "red", "cp"))
        scan_access(scan, word, edit);
    else
        scan_other_instruction(scan, word);
}

static void scan_body(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    for (size_t open = 1; open && !lexer->status;) {
        if (lexer_accept(lexer, "{"))
            open++;
        else if (lexer_accept(lexer, "}"))
            open--;
        else
            scan_statement(scan);
    }
}

static void scan_function(struct scan *scan, bool is_kernel, bool is_extern)
{
    struct lexer *lexer = &scan->lexer;
    if (lexer_accept(lexer, ".attribute"))
        skip_parentheses(lexer);
    skip_parentheses(lexer);
    struct ptx_text name = lexer_expect_name(lexer);
    if (is_extern && (contains(name, "device_malloc") || contains(name, "GetParameterBuffer")))
        refuse(scan, "a call to a device allocator other than malloc");
    skip_parentheses(lexer);
    bool is_bounded = false;
    while (lexer->kind != TOKEN_END && !lexer_at(lexer, "{") && !lexer_at(lexer, ";")) {
        is_bounded |= IS_ONE_OF(lexer->text, ".maxntid", ".reqntid", ".maxnreg");
        if (lexer_accept(lexer, ".pragma"))
            lexer_skip_statement(lexer);
        else
            lexer_take(lexer);
    }
    if (lexer_accept(lexer, ";"))
        return;
    if (is_kernel && !is_bounded)
        insert_here(scan, EDIT_REGISTER_LIMIT);
    scan->site =
        (struct rewrite_site){.function = name, .in_kernel = is_kernel, .line = NO_LOCATION};
    if (lexer_expect(lexer, "{"))
        scan_body(scan);
}

/* Moves to the "," or ";" after an initialiser, and returns how many values it has. */
static uint64_t skip_initialiser(struct lexer *lexer)
{
    uint64_t values = 1;
    for (size_t open = 0; lexer->kind != TOKEN_END && !lexer_at(lexer, ";"); lexer_take(lexer)) {
        if (!open && lexer_at(lexer, ","))
            break;
        open += lexer_at(lexer, "{") - lexer_at(lexer, "}");
        values += lexer_at(lexer, ",");
    }
    return values;
}

static void scan_variables(struct scan *scan, bool is_constant)
{
    struct lexer *lexer = &scan->lexer;
    uint64_t element = 1;
    bool has_type = false;
    while (lexer->kind == TOKEN_DOTTED || lexer->kind == TOKEN_NUMBER) {
        element *= size_factor(lexer_take(lexer), &has_type);
        skip_parentheses(lexer);
    }
    /* Without a type it is a texture, a surface or a sampler. */
    for (bool more = has_type; more; more = lexer_accept(lexer, ",")) {
        struct plan_variable variable = {lexer_expect_name(lexer), element, is_constant};
        bool is_open = false;
        while (lexer_accept(lexer, "[")) {
            is_open |= lexer_at(lexer, "]");
            variable.size *= lexer_at(lexer, "]") ? 1 : take_number(lexer);
            lexer_expect(lexer, "]");
        }
        uint64_t values = lexer_accept(lexer, "=") ? skip_initialiser(lexer) : 1;
        if (is_open)
            variable.size = element * values;
        APPEND(scan, scan->plan, variable, variable);
    }
    lexer_skip_statement(lexer);
}

static void scan_file(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    struct file file = {.number = take_number(lexer)};
    uint32_t line = lexer->line;
    if (lexer->kind == TOKEN_STRING)
        file.name = (struct ptx_text){lexer->text.start + 1, lexer->text.length - 2};
    APPEND(scan, scan, file, file);
    skip_line(lexer, line);
}

static void scan_header(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    lexer_expect(lexer, ".version");
    take_number(lexer);
    lexer_expect(lexer, ".target");
    do
        lexer_expect_name(lexer);
    while (lexer_accept(lexer, ","));
    if (!lexer_accept(lexer, ".address_size") || take_number(lexer) != 64)
        refuse(scan, "addresses that are not 64 bits wide");
    insert_here(scan, EDIT_DECLARATIONS);
}

static void scan_declaration(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    bool is_extern = lexer_at(lexer, ".extern");
    if (is_extern || IS_ONE_OF(lexer->text, ".visible", ".weak", ".common"))
        lexer_take(lexer);
    struct ptx_text word = lexer_take(lexer);
    if (IS_ONE_OF(word, ".entry", ".func")) {
        scan_function(scan, ptx_text_is(word, ".entry"), is_extern);
    } else if (IS_ONE_OF(word, ".global", ".const") && !is_extern) {
        scan_variables(scan, ptx_text_is(word, ".const"));
    } else if (ptx_text_is(word, ".file")) {
        scan_file(scan);
    } else if (ptx_text_is(word, ".section")) {
        lexer_take(lexer);
        if (lexer_at(lexer, "{"))
            lexer_skip_braces(lexer);
    } else {
        lexer_skip_statement(lexer);
    }
}

static struct ptx_text file_name(const struct scan *scan, uint32_t number)
{
    for (size_t i = 0; i < scan->file_count; i++)
        if (scan->files[i].number == number)
            return scan->files[i].name;
    return (struct ptx_text){0};
}

static bool is_toolkit_header(struct ptx_text path)
{
    return contains(path, "/include/") &&
           (contains(path, "/cuda") || contains(path, "/nvidia/") || contains(path, "/targets/"));
}

/* An access inside atomicAdd or __ldg is put down to the line that calls it. */
static void resolve_line(const struct scan *scan, struct rewrite_site *site)
{
    uint32_t index = site->line;
    site->line = 0;
    while (index < scan->location_count) {
        const struct location *location = &scan->locations[index];
        site->file = file_name(scan, location->file);
        site->line = location->line;
        index = is_toolkit_header(site->file) ? location->inlined_at : NO_LOCATION;
    }
}

int plan_scan(struct ptx_text source, struct plan *plan, struct ptx_error *error)
{
    struct scan scan = {.plan = plan};
    lexer_start(&scan.lexer, source, 1, error);
    scan_header(&scan);
    while (scan.lexer.kind != TOKEN_END)
        scan_declaration(&scan);
    for (size_t i = 0; i < plan->site_count && !scan.lexer.status; i++)
        resolve_line(&scan, &plan->sites[i]);
    free(scan.locations);
    free(scan.files);
    return scan.unsupported ? -ENOTSUP : scan.lexer.status;
}
