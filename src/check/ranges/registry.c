/* The registry's life, its slots, its queries and its callbacks. */
#include "check/ranges/registry.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local char last_error[320];

const char *kerf_ranges_error(void)
{
    return last_error;
}

int registry_fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return code;
}

int registry_out_of_memory(void)
{
    return registry_fail(-ENOMEM, "the range registry is out of host memory");
}

int registry_validate(const struct kerf_range *range)
{
    if ((unsigned)range->source > KERF_SOURCE_LAUNCH)
        return registry_fail(-EINVAL, "there is no source %u", range->source);
    if ((unsigned)range->description > KERF_RANGE_RUNTIME_RESERVE)
        return registry_fail(-EINVAL, "there is no description %u", range->description);
    if (!range->size)
        return registry_fail(-EINVAL, "the " RANGE_FORMAT " is empty", RANGE_FIELDS(range));
    if (range->size > UINT64_MAX - range->address)
        return registry_fail(-EINVAL, "the " RANGE_FORMAT " wraps around the address space",
                             RANGE_FIELDS(range));
    return 0;
}

int registry_validate_permissions(unsigned permissions)
{
    if (permissions > KERF_PERMIT_ALL)
        return registry_fail(-EINVAL, "0x%x is not a set of permissions", permissions);
    return 0;
}

int registry_commit(struct kerf_ranges *ranges, struct picture *draft, int error)
{
    if (picture_failed(draft))
        error = registry_out_of_memory();
    picture_release(error ? draft : &ranges->picture);
    if (!error)
        ranges->picture = *draft;
    return error;
}

void registry_emit(const struct kerf_ranges *ranges, enum kerf_event_kind kind,
                   const struct kerf_range *range)
{
    if (ranges->sink)
        ranges->sink(ranges->sink_context, kind, range);
}

struct kerf_ranges *kerf_ranges_create(void)
{
    struct kerf_ranges *ranges = calloc(1, sizeof *ranges);
    if (ranges)
        pthread_mutex_init(&ranges->lock, NULL);
    else
        registry_out_of_memory();
    return ranges;
}

void kerf_ranges_destroy(struct kerf_ranges *ranges)
{
    if (!ranges)
        return;
    map_for_each (slot, &ranges->images)
        free(slot->value);
    map_clear(&ranges->images);
    picture_release(&ranges->picture);
    pthread_mutex_destroy(&ranges->lock);
    free(ranges);
}

bool kerf_ranges_find(struct kerf_ranges *ranges, uint64_t address, struct kerf_range *range)
{
    pthread_mutex_lock(&ranges->lock);
    bool found = picture_find(&ranges->picture, LAYER_COUNT, address, range);
    pthread_mutex_unlock(&ranges->lock);
    return found;
}

static bool search(struct kerf_ranges *ranges, enum kerf_source source, uint64_t address,
                   const struct span *(*look)(const struct spans *, uint64_t),
                   struct kerf_range *range)
{
    if ((unsigned)source >= KERF_SOURCE_LAUNCH)
        return false;
    pthread_mutex_lock(&ranges->lock);
    const struct span *span = look(&ranges->picture.layers[source].records, address);
    if (span)
        *range = picture_record(source, span);
    pthread_mutex_unlock(&ranges->lock);
    return span != NULL;
}

bool kerf_ranges_at_or_above(struct kerf_ranges *ranges, enum kerf_source source, uint64_t address,
                             struct kerf_range *range)
{
    return search(ranges, source, address, spans_at_or_above, range);
}

bool kerf_ranges_at_or_below(struct kerf_ranges *ranges, enum kerf_source source, uint64_t address,
                             struct kerf_range *range)
{
    return search(ranges, source, address, spans_at_or_below, range);
}

size_t kerf_ranges_count(struct kerf_ranges *ranges)
{
    pthread_mutex_lock(&ranges->lock);
    size_t count = picture_count(&ranges->picture) + ranges->reserved + ranges->in_launches;
    pthread_mutex_unlock(&ranges->lock);
    return count;
}

int kerf_ranges_reserve(struct kerf_ranges *ranges, size_t slots)
{
    pthread_mutex_lock(&ranges->lock);
    bool fits = slots <= SLOTS_MAX - ranges->reserved;
    if (fits)
        ranges->reserved += slots;
    pthread_mutex_unlock(&ranges->lock);
    return fits ? 0 : registry_fail(-EOVERFLOW, "%zu more slots cannot be counted", slots);
}

int kerf_ranges_unreserve(struct kerf_ranges *ranges, size_t slots)
{
    pthread_mutex_lock(&ranges->lock);
    size_t reserved = ranges->reserved;
    if (slots <= reserved)
        ranges->reserved -= slots;
    pthread_mutex_unlock(&ranges->lock);
    if (slots > reserved)
        return registry_fail(-EINVAL, "%zu slots were given back, of %zu reserved", slots,
                             reserved);
    return 0;
}

void kerf_ranges_set_sink(struct kerf_ranges *ranges, kerf_sink *sink, void *context)
{
    pthread_mutex_lock(&ranges->lock);
    ranges->sink = sink;
    ranges->sink_context = context;
    pthread_mutex_unlock(&ranges->lock);
}

void kerf_ranges_set_probe(struct kerf_ranges *ranges, kerf_probe *probe, void *context)
{
    pthread_mutex_lock(&ranges->lock);
    ranges->probe = probe;
    ranges->probe_context = context;
    pthread_mutex_unlock(&ranges->lock);
}

int kerf_ranges_on_device(struct kerf_ranges *ranges, uint64_t address)
{
    pthread_mutex_lock(&ranges->lock);
    kerf_probe *probe = ranges->probe;
    void *context = ranges->probe_context;
    pthread_mutex_unlock(&ranges->lock);
    if (!probe)
        return registry_fail(-ENOSYS, "there is no driver to ask: call kerf_ranges_set_probe");
    return probe(context, address);
}

struct kerf_table *kerf_ranges_merge(struct kerf_ranges *ranges)
{
    pthread_mutex_lock(&ranges->lock);
    struct spans merged = spans_copy(&ranges->picture.merged);
    pthread_mutex_unlock(&ranges->lock);
    return registry_table(merged);
}
