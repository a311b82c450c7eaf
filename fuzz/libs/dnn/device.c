#include "device.h"

#include <libs/dnn/calls.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "libs/operation/operation.h"

static _Alignas(64) char memory[1 << 14];
static const uint8_t *next, *end;
int device_tasks;

void *device_start(const uint8_t *data, size_t size)
{
    static void *handle;
    if (!handle && cudnnCreate(&handle))
        abort();
    next = data;
    end = data + size;
    /* Small integers, which pass for labels and lengths. */
    memset(memory, 0, sizeof memory);
    for (size_t i = 0; i < size && i < sizeof memory / 4; i++)
        memory[4 * i] = (char)(data[i] % 3);
    return handle;
}

int device_pick(int least, int most)
{
    return least + (next < end ? *next++ : 0) % (most - least + 1);
}

int device_spoil(int value)
{
    const int others[] = {0, -1, (int)(value + 1U), (int)(value - 1U), INT32_MAX, 1 << 16};
    int choice = 255 - device_pick(0, 255);
    return choice < (int)ARRAY_SIZE(others) ? others[choice] : value;
}

void *device_address(void)
{
    int choice = device_pick(0, 63);
    return choice == 63 ? NULL : choice > 59 ? memory + sizeof memory - 64 : memory + 8 * choice;
}

CUresult operation_start(void)
{
    return CUDA_SUCCESS;
}

void operation_wait_for_context(void)
{
}

CUresult operation_check(const struct native_device *device, struct operand operand)
{
    uint64_t offset = operand.address - (uintptr_t)memory;
    bool fits = offset <= sizeof memory && offset % operand.unit == 0 &&
                operand.count <= (sizeof memory - offset) / operand.unit;
    return fits || !operand.count ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static void written(const struct native_device *device, uint64_t address, uint64_t size)
{
    if (operation_check(device, (struct operand){.address = address, .count = size, .unit = 1}))
        abort();
}

CUresult operation_queue(struct operation *operation, const void *arguments, CUstream stream)
{
    device_tasks += !operation->run(arguments, &(struct native_device){.written = written});
    return CUDA_SUCCESS;
}
