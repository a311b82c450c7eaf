#include "remote/calls/kernel.h"

#include <stdlib.h>

#include "cuda/arguments.h"

struct kernel *kernel_new(const char *name, uint32_t parameter_count)
{
    size_t size = sizeof(struct kernel) + parameter_count * sizeof(struct kernel_parameter);
    size_t name_size = strlen(name) + 1;
    struct kernel *kernel = calloc(1, size + name_size);
    if (kernel) {
        kernel->name = memcpy((char *)kernel + size, name, name_size);
        kernel->parameter_count = parameter_count;
    }
    return kernel;
}

struct kernel *kernel_copy(const struct kernel *kernel)
{
    struct kernel *copy = kernel_new(kernel->name, kernel->parameter_count);
    if (copy) {
        const char *name = copy->name;
        memcpy(copy, kernel, name - (char *)copy);
        copy->name = name;
    }
    return copy;
}

static void codec_details(struct codec *codec, struct kernel *kernel)
{
    CODEC_VALUE(codec, kernel->described);
    CODEC_VALUE(codec, kernel->max_threads);
    CODEC_VALUE(codec, kernel->max_dynamic_shared);
    codec_bytes(codec, kernel->parameters, kernel->parameter_count * sizeof *kernel->parameters);
}

void kernel_write(struct codec *codec, struct kernel *kernel)
{
    codec_string(codec, &kernel->name);
    CODEC_VALUE(codec, kernel->parameter_count);
    codec_details(codec, kernel);
}

struct kernel *kernel_read(struct codec *codec)
{
    const char *name = NULL;
    uint32_t count = 0;
    codec_string(codec, &name);
    CODEC_VALUE(codec, count);
    struct kernel *kernel = NULL;
    if (codec->result || count > KERNEL_ARGUMENTS_MAX || !(kernel = kernel_new(name, count)))
        return NULL;
    codec_details(codec, kernel);
    uint64_t size = 0;
    for (uint32_t i = 0; i < count; i++)
        size = max_u64(size, (uint64_t)kernel->parameters[i].offset + kernel->parameters[i].size);
    kernel->arguments_size = size;
    if (!codec->result && size <= KERNEL_ARGUMENTS_MAX)
        return kernel;
    free(kernel);
    return NULL;
}

CUresult kernel_pack(const struct kernel *kernel, void **parameters, void **extra, uint8_t *packed)
{
    if (parameters && extra)
        return CUDA_ERROR_INVALID_VALUE;
    if (extra)
        return arguments_copy_extra(extra, packed, kernel->arguments_size);
    memset(packed, 0, kernel->arguments_size);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct kernel_parameter parameter = kernel->parameters[i];
        if (!parameters || !parameters[i])
            return CUDA_ERROR_INVALID_VALUE;
        /* Constant sizes spare the commonest parameters a call. */
        if (parameter.size == 8)
            memcpy(packed + parameter.offset, parameters[i], 8);
        else if (parameter.size == 4)
            memcpy(packed + parameter.offset, parameters[i], 4);
        else
            memcpy(packed + parameter.offset, parameters[i], parameter.size);
    }
    return CUDA_SUCCESS;
}

void kernel_point_at(const struct kernel *kernel, const uint8_t *packed, void **parameters)
{
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        parameters[i] = (uint8_t *)packed + kernel->parameters[i].offset;
}

bool kernel_option_is_number(uint32_t option)
{
    static const bool numbers[] = {
        [CU_JIT_MAX_REGISTERS] = true,
        [CU_JIT_THREADS_PER_BLOCK] = true,
        [CU_JIT_OPTIMIZATION_LEVEL] = true,
        [CU_JIT_TARGET_FROM_CUCONTEXT] = true,
        [CU_JIT_TARGET] = true,
        [CU_JIT_FALLBACK_STRATEGY] = true,
        [CU_JIT_GENERATE_DEBUG_INFO] = true,
        [CU_JIT_LOG_VERBOSE] = true,
        [CU_JIT_GENERATE_LINE_INFO] = true,
        [CU_JIT_CACHE_MODE] = true,
        [CU_JIT_FAST_COMPILE] = true,
        [CU_JIT_POSITION_INDEPENDENT_CODE] = true,
        [CU_JIT_MIN_CTA_PER_SM] = true,
        [CU_JIT_MAX_THREADS_PER_BLOCK] = true,
        [CU_JIT_OVERRIDE_DIRECTIVE_VALUES] = true,
    };
    return option < ARRAY_SIZE(numbers) && numbers[option];
}
