/* Carrying out a request: in one part or many, with a wait, a callback, or no answer at all. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "remote/library/client.h"

/* An address and an error code. */
#define MALLOC_ANSWER_SIZE 12

struct operation {
    struct list link;
    struct kerf_client *client;
    kerf_callback callback;
    void *user_data;
    uint64_t value;
    void *result;
    /* Parts without an answer, and one more while parts are being sent. */
    atomic_size_t open_parts;
    /* The first failure. */
    atomic_int status;
};

struct part {
    struct session_call call;
    struct operation *operation;
    /* Holds the parameters of a piece. */
    struct request piece;
    uint8_t answer[MALLOC_ANSWER_SIZE];
};

static size_t count_parts(const struct request *request)
{
    return request->host_size ? (request->host_size - 1) / WIRE_PIECE + 1 : 1;
}

static void describe_part(struct part *part, const struct request *request, size_t index)
{
    struct session_call *call = &part->call;
    *call = (struct session_call){
        .function = request->function,
        .params = request->params,
        .params_size = request->params_size,
        .bulk = request->tail,
        .bulk_size = request->tail_size,
        .reply = part->answer,
        .reply_capacity = sizeof part->answer,
    };
    if (!request->direction)
        return;
    size_t offset = index * WIRE_PIECE, size = min_u64(request->host_size - offset, WIRE_PIECE);
    uint64_t address = request->device_address + offset;
    uint8_t *host = size ? request->host + offset : NULL;
    if (request->direction == WIRE_TO_DEVICE) {
        part->piece = request_copy(WIRE_TO_DEVICE, address, 0, size);
        call->bulk = host;
        call->bulk_size = size;
    } else {
        part->piece = request_copy(WIRE_TO_HOST, 0, address, size);
        call->reply = host;
        call->reply_capacity = size;
    }
    call->params = part->piece.params;
    call->params_size = part->piece.params_size;
}

static void note_status(struct operation *operation, int status)
{
    if (status)
        atomic_compare_exchange_strong(&operation->status, &(int){0}, status);
}

static void take_answer(struct part *part)
{
    const struct session_call *call = &part->call;
    int status = call->status ? call->status : (int)call->result;
    bool is_malloc = call->function == WIRE_MALLOC;
    bool has_data = is_malloc || (call->function == WIRE_MEMCPY && call->reply != part->answer);
    if (!status && has_data && call->reply_size != call->reply_capacity)
        status = -EPROTO;
    if (!status && is_malloc)
        part->operation->value = wire_get64(part->answer);
    if (call->reply_allocated)
        free(call->reply);
    note_status(part->operation, status);
}

static void close_part(struct operation *operation)
{
    struct kerf_client *client = operation->client;
    bool has_callback = operation->callback != NULL;
    if (--operation->open_parts || !has_callback)
        return;
    pthread_mutex_lock(&client->lock);
    list_append(&client->answered, &operation->link);
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
}

static void part_done(struct session_call *call)
{
    struct part *part = CONTAINER_OF(call, struct part, call);
    struct operation *operation = part->operation;
    take_answer(part);
    free(part);
    operation->client->unanswered--;
    close_part(operation);
}

/* Starts the first `count` parts, and stops at a failure. */
static void start_parts(struct operation *operation, const struct request *request, size_t count)
{
    for (size_t i = 0; i < count && !operation->status; i++) {
        struct part *part = malloc(sizeof *part);
        if (!part) {
            note_status(operation, -ENOMEM);
            return;
        }
        part->operation = operation;
        describe_part(part, request, i);
        part->call.done = part_done;
        operation->open_parts++;
        operation->client->unanswered++;
        int status = session_start(operation->client->session, &part->call);
        if (status) {
            note_status(operation, status);
            operation->open_parts--;
            operation->client->unanswered--;
            free(part);
        }
    }
}

static bool is_answered(void *operation)
{
    return ((struct operation *)operation)->open_parts == 0;
}

int operation_run(struct kerf_client *client, const struct request *request, uint64_t *value)
{
    struct operation operation = {.client = client, .value = request->value};
    size_t last = count_parts(request) - 1;
    start_parts(&operation, request, last);
    if (!operation.status) {
        struct part part = {.operation = &operation};
        describe_part(&part, request, last);
        session_call(client->session, &part.call);
        take_answer(&part);
    }
    if (last)
        session_await(client->session, is_answered, &operation);
    if (value && !operation.status)
        *value = operation.value;
    return operation.status;
}

static int queue_parts(struct session *session, const struct request *request)
{
    int status = 0;
    for (size_t i = 0; i < count_parts(request) && !status; i++) {
        struct part part;
        const struct session_call *call = &part.call;
        describe_part(&part, request, i);
        status = session_queue_bulk(session, call->function, call->params, call->params_size,
                                    call->bulk, call->bulk_size);
    }
    int settled = request->host_size ? session_settle(session) : 0;
    return status ? status : settled;
}

int operation_start(struct kerf_client *client, const struct request *request,
                    kerf_callback callback, void *user_data)
{
    if (!callback)
        return queue_parts(client->session, request);
    if (getpid() != client->process)
        return -ECHILD;
    struct operation *operation = malloc(sizeof *operation);
    if (!operation)
        return -ENOMEM;
    *operation = (struct operation){
        .client = client,
        .callback = callback,
        .user_data = user_data,
        .value = request->value,
        .open_parts = 1,
    };
    if (request->direction == WIRE_TO_HOST)
        operation->result = request->host;
    else if (request->value || request->function == WIRE_MALLOC)
        operation->result = &operation->value;

    pthread_mutex_lock(&client->lock);
    client->unfinished++;
    pthread_mutex_unlock(&client->lock);
    start_parts(operation, request, count_parts(request));
    close_part(operation);
    return 0; // NOLINT(clang-analyzer-unix.Malloc): the last part to close passes it on
}

void *operation_call_back(void *argument)
{
    struct kerf_client *client = argument;
    pthread_mutex_lock(&client->lock);
    while (!client->closing) {
        struct operation *operation = list_member(&client->answered, client->answered.next, 0);
        if (!operation) {
            pthread_cond_wait(&client->changed, &client->lock);
            continue;
        }
        list_remove(&operation->link);
        pthread_mutex_unlock(&client->lock);
        int status = operation->status;
        operation->callback(operation->user_data, status, status ? NULL : operation->result);
        free(operation);
        pthread_mutex_lock(&client->lock);
        if (!--client->unfinished)
            pthread_cond_broadcast(&client->changed);
    }
    pthread_mutex_unlock(&client->lock);
    return NULL;
}
