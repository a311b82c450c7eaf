/*
 * The calls that need a swapping tenant's memory, and that the hook has no other business with. The
 * definitions are weak, so a wrapper in another file takes the place of the one here.
 */
#include <cuda/residency.h>

#include "share/hook/wrap.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists
#define PASS_ON(symbol, parameters, arguments, ...)                                                \
    __typeof__(symbol) symbol __attribute__((weak));                                               \
    WRAP_IN(CUresult, driver_library, symbol, true, parameters, arguments)                         \
    {                                                                                              \
        return next arguments;                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

CUDA_TOUCHING(PASS_ON)
CUDA_TAKING(PASS_ON)

/* The layer answers this one without the memory. */
PASS_ON(cuMemPoolGetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
        (pool, attribute, value))
