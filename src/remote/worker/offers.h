/*
 * What a worker offers to the other workers of its tenant, and how they fetch it.
 *
 * The driver's own handle never leaves the server. A client gets a voucher, which names the worker
 * and holds a secret. Whoever is given one visits that worker (see server/visits.h), and gets the
 * driver's handle from it. So no driver ever parses a handle that a client has written.
 */
#ifndef KERF_REMOTE_WORKER_OFFERS_H
#define KERF_REMOTE_WORKER_OFFERS_H

#include "remote/worker/job.h"

enum offer_kind {
    OFFER_MEMORY,
    OFFER_EVENT,
    OFFER_ALLOCATION,
    OFFER_POOL,
    OFFER_POOL_MEMORY,
};

/* The descriptors that go with an offer. */
enum {
    /* What the driver needs to open it. */
    GOODS_FILE,
    /* Pipes that close when it is freed, which only memory has, and when its worker ends. */
    GOODS_MEMORY_SIGN,
    GOODS_WORKER_SIGN,
    GOODS_DESCRIPTORS,
};

struct goods {
    enum offer_kind kind;
    union {
        CUipcMemHandle memory;
        CUipcEventHandle event;
        CUmemPoolPtrExportData pool_memory;
    } handle;
    /* For memory and events. Only memory has a size. */
    CUdevice device;
    uint64_t size;
    /* Each may be -1. */
    int descriptors[GOODS_DESCRIPTORS];
};

static inline struct goods goods_of(enum offer_kind kind)
{
    return (struct goods){.kind = kind, .descriptors = {-1, -1, -1}};
}

void goods_close(struct goods *goods);

/*
 * Offers `object` until it ends, and takes the goods' file. To offer it again gives the same
 * voucher. With the worker locked, as is the next.
 */
CUresult offers_make(const struct object *object, struct goods *goods, struct voucher *voucher);
void offers_withdraw(const struct object *object);

/* Answers a visitor, and closes its socket. It never waits. Any thread. */
void offers_receive(int visitor);

/* Pauses the job. False where no worker of this tenant offers that; else close the goods. */
bool offers_fetch(struct job *job, const struct voucher *voucher, enum offer_kind kind,
                  struct goods *goods);

#endif
