/* What the files of the registry share. */
#ifndef KERF_CHECK_RANGES_REGISTRY_H
#define KERF_CHECK_RANGES_REGISTRY_H

#include <inttypes.h>
#include <pthread.h>

#include "base/macros.h"
#include "base/map.h"
#include "check/ranges/picture.h"

/* Keeps the count, a sum of several, from wrapping. */
#define SLOTS_MAX (SIZE_MAX / 4)

/* For messages. */
#define RANGE_FORMAT "%s range of %" PRIu64 " bytes at 0x%" PRIx64
#define RANGE_FIELDS(range) kerf_source_name((range)->source), (range)->size, (range)->address

struct kerf_ranges {
    pthread_mutex_t lock;
    struct picture picture;
    size_t reserved;
    /* The records and the unfilled slots of all launches. */
    size_t in_launches;
    /* struct loaded_image, by its base + 1. */
    struct map images;
    kerf_sink *sink;
    void *sink_context;
    kerf_probe *probe;
    void *probe_context;
};

struct kerf_table {
    struct spans spans;
};

/* Sets the text of kerf_ranges_error(), and returns `code`. */
int registry_fail(int code, const char *format, ...) PRINTF_LIKE(2);
int registry_out_of_memory(void);
/* Refuses empty and wrapping ranges, and values that their enums lack. */
int registry_validate(const struct kerf_range *range);
int registry_validate_permissions(unsigned permissions);
/* Takes over `spans`. NULL when out of memory, now or earlier. */
struct kerf_table *registry_table(struct spans spans);

/* The rest need the lock. */

/* Whether `range` may be added to a layer of `picture`. */
int registry_admit(const struct picture *picture, unsigned layer, const struct kerf_range *range);
/* Makes `draft`, a changed copy, the registry's picture, unless `error` is set. Consumes it. */
int registry_commit(struct kerf_ranges *ranges, struct picture *draft, int error);
void registry_emit(const struct kerf_ranges *ranges, enum kerf_event_kind kind,
                   const struct kerf_range *range);

#endif
