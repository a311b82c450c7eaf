/* Loading and linking. */
#include "soft/engine/module.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "soft/engine/translate/translate.h"

#define FUNCTION_SPACING 16

int module_fail(struct exec_error *error, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

int module_fail_parse(struct exec_error *error, int status, const struct ptx_error *cause)
{
    if (status == -ENOMEM)
        return module_fail(error, status, "out of host memory while reading PTX");
    return module_fail(error, status,
                       "PTX line %u: %s. Check the text with ptxas, or build the program again",
                       cause->line, cause->message);
}

struct symbol *module_resolve(const struct exec_module *module, const struct unit *unit,
                              struct ptx_text name)
{
    struct symbol *own = names_find(&unit->symbols, name);
    return own ? own : names_find(&module->exported, name);
}

static enum ptx_linkage linkage_of(const struct symbol *symbol)
{
    return symbol->function ? symbol->function->linkage : symbol->variable->linkage;
}

/* Of two symbols with one name, the stronger one stands. */
static int strength(const struct symbol *symbol)
{
    if (!symbol->defined)
        return 0;
    return linkage_of(symbol) == PTX_WEAK ? 1 : 2;
}

static int add_symbol(struct exec_module *module, struct unit *unit, struct symbol symbol,
                      struct exec_error *error)
{
    struct ptx_text name = symbol.function ? symbol.function->name : symbol.variable->name;
    /* A bare prototype may stand for a visible function further on. */
    bool is_own = linkage_of(&symbol) == PTX_INTERNAL && symbol.defined;
    struct names *table = is_own ? &unit->symbols : &module->exported;
    bool scoped = symbol.variable && symbol.variable->scoped;
    struct symbol *kept = scoped ? NULL : names_find(table, name);
    if (kept && strength(kept) == 2 && strength(&symbol) == 2)
        return module_fail(error, -EINVAL, "PTX line %u: '%.*s' is defined twice. Remove one",
                           symbol.function ? symbol.function->line : symbol.variable->line,
                           PTX_TEXT(name));
    symbol.unit = unit;
    if (kept) {
        symbol.info = kept->info;
        if (strength(&symbol) > strength(kept))
            *kept = symbol;
        return 0;
    }
    symbol.info.name = stash_string(&module->stash, name.start, name.length);
    kept = stash_copy(&module->stash, &symbol, sizeof symbol);
    if (!kept || !symbol.info.name ||
        (scoped ? map_put(&unit->scoped, (uintptr_t)name.start, kept)
                : names_add(table, name, kept)))
        return -ENOMEM;
    module->symbols[module->symbol_count++] = kept;
    return 0;
}

static int add_symbols(struct exec_module *module, struct unit *unit, struct exec_error *error)
{
    const struct ptx_module *ptx = unit->ptx;
    int status = 0;
    for (size_t i = 0; i < ptx->function_count && !status; i++) {
        struct symbol symbol = {.function = &ptx->functions[i]};
        symbol.defined = symbol.function->body.length > 0;
        status = add_symbol(module, unit, symbol, error);
    }
    for (size_t i = 0; i < ptx->variable_count && !status; i++) {
        struct symbol symbol = {.variable = &ptx->variables[i]};
        symbol.defined = symbol.variable->linkage != PTX_EXTERN;
        status = add_symbol(module, unit, symbol, error);
    }
    for (size_t i = 0; i < ptx->file_count && !status; i++) {
        struct ptx_text name = ptx->files[i].name;
        char *copy = stash_string(&module->stash, name.start, name.length);
        status = copy ? map_put(&unit->files, ptx->files[i].index + UINT64_C(1), copy) : -ENOMEM;
    }
    return status;
}

static int scan_unit(struct unit *unit, const struct exec_source *source, struct exec_error *error)
{
    size_t length = strnlen(source->text, source->length);
    unit->text = malloc(length + 1);
    if (!unit->text)
        return -ENOMEM;
    memcpy(unit->text, source->text, length);
    unit->text[length] = '\0';
    struct ptx_error cause;
    int status = ptx_module_scan(unit->text, length, &unit->ptx, &cause);
    if (status)
        return module_fail_parse(error, status, &cause);
    if (unit->ptx->address_bits != 64)
        return module_fail(error, -ENOTSUP,
                           "the PTX has %u-bit addresses. Build it with .address_size 64",
                           unit->ptx->address_bits);
    return 0;
}

static uint32_t thread_bound(const uint32_t sizes[3])
{
    uint64_t product = 1;
    for (int i = 0; i < 3; i++)
        product = min_u64(product * sizes[i], EXEC_MAX_BLOCK_THREADS);
    return product ? product : EXEC_MAX_BLOCK_THREADS;
}

static int add_kernel(struct exec_module *module, struct symbol *symbol)
{
    const struct ptx_function *function = symbol->function;
    struct exec_kernel *kernel = stash_alloc(&module->stash, sizeof *kernel);
    struct exec_param *params = stash_alloc(&module->stash, function->param_count * sizeof *params);
    if (!kernel || !params)
        return -ENOMEM;
    for (uint32_t i = 0; i < function->param_count; i++)
        params[i] = (struct exec_param){function->params[i].offset, function->params[i].size};
    kernel->module = module;
    kernel->symbol = symbol;
    kernel->signature = (struct exec_signature){
        .name = symbol->info.name,
        .params = params,
        .param_count = function->param_count,
        .param_bytes = function->param_bytes,
        .max_threads =
            min_u64(thread_bound(function->max_threads), thread_bound(function->required_threads)),
    };
    memcpy(kernel->signature.required_threads, function->required_threads,
           sizeof function->required_threads);
    symbol->kernel = module->kernels[module->kernel_count++] = kernel;
    return 0;
}

static int load(struct exec_module *module, const struct exec_source *sources, size_t count,
                struct exec_error *error)
{
    module->units = stash_alloc(&module->stash, count * sizeof *module->units);
    if (!module->units)
        return -ENOMEM;
    size_t most = 0;
    for (size_t i = 0; i < count; i++) {
        struct unit *unit = &module->units[module->unit_count++];
        int status = scan_unit(unit, &sources[i], error);
        if (status)
            return status;
        most += unit->ptx->function_count + unit->ptx->variable_count;
    }
    module->symbols = stash_alloc(&module->stash, most * sizeof *module->symbols);
    module->variables = stash_alloc(&module->stash, most * sizeof *module->variables);
    module->kernels = stash_alloc(&module->stash, most * sizeof *module->kernels);
    int status = module->symbols && module->variables && module->kernels ? 0 : -ENOMEM;
    for (size_t i = 0; i < count && !status; i++)
        status = add_symbols(module, &module->units[i], error);
    for (size_t i = 0; i < module->symbol_count && !status; i++) {
        struct symbol *symbol = module->symbols[i];
        if (!symbol->function)
            continue;
        symbol->info.address = CODE_WINDOW + (i + 1) * FUNCTION_SPACING;
        if (symbol->function->is_kernel && symbol->defined)
            status = add_kernel(module, symbol);
    }
    return status ? status : module_lay_out(module, error);
}

int exec_module_load(const struct exec_source *sources, size_t count, struct exec_module **module,
                     struct exec_error *error)
{
    struct exec_module *loaded = calloc(1, sizeof *loaded);
    int status = -ENOMEM;
    if (loaded) {
        pthread_mutex_init(&loaded->translation_lock, NULL);
        status = load(loaded, sources, count, error);
    }
    if (status)
        exec_module_free(loaded);
    else
        *module = loaded;
    return status == -ENOMEM ? module_fail_parse(error, status, NULL) : status;
}

void exec_module_free(struct exec_module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < module->kernel_count; i++) {
        program_free(module->kernels[i]->programs[false]);
        program_free(module->kernels[i]->programs[true]);
    }
    for (size_t i = 0; i < module->unit_count; i++) {
        struct unit *unit = &module->units[i];
        names_clear(&unit->symbols);
        map_clear(&unit->scoped);
        map_clear(&unit->files);
        ptx_module_free(unit->ptx);
        free(unit->text);
    }
    names_clear(&module->exported);
    stash_clear(&module->stash);
    pthread_mutex_destroy(&module->translation_lock);
    free(module);
}

unsigned exec_module_target(const struct exec_module *module)
{
    unsigned target = 0;
    for (size_t i = 0; i < module->unit_count; i++)
        target = max_u64(target, module->units[i].ptx->target);
    return target;
}

/* The host also sees what a source defines for itself alone. */
static const struct symbol *find_definition(const struct exec_module *module, const char *name)
{
    struct ptx_text text = {name, strnlen(name, PTX_MAX_TEXT)};
    const struct symbol *symbol = names_find(&module->exported, text);
    for (size_t i = 0; i < module->unit_count && !(symbol && symbol->defined); i++)
        symbol = names_find(&module->units[i].symbols, text);
    return symbol && symbol->defined ? symbol : NULL;
}

const struct exec_variable *exec_module_find_variable(const struct exec_module *module,
                                                      const char *name)
{
    const struct symbol *symbol = find_definition(module, name);
    return symbol && symbol_is_in_segment(symbol) ? &symbol->info : NULL;
}

struct exec_kernel *exec_module_find_kernel(const struct exec_module *module, const char *name)
{
    const struct symbol *symbol = find_definition(module, name);
    return symbol ? symbol->kernel : NULL;
}

struct exec_kernel *exec_module_kernel_at(const struct exec_module *module, uint64_t address)
{
    uint64_t index = (address - CODE_WINDOW) / FUNCTION_SPACING - 1;
    const struct symbol *symbol = index < module->symbol_count ? module->symbols[index] : NULL;
    return symbol && symbol->info.address == address ? symbol->kernel : NULL;
}

void exec_module_supply(struct exec_module *module, exec_supplier *supplier)
{
    module->supplier = supplier;
}

size_t exec_module_kernel_count(const struct exec_module *module)
{
    return module->kernel_count;
}

struct exec_kernel *exec_module_kernel(const struct exec_module *module, size_t index)
{
    return module->kernels[index];
}
