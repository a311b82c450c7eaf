/* One launch's tensors and pointer arguments, and the table that follows from them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "check/ranges/registry.h"

struct launch_record {
    struct kerf_range range;
    bool is_tensor;
    unsigned permissions;
};

struct kerf_launch {
    struct kerf_ranges *ranges;
    struct launch_record *records;
    size_t count, capacity;
    size_t reserved;
};

struct kerf_launch *kerf_launch_begin(struct kerf_ranges *ranges)
{
    struct kerf_launch *launch = calloc(1, sizeof *launch);
    if (launch)
        launch->ranges = ranges;
    else
        registry_out_of_memory();
    return launch;
}

void kerf_launch_end(struct kerf_launch *launch)
{
    if (!launch)
        return;
    struct kerf_ranges *ranges = launch->ranges;
    pthread_mutex_lock(&ranges->lock);
    ranges->in_launches -= launch->count + launch->reserved;
    for (size_t i = 0; i < launch->count; i++)
        registry_emit(ranges, KERF_EVENT_FREE, &launch->records[i].range);
    pthread_mutex_unlock(&ranges->lock);
    free(launch->records);
    free(launch);
}

int kerf_launch_reserve(struct kerf_launch *launch, size_t slots)
{
    struct kerf_ranges *ranges = launch->ranges;
    pthread_mutex_lock(&ranges->lock);
    bool fits = slots <= SLOTS_MAX && ranges->in_launches <= SLOTS_MAX - slots;
    if (fits) {
        ranges->in_launches += slots;
        launch->reserved += slots;
    }
    pthread_mutex_unlock(&ranges->lock);
    return fits ? 0 : registry_fail(-EOVERFLOW, "%zu more slots cannot be counted", slots);
}

bool kerf_launch_record(const struct kerf_launch *launch, size_t index, struct kerf_range *range)
{
    if (index < launch->count)
        *range = launch->records[index].range;
    return index < launch->count;
}

static int append(struct kerf_launch *launch, struct launch_record record)
{
    if (ARRAY_RESERVE(launch->records, launch->capacity, launch->count + 1))
        return registry_out_of_memory();
    launch->records[launch->count++] = record;
    return 0;
}

/* Counts and announces the records from `first` on, or after an error forgets them. */
static int publish(struct kerf_launch *launch, size_t first, int error)
{
    if (error) {
        launch->count = first;
        return error;
    }
    struct kerf_ranges *ranges = launch->ranges;
    size_t filled = min_u64(launch->reserved, launch->count - first);
    launch->reserved -= filled;
    pthread_mutex_lock(&ranges->lock);
    ranges->in_launches += launch->count - first - filled;
    for (size_t i = first; i < launch->count; i++)
        registry_emit(ranges, KERF_EVENT_ALLOCATE, &launch->records[i].range);
    pthread_mutex_unlock(&ranges->lock);
    return 0;
}

static int check_edges(const struct picture *picture, const struct kerf_range *tensor)
{
    uint64_t end = tensor->address + tensor->size;
    for (unsigned layer = 0; layer < LAYER_WORDS; layer++) {
        const struct span *span =
            spans_overlap(&picture->layers[layer].records, tensor->address, end);
        if (!span || (span->start <= tensor->address && end <= span->end))
            continue;
        struct kerf_range record = picture_record(layer, span);
        return registry_fail(-ERANGE, "the " RANGE_FORMAT " crosses the edge of the " RANGE_FORMAT,
                             RANGE_FIELDS(tensor), RANGE_FIELDS(&record));
    }
    return 0;
}

int kerf_launch_declare(struct kerf_launch *launch, const struct kerf_range *tensor,
                        unsigned permissions)
{
    struct launch_record record = {*tensor, true, permissions};
    record.range.source = KERF_SOURCE_LAUNCH;
    int error = registry_validate(&record.range);
    if (!error)
        error = registry_validate_permissions(permissions);
    if (error)
        return error;
    pthread_mutex_lock(&launch->ranges->lock);
    error = check_edges(&launch->ranges->picture, &record.range);
    pthread_mutex_unlock(&launch->ranges->lock);
    size_t first = launch->count;
    return error ? error : publish(launch, first, append(launch, record));
}

static int note_pointer(struct kerf_launch *launch, uint64_t pointer, size_t parameter)
{
    struct kerf_range range = {.address = pointer,
                               .source = KERF_SOURCE_LAUNCH,
                               .has_parameter = true,
                               .parameter = parameter};
    struct kerf_range holder;
    if (kerf_ranges_find(launch->ranges, pointer, &holder)) {
        range.size = holder.address + holder.size - pointer;
        range.description = holder.description;
        range.tag = holder.tag;
    } else if (!pointer || kerf_ranges_on_device(launch->ranges, pointer) != 1) {
        return 0;
    }
    return append(launch, (struct launch_record){.range = range});
}

/* A structure that is passed by value may hold pointers, so every word of it is a candidate. */
static int scan(struct kerf_launch *launch, const char *bytes, size_t size, size_t parameter)
{
    int error = 0;
    for (uint64_t word; size >= sizeof word && !error; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        error = note_pointer(launch, word, parameter);
    }
    return error;
}

int kerf_launch_arguments(struct kerf_launch *launch, const struct kerf_parameter *parameters,
                          size_t count, void *const *arguments)
{
    size_t first = launch->count;
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = arguments && arguments[i]
                    ? scan(launch, arguments[i], parameters[i].size, i)
                    : registry_fail(-EINVAL, "parameter %zu has no argument", i);
    return publish(launch, first, error);
}

int kerf_launch_packed(struct kerf_launch *launch, const struct kerf_parameter *parameters,
                       size_t count, const void *buffer, size_t size)
{
    size_t first = launch->count;
    int error = 0;
    for (size_t i = 0; i < count && !error; i++) {
        const struct kerf_parameter *parameter = &parameters[i];
        if (!buffer || parameter->offset > size || parameter->size > size - parameter->offset)
            error = registry_fail(-EINVAL, "parameter %zu lies outside the %zu packed bytes", i,
                                  buffer ? size : 0);
        else
            error = scan(launch, (const char *)buffer + parameter->offset, parameter->size, i);
    }
    return publish(launch, first, error);
}

/* Empties the record that holds `tensor`, except for the reserved words in it. */
static void narrow(struct spans *table, const struct picture *picture,
                   const struct kerf_range *tensor)
{
    struct kerf_range holder;
    if (!picture_find(picture, LAYER_WORDS, tensor->address, &holder))
        holder = *tensor;
    const struct spans *words = &picture->layers[LAYER_WORDS].records;
    uint64_t start = holder.address, end = holder.address + holder.size;
    for (const struct span *word; start < end && (word = spans_overlap(words, start, end));
         start = word->end)
        spans_clear(table, start, word->start);
    spans_clear(table, start, end);
}

static void add_permissions(struct spans *table, const struct launch_record *tensor)
{
    uint64_t start = tensor->range.address, end = start + tensor->range.size;
    while (tensor->permissions && start < end) {
        const struct span *span = spans_overlap(table, start, end);
        bool inside = span && span->start <= start;
        uint64_t next = !span ? end : min_u64(end, inside ? span->end : span->start);
        spans_paint(table, start, next, tensor->permissions | (inside ? span->value : 0));
        start = next;
    }
}

struct kerf_table *kerf_launch_merge(struct kerf_launch *launch)
{
    struct kerf_ranges *ranges = launch->ranges;
    pthread_mutex_lock(&ranges->lock);
    struct spans table = spans_copy(&ranges->picture.merged);
    for (size_t i = 0; i < launch->count; i++)
        if (launch->records[i].is_tensor)
            narrow(&table, &ranges->picture, &launch->records[i].range);
    pthread_mutex_unlock(&ranges->lock);
    for (size_t i = 0; i < launch->count; i++)
        if (launch->records[i].is_tensor)
            add_permissions(&table, &launch->records[i]);
    return registry_table(table);
}
