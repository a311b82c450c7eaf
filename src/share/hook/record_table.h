/*
 * Records by key. All zero is empty. Not locked.
 *
 * Unlike base/map.h it keeps neighbouring addresses in neighbouring buckets. Drivers hand addresses
 * out in order, and with 100,000 records the cache misses of a scattering hash cost more than all
 * the rest of an allocation.
 */
#ifndef KERF_SHARE_HOOK_RECORD_TABLE_H
#define KERF_SHARE_HOOK_RECORD_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct record;

struct record_table {
    struct record **buckets;
    uint32_t bucket_count;
    size_t count;
};

struct record *record_table_find(const struct record_table *table, uint64_t key);
struct record *record_table_remove(struct record_table *table, uint64_t key);

/* Links `record` in, and gives the one that it replaces, or NULL. False without memory. */
bool record_table_put(struct record_table *table, struct record *record, struct record **replaced);

/* Shows each record to `take`. Where that returns true the record is its own, and is unlinked. */
void record_table_sift(struct record_table *table, bool (*take)(struct record *record, void *data),
                       void *data);

#endif
