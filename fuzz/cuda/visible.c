/* The reader of CUDA_VISIBLE_DEVICES. */
#include <stdlib.h>
#include <string.h>

#include "cuda/visible.h"
#include "soft/driver/machine/hardware.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsigned indexes[HARDWARE_DEVICES_MAX];
    char *list = strndup(size ? (const char *)data : "", size);
    int count = visible_devices(list, HARDWARE_DEVICES_MAX, hardware_uuid, indexes);
    for (int i = 0; i < count; i++)
        if (indexes[i] >= HARDWARE_DEVICES_MAX ||
            (visible_index(list, i) >= 0 && visible_index(list, i) != (int)indexes[i]))
            abort();
    free(list);
    return 0;
}
