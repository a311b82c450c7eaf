#include "check/nvtx/permissions.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "check/ranges/registry.h"
#include "check/spool.h"

struct object {
    unsigned excluded;
    struct spans assigned;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map objects;
static uintptr_t last_number;

static _Thread_local struct {
    uintptr_t number;
    struct object copy;
} bound;

uintptr_t permissions_create(unsigned excluded)
{
    struct object *object = calloc(1, sizeof *object);
    if (!object)
        return 0;
    object->excluded = excluded;
    pthread_mutex_lock(&lock);
    uintptr_t number = map_put(&objects, ++last_number, object) ? 0 : last_number;
    pthread_mutex_unlock(&lock);
    if (!number)
        free(object);
    return number;
}

/* Returns with the lock held, unless it returns NULL. */
static struct object *lock_object(uintptr_t number)
{
    pthread_mutex_lock(&lock);
    struct object *object = map_get(&objects, number);
    if (!object) {
        pthread_mutex_unlock(&lock);
        spool_note("NVTX: 0x%zx is not a permissions object; the call is ignored", number);
    }
    return object;
}

void permissions_destroy(uintptr_t number)
{
    struct object *object = lock_object(number);
    if (!object)
        return;
    spans_release(&object->assigned);
    free(map_remove(&objects, number));
    pthread_mutex_unlock(&lock);
    if (bound.number == number)
        permissions_unbind();
}

void permissions_reset(uintptr_t number)
{
    permissions_unassign(number, 0, UINT64_MAX);
}

void permissions_assign(uintptr_t number, uint64_t address, uint64_t size, unsigned permissions)
{
    struct object *object = lock_object(number);
    if (!object)
        return;
    spans_paint(&object->assigned, address, address + size, permissions);
    pthread_mutex_unlock(&lock);
}

void permissions_unassign(uintptr_t number, uint64_t address, uint64_t size)
{
    struct object *object = lock_object(number);
    if (!object)
        return;
    spans_clear(&object->assigned, address, address + size);
    pthread_mutex_unlock(&lock);
}

void permissions_bind(uintptr_t number, unsigned excluded)
{
    struct object *object = lock_object(number);
    if (!object)
        return;
    permissions_unbind();
    bound.number = number;
    bound.copy = (struct object){object->excluded | excluded, spans_copy(&object->assigned)};
    pthread_mutex_unlock(&lock);
}

void permissions_unbind(void)
{
    spans_release(&bound.copy.assigned);
    bound.number = 0;
}

static void repaint(struct spans *table, uint64_t start, uint64_t end, uint64_t permissions)
{
    if (permissions)
        spans_paint(table, start, end, permissions);
    else
        spans_clear(table, start, end);
}

static void exclude(void *table, const struct span *span)
{
    repaint(table, span->start, span->end, span->value & ~bound.copy.excluded);
}

struct grant {
    const struct spans *valid;
    struct spans *table;
};

/* An object cannot make freed memory valid. */
static void grant(void *context, const struct span *assigned)
{
    const struct grant *job = context;
    for (const struct span *span = spans_overlap(job->valid, assigned->start, assigned->end); span;
         span = spans_overlap(job->valid, span->end, assigned->end))
        repaint(job->table, max_u64(span->start, assigned->start),
                min_u64(span->end, assigned->end), assigned->value);
}

struct kerf_table *permissions_apply_bound(struct kerf_table *table)
{
    if (!table || !bound.number)
        return table;
    const struct spans none = {0};
    struct spans changed = spans_copy(&table->spans);
    if (bound.copy.excluded)
        spans_difference(&table->spans, &none, exclude, &changed);
    spans_difference(&bound.copy.assigned, &none, grant, &(struct grant){&table->spans, &changed});
    kerf_table_release(table);
    return registry_table(changed);
}
