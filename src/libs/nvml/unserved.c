/* A weak definition of every call. Monitors probe for dozens of these, so they say nothing. */
#include "base/macros.h"

/* NVML_ERROR_NOT_SUPPORTED. nvml.h is left out, since its prototypes would not match. */
#define NOT_SUPPORTED 3

#define NVML_CALL(name)                                                                            \
    EXPORT __attribute__((weak)) int name(void)                                                    \
    {                                                                                              \
        return NOT_SUPPORTED;                                                                      \
    }
#include <libs/nvml/calls.h>
