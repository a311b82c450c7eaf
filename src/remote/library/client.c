/* Opening and closing a client, and what concerns it as a whole. */
#include "remote/library/client.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"

/* Lower handles stand for the driver's own, such as the default streams. */
#define FIRST_HANDLE 4096

static _Thread_local struct wire_error open_error;

static int open_session(const char *address, const struct kerf_client_options *given,
                        struct session **session)
{
    struct session_options options = {0};
    if (given) {
        options = (struct session_options){
            .key_file = given->key_file,
            .no_tls = given->no_tls,
            .no_shared_memory = given->no_shared_memory,
            .timeout_ms = given->timeout_ms,
            .batch_threshold = given->batch_threshold,
            .batch_most = given->batch_most,
            .batch_timeout_ms = given->batch_timeout_ms,
        };
    } else if (session_options_from_environment(&options, &open_error)) {
        return -EINVAL;
    }
    options.address = address;
    return session_open(&options, session, &open_error);
}

static int start_caller(struct kerf_client *client)
{
    int status = thread_start(&client->caller, "kerf-callbacks", operation_call_back, client);
    return status ? wire_fail(&open_error, status, "cannot start a thread") : 0;
}

int kerf_client_open(const char *address, const struct kerf_client_options *options,
                     struct kerf_client **result)
{
    open_error.text[0] = '\0';
    if (!address || !result)
        return wire_fail(&open_error, -EINVAL, "kerf_client_open was given a null pointer");
    struct kerf_client *client = *result = malloc(sizeof *client);
    if (!client)
        return wire_fail(&open_error, -ENOMEM, "out of memory");
    *client = (struct kerf_client){
        .process = getpid(),
        .next_handle = FIRST_HANDLE,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .answered = LIST_EMPTY_INIT(client->answered),
    };
    int status = open_session(address, options, &client->session);
    if (status || (status = start_caller(client))) {
        session_free(client->session);
        free(client);
        *result = NULL;
    }
    return status;
}

void kerf_client_close(struct kerf_client *client)
{
    if (!client || kerf_client_wait(client))
        return;
    pthread_mutex_lock(&client->lock);
    client->closing = true;
    pthread_cond_broadcast(&client->changed);
    pthread_mutex_unlock(&client->lock);
    pthread_join(client->caller, NULL);
    session_free(client->session);
    free(client);
}

/* Otherwise the server would keep a program's memory for the grace period after it has exited. */
__attribute__((destructor)) static void say_goodbye(void)
{
    session_end_all();
}

const char *kerf_client_error(struct kerf_client *client)
{
    if (client)
        return session_failure(client->session);
    return open_error.text[0] ? open_error.text : NULL;
}

int kerf_client_flush(struct kerf_client *client)
{
    return session_flush(client->session);
}

static bool all_are_answered(void *client)
{
    return ((struct kerf_client *)client)->unanswered == 0;
}

int kerf_client_wait(struct kerf_client *client)
{
    if (getpid() != client->process)
        return -ECHILD;
    if (pthread_equal(pthread_self(), client->caller))
        return -EDEADLK;
    session_await(client->session, all_are_answered, client);
    pthread_mutex_lock(&client->lock);
    while (client->unfinished)
        pthread_cond_wait(&client->changed, &client->lock);
    pthread_mutex_unlock(&client->lock);
    return 0;
}

void kerf_client_get_stats(struct kerf_client *client, struct kerf_client_stats *result)
{
    struct session_stats stats = session_stats(client->session);
    *result = (struct kerf_client_stats){
        .transport = stats.transport,
        .requests = stats.requests,
        .round_trips = stats.round_trips,
        .batches = stats.batches,
        .writes = stats.writes,
        .bytes_sent = stats.bytes_sent,
        .bytes_received = stats.bytes_received,
        .resumes = stats.resumes,
    };
}
