#include "soft/driver/code/output.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* A GPU overwrites its oldest lines when its buffer is full. This one writes them out. */
static char held[MIB];
static _Atomic size_t held_length;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void write_out(FILE *file, const char *text, size_t length)
{
    fwrite(text, 1, length, file);
    fflush(file);
}

static void write_held(void)
{
    write_out(stdout, held, held_length);
    held_length = 0;
}

void output_add(void *unused, enum exec_output output, const char *text, size_t length)
{
    pthread_mutex_lock(&lock);
    if (output == EXEC_STDOUT && length > sizeof held - held_length)
        write_held();
    if (output == EXEC_STDERR || length > sizeof held) {
        write_out(output == EXEC_STDERR ? stderr : stdout, text, length);
    } else {
        memcpy(held + held_length, text, length);
        held_length += length;
    }
    pthread_mutex_unlock(&lock);
}

void output_flush(void)
{
    if (!held_length)
        return;
    pthread_mutex_lock(&lock);
    write_held();
    pthread_mutex_unlock(&lock);
}
