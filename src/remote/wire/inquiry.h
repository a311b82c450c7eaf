/* Asking a server one question, on a connection of its own. It blocks. Any thread. */
#ifndef KERF_REMOTE_WIRE_INQUIRY_H
#define KERF_REMOTE_WIRE_INQUIRY_H

#include "remote/wire/handshake.h"
#include "remote/wire/session.h"

struct inquiry_answer {
    /* From malloc, or NULL where there is no data. The caller frees it. */
    uint8_t *data;
    size_t size;
};

/*
 * Of `options`, the address, the key and no_tls count. Returns 0 or a negative errno, which is
 * -ENOTSUP for a server that is too old for the question. `error` names the address.
 */
int inquiry_ask(const struct session_options *options, struct question question,
                struct inquiry_answer *answer, struct wire_error *error);

/* The same, in lib/kerf/libkerf_inquiry.so. */
EXPORT __typeof__(inquiry_ask) kerf_inquiry_ask;

#endif
