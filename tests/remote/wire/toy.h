/* A real server whose workers run a few toy functions, to test sessions without CUDA. */
#ifndef KERF_TESTS_REMOTE_WIRE_TOY_H
#define KERF_TESTS_REMOTE_WIRE_TOY_H

#include <sys/types.h>

#include "remote/wire/session.h"

/* The most in one upload or download. */
#define TOY_DATA_SIZE (WIRE_WINDOW + 8 * MIB)

enum toy_function {
    /* Answers with its parameters. */
    TOY_ECHO = 100,
    /* Folds its parameters into the worker's CRC, so that one lost, repeated or moved shows. */
    TOY_FOLD,
    /* The result is that CRC. */
    TOY_CRC,
    /* Sends as many bytes of the pattern in pieces as its u64 says. */
    TOY_DOWNLOAD,
    /* These wait for TOY_RELEASE or a notice of kind 0. Only the first steps aside. */
    TOY_WAIT,
    TOY_BLOCK,
    TOY_RELEASE,
    /* Sends its parameters back as a notice. */
    TOY_NOTIFY,
    /* The result is the worker's process id. */
    TOY_PID,
};

/* Writes the test pattern from `offset` on. Its period is a prime, so that no two pieces match. */
static inline void toy_fill(uint8_t *to, uint64_t offset, size_t size)
{
    static uint8_t period[4093];
    for (size_t i = period[0] ? sizeof period : 0; i < sizeof period; i++)
        period[i] = 1 + i * 31 + (i >> 8);
    for (size_t done = 0, step; done < size; done += step) {
        size_t start = (offset + done) % sizeof period;
        step = min_u64(sizeof period - start, size - done);
        memcpy(to + done, period + start, step);
    }
}

struct toy_server {
    pid_t pid;
    char folder[80], key_file[100], log_file[100];
    char local[100], tcp[64];
};

/* `host` is an address on the network, less its port. */
void toy_server_start(struct toy_server *server, const char *host, bool no_tls);
void toy_server_stop(struct toy_server *server);
/* Waits for the log to hold `text`, and returns what follows it there. */
const char *toy_server_logs(const struct toy_server *server, const char *text);

/* A client's steps, which fail the test where a result is wrong. For one thread at a time. */
struct session *toy_open(struct session_options options);
uint32_t toy_ask(struct session *session, uint32_t function);
void toy_echo(struct session *session, size_t size);
void toy_download(struct session *session, uint64_t size);
/* These take the worker's CRC, and return its next. An upload spoils its source, as programs do. */
uint32_t toy_upload(struct session *session, uint32_t crc, size_t size);
uint32_t toy_queue_some(struct session *session, uint32_t crc, uint32_t count);

#endif
