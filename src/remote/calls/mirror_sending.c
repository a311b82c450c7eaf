/*
 * Publishing. A reader that sees a flag must see what was written before it, but comparing tells
 * neither the order of the writes nor which is the flag. So words that could be one are held back,
 * the memory is gone over until nothing new turns up, and those words leave last, in one notice.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/hash.h"
#include "remote/calls/mirror.h"
#include "remote/calls/requests.h"
#include "remote/wire/protocol.h"

#define WORD sizeof(uint64_t)
#define PASSES_MOST 4
/* A stretch with more changed words is data, and only its first and last could be a flag. */
#define FLAGS_MOST 256
/* Stretches lie at least 1 KiB apart. */
#define NOTICE_ROOM (WIRE_PIECE + (WIRE_PIECE / KIB + 1) * sizeof(struct change_header))

struct held_word {
    struct word_change word;
    /* The less a word has changed around it, the likelier it is a flag, and the later it lands. */
    uint64_t company;
};

struct publication {
    struct mirrors *mirrors;
    unsigned options;
    bool has_sent;
    size_t held_count;
    /* The held words that were the ends of data, which a later pass finds alone. */
    struct map ends;
    struct held_word held[MIRROR_WORDS_MAX];
    uint8_t notice[NOTICE_ROOM];
    uint8_t snapshot[WIRE_PIECE];
};

struct publication *mirror_new_publication(void)
{
    return calloc(1, sizeof(struct publication));
}

/* Some bytes of a mirror whose twin has just taken their changes. */
struct stretch {
    struct mirror *mirror;
    size_t offset, size;
    uint8_t *changes;
};

/* The part of aligned word `index` that lies in the stretch, and its place in that word. */
static size_t part_of(const struct stretch *stretch, uint64_t index, uint8_t **part, size_t *place)
{
    size_t start = stretch->offset + (uintptr_t)stretch->mirror->twin % WORD;
    size_t from = max_u64(index * WORD, start);
    *part = stretch->changes + (from - start);
    *place = from % WORD;
    return min_u64((index + 1) * WORD, start + stretch->size) - from;
}

static uint64_t change_at(const struct stretch *stretch, uint64_t index)
{
    uint8_t *part;
    size_t place, size = part_of(stretch, index, &part, &place);
    if (size == WORD)
        return wire_get64(part);
    uint64_t change = 0;
    memcpy((uint8_t *)&change + place, part, size);
    return change;
}

/* The twin gives the change back, so that the next pass finds the word again. */
static bool hold(struct publication *it, const struct stretch *stretch, uint64_t index,
                 uint64_t company)
{
    if (it->held_count == MIRROR_WORDS_MAX)
        return false;
    uint64_t change = change_at(stretch, index), *twin = mirror_word(stretch->mirror->twin, index);
    uint8_t *part;
    size_t place, size = part_of(stretch, index, &part, &place);
    memset(part, 0, size);
    *twin ^= change;
    if (company > FLAGS_MOST)
        map_put(&it->ends, (uint64_t)twin, twin);
    else if (map_get(&it->ends, (uint64_t)twin))
        company = FLAGS_MOST + 1;
    it->held[it->held_count++] =
        (struct held_word){{stretch->mirror->id, index, *twin, change}, company};
    return true;
}

/* Returns whether any change is left in the stretch. */
static bool hold_flags(struct publication *it, const struct stretch *stretch)
{
    size_t start = stretch->offset + (uintptr_t)stretch->mirror->twin % WORD;
    uint64_t first = start / WORD, last = (start + stretch->size - 1) / WORD, count = 0;
    while (first < last && !change_at(stretch, first))
        first++;
    while (first < last && !change_at(stretch, last))
        last--;
    for (uint64_t index = first; index <= last && count <= FLAGS_MOST; index++)
        count += change_at(stretch, index) != 0;
    if (count > FLAGS_MOST) {
        hold(it, stretch, first, count);
        hold(it, stretch, last, count);
        return true;
    }
    for (uint64_t index = first; index <= last; index++) {
        bool is_end = index == first || index == last;
        if (change_at(stretch, index) && !hold(it, stretch, index, count - is_end))
            return true;
    }
    return false;
}

/*
 * With the twins locked. The memory, or a copy that cannot be unmapped under us. A page that has
 * gone counts as unchanged. Those behind it are still read, since they may be a new buffer's.
 */
static const uint8_t *view(struct publication *it, const struct mirror *mirror, size_t offset,
                           size_t size)
{
    uint8_t *memory = mirror->memory + offset;
    if (!(mirror->traits & MIRROR_FOREIGN) ||
        !((it->options & PUBLISH_UNASKED) || (mirror->traits & MIRROR_FOR_GRAPHS)))
        return memory;
    pid_t self = getpid();
    for (size_t at = 0; at < size;) {
        ssize_t copied = process_vm_readv(self, &(struct iovec){it->snapshot + at, size - at}, 1,
                                          &(struct iovec){memory + at, size - at}, 1, 0);
        if (copied < 0 && errno != EFAULT)
            return memory;
        if (copied <= 0) {
            size_t rest = TRACKING_PAGE - (uintptr_t)(memory + at) % TRACKING_PAGE;
            copied = (ssize_t)min_u64(rest, size - at);
            memcpy(it->snapshot + at, mirror->twin + offset + at, copied);
        }
        at += copied;
    }
    return it->snapshot;
}

/* With the twins locked. Fills the notice with the changes of one piece, and returns its size. */
static size_t gather(struct publication *it, struct mirror *mirror, size_t offset, size_t size)
{
    const uint8_t *memory = view(it, mirror, offset, size);
    uint8_t *twin = mirror->twin + offset, *out = it->notice;
    for (size_t at = 0, length; (length = changes_find(memory, twin, size, &at)); at += length) {
        struct stretch stretch = {mirror, offset + at, length, out + sizeof(struct change_header)};
        changes_take(memory + at, twin + at, stretch.changes, length);
        if (it->mirrors->inspect)
            it->mirrors->inspect(twin + at, length);
        if (it->mirrors->is_ordered && !hold_flags(it, &stretch))
            continue;
        struct change_header header = {length,
                                       changes_check(twin + at, stretch.changes, length, true),
                                       mirror->id, offset + at};
        memcpy(out, &header, sizeof header);
        out += sizeof header + length;
    }
    return out - it->notice;
}

static void send_changes(struct publication *it, size_t size)
{
    const size_t skipped = offsetof(struct change_header, mirror);
    it->has_sent = true;
    if (it->mirrors->is_ordered) {
        it->mirrors->send(it->mirrors, NOTICE_CHANGES, it->notice, size);
        return;
    }
    for (size_t at = 0, length; at < size; at += length) {
        length = sizeof(struct change_header) + wire_get64(it->notice + at);
        it->mirrors->send(it->mirrors, NOTICE_MIRROR, it->notice + at + skipped, length - skipped);
    }
}

static void go_over(struct publication *it, struct mirror *mirror, size_t offset, size_t end)
{
    if (mirror->paused ||
        ((mirror->traits & MIRROR_FOR_GRAPHS) && !(it->options & PUBLISH_FOR_GRAPHS)))
        return;
    for (size_t next; offset < end; offset = next) {
        next = min_u64(offset + WIRE_PIECE - (uintptr_t)(mirror->twin + offset) % WORD, end);
        pthread_mutex_lock(&it->mirrors->lock);
        size_t size = gather(it, mirror, offset, next - offset);
        pthread_mutex_unlock(&it->mirrors->lock);
        if (size)
            send_changes(it, size);
    }
}

static void go_over_pages(struct publication *it, uint64_t start, uint64_t end)
{
    for (const struct span *span;
         start < end && (span = spans_overlap(&it->mirrors->tracked, start, end));
         start = span->end)
        go_over(it, (struct mirror *)span->value, max_u64(start, span->start) - span->start,
                min_u64(end, span->end) - span->start);
}

static void go_over_tracked(struct publication *it)
{
    if (!it->mirrors->tracked.root)
        return;
    struct spans written = tracking_collect(&it->mirrors->tracking);
    if (written.failed)
        go_over_pages(it, 0, UINT64_MAX);
    for (const struct span *span = written.failed ? NULL : spans_at_or_above(&written, 0); span;
         span = spans_at_or_above(&written, span->end))
        go_over_pages(it, span->start, span->end);
    spans_release(&written);
}

static void go_over_compared(struct publication *it, size_t least, size_t most)
{
    list_for_each (mirror, &it->mirrors->compared, struct mirror, compared_link) {
        if (mirror->size >= least && mirror->size <= most)
            go_over(it, mirror, 0, mirror->size);
    }
}

/* Before another pass, which must come by these words even if their pages are protected by now. */
static void let_go(struct publication *it)
{
    for (size_t i = 0; i < it->held_count; i++) {
        const struct word_change *word = &it->held[i].word;
        const struct mirror *mirror = map_get(&it->mirrors->by_id, word->mirror);
        uint64_t page = (uint64_t)mirror_word(mirror->memory, word->index) & -TRACKING_PAGE;
        if (mirror->is_tracked)
            tracking_doubt(&it->mirrors->tracking, page, page + TRACKING_PAGE);
    }
    it->held_count = 0;
}

static uint64_t hash_held(const struct publication *it)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < it->held_count; i++)
        hash = hash_bytes(hash, &it->held[i].word, sizeof it->held[i].word);
    return hash;
}

static int by_company(const void *a, const void *b)
{
    const struct held_word *left = a, *right = b;
    if (left->company != right->company)
        return left->company > right->company ? -1 : 1;
    return (left->word.index > right->word.index) - (left->word.index < right->word.index);
}

static struct publication *begin(struct mirrors *mirrors, unsigned options)
{
    pthread_mutex_lock(&mirrors->publishing);
    struct publication *it = mirrors->publication;
    it->mirrors = mirrors;
    it->options = options;
    it->held_count = 0;
    return it;
}

static void finish(struct publication *it)
{
    struct mirrors *mirrors = it->mirrors;
    if (it->held_count) {
        qsort(it->held, it->held_count, sizeof *it->held, by_company);
        pthread_mutex_lock(&mirrors->lock);
        for (size_t i = 0; i < it->held_count; i++) {
            const struct word_change *word = &it->held[i].word;
            struct mirror *mirror = map_get(&mirrors->by_id, word->mirror);
            *mirror_word(mirror->twin, word->index) ^= word->change;
            memcpy(it->notice + i * sizeof *word, word, sizeof *word);
        }
        pthread_mutex_unlock(&mirrors->lock);
        mirrors->send(mirrors, NOTICE_WORDS, it->notice,
                      it->held_count * sizeof(struct word_change));
        map_clear(&it->ends);
    }
    pthread_mutex_unlock(&mirrors->publishing);
}

/* A call pays for a large untracked mirror only once: after the flags are read, before they go. */
NEVER_INLINE void mirrors_publish_slowly(struct mirrors *mirrors, unsigned options)
{
    struct publication *it = begin(mirrors, options);
    size_t repeated_most = options & PUBLISH_UNASKED ? SIZE_MAX : MIRROR_SMALL;
    uint64_t before = 0;
    for (int pass = 1;; pass++) {
        it->has_sent = false;
        go_over_compared(it, 0, repeated_most);
        go_over_tracked(it);
        uint64_t now = hash_held(it);
        if (!it->held_count || (now == before && !it->has_sent) || pass == PASSES_MOST)
            break;
        before = now;
        let_go(it);
    }
    if (repeated_most != SIZE_MAX)
        go_over_compared(it, repeated_most + 1, SIZE_MAX);
    finish(it);
}

void mirrors_publish_one(struct mirrors *mirrors, struct mirror *mirror)
{
    struct publication *it = begin(mirrors, PUBLISH_FOR_GRAPHS);
    go_over(it, mirror, 0, mirror->size);
    finish(it);
}

bool mirrors_have_flag(struct mirrors *mirrors)
{
    if (!mirrors->count)
        return false;
    struct publication *it = begin(mirrors, PUBLISH_UNASKED);
    bool found = false;
    pthread_mutex_lock(&mirrors->lock);
    list_for_each (mirror, &mirrors->watched, struct mirror, watched_link) {
        if (found || mirror->paused)
            continue;
        const uint8_t *memory = view(it, mirror, 0, mirror->size);
        found = changes_find(memory, mirror->twin, mirror->size, &(size_t){0});
    }
    pthread_mutex_unlock(&mirrors->lock);
    finish(it);
    return found;
}
