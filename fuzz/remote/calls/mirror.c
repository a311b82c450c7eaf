/* The notices that change a mirror. The first byte is the kind. */
#include "remote/calls/mirror.h"

#include <stdlib.h>

#define SKEW 3
#define SIZE 250

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static _Alignas(8) uint8_t memory[2 * SIZE];
    static struct mirror mirror = {.id = 1, .memory = memory + SKEW, .size = SIZE};
    static struct mirrors mirrors;
    if (!mirror.twin)
        mirrors_init(&mirrors, NULL);
    if (!mirror.twin && mirrors_add(&mirrors, &mirror))
        abort();
    if (size)
        mirrors_receive(&mirrors, data[0], data + 1, size - 1);
    for (size_t i = 0; i < sizeof memory; i++) {
        if (memory[i] != (i - SKEW < SIZE ? mirror.twin[i - SKEW] : 0))
            abort();
    }
    return 0;
}
