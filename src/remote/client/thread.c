#include "remote/client/thread.h"

#include <stdlib.h>

#include "remote/client/call.h"

_Thread_local struct thread this_thread;

static pthread_key_t key;

static void release(void *unused)
{
    map_for_each (slot, &this_thread.streams)
        send_cuStreamDestroy_v2(&(struct route){.server = SERVER_ANY, .context = slot->key},
                                slot->value);
    map_clear(&this_thread.streams);
    free(this_thread.under);
    this_thread = (struct thread){.current = this_thread.current};
    client.threads--;
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&key, release);
}

void thread_count(void)
{
    if (this_thread.counted)
        return;
    this_thread.counted = true;
    client.threads++;
    pthread_setspecific(key, &this_thread);
}

uint64_t thread_known_stream(void)
{
    uint64_t id = (uint64_t)map_get(&this_thread.streams, this_thread.current);
    return objects_get(&client.objects, id) ? id : 0;
}

CUresult thread_own_stream(uint64_t *stream)
{
    client_lock();
    *stream = thread_known_stream();
    const struct object *context = objects_get(&client.objects, this_thread.current);
    bool is_green = context && context_is_green(context);
    client_unlock();
    if (*stream)
        return CUDA_SUCCESS;
    /* CUDA gives a green context no such stream. */
    if (is_green)
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream made;
    CUresult result = cuStreamCreate(&made, CU_STREAM_DEFAULT);
    if (result)
        return result;
    *stream = (uint64_t)made;
    return map_put(&this_thread.streams, this_thread.current, made) ? CUDA_ERROR_OUT_OF_MEMORY
                                                                    : CUDA_SUCCESS;
}
