#include "remote/worker/places.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/spans.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* Below this, a null pointer of the worker's own must still fault. */
#define ADDRESS_LEAST MIB
#define ADDRESS_END (UINT64_C(1) << 47)

static struct {
    struct spans reserved, taken;
} places;

uint64_t places_reserve(uint64_t wish, uint64_t size)
{
    void *start = mmap((void *)wish, size, PROT_NONE, ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return 0;
    spans_paint(&places.reserved, (uint64_t)start, (uint64_t)start + size, 0);
    return (uint64_t)start;
}

void places_unreserve(struct region region)
{
    spans_clear(&places.reserved, region.start, region.start + region.size);
    munmap((void *)region.start, region.size);
}

static bool is_reserved(struct region pages)
{
    const struct span *span = spans_at(&places.reserved, pages.start);
    return span && pages.size <= span->end - pages.start;
}

/* The pages of `bytes` that nothing taken has a part of. */
static struct region own_pages(struct region bytes)
{
    struct region pages = places_pages_of(bytes);
    if (spans_find(&places.taken, pages.start, PLACES_PAGE))
        pages = (struct region){pages.start + PLACES_PAGE, pages.size - PLACES_PAGE};
    if (pages.size &&
        spans_find(&places.taken, pages.start + pages.size - PLACES_PAGE, PLACES_PAGE))
        pages.size -= PLACES_PAGE;
    return pages;
}

/* An address is only a wish to mmap, which never gives out what is in use. */
static bool map_pages(struct region pages, int flags, int file, uint64_t offset)
{
    flags |= is_reserved(pages) ? MAP_FIXED : 0;
    void *start =
        mmap((void *)pages.start, pages.size, PROT_READ | PROT_WRITE, flags, file, (off_t)offset);
    if (start != MAP_FAILED && start != (void *)pages.start)
        munmap(start, pages.size);
    return start == (void *)pages.start;
}

static void empty_pages(struct region pages)
{
    if (is_reserved(pages))
        (void)mmap((void *)pages.start, pages.size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
    else
        munmap((void *)pages.start, pages.size);
}

static bool take(struct region bytes, int flags, int file, uint64_t offset)
{
    if (!bytes.size || bytes.start < ADDRESS_LEAST || bytes.start >= ADDRESS_END ||
        bytes.size > ADDRESS_END - bytes.start ||
        spans_find(&places.taken, bytes.start, bytes.size))
        return false;
    struct region pages = own_pages(bytes);
    if (pages.size && !map_pages(pages, flags, file, offset))
        return false;
    if (spans_insert(&places.taken, bytes.start, bytes.size, &places)) {
        if (pages.size)
            empty_pages(pages);
        return false;
    }
    /* A page that a neighbour has kept may hold bytes from before. */
    uint64_t end = bytes.start + bytes.size,
             head_end = min_u64(max_u64(pages.start, bytes.start), end);
    uint64_t tail = min_u64(max_u64(pages.start + pages.size, head_end), end);
    memset((void *)bytes.start, 0, head_end - bytes.start);
    memset((void *)tail, 0, end - tail);
    return true;
}

bool places_take(struct region bytes)
{
    return take(bytes, ANONYMOUS, -1, 0);
}

/* A page past the file's end would kill whoever touched it. */
bool places_take_file(struct region pages, int file, uint64_t offset)
{
    off_t size = lseek(file, 0, SEEK_END);
    return size >= 0 && offset <= (uint64_t)size && pages.size <= size - offset &&
           take(pages, MAP_SHARED, file, offset);
}

void places_give(struct region bytes)
{
    spans_remove(&places.taken, bytes.start);
    struct region pages = own_pages(bytes);
    if (pages.size)
        empty_pages(pages);
}
