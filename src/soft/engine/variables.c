/* A module's global and constant variables: their layout and their initial values. */
#include <errno.h>

#include "soft/engine/module.h"

/* Left free after each variable, so that a checker can tell an overrun from a neighbour's access.
 */
#define GAP 32
#define MIN_ALIGNMENT 256

static enum exec_segment segment_of(const struct symbol *symbol)
{
    return symbol->info.managed ? EXEC_SEGMENT_MANAGED : EXEC_SEGMENT_DEVICE;
}

int module_lay_out(struct exec_module *module, struct exec_error *error)
{
    for (size_t i = 0; i < module->symbol_count; i++) {
        struct symbol *symbol = module->symbols[i];
        if (!symbol_is_in_segment(symbol))
            continue;
        const struct ptx_variable *variable = symbol->variable;
        symbol->info.size = variable->size;
        symbol->info.constant = variable->space == PTX_CONST;
        symbol->info.managed = variable->managed;
        module->const_bytes += symbol->info.constant ? variable->size : 0;
        module->variables[module->variable_count++] = symbol;

        /* Programs treat arrays as they treat allocations, whatever alignment they declared. */
        uint64_t alignment =
            max_u64(variable->alignment, variable->size < MIN_ALIGNMENT ? 16 : MIN_ALIGNMENT);
        uint64_t *size = &module->segment_sizes[segment_of(symbol)];
        uint64_t *largest = &module->segment_alignments[segment_of(symbol)];
        symbol->info.address = align_up(*size, alignment);
        *size = symbol->info.address + variable->size + GAP;
        *largest = max_u64(*largest, alignment);
        if (*size > PTX_MAX_VARIABLE_BYTES)
            return module_fail(error, -EINVAL, "the module's variables take more than 1 TiB");
    }
    return 0;
}

uint64_t exec_module_segment_size(const struct exec_module *module, enum exec_segment segment)
{
    return module->segment_sizes[segment] + module->segment_alignments[segment];
}

struct filling {
    const struct exec_module *module;
    const struct symbol *symbol;
    struct ptx_text unknown;
};

static int store_datum(void *user, const struct ptx_datum *datum)
{
    struct filling *filling = user;
    uint64_t bits = datum->bits;
    if (datum->symbol.length) {
        const struct symbol *target =
            module_resolve(filling->module, filling->symbol->unit, datum->symbol);
        if (!target || !(target->function || symbol_is_in_segment(target))) {
            filling->unknown = datum->symbol;
            return -ENOENT;
        }
        bits = (target->info.address + bits) >> datum->shift;
    }
    memcpy((char *)filling->symbol->info.address + datum->offset, &bits, datum->size);
    return 0;
}

/* Fresh memory is zero already, and writing to it would make all of a large array resident. */
static void clear(char *bytes, uint64_t size)
{
    static const char zeros[EXEC_PAGE_SIZE];
    for (uint64_t done = 0; done < size; done += sizeof zeros) {
        size_t piece = min_u64(size - done, sizeof zeros);
        if (memcmp(bytes + done, zeros, piece) != 0)
            memset(bytes + done, 0, piece);
    }
}

static int initialize(const struct exec_module *module, const struct symbol *symbol,
                      struct exec_error *error)
{
    struct filling filling = {module, symbol, {0}};
    struct ptx_error cause;
    clear((char *)symbol->info.address, symbol->info.size);
    int status = ptx_initializer_walk(symbol->variable, store_datum, &filling, &cause);
    if (status == -ENOENT)
        return module_fail(error, -EINVAL,
                           "PTX line %u: '%s' holds the address of '%.*s', which is not defined. "
                           "Link the module with the PTX that defines it",
                           cause.line, symbol->info.name, PTX_TEXT(filling.unknown));
    return status ? module_fail_parse(error, status, &cause) : 0;
}

int exec_module_place(struct exec_module *module, const uint64_t addresses[EXEC_SEGMENT_COUNT],
                      struct exec_error *error)
{
    if (module->placed)
        return module_fail(error, -EINVAL, "the module's variables are placed already");
    module->placed = true;
    for (size_t i = 0; i < module->variable_count; i++) {
        enum exec_segment segment = segment_of(module->variables[i]);
        module->variables[i]->info.address +=
            align_up(addresses[segment], module->segment_alignments[segment]);
    }
    int status = 0;
    for (size_t i = 0; i < module->variable_count && !status; i++)
        status = initialize(module, module->variables[i], error);
    return status;
}

size_t exec_module_variable_count(const struct exec_module *module)
{
    return module->variable_count;
}

const struct exec_variable *exec_module_variable(const struct exec_module *module, size_t index)
{
    return &module->variables[index]->info;
}
