#include "remote/wire/transport/rdma/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROW_SIZE (SLOT_COUNT * SLOT_SIZE)
#define SEND_MAX (4 * KIB)
#define RECEIVE_ID 1

static struct rdma_stream *lock(struct transport *transport)
{
    struct rdma_stream *self = CONTAINER_OF(transport, struct rdma_stream, transport);
    pthread_mutex_lock(&self->lock);
    return self;
}

static ssize_t unlock(struct rdma_stream *self, ssize_t result)
{
    pthread_mutex_unlock(&self->lock);
    return result;
}

static uint8_t *slot(const struct ibv_mr *row, uint64_t message)
{
    return (uint8_t *)row->addr + message % SLOT_COUNT * SLOT_SIZE;
}

static void note(struct rdma_stream *self, int error)
{
    if (error && !self->failure)
        self->failure = -error;
}

static void post_receive(struct rdma_stream *self, uint64_t message)
{
    struct ibv_sge part = {(uintptr_t)slot(self->in, message), SEND_MAX, self->in->lkey};
    struct ibv_recv_wr work = {.wr_id = RECEIVE_ID, .sg_list = &part, .num_sge = 1}, *bad;
    note(self, ibv_post_recv(self->id->qp, &work, &bad));
}

/* Sends the first `size` bytes of the next outgoing slot, with the credits that we owe. */
static void post_send(struct rdma_stream *self, size_t size)
{
    struct ibv_sge part = {(uintptr_t)slot(self->out, self->sent), size, self->out->lkey};
    struct ibv_send_wr *bad;
    struct ibv_send_wr work = {
        .sg_list = &part,
        .num_sge = size != 0,
        .opcode = size > SEND_MAX ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM,
        .send_flags = IBV_SEND_SIGNALED,
        .imm_data = htobe32(self->owed),
        .wr.rdma = {self->peer_address + self->sent % SLOT_COUNT * SLOT_SIZE, self->peer_key},
    };
    note(self, ibv_post_send(self->id->qp, &work, &bad));
    self->sent++;
    self->credits--;
    self->owed = 0;
}

/* Data leaves one credit, so that credits can always be returned. */
static bool can_send(const struct rdma_stream *self, uint32_t credits_to_leave)
{
    return !self->failure && self->credits > credits_to_leave &&
           self->sent - self->completed < SLOT_COUNT;
}

static void take_completion(struct rdma_stream *self, const struct ibv_wc *completion)
{
    if (completion->status != IBV_WC_SUCCESS) {
        note(self, ECONNRESET);
    } else if (completion->wr_id != RECEIVE_ID) {
        self->completed++;
    } else if (!(completion->wc_flags & IBV_WC_WITH_IMM) || completion->byte_len > SLOT_SIZE ||
               be32toh(completion->imm_data) > SLOT_COUNT - self->credits) {
        note(self, EPROTO);
    } else if (!self->failure) {
        self->credits += be32toh(completion->imm_data);
        self->lengths[self->arrived++ % SLOT_COUNT] = completion->byte_len;
    }
}

/* Takes in completions, frees the slots that have been read, and returns credits when it is time.
 */
static void advance(struct rdma_stream *self)
{
    struct ibv_wc completions[2 * SLOT_COUNT];
    int count = ibv_poll_cq(self->queue, ARRAY_SIZE(completions), completions);
    note(self, count < 0 ? EIO : 0);
    for (int i = 0; i < count; i++)
        take_completion(self, &completions[i]);
    while (self->consumed < self->arrived &&
           self->offset == self->lengths[self->consumed % SLOT_COUNT]) {
        post_receive(self, self->consumed++);
        self->offset = 0;
        self->owed++;
    }
    if (self->owed >= SLOT_COUNT / 2 && can_send(self, 0))
        post_send(self, 0);
}

static ssize_t stream_send(struct transport *transport, const struct iovec *parts, int count)
{
    struct rdma_stream *self = lock(transport);
    if (!can_send(self, 1))
        advance(self);
    if (self->failure || self->closed)
        return unlock(self, self->failure ? self->failure : -EPIPE);
    if (!can_send(self, 1))
        return unlock(self, -EAGAIN);
    size_t size = 0;
    for (int i = 0; i < count && size < SLOT_SIZE; i++) {
        size_t step = min_u64(parts[i].iov_len, SLOT_SIZE - size);
        memcpy(slot(self->out, self->sent) + size, parts[i].iov_base, step);
        size += step;
    }
    post_send(self, size);
    return unlock(self, size);
}

static ssize_t stream_receive(struct transport *transport, void *buffer, size_t size)
{
    struct rdma_stream *self = lock(transport);
    size_t done = 0;
    for (advance(self); done < size && self->consumed < self->arrived; advance(self)) {
        size_t left = self->lengths[self->consumed % SLOT_COUNT] - self->offset;
        size_t step = min_u64(left, size - done);
        memcpy((uint8_t *)buffer + done, slot(self->in, self->consumed) + self->offset, step);
        self->offset += step;
        done += step;
    }
    if (done || self->closed)
        return unlock(self, done);
    return unlock(self, self->failure ? self->failure : -EAGAIN);
}

static bool stream_ready(struct transport *transport, int events)
{
    struct rdma_stream *self = lock(transport);
    advance(self);
    return unlock(self, self->failure || self->closed ||
                            ((events & POLLIN) && self->consumed < self->arrived) ||
                            ((events & POLLOUT) && can_send(self, 1)));
}

/* Asks for an event first and looks second, so that no completion falls between the two. */
static int stream_arm(struct transport *transport, int events)
{
    struct rdma_stream *self = lock(transport);
    note(self, ibv_req_notify_cq(self->queue, 0));
    unlock(self, 0);
    return events && stream_ready(transport, events) ? TRANSPORT_READY : POLLIN;
}

static void stream_woken(struct transport *transport)
{
    struct rdma_stream *self = lock(transport);
    struct ibv_cq *queue;
    void *context;
    while (ibv_get_cq_event(self->completions, &queue, &context) == 0)
        ibv_ack_cq_events(queue, 1);
    /* Nothing is ever said on the socket again, so whatever makes it readable is its end. */
    self->closed |= poll(&(struct pollfd){self->socket, POLLIN, 0}, 1, 0) > 0;
    unlock(self, 0);
}

static void free_row(struct ibv_mr *row)
{
    if (!row)
        return;
    void *memory = row->addr;
    ibv_dereg_mr(row);
    munmap(memory, ROW_SIZE);
}

static void stream_destroy(struct transport *transport)
{
    struct rdma_stream *self = CONTAINER_OF(transport, struct rdma_stream, transport);
    if (self->id && self->id->qp)
        rdma_destroy_qp(self->id);
    free_row(self->in);
    free_row(self->out);
    if (self->queue)
        ibv_destroy_cq(self->queue);
    if (self->completions)
        ibv_destroy_comp_channel(self->completions);
    if (self->domain)
        ibv_dealloc_pd(self->domain);
    if (self->id)
        rdma_destroy_id(self->id);
    if (self->events)
        rdma_destroy_event_channel(self->events);
    if (self->socket >= 0)
        close(self->socket);
    free(self);
}

static const struct transport_ops stream_ops = {
    .send = stream_send,
    .receive = stream_receive,
    .ready = stream_ready,
    .arm = stream_arm,
    .woken = stream_woken,
    .destroy = stream_destroy,
};

struct rdma_stream *rdma_stream_new(void)
{
    struct rdma_stream *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (struct rdma_stream){
        .transport = {.ops = &stream_ops, .name = "rdma", .fd = epoll_create1(EPOLL_CLOEXEC)},
        .socket = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .credits = SLOT_COUNT,
    };
    if (self->transport.fd >= 0 && (self->events = rdma_create_event_channel()))
        return self;
    int error = errno;
    transport_close(&self->transport);
    errno = error;
    return NULL;
}

static struct ibv_mr *make_row(struct ibv_pd *domain, unsigned access)
{
    void *memory = mmap(NULL, ROW_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* After a fork, copy-on-write would leave the device with the wrong pages. */
    madvise(memory, ROW_SIZE, MADV_DONTFORK);
    struct ibv_mr *row = ibv_reg_mr(domain, memory, ROW_SIZE, access);
    if (!row)
        munmap(memory, ROW_SIZE);
    return row;
}

static bool watch(struct rdma_stream *self, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(self->transport.fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

int rdma_stream_equip(struct rdma_stream *self, int socket)
{
    struct ibv_context *device = self->id->verbs;
    if (!(self->domain = ibv_alloc_pd(device)) ||
        !(self->completions = ibv_create_comp_channel(device)) ||
        !(self->queue = ibv_create_cq(device, 2 * SLOT_COUNT, NULL, self->completions, 0)) ||
        !(self->in = make_row(self->domain, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)) ||
        !(self->out = make_row(self->domain, 0)))
        return -errno;
    struct ibv_qp_init_attr shape = {
        .send_cq = self->queue,
        .recv_cq = self->queue,
        .cap = {SLOT_COUNT, SLOT_COUNT, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
    };
    if (rdma_create_qp(self->id, self->domain, &shape) ||
        fcntl(self->completions->fd, F_SETFL, O_NONBLOCK) || !watch(self, self->completions->fd) ||
        !watch(self, socket))
        return -errno;
    for (uint64_t message = 0; message < SLOT_COUNT; message++)
        post_receive(self, message);
    return self->failure;
}
