/* Runs the input as a call of cuBLAS or cuBLASLt, and the rest of it is the device's memory. */
#include "libs/blas/hostile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t bytes[HOSTILE_BYTES + MEMORY_SIZE];
    memset(bytes, 0x3f, sizeof bytes);
    memcpy(bytes, data, min_u64(size, sizeof bytes));
    memcpy(memory, bytes + HOSTILE_BYTES, MEMORY_SIZE);
    run_hostile(bytes);
    return 0;
}
