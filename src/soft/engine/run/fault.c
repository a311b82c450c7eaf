/* How a launch fails. The first fault is the one reported. */
#include <stdarg.h>
#include <stdio.h>

#include "soft/engine/run/machine.h"

/* Mangled names can be thousands of characters long, and must not push the rest out. */
#define NAME_MAX_SHOWN 200
#define REASON_MAX 400

void thread_index(const struct warp *warp, uint32_t lane, uint32_t index[3])
{
    const uint32_t *size = warp->block->run->launch->block;
    uint32_t thread = warp->index * LANES + lane;
    index[0] = thread % size[0];
    index[1] = thread / size[0] % size[1];
    index[2] = thread / size[0] / size[1];
}

static struct exec_fault *claim_fault(struct run *run, enum exec_status status)
{
    if (atomic_exchange(&run->stopped, true))
        return NULL;
    *run->fault = (struct exec_fault){.status = status, .kernel = run->program->kernel->name};
    return run->fault;
}

void run_fail(struct run *run, enum exec_status status, const char *reason)
{
    struct exec_fault *fault = claim_fault(run, status);
    if (fault)
        snprintf(fault->message, sizeof fault->message, "kernel %.*s: %s", NAME_MAX_SHOWN,
                 fault->kernel, reason);
}

const struct op *warp_fault(struct warp *warp, enum exec_status status, struct fault_place place,
                            const char *format, ...)
{
    struct block *block = warp->block;
    block->failed = true;
    struct exec_fault *fault = claim_fault(block->run, status);
    if (!fault)
        return NULL;
    for (int axis = 0; axis < 3; axis++)
        fault->block[axis] = block->index[axis];
    thread_index(warp, place.lane, fault->thread);
    fault->address = place.address;
    fault->site = block->run->program->sites[place.op->site];

    char reason[REASON_MAX], source[NAME_MAX_SHOWN + 16] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (fault->site.file)
        snprintf(source, sizeof source, "%.*s:%u, ", NAME_MAX_SHOWN, fault->site.file,
                 fault->site.line);
    snprintf(fault->message, sizeof fault->message,
             "kernel %.*s, block (%u,%u,%u), thread (%u,%u,%u), %sPTX line %u: %s", NAME_MAX_SHOWN,
             fault->kernel, fault->block[0], fault->block[1], fault->block[2], fault->thread[0],
             fault->thread[1], fault->thread[2], source, fault->site.ptx_line, reason);
    return NULL;
}
