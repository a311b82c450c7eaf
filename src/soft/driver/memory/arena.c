#include "soft/driver/memory/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <wchar.h>

#include "base/diag.h"
#include "base/size.h"
#include "soft/driver/memory/curtain.h"

#define DEFAULT_SIZE (256 * GIB)
/* Up to here writing zeros is cheaper than a system call now and page faults later. */
#define CLEAR_BY_HAND_MAX (64 * KIB)
/* Not a number in each floating-point type of 16 bits or more, and not an address. */
#define GARBAGE 0x7ff57ff5
#define UNBACKED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* Linux 6.1 has it, before the C library's headers did. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static struct {
    uint64_t base, size;
    int fd;
    struct heap heap;
} arena;

/* KERF_SOFT_ARENA is BASE or BASE:SIZE. */
static bool read_setting(void)
{
    const char *text = getenv("KERF_SOFT_ARENA");
    if (!text || !*text)
        return true;
    char *end;
    arena.base = strtoull(text, &end, 0);
    bool readable = end != text;
    if (readable && strncmp(end, ":0x", 3) == 0)
        arena.size = strtoull(end + 1, &end, 16);
    if (readable && *end)
        readable = *end == ':' && size_parse(end + 1, &arena.size) == 0;
    if (readable && arena.size && arena.size <= ALLOCATION_MAX &&
        (arena.base | arena.size) % GRANULE == 0)
        return true;
    diag("KERF_SOFT_ARENA is '%s'; give ADDRESS or ADDRESS:SIZE, both multiples of 2 MiB, such as "
         "0x200000000000:256G",
         text);
    return false;
}

static bool reserve_addresses(void)
{
    if (arena.base) {
        void *wanted = (void *)arena.base;
        void *got = mmap(wanted, arena.size, PROT_NONE, UNBACKED | MAP_FIXED_NOREPLACE, -1, 0);
        return got == wanted;
    }
    void *got = mmap(NULL, arena.size + GRANULE, PROT_NONE, UNBACKED, -1, 0);
    arena.base = align_up((uintptr_t)got, GRANULE);
    return got != MAP_FAILED;
}

static bool create_file(void)
{
    /* Growing a file past this limit would kill the program with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < ARENA_TABLE_SIZE + arena.size) {
        errno = EFBIG;
        return false;
    }
    arena.fd = memfd_create(ARENA_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return arena.fd >= 0 && ftruncate(arena.fd, ARENA_TABLE_SIZE + arena.size) == 0 &&
           fcntl(arena.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0;
}

CUresult arena_create(uint64_t memory)
{
    arena.size = max_u64(DEFAULT_SIZE, align_up(2 * memory, GRANULE));
    REQUIRE(read_setting());
    if (!reserve_addresses() || !create_file() ||
        !arena_overlay(arena.base, arena.size, arena.fd, ARENA_TABLE_SIZE)) {
        diag("cannot reserve %" PRIu64 " MiB of addresses for device memory: %s; raise 'ulimit -v' "
             "and 'ulimit -f', or choose another range, such as KERF_SOFT_ARENA=0:16G",
             arena.size / MIB, strerror(errno));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    heap_init(&arena.heap);
    REQUIRE_MEMORY(heap_add(&arena.heap, arena.base, arena.size, NULL));
    return CUDA_SUCCESS;
}

void arena_disown(void)
{
    close(arena.fd);
}

struct heap_block *arena_take(uint64_t size, uint64_t alignment)
{
    return heap_take(&arena.heap, size, alignment);
}

struct heap_block *arena_take_at(uint64_t address, uint64_t size)
{
    return heap_take_at(&arena.heap, address, size);
}

void arena_give(struct heap_block *block)
{
    heap_give(&arena.heap, block);
}

void arena_clear(uint64_t address, uint64_t size)
{
    if (size > CLEAR_BY_HAND_MAX && fallocate(arena.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                              arena_file_offset(address), size) == 0)
        return;
    curtain_open(TOUCHER_DRIVER);
    memset((void *)address, 0, size);
    curtain_close(TOUCHER_DRIVER);
}

void arena_spoil(uint64_t address, uint64_t size)
{
    if (!driver.hardware.strict)
        return;
    curtain_open(TOUCHER_DRIVER);
    arena_prepare_write(address, size);
    wmemset((wchar_t *)address, GARBAGE, size / sizeof(wchar_t));
    curtain_close(TOUCHER_DRIVER);
}

/* Of whole pages. One that is not in memory may be in swap, so it is removed all the same. */
static void zero_pages(char *start, uint64_t size)
{
    unsigned char resident[GRANULE / (4 * KIB)];
    uint64_t page = getpagesize();
    bool is_used = mincore(start, size, resident) != 0;
    for (uint64_t i = 0; !is_used && i < size / page; i++)
        is_used = resident[i] & 1;
    if (is_used || madvise(start, size, MADV_REMOVE) != 0)
        memset(start, 0, size);
}

void arena_zero(uint64_t address, uint64_t size)
{
    uint64_t page = getpagesize(), end = address + size;
    uint64_t at = size > CLEAR_BY_HAND_MAX ? align_up(address, page) : end;
    memset((void *)address, 0, at - address);
    for (uint64_t piece; (piece = min_u64((end - at) / page * page, GRANULE)); at += piece)
        zero_pages((char *)at, piece);
    memset((void *)at, 0, end - at);
}

/*
 * Shared memory seldom gets huge pages by itself, and faulting in small ones takes several times as
 * long as the write. Collapsing needs one page to start from. Where it fails, nothing is lost.
 */
void arena_prepare_write(uint64_t address, uint64_t size)
{
    if (size < GRANULE || !arena_contains(address))
        return;
    for (uint64_t at = align_up(address, GRANULE); at + GRANULE <= address + size; at += GRANULE) {
        unsigned char resident;
        if (mincore((void *)at, 1, &resident) != 0 || (resident & 1))
            continue;
        (void)*(volatile char *)at;
        if (madvise((void *)at, GRANULE, MADV_COLLAPSE) != 0)
            return;
    }
}

bool arena_contains(uint64_t address)
{
    return address - arena.base < arena.size;
}

int arena_file(void)
{
    return arena.fd;
}

uint64_t arena_file_offset(uint64_t address)
{
    return address - arena.base + ARENA_TABLE_SIZE;
}

bool arena_overlay(uint64_t address, uint64_t size, int fd, uint64_t offset)
{
    int flags = MAP_FIXED | (fd < 0 ? UNBACKED : MAP_SHARED);
    if (mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, fd, offset) == MAP_FAILED)
        return false;
    /* Writing a core dump would fill every hole. */
    madvise((void *)address, size, MADV_DONTDUMP);
    madvise((void *)address, size, MADV_DONTFORK);
    curtain_set(address, size, fd < 0);
    return true;
}

void arena_restore(uint64_t address, uint64_t size)
{
    if (arena_contains(address))
        arena_overlay(address, size, arena.fd, arena_file_offset(address));
    else
        arena_overlay(address, size, -1, 0);
}
