/* Where requests and notices come in. */
#include <stdlib.h>

#include "base/diag.h"
#include "remote/worker/basic.h"
#include "remote/worker/footprint.h"
#include "remote/worker/host_mappings.h"
#include "remote/worker/offers.h"
#include "remote/worker/output.h"
#include "remote/worker/shadows.h"
#include "remote/worker/sharing.h"
#include "remote/worker/staging.h"
#include "remote/worker/tickets.h"

static void finalize(struct object *object)
{
    if (object->kind == KIND_MIRROR)
        shadows_finalize(object);
    if (object->kind == KIND_CONTEXT)
        staging_forget_pinning();
    if (object->kind == KIND_ALLOCATION)
        host_mappings_release(object->value);
    sharing_finalize(object);
    free(object->data);
}

struct worker worker = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .objects = {.next_id = HANDLE_FIRST_FOUND, .finalize = finalize},
    .paused_jobs = LIST_EMPTY_INIT(worker.paused_jobs),
    .leavers = LIST_EMPTY_INIT(worker.leavers),
    .job_resumed = PTHREAD_COND_INITIALIZER,
};

static void send_changes(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size)
{
    service_notify(worker.service, kind, notice, size);
}

static void start(struct service *service)
{
    worker.service = service;
    mirrors_init(&worker.mirrors, send_changes);
    if (service && !service_is_plain(service))
        output_capture();
    footprint_start();
}

static void execute(struct service *service, const struct service_request *request)
{
    static void (*const basic[])(const struct service_request *) = {
        [WIRE_MALLOC] = basic_malloc,
        [WIRE_FREE] = basic_free,
        [WIRE_MEMCPY] = basic_memcpy,
        [WIRE_SYNC] = basic_sync,
    };
    uint32_t id = request->function;
    if (id < ID_END && serve_functions[id] && !service_is_plain(service))
        serve_functions[id](request);
    else if (id < ARRAY_SIZE(basic) && basic[id])
        basic[id](request);
    else
        service_refuse(service, request, WIRE_UNKNOWN);
}

static void notice(struct service *service, uint32_t kind, const void *data, size_t size)
{
    if (kind == NOTICE_RESUME)
        tickets_resume(data, size);
    else
        mirrors_receive(&worker.mirrors, kind, data, size);
}

/* The worker's stderr is its client's, which gets the words before the answer. */
static void name_absentees(const char *words)
{
    diag("out of memory; %s", words);
    output_flush();
}

const struct service_handlers worker_handlers = {.start = start,
                                                 .execute = execute,
                                                 .notice = notice,
                                                 .name_absentees = name_absentees,
                                                 .visitor = offers_receive};
