/* Any bytes as a device's claims, and as a roster. */
#include <stdlib.h>
#include <string.h>

#include "share/ledger/roster.h"
#include "share/swap/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct claim claims[16];
    static struct roster_file file;
    size_t count = min_u64(size / sizeof *claims, ARRAY_SIZE(claims));
    if (!count)
        return 0;
    memcpy(claims, data, count * sizeof *claims);
    if (judge(claims, claims + 1, count - 1).give > claims->movable)
        abort();

    memset(&file, 0, offsetof(struct roster_file, members[8]));
    memcpy(&file, data, min_u64(size, offsetof(struct roster_file, members[8])));
    roster_survey(&(struct roster){.file = &file, .descriptor = -1}, file.phase, file.order);
    return 0;
}
