/* Runs the input as a BLAS task whose addresses are offsets into a small device. */
#include "libs/blas/device/execute.h"

enum {
    MEMORY_SIZE = 4096
};

static _Alignas(8) char memory[MEMORY_SIZE];

static bool allows(void *unused, uint64_t address, uint64_t size, bool writing)
{
    return address >= (uintptr_t)memory && address + size <= (uintptr_t)memory + MEMORY_SIZE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct blas_task task = {0};
    memcpy(&task, data, size < sizeof task ? size : sizeof task);
    for (int role = 0; role < BLAS_ROLES; role++)
        task.operands[role].address += (uintptr_t)memory;
    /* A long task is no fault, but it would stall the search. */
    task.batch %= 4;
    task.n %= MEMORY_SIZE;
    task.compute += BLAS_COMPUTE_16F;
    blas_execute(&task, &(struct blas_memory){.allows = allows});
    return 0;
}
