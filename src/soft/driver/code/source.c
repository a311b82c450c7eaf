#include "soft/driver/code/source.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/diag.h"
#include "cuda/ptx/survey.h"
#include "soft/driver/nested/runtime.h"

struct units {
    struct exec_source *sources;
    size_t count, capacity;
};

CUresult source_read_options(enum jit_use use, unsigned count, const CUjit_option *options,
                             void **values, struct jit_log *log)
{
    CUresult result = jit_log_open(use, count, options, values, log);
    return result == CUDA_ERROR_NOT_SUPPORTED ? unsupported("CU_JIT_GLOBAL_SYMBOL_ADDRESSES")
                                              : result;
}

CUresult jit_log_fail(const struct jit_log *log, CUresult result, const char *why)
{
    diag("cannot load device code: %s", why);
    if (log)
        jit_log_write(log, why, strlen(why));
    return result;
}

CUresult jit_log_image(const struct jit_log *log, int status, const struct image_error *error)
{
    switch (status) {
    case 0:
        return CUDA_SUCCESS;
    case -ENOEXEC:
        return jit_log_fail(log, CUDA_ERROR_NO_BINARY_FOR_GPU, error->text);
    case -ENOMEM:
        return jit_log_fail(log, CUDA_ERROR_OUT_OF_MEMORY, error->text);
    case -ELIBACC:
        return jit_log_fail(log, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, error->text);
    default:
        return jit_log_fail(log, CUDA_ERROR_INVALID_IMAGE, error->text);
    }
}

CUresult jit_log_engine(const struct jit_log *log, int status, const struct exec_error *error)
{
    if (status == 0)
        return CUDA_SUCCESS;
    return jit_log_fail(log, status == -ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_PTX,
                        error->message);
}

static CUresult add_units(struct units *units, const char *text)
{
    for (const char *next; text; text = next) {
        next = ptx_next_unit(text);
        REQUIRE_MEMORY(ARRAY_RESERVE(units->sources, units->capacity, units->count + 1) == 0);
        units->sources[units->count++] =
            (struct exec_source){text, next ? (size_t)(next - text) : strlen(text)};
    }
    return CUDA_SUCCESS;
}

static CUresult check_target(const struct exec_module *program, const struct jit_log *log)
{
    struct chip_choice choice = {driver.hardware.chip, driver.hardware.is_chip_set};
    unsigned target = exec_module_target(program), device = choice.chip->architecture;
    if (chip_runs(choice, target))
        return CUDA_SUCCESS;
    const struct chip *able = chip_for(target);
    char why[384], remedy[256] = "the software device has none so new; use an older build of it";
    if (able)
        snprintf(remedy, sizeof remedy, "%s, or set " CHIP_VARIABLE "=%u.%u",
                 choice.is_set
                     ? "remove the setting that says so (a server's own comes first)"
                     : "the device took its capability when CUDA started, before this code "
                       "was loaded, so load it earlier (in Python, import it first)",
                 able->architecture / 10, able->architecture % 10);
    snprintf(why, sizeof why,
             "its oldest PTX is for compute capability %u.%u, and the device has %u.%u; %s",
             target / 10, target % 10, device / 10, device % 10, remedy);
    return jit_log_fail(log, CUDA_ERROR_NO_BINARY_FOR_GPU, why);
}

/*
 * A fatbin that is loaded lazily comes from the runtime as a rule. That knows whose file it is,
 * and so whether to speak of compiler flags or of another package.
 */
static CUresult refuse_machine_code(struct image image, const struct jit_log *log,
                                    const struct image_error *error)
{
    if (log || image_kind(image) != IMAGE_FATBIN)
        return jit_log_image(log, -ENOEXEC, error);
    return jit_log_fail(NULL, CUDA_ERROR_NO_BINARY_FOR_GPU,
                        "the software device needs a build that holds PTX, and this has none");
}

/*
 * The parts of a separately compiled program include NVIDIA's device runtime, whose only PTX is for
 * the newest chip. So where some parts suit the device, those that do not are left out.
 */
static CUresult gather(const struct image *images, size_t count, struct image_ptx *texts,
                       struct units *units, const struct jit_log *log)
{
    unsigned device = driver.hardware.chip->architecture, oldest = UINT_MAX;
    struct image_error error;
    for (size_t i = 0; i < count; i++) {
        int status = image_best_ptx(images[i], device, &texts[i], &error);
        if (status != -ENOEXEC)
            TRY(jit_log_image(log, status, &error));
        if (status == 0)
            oldest = min_u64(oldest, texts[i].architecture);
    }
    if (oldest == UINT_MAX)
        return refuse_machine_code(images[0], log, &error);
    const char *runtime = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!texts[i].text || texts[i].architecture > max_u64(device, oldest))
            continue;
        TRY(add_units(units, texts[i].text));
        runtime = runtime ? runtime : nested_ptx_for(texts[i].text);
    }
    return runtime ? add_units(units, runtime) : CUDA_SUCCESS;
}

static CUresult compile(const struct image *images, size_t count, struct image_ptx *texts,
                        struct units *units, const struct jit_log *log,
                        struct exec_module **program)
{
    TRY(gather(images, count, texts, units, log));
    struct exec_error error;
    TRY(jit_log_engine(log, exec_module_load(units->sources, units->count, program, &error),
                       &error));
    exec_module_supply(*program, nested_supplier);
    CUresult result = check_target(*program, log);
    if (result != CUDA_SUCCESS)
        exec_module_free(*program);
    return result;
}

CUresult source_compile(const struct image *images, size_t count, const struct jit_log *log,
                        struct exec_module **program)
{
    struct units units = {0};
    struct image_ptx *texts = calloc(count, sizeof *texts);
    REQUIRE_MEMORY(texts);
    uint64_t start_ns = clock_now_ns();
    CUresult result = compile(images, count, texts, &units, log, program);
    if (log)
        jit_log_add_time(log, start_ns);
    if (result != CUDA_SUCCESS)
        *program = NULL;
    for (size_t i = 0; i < count; i++)
        free(texts[i].text);
    free(texts);
    free(units.sources);
    return result;
}

static CUresult read_whole(FILE *file, char **bytes, size_t *size)
{
    struct stat status;
    REQUIRE_OR(fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode),
               CUDA_ERROR_FILE_NOT_FOUND);
    REQUIRE_OR((uint64_t)status.st_size <= IMAGE_SIZE_MAX, CUDA_ERROR_INVALID_IMAGE);
    *bytes = malloc(status.st_size + 1);
    REQUIRE_MEMORY(*bytes);
    *size = fread(*bytes, 1, status.st_size, file);
    (*bytes)[*size] = 0;
    return CUDA_SUCCESS;
}

CUresult source_read_file(const char *path, char **bytes, size_t *size)
{
    REQUIRE(path);
    FILE *file = fopen(path, "rbe");
    REQUIRE_OR(file, CUDA_ERROR_FILE_NOT_FOUND);
    CUresult result = read_whole(file, bytes, size);
    fclose(file);
    return result;
}
