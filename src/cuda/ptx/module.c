/* The scan of what stands outside function bodies. */
#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "cuda/ptx/grammar.h"
#include "cuda/ptx/stash.h"

struct scan {
    struct ptx_module module; /* first, so that the module's address frees all of this */
    struct stash stash;
    struct lexer lexer;
    size_t function_capacity, variable_capacity, file_capacity;
    struct ptx_variable *list; /* the parameters being read */
    size_t list_capacity;
};

static void scan_version(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    const char *digits = lexer->text.start;
    uint32_t length = lexer->text.length;
    if (lexer->kind != TOKEN_NUMBER || length < 3 || length > 4 || digits[length - 2] != '.') {
        lexer_expected(lexer, "a version such as 8.0");
        return;
    }
    for (uint32_t i = 0; i < length; i++)
        if (digits[i] != '.')
            scan->module.version = scan->module.version * 10 + (digits[i] - '0');
    lexer_take(lexer);
}

static void scan_target(struct scan *scan)
{
    do {
        struct ptx_text name = lexer_expect_name(&scan->lexer);
        const char *end = name.start + name.length, *at = memchr(name.start, '_', name.length);
        if (!at || at + 1 == end || at[1] < '0' || at[1] > '9')
            continue;
        scan->module.target = 0;
        for (at++; at < end && *at >= '0' && *at <= '9'; at++)
            scan->module.target = scan->module.target * 10 + (*at - '0');
        scan->module.target_suffix = at < end ? *at : 0;
    } while (lexer_accept(&scan->lexer, ","));
}

static void scan_header(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    if (lexer_expect(lexer, ".version"))
        scan_version(scan);
    if (lexer_expect(lexer, ".target"))
        scan_target(scan);
    /* Before the directive existed, addresses were as wide as the host's. */
    uint32_t implied = scan->module.version < 23 ? 64 : 32;
    scan->module.address_bits = lexer_accept(lexer, ".address_size") ? parse_count(lexer) : implied;
    scan->module.header = lexer_span(lexer, scan->module.text.start);
}

static void scan_file(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    struct ptx_module *module = &scan->module;
    uint32_t index = parse_count(lexer);
    if (lexer->kind != TOKEN_STRING) {
        lexer_expected(lexer, "a file name");
        return;
    }
    struct ptx_text quoted = lexer_take(lexer);
    while (lexer_accept(lexer, ","))
        lexer_take(lexer);
    if (ARRAY_RESERVE(module->files, scan->file_capacity, module->file_count + 1))
        lexer_no_memory(lexer);
    else
        module->files[module->file_count++] =
            (struct ptx_file){index, {quoted.start + 1, quoted.length - 2}};
}

static void add_variable(struct scan *scan, struct ptx_variable variable)
{
    struct ptx_module *module = &scan->module;
    if (ARRAY_RESERVE(module->variables, scan->variable_capacity, module->variable_count + 1))
        lexer_no_memory(&scan->lexer);
    else
        module->variables[module->variable_count++] = variable;
}

static void scan_variables(struct scan *scan, enum ptx_linkage linkage)
{
    struct lexer *lexer = &scan->lexer;
    struct ptx_variable common = {.linkage = linkage};
    parse_variable_type(lexer, &common);
    do {
        struct ptx_variable variable = common;
        variable.name = lexer_expect_name(lexer);
        parse_variable_shape(lexer, &variable);
        add_variable(scan, variable);
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

/* After "(": reads through ")", and returns the bytes of the packed list. */
static uint32_t scan_params(struct scan *scan, uint64_t limit, struct ptx_variable **params,
                            uint32_t *count)
{
    struct lexer *lexer = &scan->lexer;
    uint64_t bytes = 0;
    for (bool more = !lexer_at(lexer, ")"); more; more = lexer_accept(lexer, ",")) {
        struct ptx_variable param = {0};
        parse_variable_type(lexer, &param);
        param.name = lexer_expect_name(lexer);
        parse_variable_shape(lexer, &param);
        if (param.space != PTX_PARAM && param.space != PTX_REG)
            lexer_fail(lexer, "a parameter must be .param or .reg");
        if (lexer->status)
            return 0;
        param.offset = align_up(bytes, param.alignment);
        bytes = param.offset + param.size;
        if (bytes > limit)
            return lexer_fail(lexer, "the parameters take more than %u bytes", (unsigned)limit);
        if (ARRAY_RESERVE(scan->list, scan->list_capacity, *count + 1))
            return lexer_no_memory(lexer);
        scan->list[(*count)++] = param;
    }
    *params = stash_copy(&scan->stash, scan->list, *count * sizeof **params);
    if (!*params)
        lexer_no_memory(lexer);
    lexer_expect(lexer, ")");
    return bytes;
}

static void scan_triple(struct lexer *lexer, uint32_t triple[3])
{
    triple[0] = parse_count(lexer);
    for (int i = 1; i < 3; i++)
        triple[i] = lexer_accept(lexer, ",") ? parse_count(lexer) : 1;
}

static bool scan_tuning(struct lexer *lexer, struct ptx_function *function)
{
    if (lexer_accept(lexer, ".maxntid"))
        scan_triple(lexer, function->max_threads);
    else if (lexer_accept(lexer, ".reqntid"))
        scan_triple(lexer, function->required_threads);
    else if (lexer_accept(lexer, ".reqnctapercluster"))
        scan_triple(lexer, function->cluster);
    else if (lexer_accept(lexer, ".minnctapersm") || lexer_accept(lexer, ".maxnctapersm"))
        function->min_blocks = parse_count(lexer);
    else if (lexer_accept(lexer, ".maxnreg"))
        function->max_registers = parse_count(lexer);
    else if (lexer_accept(lexer, ".maxclusterrank") || lexer_accept(lexer, ".abi_preserve") ||
             lexer_accept(lexer, ".abi_preserve_control"))
        parse_count(lexer);
    else if (lexer_accept(lexer, ".pragma"))
        lexer_skip_statement(lexer);
    else
        return lexer_accept(lexer, ".noreturn") || lexer_accept(lexer, ".explicitcluster") ||
               lexer_accept(lexer, ".blocksareclusters");
    return true;
}

static void add_function(struct scan *scan, struct ptx_function function)
{
    struct ptx_module *module = &scan->module;
    if (ARRAY_RESERVE(module->functions, scan->function_capacity, module->function_count + 1))
        lexer_no_memory(&scan->lexer);
    else
        module->functions[module->function_count++] = function;
}

/* They need memory when the module is loaded. A body that does not parse fails when it is used. */
static void scan_scoped_variables(struct scan *scan, const struct ptx_function *function)
{
    struct ptx_body *body;
    struct ptx_error ignored;
    if (ptx_body_parse(function, &body, &ignored))
        return;
    for (size_t i = 0; i < body->variable_count; i++) {
        struct ptx_variable variable = body->variables[i];
        variable.scoped = variable.space == PTX_GLOBAL || variable.space == PTX_CONST;
        if (variable.scoped)
            add_variable(scan, variable);
    }
    ptx_body_free(body);
}

static void scan_function(struct scan *scan, enum ptx_linkage linkage, const char *start)
{
    struct lexer *lexer = &scan->lexer;
    struct ptx_function function = {.linkage = linkage, .line = lexer->line};
    function.is_kernel = ptx_text_is(lexer_take(lexer), ".entry");
    uint64_t limit = function.is_kernel ? PTX_MAX_PARAM_BYTES : PTX_MAX_CALL_BYTES;
    if (!function.is_kernel && lexer_accept(lexer, "("))
        scan_params(scan, limit, &function.results, &function.result_count);
    function.name = lexer_expect_name(lexer);
    if (lexer_accept(lexer, "(")) {
        const char *list = lexer->previous_end;
        function.param_bytes = scan_params(scan, limit, &function.params, &function.param_count);
        function.param_list = lexer_span(lexer, list);
        function.param_list.length -= function.param_list.length > 0;
    }
    while (scan_tuning(lexer, &function))
        continue;
    if (lexer_at(lexer, "{")) {
        const char *body = lexer->text.start;
        function.body_line = lexer->line;
        bool declares_data = lexer_skip_braces(lexer);
        function.body = lexer_span(lexer, body);
        if (declares_data && !lexer->status)
            scan_scoped_variables(scan, &function);
    } else if (!lexer_accept(lexer, ";") && lexer->kind != TOKEN_DOTTED) {
        lexer_expected(lexer, "'{' or ';'");
    }
    function.source = lexer_span(lexer, start);
    add_function(scan, function);
}

static const struct ptx_function *last_function(const struct ptx_module *module,
                                                struct ptx_text name)
{
    for (size_t i = module->function_count; i--;) {
        const struct ptx_function *function = &module->functions[i];
        if (function->name.length == name.length &&
            memcmp(function->name.start, name.start, name.length) == 0)
            return function;
    }
    return NULL;
}

/* An alias is listed as a second function with the same body. */
static void scan_alias(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    struct ptx_text name = lexer_expect_name(lexer);
    lexer_expect(lexer, ",");
    const struct ptx_function *target = last_function(&scan->module, lexer_expect_name(lexer));
    const struct ptx_function *declared = last_function(&scan->module, name);
    if (!target || !declared) {
        lexer_fail(lexer, ".alias needs two functions that are declared before it");
        return;
    }
    struct ptx_function alias = *target;
    alias.name = name;
    alias.linkage = declared->linkage;
    add_function(scan, alias);
    lexer_expect(lexer, ";");
}

static void scan_section(struct lexer *lexer)
{
    lexer_take(lexer);
    if (lexer_at(lexer, "{"))
        lexer_skip_braces(lexer);
    else
        lexer_expected(lexer, "'{'");
}

static enum ptx_linkage scan_linkage(struct lexer *lexer)
{
    if (lexer_accept(lexer, ".visible"))
        return PTX_VISIBLE;
    if (lexer_accept(lexer, ".weak") || lexer_accept(lexer, ".common"))
        return PTX_WEAK;
    return lexer_accept(lexer, ".extern") ? PTX_EXTERN : PTX_INTERNAL;
}

static void scan_statement(struct scan *scan)
{
    struct lexer *lexer = &scan->lexer;
    const char *start = lexer->text.start;
    enum ptx_linkage linkage = scan_linkage(lexer);
    if (lexer_at(lexer, ".entry") || lexer_at(lexer, ".func"))
        scan_function(scan, linkage, start);
    else if (space_named(lexer->text) != PTX_GENERIC)
        scan_variables(scan, linkage);
    else if (lexer_accept(lexer, ".file"))
        scan_file(scan);
    else if (lexer_accept(lexer, ".section"))
        scan_section(lexer);
    else if (lexer_accept(lexer, ".alias"))
        scan_alias(scan);
    else if (lexer_accept(lexer, ".pragma"))
        lexer_skip_statement(lexer);
    else if (!lexer_accept(lexer, ";"))
        lexer_expected(lexer, "a function, a variable or a directive");
}

int ptx_module_scan(const char *text, size_t length, struct ptx_module **module,
                    struct ptx_error *error)
{
    length = strnlen(text, length);
    if (length > PTX_MAX_TEXT) {
        *error = (struct ptx_error){1, "the text is longer than 1 GiB"};
        return -EINVAL;
    }
    struct scan *scan = calloc(1, sizeof *scan);
    if (!scan) {
        *error = (struct ptx_error){1, "out of memory"};
        return -ENOMEM;
    }
    scan->module.text = (struct ptx_text){text, length};
    lexer_start(&scan->lexer, scan->module.text, 1, error);
    scan_header(scan);
    while (scan->lexer.kind != TOKEN_END)
        scan_statement(scan);
    free(scan->list);

    int status = scan->lexer.status;
    if (status)
        ptx_module_free(&scan->module);
    else
        *module = &scan->module;
    return status;
}

void ptx_module_free(struct ptx_module *module)
{
    if (!module)
        return;
    struct scan *scan = CONTAINER_OF(module, struct scan, module);
    free(module->functions);
    free(module->variables);
    free(module->files);
    stash_clear(&scan->stash);
    free(scan);
}

struct ptx_text ptx_module_file(const struct ptx_module *module, uint32_t index)
{
    for (size_t i = 0; i < module->file_count; i++)
        if (module->files[i].index == index)
            return module->files[i].name;
    return (struct ptx_text){"", 0};
}
