#include "remote/calls/tracking.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/macros.h"
#include "remote/wire/session.h"

/*
 * A write to a protected page costs a fault and a scan of all pages. So a few written pages stay
 * open, which is cheaper for a loop that writes the same ones each time.
 */
#define OPEN_MOST (64 * KIB)
#define ROUNDS_OPEN 256

/* The kernel's interface, which is newer than the headers that we build with. */
#define FEATURE_WP_UNPOPULATED (1 << 13)
#define FEATURE_WP_ASYNC (1 << 15)
#define SCAN_FAILS_IF_UNTRACKED 2
#define PAGE_WRITTEN 2
#define SCAN_PAGEMAP _IOWR('f', 16, struct scan)

struct scan {
    uint64_t size, flags, start, end, stopped_at, found, found_capacity, pages_most;
    uint64_t inverted, all_of, any_of, returned;
};

struct found {
    uint64_t start, end, categories;
};

static struct {
    int faults, pagemap;
} files = {-1, -1};

static void open_files(void)
{
    bool is_off = false;
    struct wire_error error;
    if (session_read_switch("KERF_NO_WRITE_TRACKING", &is_off, &error))
        diag("%s; write tracking stays on", error.text);
    if (is_off)
        return;
    struct uffdio_api api = {UFFD_API, FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED, 0};
    /* It needs no right, and asynchronous faults are resolved for the kernel's writes too. */
    files.faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (files.faults >= 0 && !ioctl(files.faults, UFFDIO_API, &api))
        files.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (files.faults >= 0 && files.pagemap < 0)
        close(files.faults);
}

bool tracking_is_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_files);
    return files.pagemap >= 0;
}

bool tracking_add(struct tracking *tracking, uint64_t start, uint64_t end)
{
    struct uffdio_register range = {{start, end - start}, UFFDIO_REGISTER_MODE_WP, 0};
    if (!tracking_is_available() || ioctl(files.faults, UFFDIO_REGISTER, &range))
        return false;
    /* A scan takes a huge page in one step. */
    if (end - start >= 2 * MIB)
        madvise((void *)start, end - start, MADV_HUGEPAGE);
    spans_paint(&tracking->pages, start, end, 0);
    tracking_doubt(tracking, start, end);
    return true;
}

void tracking_remove(struct tracking *tracking, uint64_t start, uint64_t end)
{
    ioctl(files.faults, UFFDIO_UNREGISTER, &(struct uffdio_range){start, end - start});
    spans_clear(&tracking->pages, start, end);
    spans_clear(&tracking->open, start, end);
}

void tracking_doubt(struct tracking *tracking, uint64_t start, uint64_t end)
{
    spans_paint(&tracking->open, start, end, 0);
}

/* Pages that cannot be scanned count as written. */
static void scan(struct tracking *tracking, uint64_t start, uint64_t end)
{
    while (start < end) {
        struct found found[64] = {0};
        struct scan request = {.size = sizeof request,
                               .flags = SCAN_FAILS_IF_UNTRACKED,
                               .start = start,
                               .end = end,
                               .found = (uint64_t)found,
                               .found_capacity = ARRAY_SIZE(found),
                               .all_of = PAGE_WRITTEN,
                               .returned = PAGE_WRITTEN};
        int count = ioctl(files.pagemap, SCAN_PAGEMAP, &request);
        if (count < 0 || request.stopped_at <= start) {
            tracking_doubt(tracking, start, end);
            return;
        }
        for (int i = 0; i < count; i++)
            tracking_doubt(tracking, found[i].start, found[i].end);
        start = request.stopped_at;
    }
}

static bool has_many_open(const struct tracking *tracking)
{
    uint64_t size = 0;
    for (const struct span *span = spans_at_or_above(&tracking->open, 0); span && size <= OPEN_MOST;
         span = spans_at_or_above(&tracking->open, span->end))
        size += span->end - span->start;
    return size > OPEN_MOST;
}

static bool protect(const struct span *span)
{
    struct uffdio_writeprotect range = {{span->start, span->end - span->start},
                                        UFFDIO_WRITEPROTECT_MODE_WP};
    return !ioctl(files.faults, UFFDIO_WRITEPROTECT, &range);
}

/* The count is read before the scan, and pages are protected before the caller compares them. */
struct spans tracking_collect(struct tracking *tracking)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    bool has_faulted = tracking->faults != usage.ru_minflt + usage.ru_majflt;
    tracking->faults = usage.ru_minflt + usage.ru_majflt;
    for (const struct span *span = has_faulted ? spans_at_or_above(&tracking->pages, 0) : NULL;
         span; span = spans_at_or_above(&tracking->pages, span->end))
        scan(tracking, span->start, span->end);

    if (++tracking->rounds % ROUNDS_OPEN && !has_many_open(tracking) && !tracking->open.failed)
        return spans_copy(&tracking->open);
    struct spans written = tracking->open;
    tracking->open = (struct spans){0};
    for (const struct span *span = spans_at_or_above(&written, 0); span;
         span = spans_at_or_above(&written, span->end)) {
        if (!protect(span))
            tracking_doubt(tracking, span->start, span->end);
    }
    if (written.failed)
        tracking->faults = 0;
    written.failed |= tracking->pages.failed;
    return written;
}
