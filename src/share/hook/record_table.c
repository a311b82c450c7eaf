#include "share/hook/record_table.h"

#include <stdlib.h>

#include "base/macros.h"
#include "share/hook/records.h"

#define ADDRESS_UNIT 512
#define FEWEST_BUCKETS 61

/* A prime number of buckets spreads addresses of any stride. Handles differ in their low bits. */
static struct record **bucket_of(const struct record_table *table, uint64_t key)
{
    uint64_t hash = key / ADDRESS_UNIT + key % ADDRESS_UNIT * UINT64_C(0x9e3779b1);
    return &table->buckets[(uint32_t)(hash + (hash >> 32) * 0x85ebca6b) % table->bucket_count];
}

/* The link that points at the key's record, or the NULL at the end of its chain. */
static struct record **link_to(const struct record_table *table, uint64_t key)
{
    struct record **link = bucket_of(table, key);
    while (*link && (*link)->key != key)
        link = &(*link)->chained;
    return link;
}

static bool is_prime(uint32_t odd)
{
    uint64_t divisor = 3;
    while (divisor * divisor <= odd && odd % divisor)
        divisor += 2;
    return divisor * divisor > odd;
}

static bool move_to(struct record *record, void *table)
{
    struct record **bucket = bucket_of(table, record->key);
    record->chained = *bucket;
    *bucket = record;
    return true;
}

/* Without memory the chains only get longer. */
static void grow(struct record_table *table)
{
    uint32_t bucket_count = (uint32_t)max_u64(table->count * 2, FEWEST_BUCKETS);
    while (!is_prime(bucket_count | 1))
        bucket_count += 2;
    bucket_count |= 1;
    struct record_table larger = {calloc(bucket_count, sizeof *larger.buckets), bucket_count,
                                  table->count};
    if (!larger.buckets)
        return;
    record_table_sift(table, move_to, &larger);
    free(table->buckets);
    *table = larger;
}

struct record *record_table_find(const struct record_table *table, uint64_t key)
{
    return table->count ? *link_to(table, key) : NULL;
}

struct record *record_table_remove(struct record_table *table, uint64_t key)
{
    if (!table->count)
        return NULL;
    struct record **link = link_to(table, key), *record = *link;
    if (record) {
        *link = record->chained;
        table->count--;
    }
    return record;
}

bool record_table_put(struct record_table *table, struct record *record, struct record **replaced)
{
    if (table->count >= table->bucket_count && table->count < INT32_MAX)
        grow(table);
    if (!table->bucket_count)
        return false;
    struct record **link = link_to(table, record->key);
    *replaced = *link;
    record->chained = *link ? (*link)->chained : NULL;
    table->count += !*link;
    *link = record;
    return true;
}

void record_table_sift(struct record_table *table, bool (*take)(struct record *record, void *data),
                       void *data)
{
    for (size_t bucket = 0; bucket < table->bucket_count; bucket++) {
        for (struct record **link = &table->buckets[bucket]; *link;) {
            struct record *after = (*link)->chained;
            if (take(*link, data)) {
                *link = after;
                table->count--;
            } else {
                link = &(*link)->chained;
            }
        }
    }
}
