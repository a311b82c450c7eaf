/*
 * Rewrites PTX so that it checks its own global accesses. Before each one a call looks the address
 * up in the range table. For a bad one it records the fault and gives back a harmless address, so
 * the kernel runs on. The text is edited token by token, so instructions that the software device
 * does not know pass through unchanged. No state is kept; any thread.
 */
#ifndef KERF_CHECK_REWRITE_REWRITE_H
#define KERF_CHECK_REWRITE_REWRITE_H

#include <kerf/ranges.h>

#include "cuda/observer.h"
#include "cuda/ptx/ptx.h"

/* Variables of a rewritten module: a struct rewrite_link, and a struct rewrite_fault a site. */
#define REWRITE_LINK "kerf_check_link"
#define REWRITE_FAULTS "kerf_check_faults"

#define REWRITE_OVERLAY_MAX 1024

struct rewrite_link {
    /* The device address of the context's struct rewrite_shared. While 0, nothing is checked. */
    uint64_t shared;
    uint64_t module_number;
};

/* The first thread that went wrong at a site, and how many did. */
struct rewrite_fault {
    uint64_t count;
    uint64_t address;
    uint32_t block[3], thread[3];
};

/* What the host writes before a launch. */
struct rewrite_table {
    /* The device address of ascending kerf_spans. */
    uint64_t base;
    uint32_t base_count, overlay_count;
    uint32_t disabled, padding;
    /* What has changed since `base` was written. It wins, and no permissions mean a hole. */
    struct kerf_span overlay[REWRITE_OVERLAY_MAX];
};

/* One in each context. */
struct rewrite_shared {
    /* Where bad reads and bad writes go instead. */
    uint8_t zeros[64], sink[64];
    uint64_t faults;
    /* The extent of all that malloc has returned to kernels. */
    uint64_t heap_start, heap_end;
    struct rewrite_table table;
};

/* One checked instruction. Its texts point into the source. */
struct rewrite_site {
    struct ptx_text function;
    bool in_kernel;
    /* Without line info, `file` is empty. */
    struct ptx_text file;
    uint32_t line, ptx_line;
    uint32_t size;
    enum observed_operation operation;
};

struct rewritten {
    char *text;
    struct rewrite_site *sites;
    size_t site_count;
};

/*
 * The caller frees both members of the result. -EINVAL where the text is not PTX, and -ENOTSUP
 * where it reaches memory in ways that the table cannot know.
 */
int rewrite_ptx(struct ptx_text source, uint64_t module_number, struct rewritten *result,
                struct ptx_error *error);

#endif
