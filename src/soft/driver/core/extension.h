/* The driver's side of api/observer.h. Nothing here needs the lock. */
#ifndef KERF_SOFT_DRIVER_CORE_EXTENSION_H
#define KERF_SOFT_DRIVER_CORE_EXTENSION_H

#include "cuda/observer.h"

struct exec_space;

/* NULL until a checker asks for them. */
extern const struct observer *kernel_observer;
extern const struct queue_observer *queue_observer;

static inline void *observer_take_ticket(void)
{
    return queue_observer ? queue_observer->ticket_take() : NULL;
}

static inline void observer_drop_ticket(void *ticket)
{
    if (queue_observer)
        queue_observer->ticket_drop(ticket);
}

static inline void observer_transfer(void *ticket, uint64_t to, uint64_t from, uint64_t size)
{
    if (queue_observer)
        queue_observer->transfer(ticket, to, from, size);
}

/* The address spaces whose malloc() heaps a checker may ask about. False: out of memory. */
bool observer_add_space(struct exec_space *space);
void observer_remove_space(struct exec_space *space);

#endif
