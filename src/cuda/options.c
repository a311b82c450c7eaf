#include "cuda/options.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define BIT(option) (UINT64_C(1) << CU_JIT_##option)

_Static_assert(CU_JIT_NUM_OPTIONS <= 64, "each option has a bit");

static const uint64_t refused[] = {
    [JIT_FOR_LOAD] = 0,
    [JIT_FOR_LINK] = BIT(FALLBACK_STRATEGY),
    [JIT_FOR_LINK_INPUT] = BIT(FALLBACK_STRATEGY) | BIT(WALL_TIME) | BIT(INFO_LOG_BUFFER) |
                           BIT(ERROR_LOG_BUFFER) | BIT(TARGET_FROM_CUCONTEXT) | BIT(TARGET),
};

/* The values by option, each NULL where that is not given. */
static CUresult sort(enum jit_use use, unsigned count, const CUjit_option *options, void **values,
                     void **slots[CU_JIT_NUM_OPTIONS])
{
    if (count && (!options || !values))
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] >= CU_JIT_NUM_OPTIONS || (refused[use] >> options[i] & 1))
            return CUDA_ERROR_INVALID_VALUE;
        slots[options[i]] = &values[i];
    }
    if (slots[CU_JIT_TARGET] && slots[CU_JIT_THREADS_PER_BLOCK])
        return CUDA_ERROR_INVALID_VALUE;
    void **symbols = slots[CU_JIT_GLOBAL_SYMBOL_COUNT];
    return symbols && (unsigned)(uintptr_t)*symbols ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static struct jit_log emptied(void **buffer, void **length)
{
    struct jit_log log = {0};
    if (buffer && length)
        log = (struct jit_log){*buffer, (unsigned)(uintptr_t)*length, length, NULL};
    jit_log_write(&log, "", 0);
    return log;
}

CUresult jit_log_open(enum jit_use use, unsigned count, const CUjit_option *options, void **values,
                      struct jit_log *log)
{
    void **slots[CU_JIT_NUM_OPTIONS] = {0};
    *log = (struct jit_log){0};
    CUresult result = sort(use, count, options, values, slots);
    if (result)
        return result;
    emptied(slots[CU_JIT_INFO_LOG_BUFFER], slots[CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES]);
    *log = emptied(slots[CU_JIT_ERROR_LOG_BUFFER], slots[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]);
    log->wall_time = slots[CU_JIT_WALL_TIME];
    if (log->wall_time)
        *log->wall_time = NULL;
    return CUDA_SUCCESS;
}

void jit_log_write(const struct jit_log *log, const char *text, size_t length)
{
    if (!log->buffer || !log->capacity)
        return;
    length = min_u64(length, log->capacity - 1);
    if (length)
        memcpy(log->buffer, text, length);
    log->buffer[length] = '\0';
    *log->length = (void *)length;
}

/* The value itself is the number, and does not point to it. */
void jit_log_add_time(const struct jit_log *log, uint64_t start_ns)
{
    float milliseconds;
    if (!log->wall_time)
        return;
    memcpy(&milliseconds, (void *)log->wall_time, sizeof milliseconds);
    milliseconds += (float)(clock_now_ns() - start_ns) / NS_PER_MS;
    memcpy((void *)log->wall_time, &milliseconds, sizeof milliseconds);
}

CUresult library_options_read(unsigned count, const CUlibraryOption *options, void *const *values,
                              bool is_file, bool *is_preserved)
{
    *is_preserved = false;
    for (unsigned i = 0; i < count; i++) {
        if (!options || options[i] >= CU_LIBRARY_NUM_OPTIONS ||
            (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && is_file))
            return CUDA_ERROR_INVALID_VALUE;
        bool is_set = values && values[i];
        if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            *is_preserved = is_set;
        else if (is_set)
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}
