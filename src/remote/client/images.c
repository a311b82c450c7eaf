#include "remote/client/images.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/diag.h"
#include "cuda/image/image.h"
#include "remote/calls/kernel.h"
#include "remote/client/call.h"

static pthread_mutex_t staging = PTHREAD_MUTEX_INITIALIZER;

CUresult images_read_options(struct jit *jit, enum jit_use use, unsigned count,
                             const CUjit_option *options, void **values)
{
    *jit = (struct jit){0};
    CUresult result = count > JIT_OPTIONS_MAX
                          ? CUDA_ERROR_INVALID_VALUE
                          : jit_log_open(use, count, options, values, &jit->log);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return api_unsupported("binding device symbols to host addresses, on a server");
    for (unsigned i = 0; !result && i < count; i++) {
        if (kernel_option_is_number(options[i]))
            jit->numbers[jit->count++] =
                (struct jit_option){options[i], (uint32_t)(size_t)values[i]};
    }
    return result;
}

void images_report(const struct jit *jit, struct blob log, uint64_t start_ns)
{
    jit_log_write(&jit->log, log.bytes, log.size);
    jit_log_add_time(&jit->log, start_ns);
    free((void *)log.bytes);
}

static CUresult append_image(const void *pointer, struct blob *image, void **owned)
{
    struct image part;
    struct image_error error;
    if (image_measure(pointer, &part, &error)) {
        diag("%s", error.text);
        return CUDA_ERROR_INVALID_IMAGE;
    }
    if (!image->bytes) {
        *image = (struct blob){part.bytes, part.size};
        return CUDA_SUCCESS;
    }
    size_t start = align_up(image->size, 8);
    char *joined = realloc(*owned, start + part.size);
    if (!joined)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!*owned)
        memcpy(joined, image->bytes, image->size);
    memset(joined + image->size, 0, start - image->size);
    memcpy(joined + start, part.bytes, part.size);
    *image = (struct blob){*owned = joined, start + part.size};
    return CUDA_SUCCESS;
}

/* A separately compiled program keeps its PTX in its parts, which follow it. */
CUresult images_measure(const void *pointer, struct blob *image, void **owned)
{
    *image = (struct blob){0};
    *owned = NULL;
    CUresult result = append_image(pointer, image, owned);
    for (const void *const *part = image_linked_parts(pointer); !result && part && *part; part++)
        result = append_image(*part, image, owned);
    return result;
}

CUresult images_read_file(const char *path, struct blob *image)
{
    FILE *file = fopen(path, "rbe");
    struct stat status;
    char *bytes = NULL;
    CUresult result = CUDA_ERROR_FILE_NOT_FOUND;
    if (file && !fstat(fileno(file), &status) && S_ISREG(status.st_mode)) {
        size_t size = min_u64(status.st_size, LOAD_IMAGE_MAX + 1);
        bytes = calloc(1, size + 1);
        if (bytes)
            *image = (struct blob){bytes, fread(bytes, 1, size, file)};
        result = bytes ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (file)
        fclose(file);
    return result;
}

CUresult images_stage(int server, struct blob *image)
{
    pthread_mutex_lock(&staging);
    if (image->size > LOAD_IMAGE_MAX) {
        diag("an image of %zu bytes is more than the 1 GiB that a server takes", image->size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result = CUDA_SUCCESS;
    for (uint64_t offset = 0; !result && image->size > LOAD_PIECE; offset += LOAD_PIECE) {
        struct route route = {.server = server};
        result = send_remote_stage_image(&route, offset, (struct blob){image->bytes, LOAD_PIECE});
        *image = (struct blob){(const char *)image->bytes + LOAD_PIECE, image->size - LOAD_PIECE};
    }
    return result;
}

void images_sent(void)
{
    pthread_mutex_unlock(&staging);
}
