/* A program: the kernel, and in turn each function that it can reach. */
#include "soft/engine/translate/translate.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "soft/engine/translate/builder.h"

#define MIN_SHARED_ALIGNMENT 16

static struct function *request(struct translation *translation, const struct symbol *symbol)
{
    struct program *program = translation->program;
    struct function *function = map_get(&program->functions, symbol->info.address);
    if (function)
        return function;
    function = stash_alloc(&program->stash, sizeof *function);
    size_t count = translation->pending_count + 1;
    if (!function || ARRAY_RESERVE(translation->pending, translation->pending_capacity, count))
        return NULL;
    /* A kernel is not listed, so that it cannot be called. */
    if (!symbol->function->is_kernel &&
        map_put(&program->functions, symbol->info.address, function))
        return NULL;
    function->name = symbol->info.name;
    translation->pending[translation->pending_count++] =
        (struct pending_function){symbol, function};
    return function;
}

struct function *function_for(struct builder *b, const struct symbol *symbol)
{
    struct function *function = request(b->translation, symbol);
    if (!function)
        no_memory(b);
    return function;
}

uint32_t allocate_local(struct builder *b, uint64_t size, uint32_t alignment)
{
    struct function *function = b->function;
    alignment = max_u64(alignment, sizeof(uint32_t));
    uint64_t offset = align_up(function->local_bytes, alignment);
    if (offset + size > EXEC_MAX_LOCAL_BYTES)
        return invalid(b, "a thread needs more than 512 KiB of local memory. Use smaller arrays");
    function->local_bytes = align_up(offset + size, sizeof(uint32_t));
    function->local_alignment = max_u64(function->local_alignment, alignment);
    return offset;
}

uint32_t allocate_shared(struct builder *b, const struct ptx_variable *variable)
{
    struct program *program = b->translation->program;
    uint64_t offset = align_up(program->shared_bytes, variable->alignment);
    if (offset + variable->size > EXEC_MAX_SHARED_BYTES)
        return invalid(b, "a block needs more than 256 KiB of shared memory. Use smaller arrays");
    program->shared_bytes = offset + variable->size;
    return offset;
}

static void release(struct builder *b)
{
    for (size_t i = 0; i < ARRAY_SIZE(b->constants); i++)
        map_clear(&b->constants[i]);
    free(b->values);
    free(b->nodes);
    free(b->mentions);
    free(b->tables);
    free(b->registers);
    free(b->register_uses);
    free(b->variable_bases);
    ptx_body_free(b->body);
}

static int translate_function(struct translation *translation, struct pending_function pending)
{
    static void (*const passes[])(struct builder *) = {lower_body, order_blocks, simplify,
                                                       assemble};
    struct builder b = {
        .translation = translation,
        .symbol = pending.symbol,
        .function = pending.function,
        .is_kernel = pending.symbol->function->is_kernel,
    };
    struct ptx_error cause;
    int status = ptx_body_parse(pending.symbol->function, &b.body, &cause);
    if (status)
        return module_fail_parse(translation->error, status, &cause);
    new_value(&b, WIDTH_NONE);
    for (size_t i = 0; i < ARRAY_SIZE(passes) && !b.status; i++)
        passes[i](&b);
    release(&b);
    return b.status;
}

/*
 * A pointer may lead to any function of the module. One that we cannot translate is an error only
 * if it is called.
 */
static int translate_the_rest(struct translation *translation)
{
    const struct exec_module *module = translation->module;
    size_t first = translation->pending_count;
    for (size_t i = 0; i < module->symbol_count; i++) {
        const struct symbol *symbol = module->symbols[i];
        if (symbol->function && symbol->defined && !symbol->kernel && !request(translation, symbol))
            return -ENOMEM;
    }
    for (size_t i = first; i < translation->pending_count; i++) {
        struct function *function = translation->pending[i].function;
        int status = translate_function(translation, translation->pending[i]);
        const char *message = translation->error->message;
        if (status)
            function->failure =
                stash_string(&translation->program->stash, message, strlen(message));
        if (status == -ENOMEM || (status && !function->failure))
            return -ENOMEM;
    }
    return 0;
}

static int translate_all(struct translation *translation, const struct exec_kernel *kernel)
{
    struct program *program = translation->program;
    program->kernel = request(translation, kernel->symbol);
    if (!program->kernel || ARRAY_RESERVE(program->sites, program->site_capacity, 1))
        return -ENOMEM;
    program->sites[program->site_count++] = (struct exec_site){.function = program->kernel->name};
    int status = 0;
    for (size_t i = 0; i < translation->pending_count && !status; i++)
        status = translate_function(translation, translation->pending[i]);
    for (size_t i = 1; i < translation->pending_count; i++)
        program->callee_bytes =
            max_u64(program->callee_bytes, translation->pending[i].function->declared_local_bytes);
    if (!status && translation->calls_indirectly)
        status = translate_the_rest(translation);
    program->dynamic_shared_offset =
        align_up(program->shared_bytes,
                 max_u64(translation->dynamic_shared_alignment, MIN_SHARED_ALIGNMENT));
    return status;
}

int program_translate(const struct exec_kernel *kernel, bool observed, struct program **program,
                      struct exec_error *error)
{
    struct translation translation = {
        .module = kernel->module,
        .kit = lane_kit(),
        .program = calloc(1, sizeof(struct program)),
        .observed = observed,
        .error = error,
    };
    int status = translation.program ? translate_all(&translation, kernel) : -ENOMEM;
    map_clear(&translation.shared_offsets);
    free(translation.pending);
    if (status)
        program_free(translation.program);
    else
        *program = translation.program;
    return status == -ENOMEM ? module_fail_parse(error, status, NULL) : status;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    map_clear(&program->functions);
    free(program->sites);
    stash_clear(&program->stash);
    free(program);
}
