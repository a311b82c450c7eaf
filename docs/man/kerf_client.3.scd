kerf_client(3)

# NAME

kerf_client - use a GPU that kerf serve offers

# SYNOPSIS

```
#include <kerf/client.h>

int kerf_client_open(const char *address,
        const struct kerf_client_options *options, struct kerf_client **client);
void kerf_client_close(struct kerf_client *client);
const char *kerf_client_error(struct kerf_client *client);

int kerf_client_malloc(client, uint64_t size, uint64_t *address);
int kerf_client_free(client, uint64_t address);
int kerf_client_copy_to_device(client, uint64_t to, const void *from, size_t size);
int kerf_client_copy_to_host(client, void *to, uint64_t from, size_t size);
int kerf_client_copy_on_device(client, uint64_t to, uint64_t from, uint64_t size);
int kerf_client_load_module(client, const void *image, size_t size, uint64_t *module);
int kerf_client_get_function(client, uint64_t module, const char *name,
        uint64_t *function);
int kerf_client_launch(client, const struct kerf_launch *launch);
int kerf_client_sync(client);

typedef void (*kerf_callback)(void *user_data, int status, void *result);
int kerf_client_REQUEST_async(client, ..., kerf_callback callback, void *user_data);
int kerf_client_flush(client);
int kerf_client_wait(client);
void kerf_client_get_stats(client, struct kerf_client_stats *stats);

int kerf_frame_encode(const struct kerf_frame *frame, void *buffer, size_t capacity,
        size_t *size);
int kerf_frame_validate(const void *bytes, size_t size);
int kerf_frame_decode(const void *bytes, size_t size, struct kerf_frame *frame);
```

Link with *-lkerf_client*.

# DESCRIPTION

A client is one session with a server, and has a worker process there to itself.
Its requests act on the primary context of device 0, and start in the order in
which they were made, whichever threads made them. A dropped connection is
resumed, and every request runs exactly once. The library needs no CUDA. An
unchanged CUDA program uses *kerf run --device* _ADDRESS_ instead.

Unless it is on shared memory, a client starts *kerf-witness*, a process that
tells the server if the program dies, so that its memory is free at once. The
program gets one SIGCHLD from that start, and has no child afterwards.

## Connecting

*kerf_client_open*() connects to *unix:*_PATH_, *tcp://*_HOST_*:*_PORT_ or
*rdma://*_HOST_*:*_PORT_. With
NULL for _options_, it reads the variables below. Otherwise it reads none, and a
member that is zero takes its default.

[[ *member*
:[ *variable*
:[ *meaning*
|  key_file
:  KERF_KEY
:  the file from *kerf keygen*; TCP needs it
|  no_tls
:  KERF_NO_TLS
:  prove the key, but do not encrypt
|  no_shared_memory
:  KERF_NO_SHM
:  stay on a Unix socket
|  timeout_ms
:  KERF_LINK_TIMEOUT (seconds)
:  silence after which requests fail; 30 s
|  batch_threshold
:  KERF_BATCH_THRESHOLD
:  waiting requests that are worth a write; 8
|  batch_most
:  KERF_BATCH_MOST
:  most requests in a batch; 64
|  batch_timeout_ms
:  KERF_BATCH_TIMEOUT
:  longest wait before a request is sent; 10 ms

*kerf_client_close*() waits for all callbacks and ends the session, which frees
its device memory. No other thread may be using the client.

*kerf_client_error*() gives the address and the cause once the server is lost
or has ended the session, and NULL before. For a NULL client, it says why this
thread's last *kerf_client_open*() failed.

## Blocking requests

Each returns when the server has answered. A launch is answered when the kernel
is queued; *kerf_client_sync*() waits for all of the client's work.

A copy may have any size. It travels in pieces of 256 KiB, so one that fails may
have moved some of them. An _image_ is PTX text, a cubin or a fatbin of less than
16 MiB. A launch has up to 32 KiB of _arguments_, laid out as in a C structure.

## Asynchronous requests

Each request has an *\_async* form, which takes a callback in place of a pointer
for the result. It queues the request, and blocks only while 24 MiB are under
way or, in a long copy to the device, while the link is full. If it returns 0,
the callback runs exactly once, also when the link is lost. If not, the callback
never runs. A copy's host memory and a module's image must stay until then.

Callbacks run one at a time on a thread of the client's, and may make requests.
On success, _result_ points to the uint64_t that the blocking form stores, and is
valid during the callback. For a copy to the host it is the destination.
Otherwise it is NULL.

A free, a launch, and a copy to or on the device may have NULL for a callback.
They then get no answer, which is the cheapest form. Host memory is free again on
return, and an error comes from the next sync.

*kerf_client_flush*() sends what is queued. *kerf_client_wait*() also waits until
no callback is left to run. *kerf_client_get_stats*() gives the transport's name
and counts of requests, round trips, batches, writes, bytes and resumes.

## Frames

These need no client. *kerf_frame_encode*() sets _size_ to what the frame takes,
and returns -ENOSPC if that is more than _capacity_. *kerf_frame_validate*() never
writes to the frame, and returns 0, -1 (too short), -2 (wrong magic), -3
(unsupported version), -4 (wrong checksum) or -5 (payload over 16 MiB).
*kerf_frame_decode*() returns -EINVAL for too few bytes, and -EBADMSG for any other
fault.

# RETURN VALUE

A status is 0, a positive CUDA error code (a CUresult, such as 2 for out of
memory), or a negative errno:

*-ENOTCONN*
	The server is lost, for good. Open a new client.

*-EPROTO*
	The server refused the request as malformed.

*-EINVAL*, *-EMSGSIZE*, *-ENOMEM*
	A pointer is NULL, a size is over its limit, or host memory is short.

*-ECHILD*
	The client belongs to the parent of this forked process, which keeps it.

*-EDEADLK*
	*kerf_client_wait*() was called from a callback.

*kerf_client_open*() also returns -EACCES for a wrong key or TLS setting, -EBUSY
for a server that is full or draining, and the errors of *connect*(2).

# EXAMPLE

```
struct kerf_client *client;
if (kerf_client_open("unix:gpu.sock", NULL, &client))
	errx(1, "%s", kerf_client_error(NULL));

uint64_t address;
char back[6];
if (kerf_client_malloc(client, sizeof back, &address) ||
    kerf_client_copy_to_device(client, address, "hello", sizeof back) ||
    kerf_client_copy_to_host(client, back, address, sizeof back))
	errx(1, "a request failed");
kerf_client_close(client);
```

examples/client/square.c in kerf's source loads and launches a kernel.

# SEE ALSO

*kerf serve --help*; docs/remote.md and docs/protocol.md in kerf's source.
