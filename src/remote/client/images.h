/* Getting an image and its options ready to send. A server is never given a path. Call unlocked. */
#ifndef KERF_REMOTE_CLIENT_IMAGES_H
#define KERF_REMOTE_CLIENT_IMAGES_H

#include "cuda/options.h"
#include "remote/client/client.h"

#define JIT_OPTIONS_MAX 32

/* The program's options: the numbers, which travel, and where its error log is, which stays. */
struct jit {
    uint32_t count;
    struct jit_option numbers[JIT_OPTIONS_MAX];
    struct jit_log log;
};

CUresult images_read_options(struct jit *jit, enum jit_use use, unsigned count,
                             const CUjit_option *options, void **values);
/* Gives the program the log and the time of a request that began at `start_ns`. Frees the log. */
void images_report(const struct jit *jit, struct blob log, uint64_t start_ns);

/* The bytes of the image at a bare pointer. Free `*owned` after use. */
CUresult images_measure(const void *pointer, struct blob *image, void **owned);
/* A file's bytes with a NUL after them, for the caller to free. */
CUresult images_read_file(const char *path, struct blob *image);

/* Sends the request that takes an image, with the last piece of that. It may be called twice. */
typedef CUresult image_taker(void *context, struct blob piece);

/* Gets an image to a server, unless that has kept it. `server` may be SERVER_ANY. */
CUresult images_send(int server, struct blob image, image_taker *take, void *context);

#endif
