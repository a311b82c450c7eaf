#include "share/swap/stash.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/machine.h"
#include "share/ledger/files.h"
#include "share/tenant/tenant_state.h"

#define IN_HOST_MEMORY UINT64_MAX
/* One long wait for the disk would look like a process that has been stopped. */
#define UNSEALED_MAX (32 * MIB)

struct page {
    uint64_t hash;  /* 0 for a page of zeros */
    uint64_t place; /* in the file, or IN_HOST_MEMORY */
};

struct stash {
    uint64_t size, host_bytes;
    char *mapping; /* with room to align, so that it can have huge pages; or NULL */
    uint64_t file_start, file_end, unsealed;
    struct page pages[];
};

static struct {
    char folder[PLACE_MAX];
    uint64_t machine_bytes;
    /* It is open while it holds something. Stashes are added at its end, and leave holes. */
    int file;
    uint64_t inode, end;
    unsigned users;
} store;

void stash_init(void)
{
    const char *folder = getauxval(AT_SECURE) ? NULL : environment_get(environ, SWAP_VARIABLE);
    snprintf(store.folder, sizeof store.folder, "%s", folder && *folder ? folder : "/var/tmp");
    store.machine_bytes = machine_memory();
}

void stash_after_fork(void)
{
    if (store.users && file_is(store.file, store.inode))
        close(store.file);
    store.users = 0;
}

const char *stash_folder(void)
{
    return store.folder;
}

struct stash *stash_create(uint64_t size)
{
    struct stash *stash = calloc(1, sizeof *stash + (size / STASH_PAGE + 1) * sizeof(struct page));
    if (stash)
        stash->size = size;
    return stash;
}

static char *host_bytes_of(const struct stash *stash)
{
    return (char *)align_up((uintptr_t)stash->mapping, STASH_PAGE);
}

void stash_free(struct stash *stash)
{
    if (stash->mapping)
        munmap(stash->mapping, stash->size + STASH_PAGE);
    swap.roster.self->host_bytes -= stash->host_bytes;
    if (stash->file_end) {
        bool is_open = file_is(store.file, store.inode);
        if (!--store.users && is_open)
            close(store.file);
        else if (is_open)
            fallocate(store.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)stash->file_start, (off_t)(stash->file_end - stash->file_start));
    }
    free(stash);
}

/* The tenant's, which this process may have lowered for itself. */
static uint64_t host_limit(void)
{
    const struct settings *own = &swap.host.tenant->tenancy.own;
    struct settings limits = {.host_memory = swap.roster.file->host_memory};
    settings_tighten_host(&limits, own);
    return limits.host_memory ? settings_host_memory(&limits, store.machine_bytes)
                              : store.machine_bytes / HOST_MEMORY_PARTS;
}

static bool map_host_memory(struct stash *stash)
{
    size_t size = stash->size + STASH_PAGE;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    madvise(mapping, size, MADV_HUGEPAGE);
    madvise(mapping, size, MADV_DONTFORK);
    stash->mapping = mapping;
    return true;
}

/* Counted first, so that of two processes that do this at once, one sees the other. */
static bool put_in_host_memory(struct stash *stash, uint64_t offset, const void *bytes, size_t size)
{
    bool (*admits)(uint64_t) = swap.admits_host_memory;
    swap.roster.self->host_bytes += size;
    if (roster_survey(&swap.roster, (struct phase){0}, 0).host_bytes > host_limit() ||
        (admits && !admits(size)) || (!stash->mapping && !map_host_memory(stash))) {
        swap.roster.self->host_bytes -= size;
        return false;
    }
    stash->host_bytes += size;
    memcpy(host_bytes_of(stash) + offset, bytes, size);
    return true;
}

static int open_file(void)
{
    struct statx status;
    int file = open(store.folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0)
        return -errno;
    store.file = file_move_up(file, false);
    store.end = 0;
    store.inode = file_status(store.file, "", &status) ? 0 : status.stx_ino;
    return 0;
}

static int put_in_file(struct stash *stash, struct page *page, const char *bytes, size_t size)
{
    int error = store.users ? 0 : open_file();
    if (error)
        return error;
    if (!stash->file_end) {
        store.users++;
        stash->file_start = store.end;
    }
    page->place = store.end;
    stash->file_end = store.end += size;
    if (!file_is(store.file, store.inode))
        return -EBADF;
    if (!file_may_reach(store.end))
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(store.file, bytes + done, size - done, (off_t)(page->place + done));
        if (count <= 0)
            return count ? -errno : -ENOSPC;
        done += (size_t)count;
    }
    return (stash->unsealed += size) < UNSEALED_MAX ? 0 : stash_seal(stash);
}

int stash_put(struct stash *stash, uint64_t offset, const void *bytes, size_t size)
{
    struct page *page = &stash->pages[offset / STASH_PAGE];
    if (!*(const char *)bytes && !memcmp(bytes, (const char *)bytes + 1, size - 1))
        return 0;
    *page = (struct page){hash_bytes(offset, bytes, size), IN_HOST_MEMORY};
    return put_in_host_memory(stash, offset, bytes, size) ? 0
                                                          : put_in_file(stash, page, bytes, size);
}

int stash_seal(struct stash *stash)
{
    off_t size = (off_t)stash->unsealed;
    stash->unsealed = 0;
    if (size && fdatasync(store.file))
        return -errno;
    /* In the page cache it would be host memory after all. */
    if (size)
        posix_fadvise(store.file, (off_t)stash->file_end - size, size, POSIX_FADV_DONTNEED);
    return 0;
}

bool stash_is_zero(const struct stash *stash, uint64_t offset)
{
    return !stash->pages[offset / STASH_PAGE].hash;
}

bool stash_get(const struct stash *stash, uint64_t offset, void *bytes, size_t size)
{
    const struct page *page = &stash->pages[offset / STASH_PAGE];
    if (page->place == IN_HOST_MEMORY)
        memcpy(bytes, host_bytes_of(stash) + offset, size);
    else if (pread(store.file, bytes, size, (off_t)page->place) != (ssize_t)size)
        return false;
    return hash_bytes(offset, bytes, size) == page->hash;
}
