/* Lines of the kernel's description of a descriptor, read for a loan's mark. */
#include "share/hook/loans.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *line = strndup((const char *)bytes, size);
    struct loan_mark mark = loan_mark_in(line);
    free(line);
    if (mark.offset < 0 || !mark.offset != !mark.bytes)
        abort();
    return 0;
}
