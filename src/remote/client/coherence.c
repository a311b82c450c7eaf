#include "remote/client/coherence.h"

#include "base/diag.h"
#include "remote/client/callbacks.h"
#include "remote/client/host_memory.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"
#include "remote/client/thread.h"

#define WORD sizeof(uint64_t)
#define BLOCK 512

static struct {
    /* How many ranges have HOST_MEMORY_HIDDEN. */
    atomic_size_t hidden_count;
    /* Where memory lay that a mirror may still point to. Under the client's lock. */
    struct spans vacated;
    /* Taken last of all locks. */
    pthread_mutex_t lock;
    /* Addresses that could be of host memory, and have not been looked up. */
    struct spans sighted;
    /* Stays set until they have been offered. */
    atomic_bool has_sighted;
    atomic_size_t sighting_count;
    /* Work must not pass an offer that another thread is making. Taken first. */
    pthread_mutex_t offering;
} coherence = {.lock = PTHREAD_MUTEX_INITIALIZER, .offering = PTHREAD_MUTEX_INITIALIZER};

static void queue_offers(struct object *memory)
{
    for (int i = 0; i < client.server_count; i++) {
        map_put(&client.servers[i].reach.unoffered, memory->id, memory);
        client.servers[i].reach.has_unoffered = true;
    }
}

void coherence_add(struct object *memory)
{
    memory->flags |= HOST_MEMORY_HIDDEN;
    coherence.hidden_count++;
    if (memory->type == MEMORY_PINNED)
        queue_offers(memory);
}

static void unhide(struct object *memory)
{
    coherence.hidden_count -= (memory->flags & HOST_MEMORY_HIDDEN) != 0;
    memory->flags &= ~HOST_MEMORY_HIDDEN;
}

void coherence_remove(struct object *memory)
{
    if (memory->type == MEMORY_PINNED &&
        (!(memory->flags & HOST_MEMORY_HIDDEN) || (memory->flags & HOST_MEMORY_NAMED)))
        spans_paint(&coherence.vacated, memory->start, memory->start + memory->size, 0);
    unhide(memory);
    client.named_host_count -= (memory->flags & HOST_MEMORY_NAMED) != 0;
    for (int i = 0; i < client.server_count; i++)
        map_remove(&client.servers[i].reach.unoffered, memory->id);
}

void coherence_name(struct object *memory)
{
    client.named_host_count += !(memory->flags & HOST_MEMORY_NAMED);
    memory->flags |= HOST_MEMORY_NAMED;
    if (client.server_count == 1)
        unhide(memory);
}

bool coherence_has_sighted(void)
{
    return coherence.has_sighted;
}

/* A pointer may be one past the end. */
static void sight(uint64_t address)
{
    pthread_mutex_lock(&coherence.lock);
    spans_paint(&coherence.sighted, address - 1, address + 1, 0);
    coherence.has_sighted = true;
    coherence.sighting_count++;
    for (int i = 0; i < client.server_count; i++)
        client.servers[i].reach.has_unoffered = true;
    pthread_mutex_unlock(&coherence.lock);
}

/* By the upper halves alone, which the compiler can test many at a time. */
RACY static bool block_may_hold(const uint8_t *bytes, const struct region bounds[2])
{
    typedef uint32_t __attribute__((may_alias, aligned(1))) half;
    uint32_t least[2], range[2], found = 0;
    for (int i = 0; i < 2; i++) {
        least[i] = bounds[i].size ? bounds[i].start >> 32 : UINT32_MAX / 3;
        range[i] = bounds[i].size ? ((bounds[i].start + bounds[i].size) >> 32) - least[i] : 0;
    }
    for (size_t i = 0; i < BLOCK / WORD; i++) {
        uint32_t upper = ((const half *)bytes)[2 * i + 1];
        found |= (upper - least[0] <= range[0]) | (upper - least[1] <= range[1]);
    }
    return found;
}

RACY void coherence_inspect(const void *bytes, size_t size, uint64_t address)
{
    if (!coherence.hidden_count)
        return;
    struct region bounds[2] = {host_memory_bounds(MEMORY_PINNED),
                               host_memory_bounds(MEMORY_REGISTERED)};
    const uint8_t *start = bytes;
    for (size_t at = -address % WORD; at < size; at += BLOCK) {
        if (size - at >= BLOCK && !block_may_hold(start + at, bounds))
            continue;
        for (size_t i = at; i < at + BLOCK && i + WORD <= size; i += WORD) {
            uint64_t word = *(const change_word *)(start + i);
            if (host_memory_may_hold(word))
                sight(word);
        }
    }
}

/* With the client locked. */
static void look_up_sightings(void)
{
    pthread_mutex_lock(&coherence.lock);
    struct spans sighted = coherence.sighted;
    coherence.sighted = (struct spans){0};
    pthread_mutex_unlock(&coherence.lock);
    for (const struct span *span = spans_at_or_above(&sighted, 0); span;
         span = spans_at_or_above(&sighted, span->end)) {
        struct object *memory;
        for (uint64_t at = span->start;
             at < span->end && (memory = objects_overlapping(&client.objects, at, span->end - at));
             at = memory->start + memory->size) {
            if (memory_is_host(memory) && (memory->flags & HOST_MEMORY_HIDDEN)) {
                coherence_name(memory);
                unhide(memory);
                queue_offers(memory);
            }
        }
    }
    spans_release(&sighted);
}

/* Memory that a device needs and cannot have is hidden again, so that it fails the next time too.
 */
static CUresult offer(int server, uint64_t id, bool *may_be_pointed_to)
{
    client_lock();
    const struct object *known = objects_get(&client.objects, id);
    struct object memory = known ? *known : (struct object){0};
    client_unlock();
    bool is_named = memory.flags & HOST_MEMORY_NAMED;
    CUresult result = known ? mirrors_offer(server, &memory, is_named) : CUDA_SUCCESS;
    client_lock();
    struct object *object = objects_get(&client.objects, id);
    if (object && result && !(object->flags & HOST_MEMORY_HIDDEN)) {
        object->flags |= HOST_MEMORY_HIDDEN;
        coherence.hidden_count++;
    } else if (object && !result && client.server_count == 1) {
        unhide(object);
    }
    *may_be_pointed_to |=
        result && !is_named &&
        spans_overlap(&coherence.vacated, memory.start, memory.start + memory.size);
    client_unlock();
    return is_named ? result : CUDA_SUCCESS;
}

CUresult coherence_offer(struct server *server)
{
    if (!server->reach.has_unoffered)
        return CUDA_SUCCESS;
    CUresult result = CUDA_SUCCESS;
    /* A thread of our own may make these requests, and does not count as one of the program's. */
    bool is_ours = this_thread.in_callback, was_counted = this_thread.counted;
    this_thread.in_callback = false;
    this_thread.counted |= is_ours;
    pthread_mutex_lock(&coherence.offering);
    client_lock();
    for (look_up_sightings(); server->reach.unoffered.count; look_up_sightings()) {
        struct map offers = server->reach.unoffered;
        server->reach.unoffered = (struct map){0};
        client_unlock();
        bool may_be_pointed_to = false;
        map_for_each (slot, &offers) {
            CUresult own = offer((int)(server - client.servers), slot->key, &may_be_pointed_to);
            result = result ? result : own;
        }
        /* A pointer to new memory at an old address may be stored without changing a byte. */
        if (may_be_pointed_to)
            mirrors_inspect_again(&server->mirrors);
        map_clear(&offers);
        client_lock();
    }
    pthread_mutex_lock(&coherence.lock);
    server->reach.has_unoffered = coherence.has_sighted = coherence.sighted.root != NULL;
    pthread_mutex_unlock(&coherence.lock);
    client_unlock();
    pthread_mutex_unlock(&coherence.offering);
    this_thread.in_callback = is_ours;
    if (is_ours)
        this_thread.counted = was_counted;
    return result;
}

/* What is sent, by this thread or by the watcher, may hold the address of more memory. */
CUresult coherence_publish(struct server *server, unsigned options)
{
    CUresult result = CUDA_SUCCESS;
    options |= callbacks_pending() ? PUBLISH_FOR_GRAPHS : 0;
    size_t count;
    do {
        count = coherence.sighting_count;
        if (coherence.has_sighted)
            result = coherence_offer(server);
        mirrors_publish(&server->mirrors, options);
    } while (!result && count != coherence.sighting_count);
    return result;
}

CUresult coherence_judge(struct server *server, CUresult result)
{
    bool is_told = result == CONFLICT_ERROR && server->mirrors.count;
    if ((result && !is_told) || !(mirrors_take_conflict(&server->mirrors) || is_told))
        return result;
    diag("the program and a device wrote the same bytes of host or managed memory with no order "
         "between them, and one write is lost; wait for the device first");
    return CONFLICT_ERROR;
}

static void send_changes(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size)
{
    session_notify(CONTAINER_OF(mirrors, struct server, mirrors)->session, kind, notice, size);
}

static void inspect_changes(const void *bytes, size_t size)
{
    coherence_inspect(bytes, size, (uint64_t)bytes);
}

static void publish_unasked(struct watcher *watcher)
{
    this_thread.in_callback = true;
    coherence_publish(CONTAINER_OF(watcher, struct server, watcher), PUBLISH_UNASKED);
}

void coherence_init(struct server *server)
{
    mirrors_init(&server->mirrors, send_changes);
    server->mirrors.inspect = inspect_changes;
    server->watcher = (struct watcher){.mirrors = &server->mirrors, .publish = publish_unasked};
    server->reach.file = -1;
}
