#include "remote/client/images.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/diag.h"
#include "cuda/image/image.h"
#include "remote/calls/image_hash.h"
#include "remote/calls/kernel.h"
#include "remote/client/call.h"
#include "remote/client/streams.h"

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

/*
 * Names the image, so that the request which takes it needs no bytes. The first answer tells
 * whether the server keeps images at all. On one host, sending an image is quicker than hashing it.
 */
static bool offer(int index, struct blob image)
{
    struct server *server = &client.servers[index];
    uint8_t hash[IMAGE_HASH_SIZE];
    if (image.size < IMAGE_KEPT_LEAST || server->keeping == KEEPS_NO_IMAGES ||
        !strncmp(server->address, "unix:", strlen("unix:")) || !image_hash(image, hash))
        return false;
    struct route route = {
        .server = index, .must_ask = server->keeping != KEEPS_IMAGES, .may_be_unknown = true};
    CUresult result =
        send_remote_stage_kept_image(&route, image.size, (struct blob){hash, sizeof hash});
    if (!result || result == CUDA_ERROR_NOT_SUPPORTED)
        server->keeping = result ? KEEPS_NO_IMAGES : KEEPS_IMAGES;
    return !result;
}

static CUresult upload(int server, struct blob image, image_taker *take, void *context)
{
    CUresult result = CUDA_SUCCESS;
    for (uint64_t offset = 0; !result && image.size > LOAD_PIECE; offset += LOAD_PIECE) {
        struct route route = {.server = server};
        result = send_remote_stage_image(&route, offset, (struct blob){image.bytes, LOAD_PIECE});
        image = (struct blob){(const char *)image.bytes + LOAD_PIECE, image.size - LOAD_PIECE};
    }
    return result ? result : take(context, image);
}

CUresult images_send(int server, struct blob image, image_taker *take, void *context)
{
    if (image.size > LOAD_IMAGE_MAX) {
        diag("an image of %zu bytes is more than the 1 GiB that a server takes", image.size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* A worker stages one image at a time. */
    pthread_mutex_lock(&staging);
    CUresult result = CUDA_ERROR_FILE_NOT_FOUND;
    int receiver = server == SERVER_ANY ? streams_server(CU_STREAM_LEGACY) : server;
    if (offer(receiver == SERVER_ANY ? 0 : receiver, image))
        result = take(context, (struct blob){0});
    if (result == CUDA_ERROR_FILE_NOT_FOUND)
        result = upload(server, image, take, context);
    pthread_mutex_unlock(&staging);
    return result;
}
