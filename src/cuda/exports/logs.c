/* The cuLogs calls. The log holds what the driver has said on stderr, and needs no cuInit. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/diag.h"
#include "cuda/exports/driver.h"

#define GAP "Earlier messages are left out.\n"
/* cuda.h promises that a buffer of 25,600 bytes takes any dump. */
#define KEPT_MAX (25600 - sizeof GAP)

struct listener {
    CUlogsCallback function; /* NULL where the place is free */
    void *data;
    uintptr_t id;
};

static struct {
    /* Held during callbacks, so that none runs once it has been unregistered. */
    pthread_mutex_t lock;
    bool is_calling;
    struct listener *listeners;
    size_t count, capacity;
    uintptr_t last_id;
    /* The lines with the numbers from `first` up to `next`. An iterator is such a number. */
    CUlogIterator first, next;
    size_t size;
    char text[KEPT_MAX];
} logs;

/* Also in a forked child, which may have been born with the lock taken. */
static void make_lock(void)
{
    logs.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    logs.is_calling = false;
}

__attribute__((constructor)) static void start(void)
{
    make_lock();
    pthread_atfork(NULL, NULL, make_lock);
}

static size_t after_line(size_t offset)
{
    const char *end = memchr(logs.text + offset, '\n', logs.size - offset);
    return end ? (size_t)(end + 1 - logs.text) : logs.size;
}

static void keep(const char *line, size_t length)
{
    size_t dropped = 0;
    for (; logs.size - dropped + length > KEPT_MAX; logs.first++)
        dropped = after_line(dropped);
    logs.size -= dropped;
    memmove(logs.text, logs.text + dropped, logs.size);
    memcpy(logs.text + logs.size, line, length);
    logs.size += length;
    logs.next++;
}

__attribute__((weak)) void api_call_listener(CUlogsCallback listener, void *data, char *message,
                                             size_t length)
{
    listener(data, CU_LOG_LEVEL_ERROR, message, length);
}

/* A callback may write to its message, and may register and unregister. */
static void call_listeners(const char *line, size_t length)
{
    logs.is_calling = true;
    for (size_t i = 0; i < logs.count; i++) {
        char message[DIAG_LINE_MAX + 1] = {0};
        memcpy(message, line, length);
        if (logs.listeners[i].function)
            api_call_listener(logs.listeners[i].function, logs.listeners[i].data, message, length);
    }
    logs.is_calling = false;
}

void diag_keep(const char *line, size_t length)
{
    pthread_mutex_lock(&logs.lock);
    keep(line, length);
    if (!logs.is_calling)
        call_listeners(line, length);
    pthread_mutex_unlock(&logs.lock);
}

CUresult cuLogsRegisterCallback(CUlogsCallback callbackFunc, void *userData,
                                CUlogsCallbackHandle *callback_out)
{
    if (!callbackFunc)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&logs.lock);
    size_t place = 0;
    while (place < logs.count && logs.listeners[place].function)
        place++;
    bool has_room = !ARRAY_RESERVE(logs.listeners, logs.capacity, place + 1);
    if (has_room) {
        logs.listeners[place] = (struct listener){callbackFunc, userData, ++logs.last_id};
        logs.count += place == logs.count;
        if (callback_out)
            *callback_out = (CUlogsCallbackHandle)logs.last_id;
    }
    pthread_mutex_unlock(&logs.lock);
    return has_room ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle callback)
{
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&logs.lock);
    for (size_t i = 0; i < logs.count; i++) {
        if (logs.listeners[i].function && logs.listeners[i].id == (uintptr_t)callback) {
            logs.listeners[i].function = NULL;
            result = CUDA_SUCCESS;
        }
    }
    pthread_mutex_unlock(&logs.lock);
    return result;
}

CUresult cuLogsCurrent(CUlogIterator *iterator_out, unsigned int flags)
{
    if (!iterator_out || flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&logs.lock);
    *iterator_out = logs.next;
    pthread_mutex_unlock(&logs.lock);
    return CUDA_SUCCESS;
}

struct dump {
    const char *head, *lines;
    size_t size; /* of the lines */
};

/* With the lock. The newest lines from `from` on that fit into `room` bytes with their head. */
static bool choose(CUlogIterator from, size_t room, struct dump *dump)
{
    size_t offset = 0;
    for (CUlogIterator line = logs.first; line < from && offset < logs.size; line++)
        offset = after_line(offset);
    bool has_gap = from < logs.first || logs.size - offset > room;
    while (has_gap && offset < logs.size && strlen(GAP) + logs.size - offset > room)
        offset = after_line(offset);
    *dump = (struct dump){has_gap ? GAP : "", logs.text + offset, logs.size - offset};
    return from <= logs.next && (dump->size || !has_gap);
}

CUresult cuLogsDumpToMemory(CUlogIterator *iterator, char *buffer, size_t *size, unsigned int flags)
{
    if (!buffer || !size || !*size || flags)
        return CUDA_ERROR_INVALID_VALUE;
    struct dump dump;
    size_t room = *size - 1;
    *size = 0;
    pthread_mutex_lock(&logs.lock);
    bool fits = choose(iterator ? *iterator : 0, room, &dump);
    if (fits)
        *size = (char *)mempcpy(stpcpy(buffer, dump.head), dump.lines, dump.size) - buffer;
    if (fits && iterator)
        *iterator = logs.next;
    pthread_mutex_unlock(&logs.lock);
    buffer[*size] = '\0';
    return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* It appends, since cuda.h advises a dump after each call that fails. */
CUresult cuLogsDumpToFile(CUlogIterator *iterator, const char *pathToFile, unsigned int flags)
{
    FILE *file = pathToFile && !flags ? fopen(pathToFile, "ae") : NULL;
    if (!file)
        return CUDA_ERROR_INVALID_VALUE;
    struct dump dump;
    pthread_mutex_lock(&logs.lock);
    bool is_written = choose(iterator ? *iterator : 0, SIZE_MAX, &dump) &&
                      fprintf(file, "%s%.*s", dump.head, (int)dump.size, dump.lines) >= 0;
    is_written &= fclose(file) == 0;
    if (is_written && iterator)
        *iterator = logs.next;
    pthread_mutex_unlock(&logs.lock);
    return is_written ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
