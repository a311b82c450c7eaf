#include "remote/worker/output.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "remote/worker/worker.h"

#define CHUNK (16 * KIB)
/* How much of a client's stderr the server's log takes. */
#define LOGGED_MAX (16 * KIB)

static struct {
    atomic_bool captured;
    /* Held from reading a pipe to sending, so that the text keeps its order. */
    pthread_mutex_t lock;
    /* The reading ends for stdout and stderr. */
    int pipes[2];
    int server_log;
    size_t logged;
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A client chooses some of this text, so each line is marked, and nothing in it can end a line. */
static void log_lines(const uint8_t *text, size_t size)
{
    for (size_t at = 0; at < size && output.logged < LOGGED_MAX; at++) {
        char line[512];
        size_t length = sprintf(line, "kerf: output of worker %d: ", getpid());
        for (; at < size && text[at] != '\n'; at++) {
            if (length < sizeof line - 1)
                line[length++] = text[at] >= ' ' && text[at] <= '~' ? (char)text[at] : '?';
        }
        line[length++] = '\n';
        output.logged += length;
        (void)!write(output.server_log, line, length);
    }
}

static void drain(int descriptor)
{
    uint8_t notice[4 + CHUNK];
    wire_put32(notice, descriptor);
    for (ssize_t size; (size = read(output.pipes[descriptor - 1], notice + 4, CHUNK)) > 0;) {
        if (descriptor == STDERR_FILENO)
            log_lines(notice + 4, size);
        service_notify(worker.service, NOTICE_OUTPUT, notice, 4 + size);
    }
}

static bool is_readable(int timeout_ms)
{
    struct pollfd pipes[] = {{output.pipes[0], POLLIN, 0}, {output.pipes[1], POLLIN, 0}};
    return poll(pipes, ARRAY_SIZE(pipes), timeout_ms) > 0;
}

static void pass_on(void)
{
    pthread_mutex_lock(&output.lock);
    if (is_readable(0)) {
        drain(STDOUT_FILENO);
        drain(STDERR_FILENO);
    }
    pthread_mutex_unlock(&output.lock);
}

/* Keeps the pipes from filling, and serves a program that prints but does not wait. */
static void *pump(void *unused)
{
    for (;;) {
        if (is_readable(-1))
            pass_on();
    }
    return NULL;
}

void output_capture(void)
{
    /* The writing ends stay open, so that the pipes never report an end. */
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC))
        return;
    fcntl(output.pipes[0] = out[0], F_SETFL, O_NONBLOCK);
    fcntl(output.pipes[1] = err[0], F_SETFL, O_NONBLOCK);
    output.server_log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
    pthread_t thread;
    if (pthread_create(&thread, NULL, pump, NULL))
        return;
    pthread_detach(thread);
    dup2(out[1], STDOUT_FILENO);
    dup2(err[1], STDERR_FILENO);
    output.captured = true;
}

void output_flush(void)
{
    if (!output.captured)
        return;
    fflush(stdout);
    pass_on();
}
