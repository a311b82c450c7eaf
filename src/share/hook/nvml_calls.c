#include "share/hook/nvml_calls.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "share/hook/loader.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

#define NVML_CALLS(X)                                                                              \
    X(nvmlDeviceGetCount_v2)                                                                       \
    X(nvmlDeviceGetHandleByIndex_v2)                                                               \
    X(nvmlDeviceGetMemoryInfo)                                                                     \
    X(nvmlDeviceGetUUID)                                                                           \
    X(nvmlDeviceGetUtilizationRates)

/* Looked up at once, so that they can be called under a lock. */
struct nvml_calls {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `symbol` names a member
#define X(symbol) __typeof__(symbol) *symbol;
    NVML_CALLS(X)
#undef X
};

static nvmlReturn_t not_found(void)
{
    return NVML_ERROR_FUNCTION_NOT_FOUND;
}

void *nvml_function(void *library, const char *symbol)
{
    void *function = loader_find(library, symbol, NULL);
    return function ? function : (void *)not_found;
}

/* Threads that race here each start it, and the first to finish publishes its calls. */
bool nvml_load(void)
{
    if (hook.nvml.calls || hook.nvml.is_missing)
        return hook.nvml.calls;
    void *library = dlopen(nvml_library.soname, RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        dlerror();
    struct nvml_calls *calls =
        library && !NVML_OWN(library, nvmlInit_v2)() ? malloc(sizeof *calls) : NULL;
    if (!calls) {
        hook.nvml.is_missing = true;
        return false;
    }
#define X(symbol) calls->symbol = nvml_function(library, #symbol);
    NVML_CALLS(X)
#undef X
    if (!atomic_compare_exchange_strong(&hook.nvml.calls, &(struct nvml_calls *){NULL}, calls))
        free(calls);
    return true;
}

/* After "GPU-" or "MIG-" come 32 digits, with dashes among them. */
bool nvml_read_uuid(const char *text, uint8_t uuid[DEVICE_UUID_SIZE])
{
    const char *at = text + strcspn(text, "-");
    for (size_t index = 0; index < DEVICE_UUID_SIZE; index++, at += 2) {
        at += *at == '-';
        if (strspn(at, "0123456789abcdefABCDEF") < 2)
            return false;
        uuid[index] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    return true;
}

/* Returns its index, or -1. */
static int find(const uint8_t *uuid, nvmlDevice_t *device)
{
    const struct nvml_calls *calls = hook.nvml.calls;
    unsigned count = 0;
    if (calls)
        calls->nvmlDeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count; index++) {
        char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
        uint8_t candidate[DEVICE_UUID_SIZE];
        if (!calls->nvmlDeviceGetHandleByIndex_v2(index, device) &&
            !calls->nvmlDeviceGetUUID(*device, text, sizeof text) &&
            nvml_read_uuid(text, candidate) && !memcmp(candidate, uuid, sizeof candidate))
            return (int)index;
    }
    return -1;
}

int nvml_index(const uint8_t *uuid)
{
    nvmlDevice_t device;
    return find(uuid, &device);
}

uint64_t nvml_used_bytes(const uint8_t *uuid)
{
    nvmlDevice_t device;
    nvmlMemory_t memory;
    if (find(uuid, &device) < 0 || hook.nvml.calls->nvmlDeviceGetMemoryInfo(device, &memory))
        return UINT64_MAX;
    return memory.used;
}

int nvml_utilisation(const uint8_t *uuid)
{
    nvmlDevice_t device;
    nvmlUtilization_t rates;
    if (find(uuid, &device) < 0 || hook.nvml.calls->nvmlDeviceGetUtilizationRates(device, &rates))
        return -1;
    return (int)min_u64(rates.gpu, 100);
}
