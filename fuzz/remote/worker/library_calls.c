/* A client's calls of a library, in the form that trusting_run takes. */
#include "remote/worker/library/trusting.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    trusting_run(data, size);
    return 0;
}
