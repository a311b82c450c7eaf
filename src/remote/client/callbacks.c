#include "remote/client/callbacks.h"

#include <stdlib.h>

#include "base/diag.h"
#include "base/thread.h"
#include "remote/client/call.h"
#include "remote/client/coherence.h"
#include "remote/client/output.h"
#include "remote/client/streams.h"
#include "remote/client/transfers.h"

enum callback_kind {
    IN_STREAM,
    IN_GRAPH,
    DESTRUCTOR,
};

struct callback {
    enum callback_kind kind;
    /* At most one of these. */
    CUhostFn function;
    CUstreamCallback stream_function;
    CUstream stream;
    void *data;
};

/* What a stream on a server waits for. */
struct task {
    struct server *server;
    uint32_t kind;
    uint64_t ticket, subject;
    CUresult status;
    struct list link;
};

static struct {
    pthread_mutex_t lock;
    /* Those of graphs apart, so that they can be forgotten together. */
    struct map once, in_graphs;
    uint64_t last_id;
    atomic_size_t pending;

    pthread_cond_t posted;
    struct list tasks;
    /* Threads that wait for a task, less the tasks that wait for a thread. */
    long spare_threads;
} callbacks = {.lock = PTHREAD_MUTEX_INITIALIZER,
               .posted = PTHREAD_COND_INITIALIZER,
               .tasks = LIST_EMPTY_INIT(callbacks.tasks)};

static uint64_t add(struct callback model)
{
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return 0;
    *callback = model;
    pthread_mutex_lock(&callbacks.lock);
    uint64_t id = ++callbacks.last_id;
    if (map_put(model.kind == IN_GRAPH ? &callbacks.in_graphs : &callbacks.once, id, callback)) {
        free(callback);
        id = 0;
    }
    callbacks.pending += id && model.kind == IN_STREAM;
    pthread_mutex_unlock(&callbacks.lock);
    return id;
}

/* Copies a callback, and forgets it unless it is a graph's. False for an unknown number. */
static bool take(uint64_t id, struct callback *callback)
{
    pthread_mutex_lock(&callbacks.lock);
    struct callback *once = map_remove(&callbacks.once, id);
    const struct callback *found = once ? once : map_get(&callbacks.in_graphs, id);
    bool known = found;
    if (known)
        *callback = *found;
    pthread_mutex_unlock(&callbacks.lock);
    free(once);
    return known;
}

static CUresult withdraw_on_failure(uint64_t id, CUresult result)
{
    struct callback callback;
    if (result && take(id, &callback) && callback.kind == IN_STREAM)
        callbacks.pending--;
    return result;
}

uint64_t callbacks_add_to_graph(CUDA_HOST_NODE_PARAMS function)
{
    return add((struct callback){IN_GRAPH, .function = function.fn, .data = function.userData});
}

CUDA_HOST_NODE_PARAMS callbacks_in_graph(uint64_t id)
{
    pthread_mutex_lock(&callbacks.lock);
    const struct callback *callback = map_get(&callbacks.in_graphs, id);
    CUDA_HOST_NODE_PARAMS function = {0};
    if (callback)
        function = (CUDA_HOST_NODE_PARAMS){callback->function, callback->data};
    pthread_mutex_unlock(&callbacks.lock);
    return function;
}

bool callbacks_any_in_graphs(void)
{
    pthread_mutex_lock(&callbacks.lock);
    bool any = callbacks.in_graphs.count;
    pthread_mutex_unlock(&callbacks.lock);
    return any;
}

void callbacks_forget_graphs(void)
{
    pthread_mutex_lock(&callbacks.lock);
    map_for_each (slot, &callbacks.in_graphs)
        free(slot->value);
    map_clear(&callbacks.in_graphs);
    pthread_mutex_unlock(&callbacks.lock);
}

bool callbacks_pending(void)
{
    return callbacks.pending;
}

static CUresult enqueue(CUstream stream, struct callback callback)
{
    uint64_t id = add(callback);
    if (!id)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return withdraw_on_failure(
        id, send_remote_add_callback(NULL, stream, id, callback.kind == IN_GRAPH));
}

CUresult callbacks_mark(CUstream stream)
{
    return enqueue(stream, (struct callback){.kind = IN_STREAM});
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    CLIENT_REQUIRE(fn);
    enum callback_kind kind = streams_is_capturing(hStream) ? IN_GRAPH : IN_STREAM;
    return enqueue(hStream, (struct callback){kind, .function = fn, .data = userData});
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned int flags)
{
    CLIENT_REQUIRE(callback && !flags);
    return enqueue(hStream, (struct callback){IN_STREAM, NULL, callback, hStream, userData});
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned int initialRefcount, unsigned int flags)
{
    CLIENT_REQUIRE(destroy);
    uint64_t id = add((struct callback){DESTRUCTOR, .function = destroy, .data = ptr});
    if (!id)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return withdraw_on_failure(
        id, send_remote_create_user_object(NULL, object_out, id, initialRefcount, flags));
}

static void run_callback(const struct task *task)
{
    struct callback callback;
    if (!take(task->subject, &callback)) {
        coherence_publish(task->server, 0);
        return;
    }
    output_deliver();
    if (callback.stream_function)
        callback.stream_function(callback.stream, task->status, callback.data);
    else if (callback.function && !task->status)
        callback.function(callback.data);
    if (callback.function || callback.stream_function)
        coherence_publish(task->server, callback.kind == IN_GRAPH ? PUBLISH_FOR_GRAPHS : 0);
    if (callback.kind == IN_STREAM)
        callbacks.pending--;
}

static size_t supply(const struct task *task, void *piece)
{
    size_t size = transfers_supply(task->server, task->subject, piece);
    coherence_inspect(piece, size, 0);
    if (coherence_has_sighted())
        coherence_publish(task->server, 0);
    return size;
}

static void *serve_tasks(void *notice)
{
    this_thread.in_callback = true;
    pthread_mutex_lock(&callbacks.lock);
    for (;;) {
        while (list_empty(&callbacks.tasks))
            pthread_cond_wait(&callbacks.posted, &callbacks.lock);
        struct task *task = CONTAINER_OF(callbacks.tasks.next, struct task, link);
        list_remove(&task->link);
        pthread_mutex_unlock(&callbacks.lock);

        size_t size = 0;
        if (task->kind == NOTICE_PULL)
            size = supply(task, (char *)notice + 8);
        else
            run_callback(task);
        /* Spare before the stream goes on, so that its next callback starts no new thread. */
        pthread_mutex_lock(&callbacks.lock);
        callbacks.spare_threads++;
        pthread_mutex_unlock(&callbacks.lock);
        wire_put64(notice, task->ticket);
        session_notify(task->server->session, NOTICE_RESUME, notice, 8 + size);
        free(task);
        pthread_mutex_lock(&callbacks.lock);
    }
    return NULL;
}

/* One callback may wait for another, so each gets a thread. The program's signals go elsewhere. */
static bool start_thread(void)
{
    void *notice = malloc(8 + TRANSFER_PIECE);
    bool started = notice && !thread_start(NULL, "kerf-callbacks", serve_tasks, notice);
    if (!started)
        free(notice);
    return started;
}

void callbacks_receive(struct server *server, uint32_t kind, const uint8_t *notice, size_t size)
{
    struct task *task = size == 20 ? malloc(sizeof *task) : NULL;
    if (!task) {
        diag("%s: a host function could not be run, and its stream waits", server->address);
        return;
    }
    *task = (struct task){
        server, kind, wire_get64(notice), wire_get64(notice + 8), wire_get32(notice + 16), {0}};
    pthread_mutex_lock(&callbacks.lock);
    list_append(&callbacks.tasks, &task->link);
    if (--callbacks.spare_threads < 0 && start_thread())
        callbacks.spare_threads++;
    pthread_cond_signal(&callbacks.posted);
    pthread_mutex_unlock(&callbacks.lock);
}
