#include "remote/client/output.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/list.h"
#include "remote/wire/protocol.h"

/* More than a kernel's printf buffer is ever set to. */
#define KEPT_MAX (256 * MIB)

struct chunk {
    struct list link;
    bool is_error;
    size_t size;
    char text[];
};

static struct {
    /* Held while printing, which may block, so the connection's reader never takes it. */
    pthread_mutex_t printing;
    pthread_mutex_t lock;
    struct list chunks;
    atomic_size_t size;
} output = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, LIST_EMPTY_INIT(output.chunks),
            0};

void output_receive(const uint8_t *notice, size_t size)
{
    if (size <= 4)
        return;
    size -= 4;
    struct chunk *chunk = output.size < KEPT_MAX ? malloc(sizeof *chunk + size) : NULL;
    if (!chunk) {
        DIAG_ONCE("some output of the device was dropped, since no call came to print it");
        return;
    }
    *chunk = (struct chunk){.is_error = wire_get32(notice) != STDOUT_FILENO, .size = size};
    memcpy(chunk->text, notice + 4, size);
    pthread_mutex_lock(&output.lock);
    list_append(&output.chunks, &chunk->link);
    output.size += size;
    pthread_mutex_unlock(&output.lock);
}

static struct chunk *take(void)
{
    pthread_mutex_lock(&output.lock);
    struct chunk *chunk = list_member(&output.chunks, output.chunks.next, 0);
    if (chunk)
        list_remove(&chunk->link);
    pthread_mutex_unlock(&output.lock);
    return chunk;
}

/* The worker's messages go into this driver's log. The rest is what kernels have printed. */
static void keep_messages(const struct chunk *chunk)
{
    const char *line = chunk->text, *end = line + chunk->size;
    for (const char *last; (last = memchr(line, '\n', end - line)); line = last + 1) {
        size_t length = last + 1 - line;
        if (length <= DIAG_LINE_MAX && strncmp(line, DIAG_PREFIX, strlen(DIAG_PREFIX)) == 0)
            diag_keep(line, length);
    }
}

void output_deliver(void)
{
    if (!output.size)
        return;
    pthread_mutex_lock(&output.printing);
    for (struct chunk *chunk; (chunk = take());) {
        FILE *file = chunk->is_error ? stderr : stdout;
        fwrite(chunk->text, 1, chunk->size, file);
        fflush(file);
        if (chunk->is_error)
            keep_messages(chunk);
        output.size -= chunk->size;
        free(chunk);
    }
    pthread_mutex_unlock(&output.printing);
}
