/*
 * Finds the pages that this process has written, by itself or in a system call, with the kernel's
 * write tracking: asynchronous userfaultfd and PAGEMAP_SCAN, from Linux 6.7. It does not see what a
 * device writes by DMA. Not locked. All zero tracks nothing.
 */
#ifndef KERF_REMOTE_CALLS_TRACKING_H
#define KERF_REMOTE_CALLS_TRACKING_H

#include "base/spans.h"

#define TRACKING_PAGE UINT64_C(4096)

struct tracking {
    struct spans pages;
    /* Those that can be written without a trace, and so must be compared each time. */
    struct spans open;
    /* The process's page faults at the last scan. Each first write to a page is one. */
    long faults;
    unsigned rounds;
};

/* False where the kernel or a sandbox refuses, or KERF_NO_WRITE_TRACKING is set. Any thread. */
bool tracking_is_available(void);

/* These take whole pages. New ones count as written. False where they cannot be tracked. */
bool tracking_add(struct tracking *tracking, uint64_t start, uint64_t end);
void tracking_remove(struct tracking *tracking, uint64_t start, uint64_t end);
/* Counts pages as written. */
void tracking_doubt(struct tracking *tracking, uint64_t start, uint64_t end);

/*
 * All pages written since the last call, and perhaps a few more. The caller releases the map. One
 * that has `failed` stands for every page.
 */
struct spans tracking_collect(struct tracking *tracking);

#endif
