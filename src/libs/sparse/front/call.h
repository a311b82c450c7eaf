/*
 * A call while it checks its arguments and builds its task. The first failure sticks and has said
 * why. The helpers then give zeros and queue nothing, so the exports stay straight. One thread.
 */
#ifndef KERF_LIBS_SPARSE_FRONT_CALL_H
#define KERF_LIBS_SPARSE_FRONT_CALL_H

#include <libs/sparse/calls.h>

#include "libs/sparse/objects.h"

/* What we ask for where we need no workspace. Programs take a null one for a question. */
#define CALL_SPARE_BYTES 256

#define CALL_LETTERS(X) X(S, CUDA_R_32F) X(D, CUDA_R_64F) X(C, CUDA_C_32F) X(Z, CUDA_C_64F)
/* Another name for an export, such as its form for constant descriptors. */
#define CALL_ALIAS(name, original) __typeof__(name)(name) __attribute__((alias(#original)))

/* Those that take the same combinations of types. */
enum call_family {
    CALL_SPMV = 1,
    CALL_SPMM = 2,
    CALL_SDDMM = 4,
    CALL_SPGEMM = 8,
    CALL_SOLVE = 16,
    CALL_SPVV = 32
};

/* All zero is a call without a handle. */
struct call {
    int status;
    struct object_handle handle;
    struct task task;
};

struct call call_begin(const void *handle, enum task_kind kind);

/* `why` says what is wrong if the condition does not hold. Each returns whether all is well. */
bool call_check(struct call *call, bool condition, int status, const char *why);
bool call_require(struct call *call, bool condition, const char *why);
bool call_supports(struct call *call, bool condition, const char *why);
bool call_choice(struct call *call, int value, int first, int last);
/* For the task's A, B and D. */
bool call_types(struct call *call, enum call_family family, int compute_type);

struct object call_object(struct call *call, const void *name, enum object_kind kind);
struct matrix call_operand(struct call *call, const void *name, enum object_kind kind,
                           int operation);
void call_apply(struct call *call, struct matrix *matrix, int operation);
/* Gives a result the count that was found for it. */
void call_recount(struct call *call, struct matrix *matrix, int64_t count);
/* By the handle's pointer mode. */
struct task_scalar call_scalar(struct call *call, const void *scalar, int type);

/* The rest return the status. */
int call_create(struct call *call, void **name, enum object_kind kind, struct object contents);
int call_update(struct call *call, const void *name, enum object_kind kind, struct object contents);
int call_destroy(const void *name, enum object_kind kind);

int call_queue(struct call *call);
int call_wait(struct call *call, struct task_report *report);
/* Queues the task with its answer going to `result`, by the pointer mode. That may be NULL. */
int call_answer(struct call *call, void *result, int type);

int call_tell(struct call *call, int *result, int value);
int call_tell_64(struct call *call, int64_t *result, int64_t value);
int call_tell_size(struct call *call, size_t *result, size_t value);
int call_tell_address(struct call *call, void **result, const void *value);

#endif
