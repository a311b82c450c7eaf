/*
 * The range table on one context's device. It is written whole now and then; in between, a launch
 * sends only an overlay of what has changed, so its cost does not grow with the number of ranges.
 * Used with the context entered.
 */
#ifndef KERF_CHECK_REWRITE_DEVICE_TABLE_H
#define KERF_CHECK_REWRITE_DEVICE_TABLE_H

#include "base/map.h"
#include "base/spans.h"
#include "check/rewrite/rewrite.h"

struct context;
struct ticket;

/* All zero before its first use. */
struct device_table {
    /* The device address of a struct rewrite_shared. */
    uint64_t shared;
    uint64_t base;
    size_t base_count, base_capacity;
    struct spans overlay;
    /* The ticket whose table the device has, or NULL where that is in doubt. */
    struct ticket *installed;
    bool disabled;
    /* struct binding, by the CUmodule of a rewritten module that knows `shared`. */
    struct map bindings;
    uint64_t faults_seen;
};

/* Makes `shared`, if it is not there yet. */
bool device_table_create(struct context *context);
/* Gives the device the table of a launch that is about to be queued. */
void device_table_install(struct context *context, struct ticket *ticket);
/* After the context has ended. */
void device_table_forget(struct device_table *table);

#endif
