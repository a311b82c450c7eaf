/* Connecting, and the end of the process. */
#include "remote/client/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "cuda/extension.h"
#include "cuda/image/needs.h"
#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/coherence.h"
#include "remote/client/devices.h"
#include "remote/client/functions.h"
#include "remote/client/host_memory.h"
#include "remote/client/library/request.h"
#include "remote/client/mirrors.h"
#include "remote/client/output.h"
#include "remote/client/pool_returns.h"
#include "remote/client/space.h"
#include "remote/client/stats.h"
#include "remote/client/transfers.h"

/* Each server chooses handles from a range of its own. */
#define HANDLES_PER_SERVER (UINT64_C(1) << 56)

static void finalize(struct object *object)
{
    if (object->kind == KIND_POOL || memory_is_block(object))
        pools_finalize(object);
    if (object->kind == KIND_MEMORY)
        host_memory_finalize(object);
    else if (object->kind == KIND_MIRROR)
        mirrors_finalize(object);
    else if (object->data && object->kind != KIND_DESCRIPTOR)
        functions_finalize(object);
    free(object->data);
}

struct client client = {
    .state = CUDA_ERROR_NOT_INITIALIZED,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .objects = {.next_id = HANDLE_FIRST_CHOSEN, .finalize = finalize},
    .checkpoint = CLIENT_CHECKPOINT_STEP,
};

bool api_is_initialized(void)
{
    return client.state != CUDA_ERROR_NOT_INITIALIZED;
}

/* Once the program has ended, so may have what its callback needs: an interpreter, for example. */
void api_call_listener(CUlogsCallback listener, void *data, char *message, size_t length)
{
    if (client.state == CUDA_ERROR_DEINITIALIZED)
        return;
    bool outer = this_thread.in_callback;
    this_thread.in_callback = this_thread.in_listener = true;
    listener(data, CU_LOG_LEVEL_ERROR, message, length);
    this_thread.in_listener = false;
    this_thread.in_callback = outer;
}

const struct driver_extension kerf_driver_extension = {
    .version = EXTENSION_VERSION, .is_remote = true, .call_library = library_request_call};

/* What cuInit answers, from its first call on. */
static CUresult init_result;
static pid_t owner;

CUresult client_refuse(CUresult error)
{
    CUresult state = client.state;
    return state ? state : error;
}

static void on_notice(void *user, uint32_t kind, const void *data, size_t size)
{
    struct server *server = user;
    if (kind == NOTICE_OUTPUT)
        output_receive(data, size);
    else if (kind == NOTICE_PUSH)
        transfers_receive(server, data, size);
    else if (kind == NOTICE_PULL || kind == NOTICE_CALLBACK)
        callbacks_receive(server, kind, data, size);
    else if (kind == NOTICE_SHORTAGE && size >= sizeof(uint32_t))
        server->shortage = wire_get32(data);
    else if (kind == NOTICE_BUSY && size >= sizeof(uint32_t))
        watcher_switch(&server->watcher, wire_get32(data));
    else if (kind == NOTICE_STUCK && size >= sizeof(uint32_t))
        server->is_stuck = wire_get32(data);
    else
        mirrors_receive(&server->mirrors, kind, data, size);
}

static void on_lost(void *user, const char *why)
{
    watcher_switch(&((struct server *)user)->watcher, false);
    diag("%s; its devices are unavailable from now on", why);
}

static void on_drain(void *user, uint32_t milliseconds)
{
    const struct server *server = user;
    diag("the server at %s is shutting down, and ends this session in %g s at the latest",
         server->address, milliseconds / 1000.0);
}

/* It is a wish: a GPU is what it is, and an older server does not know the request. */
static void ask_for_chip(int server, struct chip_choice choice)
{
    struct route route = {.server = server, .while_starting = true, .may_be_unknown = true};
    if (choice.is_set || choice.chip->architecture != CHIP_DEFAULT)
        send_remote_want_chip(&route, choice.chip->architecture, choice.is_set);
}

static CUresult connect_to(const char *address, struct session_options options,
                           struct chip_choice choice)
{
    if (client.server_count == CLIENT_SERVERS_MAX) {
        diag("KERF_DEVICE names more than %d servers", CLIENT_SERVERS_MAX);
        return CUDA_ERROR_INVALID_VALUE;
    }
    int index = client.server_count;
    struct server *server = &client.servers[index];
    coherence_init(server);
    options.address = server->address = strdup(address);
    options.on_notice = on_notice;
    options.on_lost = on_lost;
    options.on_drain = on_drain;
    options.user = server;
    struct wire_error error = {"out of memory"};
    if (!server->address || session_open(&options, &server->session, &error)) {
        diag("%s", error.text);
        return CUDA_ERROR_NO_DEVICE;
    }
    client.server_count++;
    ask_for_chip(index, choice);

    int count = 0;
    struct route route = {.server = index, .while_starting = true};
    CUresult result = send_remote_open(&route, CALLS_VERSION, space_new_arena(), space_window(),
                                       HANDLE_FIRST_FOUND + index * HANDLES_PER_SERVER, &count);
    host_memory_share_with(server);
    if (result)
        diag("%s: the server's driver did not start (CUDA error %d)", address, result);
    for (int i = 0; i < count && client.device_count < CLIENT_DEVICES_MAX; i++)
        client.devices[client.device_count++] = (struct device){.server = index, .ordinal = i};
    return result;
}

static CUresult connect_all(void)
{
    const char *setting = getenv("KERF_DEVICE");
    struct session_options options = {0};
    struct wire_error error;
    if (!setting || !*setting) {
        diag("KERF_DEVICE names no server; start the program with kerf run --device ADDRESS");
        return CUDA_ERROR_NO_DEVICE;
    }
    if (session_options_from_environment(&options, &error)) {
        diag("%s", error.text);
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct chip_choice choice;
    if (!needs_choose_chip(&choice))
        return CUDA_ERROR_INVALID_VALUE;
    char *list = strdup(setting), *rest = list;
    CUresult result = list ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    while (!result && rest)
        result = connect_to(strsep(&rest, ","), options, choice);
    free(list);
    return result;
}

/* As with NVIDIA's driver, a forked child cannot use its parent's CUDA. */
static void disown(void)
{
    client.state = init_result = CUDA_ERROR_NOT_INITIALIZED;
}

static void start(void)
{
    owner = getpid();
    pthread_atfork(NULL, NULL, disown);
    init_result = connect_all();
    if (!init_result)
        init_result = devices_keep_visible();
    if (!init_result)
        client.state = CUDA_SUCCESS;
}

CUresult cuInit(unsigned int Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (Flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, start);
    return init_result ? init_result : client.state;
}

__attribute__((destructor)) static void stop(void)
{
    if (owner != getpid())
        return;
    client.state = CUDA_ERROR_DEINITIALIZED;
    /* All that follows takes locks. The servers learn of this end as they would of a crash. */
    if (this_thread.in_listener)
        return;
    output_deliver();
    stats_print();
    for (int i = 0; i < client.server_count; i++)
        session_end(client.servers[i].session);
}
