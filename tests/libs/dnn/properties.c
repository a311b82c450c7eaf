/* Feeds the fuzz targets seeded inputs. Under ASan, a step outside their small device is found. */
#include <stdint.h>
#include <stdlib.h>

#include "libs/dnn/device.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* It fails unless a fair share of the inputs gets as far as the device. */
int main(void)
{
    unsigned seed = 1;
    for (int round = 0; round < 1500; round++) {
        uint8_t bytes[256];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = rand_r(&seed) >> 8;
        LLVMFuzzerTestOneInput(bytes, sizeof bytes);
    }
    return device_tasks < 150;
}
