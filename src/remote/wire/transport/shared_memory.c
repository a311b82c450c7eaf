/*
 * Two rings in memory that both ends map. The Unix socket stays, to wake an end that sleeps and to
 * tell of its death. The peer can write anything into the memory at any time: each end keeps its
 * own counters in private, and checks the peer's whenever it reads them.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "remote/wire/transport/transport.h"

#define RING_SIZE MIB
/* Counters move at least this often, so that both ends copy at the same time. */
#define STEP (32 * KIB)

struct ring {
    alignas(128) _Atomic uint64_t written;
    alignas(128) _Atomic uint64_t read;
    alignas(128) _Atomic uint32_t reader_asleep;
    alignas(128) _Atomic uint32_t writer_asleep;
    alignas(4096) uint8_t bytes[RING_SIZE];
};

struct rings {
    struct ring to_server, to_client;
};

struct shared_memory {
    struct transport transport;
    int file;
    struct rings *rings;
    struct ring *in, *out;
    uint64_t read, written;
    /* The peer's `read` when last seen. Looking again costs a cache miss. */
    uint64_t peer_read;
    bool closed;
};

static struct shared_memory *self_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct shared_memory, transport);
}

/*
 * Sequentially consistent, as are the flag and the counter in shared_arm: either the sleeper sees
 * the new count, or we see its flag.
 */
static void publish(struct shared_memory *self, _Atomic uint64_t *counter, uint64_t value,
                    _Atomic uint32_t *asleep)
{
    atomic_store(counter, value);
    if (atomic_load(asleep) && atomic_exchange(asleep, 0))
        send(self->transport.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* How many bytes can be copied at `position` in one step. */
static size_t step_size(uint64_t position, size_t available, size_t wanted)
{
    return min_u64(min_u64(RING_SIZE - position % RING_SIZE, STEP), min_u64(available, wanted));
}

static ssize_t put(struct shared_memory *self, const uint8_t *bytes, size_t size)
{
    struct ring *ring = self->out;
    size_t done = 0;
    while (done < size) {
        if (self->written - self->peer_read >= RING_SIZE)
            self->peer_read = atomic_load(&ring->read);
        uint64_t used = self->written - self->peer_read;
        if (used > RING_SIZE)
            return -EPROTO;
        size_t count = step_size(self->written, RING_SIZE - used, size - done);
        if (!count)
            break;
        memcpy(ring->bytes + self->written % RING_SIZE, bytes + done, count);
        done += count;
        self->written += count;
        publish(self, &ring->written, self->written, &ring->reader_asleep);
    }
    return done;
}

static ssize_t shared_send(struct transport *transport, const struct iovec *parts, int count)
{
    struct shared_memory *self = self_of(transport);
    if (self->closed) {
        /* A client first reads what is left, since the worker's last words say why it has gone. */
        bool is_client = self->in == &self->rings->to_client;
        return is_client && atomic_load(&self->in->written) != self->read ? -EAGAIN : -EPIPE;
    }
    ssize_t total = 0;
    for (int i = 0; i < count; i++) {
        ssize_t done = put(self, parts[i].iov_base, parts[i].iov_len);
        if (done < 0)
            return done;
        total += done;
        if ((size_t)done < parts[i].iov_len)
            break;
    }
    return total ? total : -EAGAIN;
}

static ssize_t shared_receive(struct transport *transport, void *buffer, size_t size)
{
    struct shared_memory *self = self_of(transport);
    struct ring *ring = self->in;
    uint64_t available = atomic_load(&ring->written) - self->read;
    if (available > RING_SIZE)
        return -EPROTO;
    if (!available)
        return self->closed ? 0 : -EAGAIN;
    size_t done = 0;
    for (size_t count; (count = step_size(self->read, available - done, size - done));) {
        memcpy((uint8_t *)buffer + done, ring->bytes + self->read % RING_SIZE, count);
        done += count;
        self->read += count;
        publish(self, &ring->read, self->read, &ring->writer_asleep);
    }
    return done;
}

static bool shared_ready(struct transport *transport, int events)
{
    struct ring *in = self_of(transport)->in, *out = self_of(transport)->out;
    return ((events & POLLIN) && atomic_load(&in->written) != atomic_load(&in->read)) ||
           ((events & POLLOUT) &&
            atomic_load(&out->written) - atomic_load(&out->read) != RING_SIZE);
}

static int shared_arm(struct transport *transport, int events)
{
    struct shared_memory *self = self_of(transport);
    if (events & POLLIN) {
        atomic_store(&self->in->reader_asleep, 1);
        if (atomic_load(&self->in->written) != self->read)
            return TRANSPORT_READY;
    }
    if (events & POLLOUT) {
        atomic_store(&self->out->writer_asleep, 1);
        if (self->written - atomic_load(&self->out->read) != RING_SIZE)
            return TRANSPORT_READY;
    }
    return POLLIN;
}

static void shared_woken(struct transport *transport)
{
    char bells[64];
    ssize_t count = recv(transport->fd, bells, sizeof bells, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        self_of(transport)->closed = true;
}

static void shared_destroy(struct transport *transport)
{
    munmap(self_of(transport)->rings, sizeof(struct rings));
    close(self_of(transport)->file);
    free(self_of(transport));
}

static const struct transport_ops shared_ops = {
    .send = shared_send,
    .receive = shared_receive,
    .ready = shared_ready,
    .arm = shared_arm,
    .woken = shared_woken,
    .destroy = shared_destroy,
};

bool transport_is_shared_memory(const struct transport *transport)
{
    return transport->ops == &shared_ops;
}

int transport_shared_file(struct transport *transport)
{
    bool has_file = transport && transport_is_shared_memory(transport);
    return has_file ? fcntl(self_of(transport)->file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
}

/* Sealed, since a file that shrank under the mapping would kill the worker. -1 on failure. */
static int make_file(void)
{
    int file = memfd_create("kerf-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file >= 0 && (ftruncate(file, sizeof(struct rings)) ||
                      fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))) {
        close(file);
        return -1;
    }
    return file;
}

/* It takes `file`, unless that does not hold the rings, which gives NULL. */
static struct shared_memory *map_file(int file, int socket, bool is_server)
{
    if (file < 0 || lseek(file, 0, SEEK_END) != sizeof(struct rings))
        return NULL;
    struct shared_memory *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    struct rings *rings = mmap(NULL, sizeof *rings, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (rings == MAP_FAILED) {
        free(self);
        return NULL;
    }
    *self = (struct shared_memory){
        .transport = {.ops = &shared_ops, .name = "shared memory", .fd = socket},
        .file = file,
        .rings = rings,
        .in = is_server ? &rings->to_server : &rings->to_client,
        .out = is_server ? &rings->to_client : &rings->to_server,
    };
    return self;
}

static int offer(struct transport *socket, struct shared_memory **self, uint8_t *taken,
                 const struct patience *patience)
{
    int file = make_file();
    *self = map_file(file, socket->fd, true);
    ssize_t sent = socket_send_fd(socket->fd, "", 1, *self ? file : -1);
    if (file >= 0 && !*self)
        close(file);
    return sent < 0 ? sent : transport_receive_all(socket, taken, 1, patience);
}

/* A relay between the two ends, such as ssh, passes the byte and drops the descriptor. */
static int take(struct transport *socket, struct shared_memory **self, uint8_t *taken,
                const struct patience *patience)
{
    int file, status = patience_wait(patience, socket->fd, POLLIN);
    if (status)
        return status;
    ssize_t count = socket_receive_fd(socket->fd, taken, 1, &file);
    if (count <= 0)
        return count ? count : -ECONNRESET;
    *self = map_file(file, socket->fd, false);
    if (file >= 0 && !*self)
        close(file);
    *taken = *self != NULL;
    return transport_send_all(socket, taken, 1, patience);
}

int shared_memory_upgrade(struct transport **transport, bool is_server,
                          const struct patience *patience)
{
    struct shared_memory *self = NULL;
    uint8_t taken = 0;
    int status = (is_server ? offer : take)(*transport, &self, &taken, patience);
    if (!self)
        return status;
    if (status || !taken) {
        shared_destroy(&self->transport);
        return status;
    }
    (*transport)->ops->destroy(*transport);
    *transport = &self->transport;
    return 0;
}
