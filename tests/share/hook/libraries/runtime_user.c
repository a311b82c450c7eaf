/* A library that is linked to one of those runtimes. */
#include <stdlib.h>

#include "base/macros.h"

int cudaMalloc(void **pointer, size_t bytes);

EXPORT void plugin_run(void)
{
    void *pointer;
    if (cudaMalloc(&pointer, MIB))
        abort();
}
