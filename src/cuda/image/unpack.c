/* Decompresses fatbin entries. The libraries are opened on first use: the hook needs only glibc. */
#include "cuda/image/fatbin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct decompressor {
    const char *library, *symbol, *package;
    bool (*call)(void *function, struct image packed, char *out, size_t size);
    void *_Atomic function;
};

static bool call_zstd(void *function, struct image packed, char *out, size_t size)
{
    size_t (*decompress)(void *, size_t, const void *, size_t) = function;
    return decompress(out, size, packed.bytes, packed.size) == size;
}

static bool call_lz4(void *function, struct image packed, char *out, size_t size)
{
    int (*decompress)(const void *, char *, int, int) = function;
    return packed.size <= INT_MAX && size <= INT_MAX &&
           decompress(packed.bytes, out, (int)packed.size, (int)size) == (int)size;
}

static struct decompressor decompressors[] = {
    [FATBIN_LZ4] = {"liblz4.so.1", "LZ4_decompress_safe", "liblz4-1", call_lz4, NULL},
    [FATBIN_ZSTD] = {"libzstd.so.1", "ZSTD_decompress", "libzstd1", call_zstd, NULL},
};

static int decompress(const struct fatbin_entry *entry, char *out, struct image_error *error)
{
    struct decompressor *decompressor = &decompressors[entry->packing];
    void *function = atomic_load(&decompressor->function);
    if (!function) {
        void *library = dlopen(decompressor->library, RTLD_NOW | RTLD_LOCAL);
        function = library ? dlsym(library, decompressor->symbol) : NULL;
        if (!function)
            return image_fail(error, -ELIBACC,
                              "the fatbin is compressed and %s cannot be loaded; install %s",
                              decompressor->library, decompressor->package);
        atomic_store(&decompressor->function, function);
    }
    if (!decompressor->call(function, entry->payload, out, entry->unpacked_size))
        return image_fail(error, -EINVAL,
                          "the fatbin is damaged: an entry does not decompress; "
                          "build or copy it again");
    return 0;
}

int fatbin_unpack(const struct fatbin_entry *entry, char **bytes, struct image_error *error)
{
    char *out = malloc(entry->unpacked_size + 1);
    if (!out)
        return image_fail(error, -ENOMEM, "there is no memory to unpack the fatbin");
    int status = 0;
    if (entry->packing == FATBIN_PLAIN)
        memcpy(out, entry->payload.bytes, entry->unpacked_size);
    else
        status = decompress(entry, out, error);
    if (status) {
        free(out);
        return status;
    }
    out[entry->unpacked_size] = 0;
    *bytes = out;
    return 0;
}
