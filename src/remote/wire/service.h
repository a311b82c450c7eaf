/*
 * The worker's end of a session: it takes requests from the connection and hands them to the
 * handlers, one at a time and in order. Any thread may call anything here, unless a function says
 * otherwise.
 *
 * Sending never fails in a way that a handler could mend: once the session is over, what is sent is
 * dropped, and the process is about to exit.
 */
#ifndef KERF_REMOTE_WIRE_SERVICE_H
#define KERF_REMOTE_WIRE_SERVICE_H

#include <stdbool.h>

#include "remote/wire/protocol.h"

struct service;

struct service_request {
    uint32_t function;
    /* Whether the client waits for an answer. If so, give exactly one, now or later. */
    bool wants_answer;
    uint32_t id;
    /* Private, unaligned, untrusted memory, valid until `execute` returns. */
    const uint8_t *params;
    size_t size;
};

struct service_handlers {
    /* Runs once, before the first request, on the thread that will execute it. May be NULL. */
    void (*start)(struct service *service);
    /* In the plain dialect the function is 1, 2, 3 or 5, and the answer is due before returning. */
    void (*execute)(struct service *service, const struct service_request *request);
    /*
     * Receives what the client gave to session_notify, on any thread, also while `execute` blocks.
     * It must neither block nor call the service. May be NULL.
     */
    void (*notice)(struct service *service, uint32_t kind, const void *data, size_t size);
    /*
     * Gets the server's words about absent clients that keep memory, before service_answer refuses
     * some, and on its thread. It never gets the same words twice in a row. May be NULL.
     */
    void (*name_absentees)(const char *words);
    /* Takes a socket from service_visit, on any thread. It must not block. May be NULL. */
    void (*visitor)(int socket);
};

/* What kerf-worker runs. src/remote/worker/ defines it. */
extern const struct service_handlers worker_handlers;

/*
 * For `execute`, before it waits for long: lets the following requests start on another thread.
 * So `execute` runs on several threads over time, and after this call at the same time as others.
 * It is nearly free, since no thread is woken until another request has come.
 * Returns false, and changes nothing, in the plain dialect, for functions 1 to 4, or when 256
 * threads already wait.
 */
bool service_step_aside(struct service *service);

/*
 * Answers a request with a CUDA error code and up to WIRE_DATA_MAX bytes, which are copied. These
 * do nothing where no answer is wanted. To answer later, keep a copy of the request's structure.
 */
void service_answer(struct service *service, const struct service_request *request, uint32_t result,
                    const void *data, size_t size);
/* Answers with a protocol fault, and logs it. A request that wants no answer ends the session. */
void service_refuse(struct service *service, const struct service_request *request,
                    enum wire_fault fault);

/*
 * Room for up to WIRE_DATA_MAX bytes (WIRE_PIECE is best) that leave without being copied again.
 * Waits while the byte budget is spent. NULL if memory is short or the session is over. Give it to
 * exactly one of the next three functions, with a size no larger than was asked for.
 */
void *service_buffer(struct service *service, size_t size);
/* Appends to the `sink` of the client's call, ahead of the answer. Not in the plain dialect. */
void service_send_piece(struct service *service, const struct service_request *request,
                        void *buffer, size_t size);
void service_answer_buffer(struct service *service, const struct service_request *request,
                           uint32_t result, void *buffer, size_t size);
void service_drop_buffer(struct service *service, void *buffer);

/*
 * Sends up to WIRE_DATA_MAX bytes to the client's on_notice, in order with answers and pieces.
 * Returns false where nobody will get them: in the plain dialect, or when the session is over.
 */
bool service_notify(struct service *service, uint32_t kind, const void *data, size_t size);

/* A new descriptor of the file that both ends map, or -1 where they share none. */
int service_shared_file(struct service *service);

/*
 * Has the server give a copy of `socket` to the worker whose process is `host`, if that serves the
 * same tenant. False where the server could not be asked.
 */
bool service_visit(struct service *service, int32_t host, int socket);

/* Whether the client skipped the handshake. */
bool service_is_plain(const struct service *service);

#endif
