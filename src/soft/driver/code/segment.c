/* The memory of a module's variables. */
#include <stdlib.h>

#include "soft/driver/code/module.h"
#include "soft/driver/memory/plain.h"

CUresult segment_allocate(struct segment *segment, struct store *store, uint64_t size)
{
    segment->store = store;
    return size ? memory_allocate(store, size, &segment->block) : CUDA_SUCCESS;
}

CUresult segment_publish(struct segment *segment, const struct exec_module *program,
                         struct context *context)
{
    if (!segment->block)
        return CUDA_SUCCESS;
    bool managed = segment->store->kind == STORE_MANAGED;
    size_t count = exec_module_variable_count(program);
    segment->variables = calloc(count + 1, sizeof *segment->variables);
    REQUIRE_MEMORY(segment->variables);
    for (size_t i = 0; i < count; i++) {
        const struct exec_variable *variable = exec_module_variable(program, i);
        if (variable->managed != managed || !variable->size ||
            allocation_overlapping(variable->address, variable->size))
            continue;
        struct allocation *allocation = &segment->variables[segment->variable_count];
        *allocation = (struct allocation){.address = variable->address,
                                          .size = variable->size,
                                          .kind = ALLOCATION_VARIABLE,
                                          .device = segment->store->device,
                                          .context = context,
                                          .mapping = store_mapping(segment->block),
                                          .managed = managed,
                                          .name = variable->name};
        TRY(allocation_add(allocation));
        segment->variable_count++;
    }
    return CUDA_SUCCESS;
}

void segment_free(struct segment *segment)
{
    for (size_t i = 0; i < segment->variable_count; i++)
        allocation_remove(&segment->variables[i]);
    free(segment->variables);
    if (segment->block)
        store_give(segment->store, segment->block);
    *segment = (struct segment){0};
}
