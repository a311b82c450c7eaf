/* One call of one of NVIDIA's libraries while the worker makes it. Call with the worker locked. */
#ifndef KERF_REMOTE_WORKER_LIBRARY_INVOCATION_H
#define KERF_REMOTE_WORKER_LIBRARY_INVOCATION_H

#include "remote/worker/job.h"
#include "remote/worker/library/held.h"

struct invocation {
    struct callee callee;
    /* The library's status, where the worker itself has refused the call. */
    int refusal;
    bool has_results, has_stream;
    /* The handle of the stream that it names. */
    uint64_t stream;
    /* Every object that it names, each with its role. */
    struct held **named;
    struct table_role *named_roles;
    size_t named_count, named_capacity;
    /* What it will make, which the job does not own yet. */
    struct held *made;
    /* Scalars that stay with the first object that it changes. */
    struct held_block *blocks;

    struct table_notes blank_notes;
    /* These by the index of the parameter. The role of a null pointer is ROLE_UNUSED. */
    struct table_role roles[TABLE_PARAMETERS_MAX];
    union {
        uint64_t word;
        void *pointer;
    } values[TABLE_PARAMETERS_MAX];
    struct table_notes *notes[TABLE_PARAMETERS_MAX];
    void *arguments[TABLE_PARAMETERS_MAX], *views[TABLE_PARAMETERS_MAX];
    struct job job;
};

/* Afterwards every pointer among the arguments is null, the worker's own, or the device's. */
void invocation_decode(struct invocation *invocation);
void invocation_encode(struct invocation *invocation, uint64_t result, bool with_results);

#endif
