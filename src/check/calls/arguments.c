#include "check/calls/arguments.h"

#include <inttypes.h>
#include <kerf/check.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "check/allocator.h"
#include "check/finding.h"
#include "check/intern.h"
#include "check/nvtx/permissions.h"
#include "check/spool.h"
#include "cuda/arguments.h"

#define TENSORS_MAX 65536

/* What a thread has declared for its next launch. */
struct declared {
    struct kerf_launch *launch;
    struct block *tensors;
    size_t count, capacity;
};

static pthread_key_t declared_key;

static void discard(void *argument)
{
    struct declared *declared = argument;
    kerf_launch_end(declared->launch);
    free(declared->tensors);
    free(declared);
}

static void make_key(void)
{
    pthread_key_create(&declared_key, discard);
}

static struct declared *thread_declared(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    struct declared *declared = pthread_getspecific(declared_key);
    if (declared || !(declared = calloc(1, sizeof *declared)))
        return declared;
    declared->launch = kerf_launch_begin(checker.ranges);
    if (declared->launch && !pthread_setspecific(declared_key, declared))
        return declared;
    discard(declared);
    return NULL;
}

/* Returns why the tensor is refused, or NULL. */
static const char *declare(struct declared *declared, const struct block *tensor,
                           enum kerf_tensor_use use)
{
    static const enum kerf_description descriptions[] = {[KERF_TENSOR_INPUT] = KERF_RANGE_INPUT,
                                                         [KERF_TENSOR_OUTPUT] = KERF_RANGE_OUTPUT,
                                                         [KERF_TENSOR_WORKSPACE] =
                                                             KERF_RANGE_WORKSPACE};
    struct block holder;
    if (use < KERF_TENSOR_INPUT || use > KERF_TENSOR_WORKSPACE)
        return "its use is not a KERF_TENSOR_ constant";
    /* Accepting it would make freed or wild memory valid. */
    if (!blocks_find_live(tensor->address, &holder))
        return "it lies in no live allocation";
    if (declared->count == TENSORS_MAX)
        return "one launch may have 65,536 tensors at most";
    if (ARRAY_RESERVE(declared->tensors, declared->capacity, declared->count + 1))
        return "out of host memory";
    struct kerf_range range = {
        .address = tensor->address, .size = tensor->size, .description = descriptions[use]};
    if (kerf_launch_declare(declared->launch, &range,
                            use == KERF_TENSOR_INPUT ? KERF_PERMIT_READ : KERF_PERMIT_ALL))
        return kerf_ranges_error();
    declared->tensors[declared->count] = *tensor;
    declared->tensors[declared->count++].allocated_at = holder.allocated_at;
    return NULL;
}

EXPORT kerf_check_tensor_function kerf_check_tensor_v1;

void kerf_check_tensor_v1(const void *address, size_t bytes, enum kerf_tensor_use use,
                          const char *name)
{
    /* Frameworks have empty tensors. */
    struct declared *declared = bytes && checker_start() ? thread_declared() : NULL;
    if (!declared)
        return;
    struct block tensor = {.kind = BLOCK_TENSOR,
                           .address = (uintptr_t)address,
                           .size = bytes,
                           .name = intern_text(name)};
    const char *refusal = declare(declared, &tensor, use);
    if (refusal)
        spool_note("the tensor \"%s\" of %zu bytes at %p is ignored: %s", name ? name : "", bytes,
                   address, refusal);
}

/* The freed block that `pointer` names, if it names nothing else. */
static bool find_freed(uint64_t pointer, struct block *block)
{
    struct block live;
    /* A pointer past the end of one block may be the start of the next. */
    if (blocks_find_live(pointer - 1, &live) && block_end(&live) == pointer)
        return false;
    if (blocks_find_live(pointer, &live))
        return live.kind == BLOCK_HEAP && !live.open && blocks_find(LEVEL_REGION, pointer, block) &&
               block->born > live.born;
    return blocks_find(LEVEL_ALLOCATION, pointer, block) && block_holds(block, pointer) &&
           block->kind != BLOCK_REGISTERED &&
           (block->quarantined || kerf_ranges_on_device(checker.ranges, pointer) != 1);
}

static void adopt(uint64_t pointer)
{
    CUdeviceptr base;
    size_t size;
    struct block other;
    if (DRIVER(cuMemGetAddressRange_v2, &base, &size, pointer))
        return;
    for (uint64_t at = base; blocks_at_or_above(LEVEL_ALLOCATION, at, &other) &&
                             other.address - other.front < base + size;
         at = block_end(&other) + other.back)
        if (!other.died || other.quarantined)
            return;
    allocator_note(BLOCK_ADOPTED, base, size);
}

struct pointers {
    struct argument *items;
    size_t count, capacity;
};

static void add_pointer(struct pointers *pointers, uint32_t parameter, uint64_t pointer)
{
    if (!ARRAY_RESERVE(pointers->items, pointers->capacity, pointers->count + 1))
        pointers->items[pointers->count++] = (struct argument){parameter, pointer};
}

static const char *argument_bytes(const struct kernel *kernel, size_t index, void **arguments,
                                  struct packed_arguments packed)
{
    const struct kerf_parameter *parameter = &kernel->parameters[index];
    if (arguments)
        return arguments[index];
    return packed.bytes && parameter->offset + parameter->size <= packed.size
               ? packed.bytes + parameter->offset
               : NULL;
}

/* The registry reports the live pointers. These are the ones that it no longer knows. */
static void add_released(struct pointers *pointers, const struct kernel *kernel, void **arguments,
                         struct packed_arguments packed)
{
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const char *bytes = argument_bytes(kernel, i, arguments, packed);
        for (size_t at = 0; bytes && at + sizeof(uint64_t) <= kernel->parameters[i].size;
             at += sizeof(uint64_t)) {
            uint64_t word;
            struct block block;
            memcpy(&word, bytes + at, sizeof word);
            if (word && blocks_find(LEVEL_ALLOCATION, word, &block) && block.died)
                add_pointer(pointers, i, word);
        }
    }
}

static struct pointers find_pointers(struct kerf_launch *launch, const struct kernel *kernel,
                                     void **arguments, void **extra)
{
    struct pointers pointers = {0};
    struct packed_arguments packed;
    arguments_in_extra(extra, &packed);
    if (arguments)
        kerf_launch_arguments(launch, kernel->parameters, kernel->parameter_count, arguments);
    else
        kerf_launch_packed(launch, kernel->parameters, kernel->parameter_count, packed.bytes,
                           packed.size);
    struct kerf_range range;
    for (size_t i = 0; kerf_launch_record(launch, i, &range); i++) {
        if (!range.has_parameter)
            continue;
        if (!range.size && !checker_is_exact())
            adopt(range.address);
        add_pointer(&pointers, range.parameter, range.address);
    }
    add_released(&pointers, kernel, arguments, packed);
    return pointers;
}

static void report_freed(const struct ticket *ticket, const struct kernel *kernel)
{
    uint64_t reported = 0;
    for (size_t i = 0; i < ticket->argument_count; i++) {
        const struct argument *argument = &ticket->arguments[i];
        struct finding finding = {.kind = FINDING_FREED_ARGUMENT,
                                  .ticket = ticket,
                                  .has_address = true,
                                  .address = argument->pointer,
                                  .has_parameter = true,
                                  .parameter = argument->parameter};
        if (argument->pointer == reported || !find_freed(argument->pointer, &finding.object))
            continue;
        /* A word of a structure may be padding, and fall inside a block by chance. */
        if (kernel->parameters[argument->parameter].size > sizeof(uint64_t) &&
            argument->pointer != finding.object.address)
            continue;
        reported = argument->pointer;
        finding_report(&finding, "parameter %u is 0x%" PRIx64 ", which points to freed memory",
                       argument->parameter, argument->pointer);
    }
}

struct ticket *arguments_ticket(const char *call, const struct kernel *kernel, void **arguments,
                                void **extra)
{
    struct declared *declared = thread_declared();
    if (!declared)
        return NULL;
    pthread_setspecific(declared_key, NULL);
    struct pointers pointers = {0};
    if (kernel)
        pointers = find_pointers(declared->launch, kernel, arguments, extra);
    struct ticket *ticket =
        ticket_new(call, permissions_apply_bound(kerf_launch_merge(declared->launch)));
    if (ticket) {
        ticket->kernel = kernel ? kernel->name : NULL;
        ticket->is_graph = !kernel;
        ticket->arguments = pointers.items;
        ticket->argument_count = pointers.count;
        ticket->tensors = declared->tensors;
        ticket->tensor_count = declared->count;
        declared->tensors = NULL;
        if (kernel)
            report_freed(ticket, kernel);
    } else {
        free(pointers.items);
    }
    discard(declared);
    return ticket;
}
