/* The reader of CUDA_VISIBLE_DEVICES. */
#include <stdlib.h>
#include <string.h>

#include "soft/driver/machine/hardware.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsigned indexes[HARDWARE_DEVICES_MAX];
    char *list = strndup(size ? (const char *)data : "", size);
    int count = hardware_visible(list, HARDWARE_DEVICES_MAX, indexes);
    for (int i = 0; i < count; i++)
        if (indexes[i] >= HARDWARE_DEVICES_MAX)
            abort();
    free(list);
    return 0;
}
