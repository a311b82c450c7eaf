/* Loading and linking. An image is bytes from the wire, checked before the driver sees it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"
#include "cuda/image/archive.h"
#include "cuda/image/fatbin.h"
#include "remote/worker/kernels.h"
#include "remote/worker/staged_image.h"

#define OPTIONS_MAX 32
#define LOG_SIZE 4096
#define LINKED_PARTS_MAX 1024

struct options {
    unsigned count;
    CUjit_option names[OPTIONS_MAX + 2];
    void *values[OPTIONS_MAX + 2];
    char log[LOG_SIZE];
};

struct worker_linker {
    /* The driver writes to these until the link is destroyed. */
    struct options options;
    struct blob output;
};

/* What nvcc gives the driver for a separately compiled program. */
struct linked_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void **parts;
    const void *part_list[LINKED_PARTS_MAX + 1];
};

static CUresult make_options(struct options *options, const struct jit_option *given,
                             uint32_t count)
{
    if (count > OPTIONS_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    for (uint32_t i = 0; i < count; i++) {
        if (!kernel_option_is_number(given[i].option))
            return CUDA_ERROR_INVALID_VALUE;
        options->names[i] = given[i].option;
        options->values[i] = (void *)(uintptr_t)given[i].value;
    }
    options->names[count] = CU_JIT_ERROR_LOG_BUFFER;
    options->values[count] = options->log;
    options->names[count + 1] = CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    options->values[count + 1] = (void *)(LOG_SIZE - 1);
    options->count = count + 2;
    return CUDA_SUCCESS;
}

static struct blob log_of(const struct options *options)
{
    return (struct blob){options->log, strnlen(options->log, LOG_SIZE)};
}

static int validate(struct image image, struct image_error *error)
{
    /* The driver takes some beginnings for a structure of host pointers, whatever follows. */
    for (size_t i = 0; image_kind(image) == IMAGE_PTX && i < sizeof(uint32_t); i++) {
        if (!isprint(image.bytes[i]) && !isspace(image.bytes[i]))
            return image_fail(error, -1, "the image does not begin as PTX does");
    }
    return image_validate(image, error);
}

/* Several fatbins in a row are a linked program and then its parts. */
static int wrap_parts(struct image rest, struct linked_wrapper *wrapper, struct image_error *error)
{
    *wrapper =
        (struct linked_wrapper){FATBIN_WRAPPER_MAGIC, 2, rest.bytes, wrapper->part_list, {0}};
    struct image part;
    int status = fatbin_next_container(&rest, &part, error);
    for (size_t i = 0; status > 0 && (status = fatbin_next_container(&rest, &part, error)) > 0;
         i++) {
        if (i == LINKED_PARTS_MAX)
            return image_fail(error, -1, "the program has over %d parts", LINKED_PARTS_MAX);
        if (image_validate(part, error))
            return -1;
        wrapper->part_list[i] = part.bytes;
    }
    return status;
}

static CUresult refuse_image(struct options *options, const struct image_error *error)
{
    diag("%s", error->text);
    snprintf(options->log, LOG_SIZE, "%s", error->text);
    return CUDA_ERROR_INVALID_IMAGE;
}

/* Joins the last piece to the staged ones. `*pointer` is what a driver loads. */
static CUresult take_image(struct job *job, struct blob piece, struct options *options,
                           struct image *whole, const void **pointer)
{
    CUresult result = staged_image_finish(piece, whole);
    struct linked_wrapper *wrapper = codec_alloc(&job->codec, 1, sizeof *wrapper);
    if (result || !wrapper)
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    struct image image = *whole;
    struct image_error error;
    if (validate(image, &error) ||
        (image_kind(image) == IMAGE_FATBIN && wrap_parts(image, wrapper, &error)))
        return refuse_image(options, &error);
    /* A driver links the parts again, from their PTX, where the machine code does not suit. */
    *pointer = wrapper->part_list[0] ? (void *)wrapper : image.bytes;
    return CUDA_SUCCESS;
}

static int validate_fatbin(void *unused, struct image fatbin, struct image_error *error)
{
    return image_validate(fatbin, error);
}

/* As take_image, for the host's object files and libraries that the linker takes. */
static CUresult take_host_file(struct blob piece, CUjitInputType type, struct options *options,
                               struct image *whole)
{
    CUresult result = staged_image_finish(piece, whole);
    if (result)
        return result;
    struct image file = *whole;
    struct image_error error;
    int status = type == CU_JIT_INPUT_OBJECT
                     ? object_each_fatbin(file, validate_fatbin, NULL, &error)
                     : archive_each_fatbin(file, validate_fatbin, NULL, &error);
    return status ? refuse_image(options, &error) : CUDA_SUCCESS;
}

static CUresult load(struct job *job, CUmodule *module, CUlibrary *library, uint32_t option_count,
                     const struct jit_option *given, struct blob piece, struct blob *kernels,
                     struct blob *log)
{
    struct options *options = codec_alloc(&job->codec, 1, sizeof *options);
    if (!options)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = make_options(options, given, option_count);
    const void *image = NULL;
    struct image whole = {0};
    if (!result)
        result = take_image(job, piece, options, &whole, &image);
    if (!result && module)
        result = driver.cuModuleLoadDataEx(module, image, options->count, options->names,
                                           options->values);
    if (result == CUDA_ERROR_NOT_SUPPORTED && module && !option_count)
        result = driver.cuModuleLoadData(module, image);
    /* A library is compiled later, when the log would be gone. */
    if (!result && library)
        result = driver.cuLibraryLoadData(library, image, options->names, options->values,
                                          option_count, NULL, NULL, 0);
    staged_image_drop();
    if (!result)
        *kernels =
            kernels_list(job, module ? *module : NULL, library ? *library : NULL, whole.size);
    *log = log_of(options);
    return result;
}

CUresult work_remote_load_module(struct job *job, CUmodule *module, uint32_t option_count,
                                 const struct jit_option *options, struct blob image,
                                 struct blob *kernels, struct blob *log)
{
    return load(job, module, NULL, option_count, options, image, kernels, log);
}

CUresult work_remote_load_library(struct job *job, CUlibrary *library, uint32_t option_count,
                                  const struct jit_option *options, struct blob image,
                                  struct blob *kernels, struct blob *log)
{
    return load(job, NULL, library, option_count, options, image, kernels, log);
}

CUresult work_remote_find_global(struct job *job, CUmodule module, CUlibrary library,
                                 uint32_t managed_only, const char *name, CUdeviceptr *address,
                                 size_t *size, uint32_t *managed)
{
    if (!module == !library)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = module         ? driver.cuModuleGetGlobal_v2(address, size, module, name)
                      : managed_only ? driver.cuLibraryGetManaged(address, size, library, name)
                                     : driver.cuLibraryGetGlobal(address, size, library, name);
    if (result || !*size)
        return result;
    driver.cuPointerGetAttribute(managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, *address);
    *managed = *managed || (library && managed_only);
    struct object *owner = job_named(job, module ? KIND_MODULE : KIND_LIBRARY);
    struct object model = objects_global_model(owner, job->context, *address, *size, *managed);
    return objects_add_memory(&worker.objects, &model) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult work_remote_create_link(struct job *job, CUlinkState *link, uint32_t option_count,
                                 const struct jit_option *options)
{
    struct worker_linker *state = job->created_data = calloc(1, sizeof *state);
    if (!state)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = make_options(&state->options, options, option_count);
    return result ? result
                  : driver.cuLinkCreate_v2(state->options.count, state->options.names,
                                           state->options.values, link);
}

static struct worker_linker *linker_of(const struct job *job)
{
    return job_named(job, KIND_LINK)->data;
}

CUresult work_remote_add_to_link_with(struct job *job, CUlinkState link, CUjitInputType type,
                                      const char *name, uint32_t option_count,
                                      const struct jit_option *options, struct blob image,
                                      struct blob *log)
{
    struct worker_linker *state = linker_of(job);
    struct options own;
    const void *pointer;
    struct image whole = {0};
    CUresult result = type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY
                          ? take_host_file(image, type, &state->options, &whole)
                          : take_image(job, image, &state->options, &whole, &pointer);
    /* PTX may come without its NUL. */
    size_t size = whole.size + (type == CU_JIT_INPUT_PTX);
    if (!result)
        result = make_options(&own, options, option_count);
    if (!result)
        result = driver.cuLinkAddData_v2(link, type, (void *)whole.bytes, size, name, option_count,
                                         own.names, own.values);
    staged_image_drop();
    state->output = (struct blob){0};
    *log = log_of(&state->options);
    return result;
}

CUresult work_remote_add_to_link(struct job *job, CUlinkState link, CUjitInputType type,
                                 const char *name, struct blob image, struct blob *log)
{
    return work_remote_add_to_link_with(job, link, type, name, 0, NULL, image, log);
}

CUresult work_remote_complete_link(struct job *job, CUlinkState link, size_t *size,
                                   struct blob *log)
{
    struct worker_linker *state = linker_of(job);
    void *output = NULL;
    CUresult result = driver.cuLinkComplete(link, &output, size);
    state->output = (struct blob){output, result ? 0 : *size};
    *log = log_of(&state->options);
    return result;
}

CUresult work_remote_read_link(struct job *job, CUlinkState link, uint64_t offset,
                               struct blob *piece)
{
    struct blob output = linker_of(job)->output;
    if (offset >= output.size)
        return CUDA_ERROR_INVALID_VALUE;
    *piece = (struct blob){(const char *)output.bytes + offset,
                           min_u64(output.size - offset, LOAD_PIECE)};
    return CUDA_SUCCESS;
}
