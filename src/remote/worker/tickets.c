#include "remote/worker/tickets.h"

#include "remote/worker/job.h"
#include "remote/worker/output.h"

struct ticket {
    uint64_t number;
    struct sink sink;
    bool resumed;
    struct list link;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t resumed;
    struct list waiting;
    uint64_t last_number;
} tickets = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, LIST_EMPTY_INIT(tickets.waiting),
             0};

void tickets_wait(enum notice_kind kind, uint64_t subject, CUresult status, struct sink sink)
{
    struct ticket ticket = {.sink = sink};
    pthread_mutex_lock(&tickets.lock);
    ticket.number = ++tickets.last_number;
    list_append(&tickets.waiting, &ticket.link);
    pthread_mutex_unlock(&tickets.lock);

    uint8_t notice[20];
    wire_put64(notice, ticket.number);
    wire_put64(notice + 8, subject);
    wire_put32(notice + 16, status);
    bool sent = service_notify(worker.service, kind, notice, sizeof notice);

    pthread_mutex_lock(&tickets.lock);
    while (sent && !ticket.resumed)
        pthread_cond_wait(&tickets.resumed, &tickets.lock);
    list_remove(&ticket.link);
    pthread_mutex_unlock(&tickets.lock);
}

void tickets_resume(const uint8_t *notice, size_t size)
{
    if (size < 8)
        return;
    pthread_mutex_lock(&tickets.lock);
    list_for_each (ticket, &tickets.waiting, struct ticket, link) {
        if (ticket->number != wire_get64(notice) || ticket->resumed)
            continue;
        if (ticket->sink.size)
            memcpy(ticket->sink.bytes, notice + 8, min_u64(size - 8, ticket->sink.size));
        ticket->resumed = true;
    }
    pthread_cond_broadcast(&tickets.resumed);
    pthread_mutex_unlock(&tickets.lock);
}

static void call_client_with_status(CUstream stream, CUresult status, void *callback)
{
    mirrors_publish(&worker.mirrors, PUBLISH_FOR_GRAPHS);
    output_flush();
    tickets_wait(NOTICE_CALLBACK, (uint64_t)callback, status, (struct sink){0});
}

void tickets_call_client(void *callback)
{
    call_client_with_status(NULL, CUDA_SUCCESS, callback);
}

/* Unlike a host function, a stream callback runs after an error too, so the client always hears. */
CUresult work_remote_add_callback(struct job *job, CUstream stream, uint64_t callback,
                                  uint32_t captured)
{
    if (captured)
        return driver.cuLaunchHostFunc(stream, tickets_call_client, (void *)callback);
    return driver.cuStreamAddCallback(stream, call_client_with_status, (void *)callback, 0);
}
