/*
 * A client for `kerf serve`: device memory, copies and kernel launches on another process's or
 * machine's GPU, without CUDA's headers or libraries. Link with -lkerf_client; see kerf_client(3).
 *
 * A status is 0, a positive CUDA error code (CUresult), or a negative errno: -ENOTCONN once the
 * server is lost, -EPROTO for a request that it refuses, -EINVAL, -EMSGSIZE, -ENOMEM, and -ECHILD
 * in a forked child. Any thread may use a client. Requests start in the order in which they were
 * made, on the primary context of device 0.
 */
#ifndef KERF_CLIENT_H
#define KERF_CLIENT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct kerf_client;

/* Start from all zero, which means the defaults. */
struct kerf_client_options {
    const char *key_file;      /* from kerf keygen; TCP needs it */
    uint32_t no_tls;           /* prove the key, but do not encrypt */
    uint32_t no_shared_memory; /* stay on a Unix socket */
    uint32_t timeout_ms;       /* requests fail when the server is silent for this long: 30000 */
    uint32_t batch_threshold;  /* waiting requests that are worth a write: 8 */
    uint32_t batch_most;       /* most requests in a batch: 64 */
    uint32_t batch_timeout_ms; /* the longest that a request waits to be sent: 10 */
    uint64_t reserved[8];
};

/*
 * Connects to unix:PATH, tcp://HOST:PORT or rdma://HOST:PORT. With NULL for `options`, they come
 * from the variables that `kerf run` uses. On failure, kerf_client_error(NULL) tells this thread
 * why.
 */
int kerf_client_open(const char *address, const struct kerf_client_options *options,
                     struct kerf_client **client);

/* Waits for all callbacks, and ends the session, which frees its memory. Not from a callback. */
void kerf_client_close(struct kerf_client *client);

/* Why the server was lost, or NULL while it is not. */
const char *kerf_client_error(struct kerf_client *client);

struct kerf_launch {
    uint64_t function;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    /* The kernel's arguments, each at its natural alignment, as in a C structure. */
    const void *arguments;
    size_t arguments_size;
};

/* These return when the server has answered. As in CUDA, a kernel may then still be running. */
int kerf_client_malloc(struct kerf_client *client, uint64_t size, uint64_t *address);
int kerf_client_free(struct kerf_client *client, uint64_t address);
int kerf_client_copy_to_device(struct kerf_client *client, uint64_t to, const void *from,
                               size_t size);
int kerf_client_copy_to_host(struct kerf_client *client, void *to, uint64_t from, size_t size);
int kerf_client_copy_on_device(struct kerf_client *client, uint64_t to, uint64_t from,
                               uint64_t size);
/* `image` is PTX text, a cubin or a fatbin, of less than 16 MiB. */
int kerf_client_load_module(struct kerf_client *client, const void *image, size_t size,
                            uint64_t *module);
int kerf_client_get_function(struct kerf_client *client, uint64_t module, const char *name,
                             uint64_t *function);
int kerf_client_launch(struct kerf_client *client, const struct kerf_launch *launch);
int kerf_client_sync(struct kerf_client *client);

/*
 * Runs on a thread of the client's, one at a time, and may use the client. On success `result`
 * points to the uint64_t that the blocking form stores, valid during the call, or for a copy to the
 * host is its destination. Otherwise it is NULL.
 */
typedef void (*kerf_callback)(void *user_data, int status, void *result);

/*
 * These queue the request. If one returns 0, its callback runs exactly once, also when the
 * connection is lost; if not, never. Arguments are copied, except a copy's host memory and a
 * module's image, which must stay until the callback.
 *
 * A free, a launch, and a copy to or on the device may have NULL for a callback. They then get no
 * answer, host memory is free again on return, and an error comes from the next sync.
 */
int kerf_client_malloc_async(struct kerf_client *client, uint64_t size, kerf_callback callback,
                             void *user_data);
int kerf_client_free_async(struct kerf_client *client, uint64_t address, kerf_callback callback,
                           void *user_data);
int kerf_client_copy_to_device_async(struct kerf_client *client, uint64_t to, const void *from,
                                     size_t size, kerf_callback callback, void *user_data);
int kerf_client_copy_to_host_async(struct kerf_client *client, void *to, uint64_t from, size_t size,
                                   kerf_callback callback, void *user_data);
int kerf_client_copy_on_device_async(struct kerf_client *client, uint64_t to, uint64_t from,
                                     uint64_t size, kerf_callback callback, void *user_data);
int kerf_client_load_module_async(struct kerf_client *client, const void *image, size_t size,
                                  kerf_callback callback, void *user_data);
int kerf_client_get_function_async(struct kerf_client *client, uint64_t module, const char *name,
                                   kerf_callback callback, void *user_data);
int kerf_client_launch_async(struct kerf_client *client, const struct kerf_launch *launch,
                             kerf_callback callback, void *user_data);
int kerf_client_sync_async(struct kerf_client *client, kerf_callback callback, void *user_data);

/* Sends what is queued now, and does not wait for it. */
int kerf_client_flush(struct kerf_client *client);
/* Waits until no callback is left to run. -EDEADLK from a callback. */
int kerf_client_wait(struct kerf_client *client);

struct kerf_client_stats {
    const char *transport; /* "shared memory", "unix", "tcp", "tls" or "rdma" */
    uint64_t requests, round_trips, batches, writes;
    uint64_t bytes_sent, bytes_received;
    uint64_t resumes;
    uint64_t reserved[8];
};

void kerf_client_get_stats(struct kerf_client *client, struct kerf_client_stats *stats);

/* Frames, for a program that speaks the protocol itself. */

#define KERF_FRAME_HEADER_SIZE 32

enum kerf_frame_fault {
    KERF_FRAME_TOO_SHORT = -1,
    KERF_FRAME_BAD_MAGIC = -2,
    KERF_FRAME_BAD_VERSION = -3,
    KERF_FRAME_BAD_CHECKSUM = -4,
    KERF_FRAME_TOO_LARGE = -5
};

struct kerf_frame {
    uint32_t type, id;
    const void *payload;
    size_t payload_size;
};

/* Sets `*size` to what the frame takes. 0, -ENOSPC if that is over `capacity`, or -EMSGSIZE. */
int kerf_frame_encode(const struct kerf_frame *frame, void *buffer, size_t capacity, size_t *size);
/* 0 or a kerf_frame_fault, for the frame at the start of `bytes`. */
int kerf_frame_validate(const void *bytes, size_t size);
/* The payload stays in `bytes`. 0, -EINVAL for too few bytes, or -EBADMSG for another fault. */
int kerf_frame_decode(const void *bytes, size_t size, struct kerf_frame *frame);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
