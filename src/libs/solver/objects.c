#include "libs/solver/objects.h"

#include <libs/solver/calls.h>

#include "libs/operation/operation.h"
#include "libs/table/handles.h"

int cusolverDnCreate(struct solver_handle **handle)
{
    if (!handle)
        return SOLVER_INVALID_VALUE;
    if (operation_start())
        return SOLVER_NOT_INITIALIZED;
    if (!(*handle = handles_new(SOLVER_HANDLE, sizeof **handle)))
        return SOLVER_ALLOC_FAILED;
    **handle = (struct solver_handle){.deterministic_mode = 1, .math_mode = 1};
    return SOLVER_SUCCESS;
}

int cusolverDnDestroy(struct solver_handle *handle)
{
    return handles_end(SOLVER_HANDLE, handle) ? SOLVER_SUCCESS : SOLVER_NOT_INITIALIZED;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define SETTING(name, type, member, is_valid)                                                      \
    int cusolverDnSet##name(struct solver_handle *handle, type value)                              \
    {                                                                                              \
        if (!handles_is_live(SOLVER_HANDLE, handle))                                               \
            return SOLVER_NOT_INITIALIZED;                                                         \
        if (!(is_valid))                                                                           \
            return SOLVER_INVALID_VALUE;                                                           \
        handle->member = value;                                                                    \
        return SOLVER_SUCCESS;                                                                     \
    }                                                                                              \
    int cusolverDnGet##name(struct solver_handle *handle, type *value)                             \
    {                                                                                              \
        if (!handles_is_live(SOLVER_HANDLE, handle))                                               \
            return SOLVER_NOT_INITIALIZED;                                                         \
        if (!value)                                                                                \
            return SOLVER_INVALID_VALUE;                                                           \
        *value = handle->member;                                                                   \
        return SOLVER_SUCCESS;                                                                     \
    }

SETTING(Stream, CUstream, stream, true)
SETTING(DeterministicMode, int, deterministic_mode, value == 1 || value == 2)
SETTING(MathMode, int, math_mode, value == 1 || value == 2)
SETTING(EmulationStrategy, int, emulation_strategy, value >= 0 && value <= 2)

static int check(enum solver_kind kind, const struct solver_options *options)
{
    return handles_is_live(kind, options) ? SOLVER_SUCCESS : SOLVER_INVALID_VALUE;
}

/* Options choose a method, or say when an iteration may stop. Ours is direct, and meets them all.
 */
#define OPTIONS(name, kind)                                                                        \
    int cusolverDnCreate##name(struct solver_options **options)                                    \
    {                                                                                              \
        if (!options)                                                                              \
            return SOLVER_INVALID_VALUE;                                                           \
        return (*options = handles_new(kind, 1)) ? SOLVER_SUCCESS : SOLVER_ALLOC_FAILED;           \
    }                                                                                              \
    int cusolverDnDestroy##name(struct solver_options *options)                                    \
    {                                                                                              \
        return !options || handles_end(kind, options) ? SOLVER_SUCCESS : SOLVER_INVALID_VALUE;     \
    }

#define OPTION(name, kind, type)                                                                   \
    int cusolverDnX##name(struct solver_options *options, type value)                              \
    {                                                                                              \
        return check(kind, options);                                                               \
    }

/* A direct method makes no sweep, and leaves nothing off the diagonal. */
#define OUTCOME(name, kind, type)                                                                  \
    int cusolverDnX##name(struct solver_handle *handle, struct solver_options *options,            \
                          type *value)                                                             \
    {                                                                                              \
        if (!handles_is_live(SOLVER_HANDLE, handle))                                               \
            return SOLVER_NOT_INITIALIZED;                                                         \
        if (!value || check(kind, options))                                                        \
            return SOLVER_INVALID_VALUE;                                                           \
        *value = 0;                                                                                \
        return SOLVER_SUCCESS;                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define JACOBI(method, kind)                                                                       \
    OPTION(method##SetTolerance, kind, double)                                                     \
    OPTION(method##SetMaxSweeps, kind, int)                                                        \
    OPTION(method##SetSortEig, kind, int)                                                          \
    OUTCOME(method##GetResidual, kind, double)                                                     \
    OUTCOME(method##GetSweeps, kind, int)

OPTIONS(Params, SOLVER_PARAMS)
OPTIONS(SyevjInfo, SOLVER_SYEVJ)
OPTIONS(GesvdjInfo, SOLVER_GESVDJ)
JACOBI(syevj, SOLVER_SYEVJ)
JACOBI(gesvdj, SOLVER_GESVDJ)

int cusolverDnSetAdvOptions(struct solver_options *params, int function, int algorithm)
{
    return algorithm < 0 || algorithm > 2 ? SOLVER_INVALID_VALUE : check(SOLVER_PARAMS, params);
}

/* Those that came with CUDA 12.9 and 13.0. */
static const int *version(void)
{
    static const int versions[][3] = {{11, 7, 5}, {12, 0, 4}};
    return versions[library_major == 12];
}

int cusolverGetVersion(int *number)
{
    if (!number)
        return SOLVER_INVALID_VALUE;
    *number = version()[0] * 1000 + version()[1] * 100 + version()[2];
    return SOLVER_SUCCESS;
}

int cusolverGetProperty(int part, int *value)
{
    if (part < 0 || part > 2 || !value)
        return SOLVER_INVALID_VALUE;
    *value = version()[part];
    return SOLVER_SUCCESS;
}
