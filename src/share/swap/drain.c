#include "share/swap/drain.h"

#include "share/swap/contexts.h"

#define FIRST_PATIENCE_NS (100 * NS_PER_MS)
/* The door is open for this part of the time that it was shut. */
#define OPEN_PARTS 8

void drain_init(struct drain *drain, uint64_t now)
{
    *drain = (struct drain){.began_at = now, .done_at = now, .is_shut = true, .is_done = true};
    drain->patience_ns = FIRST_PATIENCE_NS;
    list_init(&drain->marks);
    door_shut();
}

/* True where none is left. */
static bool drop_marks(struct drain *drain, bool only_passed)
{
    pthread_mutex_lock(&swap.lock);
    list_for_each (mark, &drain->marks, struct mark, link) {
        if (only_passed && !mark_is_passed(mark))
            break;
        list_remove(&mark->link);
        mark_give(mark);
    }
    pthread_mutex_unlock(&swap.lock);
    return list_empty(&drain->marks);
}

static void open_door(struct drain *drain)
{
    drop_marks(drain, false);
    drain->is_shut = drain->is_marked = drain->is_done = false;
    door_open();
}

static bool is_over(struct drain *drain)
{
    if (!drain->is_marked && door_is_empty()) {
        pthread_mutex_lock(&swap.lock);
        drain->is_marked = mark_everything(&drain->marks);
        pthread_mutex_unlock(&swap.lock);
    }
    return drop_marks(drain, drain->is_marked) && drain->is_marked;
}

bool drain_step(struct drain *drain, uint64_t now)
{
    if (!drain->began_at) {
        drain->began_at = now;
        drain->patience_ns = FIRST_PATIENCE_NS;
        drain->open_until = drain->longest_ns = 0;
        drain->is_trickling = false;
    }
    if (drain->is_done || now < drain->open_until)
        return drain->is_done;
    if (!drain->is_shut) {
        door_shut();
        drain->is_shut = true;
        drain->shut_at = now;
    }
    uint64_t taken = now - drain->shut_at;
    if (is_over(drain)) {
        drain->is_done = true;
        drain->done_at = now;
        drain->longest_ns = max_u64(drain->longest_ns, taken);
        drain->is_trickling &= taken < FIRST_PATIENCE_NS;
    } else if (door.waiting && taken > drain->patience_ns) {
        open_door(drain);
        drain->open_until = now + drain->patience_ns / OPEN_PARTS;
        drain->patience_ns *= 2;
    }
    return drain->is_done;
}

void drain_cancel(struct drain *drain)
{
    if (drain->began_at)
        open_door(drain);
    drain->began_at = 0;
}

/* The wait lets ranks that merely have long kernels end them, without new ones being started. */
bool drain_should_trickle(const struct drain *drain, uint64_t now)
{
    return drain->is_done && door.waiting &&
           (drain->is_trickling ||
            now - drain->done_at > max_u64(FIRST_PATIENCE_NS / 2, 2 * drain->longest_ns));
}

void drain_trickle(struct drain *drain, uint64_t now)
{
    drain->is_done = drain->is_marked = false;
    drain->is_trickling = true;
    drain->shut_at = now;
    door_pass_one();
}
