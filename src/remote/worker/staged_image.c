#include "remote/worker/staged_image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "remote/wire/service_host.h"
#include "remote/worker/footprint.h"
#include "remote/worker/image_cache.h"

/* Ends PTX, and keeps a reader that looks a little too far inside the block. */
#define PADDING 64
#define CACHE_BYTES GIB

static struct {
    uint8_t *bytes;
    size_t size;
    /* What a queued request could not do, with which the one that ends the image must fail. */
    CUresult failure;
    /* The bytes are a whole image from the cache. */
    bool is_kept;
    /* The client has asked for an image that the cache lacks, and sends it next. */
    bool keeps_next;
} staged;

/* It follows the variables of the driver's own cache, which lies beside it. */
static const struct image_cache *the_cache(void)
{
    static struct image_cache cache;
    static bool is_open;
    if (is_open)
        return &cache;
    const char *size = getenv("CUDA_CACHE_MAXSIZE"), *disabled = getenv("CUDA_CACHE_DISABLE");
    bool is_off = disabled && strtol(disabled, NULL, 10);
    cache = image_cache_open(is_off ? NULL : getenv(IMAGES_VARIABLE),
                             size && *size ? strtoull(size, NULL, 10) : CACHE_BYTES);
    is_open = true;
    return &cache;
}

/* Returns where the new bytes go, or NULL. */
static uint8_t *grow(uint64_t more)
{
    bool fits = more <= LOAD_IMAGE_MAX - staged.size && footprint_reserve(more);
    uint8_t *bytes = fits ? realloc(staged.bytes, staged.size + more + PADDING) : NULL;
    if (!bytes)
        return NULL;
    staged.bytes = bytes;
    staged.size += more;
    memset(bytes + staged.size, 0, PADDING);
    return bytes + staged.size - more;
}

static CUresult add(struct blob piece)
{
    uint8_t *place = staged.failure ? NULL : grow(piece.size);
    if (!place)
        return staged.failure ? staged.failure : CUDA_ERROR_OUT_OF_MEMORY;
    if (piece.size)
        memcpy(place, piece.bytes, piece.size);
    return CUDA_SUCCESS;
}

void staged_image_drop(void)
{
    free(staged.bytes);
    staged.bytes = NULL;
    staged.size = 0;
    staged.failure = CUDA_SUCCESS;
    staged.is_kept = false;
}

CUresult staged_image_finish(struct blob piece, struct image *image)
{
    /* The load that was to take it has been refused before it ran, and this is another image. */
    if (staged.is_kept && piece.size)
        staged_image_drop();
    CUresult result = add(piece);
    *image = (struct image){staged.bytes, staged.size};
    if (!result && staged.keeps_next) {
        image_cache_keep(the_cache(), (struct blob){staged.bytes, staged.size});
        staged.keeps_next = false;
    }
    return result;
}

CUresult work_remote_stage_image(struct job *job, uint64_t offset, struct blob piece)
{
    if (!offset)
        staged_image_drop();
    if (offset != staged.size && !staged.failure)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = add(piece);
    if (!result)
        return result;
    staged_image_drop();
    if (job->request->wants_answer)
        return result;
    staged.failure = result;
    return CUDA_SUCCESS;
}

static CUresult fetch(const uint8_t *hash, uint64_t size)
{
    int file = image_cache_find(the_cache(), hash, size);
    if (file < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    uint8_t *place = grow(size);
    if (place)
        return image_cache_read(file, hash, place, size) ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND;
    close(file);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult work_remote_stage_kept_image(struct job *job, uint64_t size, struct blob hash)
{
    if (hash.size != IMAGE_HASH_SIZE)
        return CUDA_ERROR_INVALID_VALUE;
    if (the_cache()->folder < 0)
        return CUDA_ERROR_NOT_SUPPORTED;
    staged_image_drop();
    CUresult result = fetch(hash.bytes, size);
    if (result)
        staged_image_drop();
    staged.failure = result;
    staged.is_kept = !result;
    staged.keeps_next = result == CUDA_ERROR_FILE_NOT_FOUND;
    return CUDA_SUCCESS;
}
