#include "share/swap/door.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct door door = {.guests = LIST_EMPTY_INIT(door.guests)};
_Thread_local struct door_guest *door_guest;

static pthread_key_t farewell;
static bool has_farewell;

static void forget_guest(void *value)
{
    struct door_guest *guest = value;
    pthread_mutex_lock(&door.lock);
    door.past_visits += guest->visits;
    list_remove(&guest->link);
    pthread_mutex_unlock(&door.lock);
    door_guest = NULL;
    free(guest);
}

/* Under the lock. */
static struct door_guest *this_guest(void)
{
    if (door_guest || !(door_guest = calloc(1, sizeof *door_guest)))
        return door_guest;
    list_append(&door.guests, &door_guest->link);
    if (has_farewell)
        pthread_setspecific(farewell, door_guest);
    return door_guest;
}

/* Under the lock. */
static CUresult wait_outside(bool yields_to_captures)
{
    bool has_knocked = false;
    while (door.is_shut && !door.failure && !door.passes &&
           (yields_to_captures || !door.captures)) {
        if (!has_knocked) {
            door.waiting++;
            door.knock();
        }
        has_knocked = true;
        pthread_cond_wait(&door.changed, &door.lock);
    }
    door.waiting -= has_knocked;
    door.passes -= door.passes != 0;
    return door.failure;
}

/* A thread that was cancelled in the wait would keep the lock. */
static CUresult come_in(unsigned depth, bool yields_to_captures)
{
    int saved = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&door.lock);
    struct door_guest *guest = this_guest();
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (guest) {
        guest->depth = 0;
        result = wait_outside(yields_to_captures);
        guest->depth = depth;
    }
    pthread_mutex_unlock(&door.lock);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved;
    return result;
}

CUresult door_enter_slowly(void)
{
    CUresult result = come_in(1, false);
    if (result && door_guest)
        door_guest->depth = 0;
    return result;
}

bool door_try_enter(void)
{
    pthread_mutex_lock(&door.lock);
    struct door_guest *guest = this_guest();
    bool may = guest && (guest->depth || !(door.is_shut || door.failure));
    if (may)
        guest->depth++;
    pthread_mutex_unlock(&door.lock);
    return may;
}

unsigned door_step_out(void)
{
    door_guest->visits++;
    return atomic_exchange(&door_guest->depth, 0);
}

CUresult door_step_in(unsigned depth)
{
    return come_in(depth, false);
}

CUresult door_yield(void)
{
    return door.needs_care ? come_in(door_guest->depth, true) : CUDA_SUCCESS;
}

void door_lock(pthread_mutex_t *lock)
{
    if (LIKELY(!pthread_mutex_trylock(lock)))
        return;
    unsigned depth = door_guest && door_guest->depth ? door_step_out() : 0;
    pthread_mutex_lock(lock);
    if (depth)
        door_step_in(depth);
}

bool door_is_shut(void)
{
    pthread_mutex_lock(&door.lock);
    bool is_shut = door.is_shut;
    pthread_mutex_unlock(&door.lock);
    return is_shut;
}

void door_note_sync(bool is_syncing)
{
    if (door_guest)
        atomic_store_explicit(&door_guest->is_syncing, is_syncing, memory_order_relaxed);
}

/* Unlocks, and has those who wait look again. */
static void announce_change(void)
{
    door.needs_care = door.is_shut || door.failure || !door.has_barrier;
    pthread_cond_broadcast(&door.changed);
    pthread_mutex_unlock(&door.lock);
}

void door_count_captures(int change)
{
    pthread_mutex_lock(&door.lock);
    door.captures += change;
    announce_change();
}

void door_init(void (*knock)(void))
{
    pthread_mutex_lock(&door.lock);
    has_farewell = has_farewell || !pthread_key_create(&farewell, forget_guest);
    door.knock = knock;
    /* Without the barrier every call takes the lock, which orders it as well. */
    door.has_barrier = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    announce_change();
}

void door_after_fork(void)
{
    static struct list inherited __attribute__((used));
    if (!list_empty(&door.guests))
        inherited = door.guests;
    door = (struct door){.guests = LIST_EMPTY_INIT(door.guests)};
    door_guest = NULL;
    if (has_farewell)
        pthread_setspecific(farewell, NULL);
}

void door_shut(void)
{
    pthread_mutex_lock(&door.lock);
    bool needs_barrier = !door.is_shut && door.has_barrier;
    door.needs_care = door.is_shut = true;
    pthread_mutex_unlock(&door.lock);
    /* Each thread has now either shown its depth, or will see `needs_care`: see door_enter. */
    if (needs_barrier)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

void door_open(void)
{
    pthread_mutex_lock(&door.lock);
    door.is_shut = false;
    door.passes = 0;
    announce_change();
}

void door_pass_one(void)
{
    pthread_mutex_lock(&door.lock);
    door.passes = door.waiting != 0;
    announce_change();
}

void door_fail(CUresult failure)
{
    pthread_mutex_lock(&door.lock);
    door.failure = failure;
    announce_change();
}

bool door_has_failed(void)
{
    /* Only the keeper writes it. */
    return door.failure;
}

bool door_is_empty(void)
{
    pthread_mutex_lock(&door.lock);
    bool is_empty = !door.captures && !door.passes;
    list_for_each (guest, &door.guests, struct door_guest, link)
        is_empty &= !atomic_load_explicit(&guest->depth, memory_order_acquire);
    pthread_mutex_unlock(&door.lock);
    return is_empty;
}

bool door_was_used(uint32_t *visits)
{
    pthread_mutex_lock(&door.lock);
    uint32_t before = *visits;
    bool is_in_use = door.captures || door.waiting;
    *visits = door.past_visits;
    list_for_each (guest, &door.guests, struct door_guest, link) {
        *visits += guest->visits;
        is_in_use |= guest->depth || guest->is_syncing;
    }
    pthread_mutex_unlock(&door.lock);
    return is_in_use || *visits != before;
}
