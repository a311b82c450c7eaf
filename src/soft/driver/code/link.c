/*
 * The linker. Its output is PTX text, unit after unit, which the engine links when it is loaded; so
 * a program can keep it in a file as it would a cubin.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cuda/image/archive.h"
#include "soft/driver/code/source.h"
#include "soft/driver/core/context.h"

struct linker {
    struct object object;
    struct jit_log log;
    char *text;
    size_t length, capacity;
};

static int append(struct linker *linker, const struct image_ptx *ptx, struct image_error *error)
{
    const char *separator = linker->length ? "\n" : "";
    size_t length = linker->length + strlen(separator) + ptx->length;
    if (ARRAY_RESERVE(linker->text, linker->capacity, length + 1))
        return image_fail(error, -ENOMEM, "the host has no memory for the linker's output");
    memcpy(stpcpy(linker->text + linker->length, separator), ptx->text, ptx->length + 1);
    linker->length = length;
    return 0;
}

static int add_image(void *linker, struct image image, struct image_error *error)
{
    struct image_ptx ptx = {0};
    int status = image_best_ptx(image, driver.hardware.chip->architecture, &ptx, error);
    status = status ? status : append(linker, &ptx, error);
    free(ptx.text);
    return status;
}

/* Of a library, only what suits the device is taken. */
static int add_member(void *linker, struct image image, struct image_error *error)
{
    struct image_ptx ptx = {0};
    unsigned device = driver.hardware.chip->architecture;
    int status = image_best_ptx(image, device, &ptx, error);
    if (status == 0 && ptx.architecture <= device)
        status = append(linker, &ptx, error);
    free(ptx.text);
    return status == -ENOEXEC ? 0 : status;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned int numOptions, CUjit_option *options,
                       void **optionValues)
{
    DRIVER_CALL();
    struct linker *linker = object_find(state, OBJECT_LINKER);
    struct image image = {data, size};
    REQUIRE_OR(linker, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(data && size && type < CU_JIT_NUM_INPUT_TYPES);
    /* They only tune a GPU's compiler, so it is enough to check them. */
    TRY(source_read_options(JIT_FOR_LINK_INPUT, numOptions, options, optionValues,
                            &(struct jit_log){0}));
    if (type == CU_JIT_INPUT_NVVM)
        return unsupported("linking NVVM code");
    struct image_error error;
    int status = type == CU_JIT_INPUT_OBJECT ? object_each_fatbin(image, add_image, linker, &error)
                 : type == CU_JIT_INPUT_LIBRARY
                     ? archive_each_fatbin(image, add_member, linker, &error)
                     : add_image(linker, image, &error);
    return jit_log_image(&linker->log, status, &error);
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path,
                       unsigned int numOptions, CUjit_option *options, void **optionValues)
{
    char *bytes;
    size_t size;
    REQUIRE_READY();
    TRY(source_read_file(path, &bytes, &size));
    CUresult result =
        cuLinkAddData(state, type, bytes, size, path, numOptions, options, optionValues);
    free(bytes);
    return result;
}

CUresult cuLinkCreate(unsigned int numOptions, CUjit_option *options, void **optionValues,
                      CUlinkState *stateOut)
{
    DRIVER_CALL();
    struct jit_log log;
    REQUIRE(stateOut);
    TRY(source_read_options(JIT_FOR_LINK, numOptions, options, optionValues, &log));
    struct linker *linker = object_new(sizeof *linker, OBJECT_LINKER);
    REQUIRE_MEMORY(linker);
    linker->log = log;
    *stateOut = (CUlinkState)linker;
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **cubinOut, size_t *sizeOut)
{
    DRIVER_CALL();
    struct linker *linker = object_find(state, OBJECT_LINKER);
    struct exec_module *program;
    REQUIRE_OR(linker, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(cubinOut);
    if (!linker->length)
        return jit_log_fail(&linker->log, CUDA_ERROR_NO_BINARY_FOR_GPU,
                            "the linker was given no PTX; add inputs that hold some");
    struct image output = {(uint8_t *)linker->text, linker->length + 1};
    TRY(source_compile(&output, 1, &linker->log, &program));
    exec_module_free(program);
    *cubinOut = linker->text;
    if (sizeOut)
        *sizeOut = output.size;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state)
{
    DRIVER_CALL();
    struct linker *linker = object_find(state, OBJECT_LINKER);
    REQUIRE_OR(linker, CUDA_ERROR_INVALID_HANDLE);
    free(linker->text);
    object_delete(linker);
    return CUDA_SUCCESS;
}
