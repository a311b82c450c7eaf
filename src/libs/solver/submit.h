/*
 * From an entry point to a task. The macros define entry points from their parameters after the
 * handle, and from what those mean as members of a request. Any thread.
 */
#ifndef KERF_LIBS_SOLVER_SUBMIT_H
#define KERF_LIBS_SOLVER_SUBMIT_H

#include <libs/solver/calls.h>

#include "libs/numbers/numbers.h"
#include "libs/solver/objects.h"
#include "libs/solver/task.h"

struct solver_request {
    /* A wrong argument is reported by its place in this list. */
    const char *parameters;
    bool has_mixed_types;
    enum solver_kind options_kind;
    const struct solver_options *options;
    int64_t work_bytes;
    /* A query for the size of the workspace has either the first of these or the other two. */
    bool is_query;
    int *elements;
    size_t *device_bytes, *host_bytes;
};

int solver_submit(const struct solver_handle *handle, struct solver_request request,
                  struct solver_task task);

static inline char solver_letter(const char *letters, unsigned value)
{
    return value < __builtin_strlen(letters) ? letters[value] : 0;
}

#define LIST(...) __VA_ARGS__
#define QUOTE(...) #__VA_ARGS__
#define ENTRY(name, start, list, request, ...)                                                     \
    int cusolverDn##name(struct solver_handle *handle, LIST list)                                  \
    {                                                                                              \
        start;                                                                                     \
        return solver_submit(handle,                                                               \
                             (struct solver_request){.parameters = QUOTE list, LIST request},      \
                             (struct solver_task){.type = type, __VA_ARGS__});                     \
    }

/* An entry point with a parameter called `type`. */
#define ANY_TYPE(name, ...) ENTRY(X##name, , __VA_ARGS__)
/* Four entry points, whose names may differ for real and complex numbers. */
#define EACH_KIND(real, complex, ...)                                                              \
    ENTRY(S##real, int type = CUDA_R_32F, __VA_ARGS__)                                             \
    ENTRY(D##real, int type = CUDA_R_64F, __VA_ARGS__)                                             \
    ENTRY(C##complex, int type = CUDA_C_32F, __VA_ARGS__)                                          \
    ENTRY(Z##complex, int type = CUDA_C_64F, __VA_ARGS__)
#define EACH_TYPE(name, ...) EACH_KIND(name, name, __VA_ARGS__)

/* Parameters, each with its meaning. */
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations
#define WORK void *work, int lwork
#define WORK_IS .work_bytes = (int64_t)lwork * numbers_size(type)
#define BUFFERS void *work, size_t lwork, void *host_work, size_t host_size
#define BUFFERS_ARE .work_bytes = lwork < INT64_MAX ? (int64_t)lwork : INT64_MAX
#define SIZE int *lwork
#define SIZE_IS .is_query = true, .elements = lwork
#define SIZES size_t *device_bytes, size_t *host_bytes
#define SIZES_ARE .is_query = true, .device_bytes = device_bytes, .host_bytes = host_bytes
#define PARAMS struct solver_options *params
#define PARAMS_ARE(kind) .options_kind = SOLVER_##kind, .options = params
#define TYPES_ARE(condition) .has_mixed_types = !(condition)
// NOLINTEND(bugprone-macro-parentheses)

/* Members of a task. */
#define OPERAND(role, ...) .operands[SOLVER_##role] = {__VA_ARGS__}
#define UPLO .uplo = solver_letter("LU", uplo)
#define TRANS .trans = solver_letter("NTC", trans)
#define BATCH .is_batched = true, .batch = batch
#define RESULTS .work = work, .info = info

#endif
