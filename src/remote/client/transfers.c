#include "remote/client/transfers.h"

#include <stdlib.h>

#include "cuda/box.h"
#include "remote/client/call.h"
#include "remote/client/streams.h"

struct transfer {
    uint64_t id;
    struct transfer_plan plan;
    struct region range;
    struct piece piece;
    struct list link;
};

static struct {
    /* Held while bytes are copied, so that a cancelled transfer touches its memory no more. */
    pthread_mutex_t lock;
    struct list all;
    struct map by_id;
    uint64_t last_id;
    atomic_size_t count;
} transfers = {.lock = PTHREAD_MUTEX_INITIALIZER, .all = LIST_EMPTY_INIT(transfers.all)};

uint64_t transfers_add(const struct transfer_plan *plan)
{
    struct transfer *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return 0;
    struct region range = {box_start(&plan->host), box_reach(&plan->host, plan->extent)};
    pthread_mutex_lock(&transfers.lock);
    uint64_t id = ++transfers.last_id;
    *transfer = (struct transfer){.id = id, .plan = *plan, .range = range};
    if (map_put(&transfers.by_id, id, transfer)) {
        free(transfer);
        id = 0;
    } else {
        list_append(&transfers.all, &transfer->link);
        transfers.count++;
    }
    pthread_mutex_unlock(&transfers.lock);
    return id;
}

static void end(struct transfer *transfer)
{
    map_remove(&transfers.by_id, transfer->id);
    list_remove(&transfer->link);
    transfers.count--;
    free(transfer);
}

void transfers_remove(uint64_t id)
{
    pthread_mutex_lock(&transfers.lock);
    struct transfer *transfer = map_get(&transfers.by_id, id);
    if (transfer)
        end(transfer);
    pthread_mutex_unlock(&transfers.lock);
}

bool transfers_pending(void)
{
    return transfers.count;
}

static bool uses(const struct transfer *transfer, struct region range)
{
    return transfer->range.start < range.start + range.size &&
           range.start < transfer->range.start + transfer->range.size;
}

unsigned transfers_servers(struct region range)
{
    unsigned servers = 0;
    pthread_mutex_lock(&transfers.lock);
    list_for_each (transfer, &transfers.all, struct transfer, link)
        servers |= (unsigned)uses(transfer, range) << transfer->plan.server;
    pthread_mutex_unlock(&transfers.lock);
    return servers;
}

/* Copies the oldest transfer that uses the range. */
static bool find(struct region range, bool only_to_host, struct transfer *found)
{
    found->id = 0;
    pthread_mutex_lock(&transfers.lock);
    list_for_each (transfer, &transfers.all, struct transfer, link) {
        if (uses(transfer, range) && (transfer->plan.to_host || !only_to_host)) {
            *found = *transfer;
            break;
        }
    }
    pthread_mutex_unlock(&transfers.lock);
    return found->id;
}

bool transfers_will_write(struct region range)
{
    struct transfer transfer;
    return transfers.count && find(range, true, &transfer);
}

CUresult transfers_wait(struct region range)
{
    CUresult result = CUDA_SUCCESS;
    for (struct transfer transfer; !result && find(range, false, &transfer);) {
        struct route route = {.server = transfer.plan.server, .context = transfer.plan.context};
        result = streams_wait(&route, transfer.plan.stream);
        /* A stream that was destroyed still finishes its work. */
        if (result == CUDA_ERROR_INVALID_HANDLE)
            result = send_cuCtxSynchronize(&route);
        transfers_remove(transfer.id);
    }
    return result;
}

void transfers_cancel(struct region range)
{
    for (struct transfer transfer; find(range, false, &transfer);)
        transfers_remove(transfer.id);
}

/* Locks, and moves a transfer of this server to its next piece. */
static struct transfer *begin_piece(const struct server *server, uint64_t id)
{
    pthread_mutex_lock(&transfers.lock);
    struct transfer *transfer = map_get(&transfers.by_id, id);
    if (!transfer || &client.servers[transfer->plan.server] != server)
        return NULL;
    box_next(transfer->plan.extent, TRANSFER_PIECE, &transfer->piece);
    return transfer;
}

static void end_piece(struct transfer *transfer, bool failed)
{
    if (transfer && (failed || box_is_last(transfer->plan.extent, &transfer->piece)))
        end(transfer);
    pthread_mutex_unlock(&transfers.lock);
}

void transfers_receive(const struct server *server, const uint8_t *notice, size_t size)
{
    enum {
        HEADER_SIZE = 12
    };
    if (size < HEADER_SIZE)
        return;
    struct transfer *transfer = begin_piece(server, wire_get64(notice));
    bool sound = transfer && transfer->plan.to_host && !wire_get32(notice + 8) &&
                 size - HEADER_SIZE == box_volume(transfer->piece.extent);
    if (sound) {
        struct place place = box_shift(transfer->plan.host, &transfer->piece);
        box_unpack(&place, notice + HEADER_SIZE, transfer->piece.extent);
    }
    end_piece(transfer, !sound);
}

size_t transfers_supply(const struct server *server, uint64_t id, void *piece)
{
    struct transfer *transfer = begin_piece(server, id);
    size_t size = transfer && !transfer->plan.to_host ? box_volume(transfer->piece.extent) : 0;
    if (size) {
        struct place place = box_shift(transfer->plan.host, &transfer->piece);
        box_pack(piece, &place, transfer->piece.extent);
    }
    end_piece(transfer, !size);
    return size;
}
