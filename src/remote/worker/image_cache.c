#include "remote/worker/image_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "remote/calls/image_hash.h"

#define NAME_SIZE (2 * IMAGE_HASH_SIZE + 1)
/* Holds the bytes of all images as a u64, and then its complement. Writers hold its lock. */
#define TOTAL_FILE "total"
#define DRAFT_FILE "draft"
/* The cache never takes the last of a disk from the machine's other users. */
#define DISK_RESERVE (256 * MIB)

struct kept {
    uint64_t used_at, size;
    char name[NAME_SIZE];
};

struct image_cache image_cache_open(const char *path, uint64_t most_bytes)
{
    if (!path || !most_bytes)
        return (struct image_cache){.folder = -1};
    mkdir(path, 0700);
    return (struct image_cache){open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), most_bytes};
}

static void name_of(const uint8_t hash[IMAGE_HASH_SIZE], char name[NAME_SIZE])
{
    for (size_t i = 0; i < IMAGE_HASH_SIZE; i++)
        snprintf(name + 2 * i, 3, "%02x", hash[i]);
}

static int open_in(const struct image_cache *cache, const char *name, int flags)
{
    return openat(cache->folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

int image_cache_find(const struct image_cache *cache, const uint8_t hash[IMAGE_HASH_SIZE],
                     uint64_t size)
{
    char name[NAME_SIZE];
    struct stat status;
    name_of(hash, name);
    int file = open_in(cache, name, O_RDWR);
    if (file < 0 || (!fstat(file, &status) && (uint64_t)status.st_size == size))
        return file;
    close(file);
    return -1;
}

bool image_cache_read(int file, const uint8_t hash[IMAGE_HASH_SIZE], void *bytes, uint64_t size)
{
    uint8_t found[IMAGE_HASH_SIZE];
    bool is_sound = read(file, bytes, size) == (ssize_t)size &&
                    image_hash((struct blob){bytes, size}, found) &&
                    !memcmp(found, hash, sizeof found);
    /* A confined worker may not set a file's times, but a write does. */
    if (is_sound && size)
        (void)!pwrite(file, bytes, 1, 0);
    close(file);
    return is_sound;
}

static int by_last_use(const void *a, const void *b)
{
    const struct kept *first = a, *second = b;
    return (first->used_at > second->used_at) - (first->used_at < second->used_at);
}

/* Gives the images, for the caller to free. False where it cannot list them all. */
static bool list_images(const struct image_cache *cache, struct kept **list, size_t *count)
{
    DIR *entries = fdopendir(open_in(cache, ".", O_RDONLY));
    bool is_whole = entries;
    size_t room = 0;
    for (const struct dirent *entry; is_whole && (entry = readdir(entries));) {
        struct stat status;
        if (strlen(entry->d_name) != NAME_SIZE - 1 ||
            fstatat(cache->folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        if (!(is_whole = !ARRAY_RESERVE(*list, room, *count + 1)))
            break;
        struct kept *kept = &(*list)[(*count)++];
        kept->used_at = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
        kept->size = status.st_size;
        memcpy(kept->name, entry->d_name, NAME_SIZE);
    }
    if (entries)
        closedir(entries);
    return is_whole;
}

/* Removes the longest unused until at most `goal` bytes are left. Returns what is. */
static uint64_t shrink_to(const struct image_cache *cache, uint64_t goal)
{
    struct kept *list = NULL;
    size_t count = 0;
    uint64_t total = 0;
    bool is_whole = list_images(cache, &list, &count);
    for (size_t i = 0; i < count; i++)
        total += list[i].size;
    if (count)
        qsort(list, count, sizeof *list, by_last_use);
    for (size_t i = 0; i < count && total > goal; i++)
        total -= unlinkat(cache->folder, list[i].name, 0) ? 0 : list[i].size;
    free(list);
    return is_whole ? total : UINT64_MAX;
}

/* It frees an eighth more than it must, so that the folder is listed only now and then. */
static bool make_room(const struct image_cache *cache, int counter, uint64_t size)
{
    uint64_t words[2], room = cache->most_bytes - size;
    if (pread(counter, words, sizeof words, 0) != sizeof words || words[0] != ~words[1] ||
        words[0] > room)
        words[0] = shrink_to(cache, room - min_u64(room, cache->most_bytes / 8));
    if (words[0] > room)
        return false;
    words[0] += size;
    words[1] = ~words[0];
    return pwrite(counter, words, sizeof words, 0) == sizeof words;
}

static void store(const struct image_cache *cache, const char *name, struct blob image)
{
    int file = open_in(cache, DRAFT_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0)
        return;
    if (write(file, image.bytes, image.size) != (ssize_t)image.size ||
        renameat(cache->folder, DRAFT_FILE, cache->folder, name))
        unlinkat(cache->folder, DRAFT_FILE, 0);
    close(file);
}

void image_cache_keep(const struct image_cache *cache, struct blob image)
{
    uint8_t hash[IMAGE_HASH_SIZE];
    char name[NAME_SIZE];
    struct statfs disk;
    if (image.size < IMAGE_KEPT_LEAST || image.size > cache->most_bytes ||
        fstatfs(cache->folder, &disk) || disk.f_bavail * disk.f_bsize < image.size + DISK_RESERVE ||
        !image_hash(image, hash))
        return;
    name_of(hash, name);
    int counter = open_in(cache, TOTAL_FILE, O_RDWR | O_CREAT);
    if (counter < 0)
        return;
    if (!flock(counter, LOCK_EX) && make_room(cache, counter, image.size))
        store(cache, name, image);
    close(counter);
}
