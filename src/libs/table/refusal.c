#include "libs/table/refusal.h"

#include "base/diag.h"
#include "cuda/caller.h"

void refusal_say(const char *what, atomic_flag *said, bool is_operation)
{
    if (!atomic_flag_test_and_set(said))
        diag("%s is not supported on this device; it needs NVIDIA's driver (--device native)",
             what);
    if (is_operation)
        caller_fail_context();
}
