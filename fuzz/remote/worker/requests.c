/* A client's requests, in the form that stand_in_run takes. */
#include "remote/worker/stand_in.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stand_in_run(data, size);
    return 0;
}
