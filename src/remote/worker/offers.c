#include "remote/worker/offers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/wire/transport/transport.h"

/* A worker answers at once, unless it has been stopped. */
#define PATIENCE_NS (30 * NS_PER_S)

struct offer {
    struct voucher voucher;
    struct goods goods;
    /* Made for the first visitor. */
    int sign[2];
};

static struct {
    /* Not the worker's, which a request may hold for long. */
    pthread_mutex_t lock;
    /* By the object's handle, and by the first half of the secret. */
    struct map by_object, by_secret;
    int sign[2];
} offers = {.lock = PTHREAD_MUTEX_INITIALIZER, .sign = {-1, -1}};

static void close_all(int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
        descriptors[i] = -1;
    }
}

void goods_close(struct goods *goods)
{
    close_all(goods->descriptors, GOODS_DESCRIPTORS);
}

/* Each shared thing takes descriptors, and the usual soft limit is about a thousand. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static struct offer *add(const struct object *object, struct goods *goods)
{
    struct offer *offer = malloc(sizeof *offer);
    if (!offer)
        return NULL;
    *offer = (struct offer){{.worker = getpid()}, *goods, {-1, -1}};
    uint64_t *secret = offer->voucher.secret;
    if (getentropy(secret, sizeof offer->voucher.secret) ||
        map_put(&offers.by_object, object->id, offer) ||
        map_put(&offers.by_secret, secret[0], offer)) {
        map_remove(&offers.by_object, object->id);
        free(offer);
        return NULL;
    }
    goods->descriptors[GOODS_FILE] = -1;
    return offer;
}

CUresult offers_make(const struct object *object, struct goods *goods, struct voucher *voucher)
{
    allow_more_descriptors();
    pthread_mutex_lock(&offers.lock);
    const struct offer *offer = map_get(&offers.by_object, object->id);
    if (offer || (offer = add(object, goods)))
        *voucher = offer->voucher;
    pthread_mutex_unlock(&offers.lock);
    goods_close(goods);
    return offer ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

void offers_withdraw(const struct object *object)
{
    /* Visitors only read the tables, so the worker's lock is enough for this look. */
    if (LIKELY(!offers.by_object.count) || !map_get(&offers.by_object, object->id))
        return;
    pthread_mutex_lock(&offers.lock);
    struct offer *offer = map_remove(&offers.by_object, object->id);
    map_remove(&offers.by_secret, offer->voucher.secret[0]);
    pthread_mutex_unlock(&offers.lock);
    goods_close(&offer->goods);
    close_all(offer->sign, 2);
    free(offer);
}

static bool raise_sign(int sign[2], int *reading_end)
{
    if (sign[0] < 0 && pipe2(sign, O_CLOEXEC))
        return false;
    *reading_end = sign[0];
    return true;
}

/* A message carries one descriptor, so the goods are sent once with each. */
static void hand_out(struct offer *offer, int visitor)
{
    struct goods goods = offer->goods;
    int *descriptors = goods.descriptors;
    if ((goods.size && !raise_sign(offer->sign, &descriptors[GOODS_MEMORY_SIGN])) ||
        !raise_sign(offers.sign, &descriptors[GOODS_WORKER_SIGN]))
        return;
    for (int i = 0; i < GOODS_DESCRIPTORS; i++) {
        if (socket_send_fd(visitor, &goods, sizeof goods, descriptors[i]) < 0)
            return;
    }
}

void offers_receive(int visitor)
{
    uint64_t secret[2];
    if (recv(visitor, secret, sizeof secret, MSG_DONTWAIT) == sizeof secret) {
        pthread_mutex_lock(&offers.lock);
        struct offer *offer = map_get(&offers.by_secret, secret[0]);
        if (offer && offer->voucher.secret[1] == secret[1])
            hand_out(offer, visitor);
        pthread_mutex_unlock(&offers.lock);
    }
    close(visitor);
}

static bool take(int host, struct goods *goods)
{
    uint64_t deadline = clock_now_ns() + PATIENCE_NS;
    for (int i = 0; i < GOODS_DESCRIPTORS; i++) {
        struct goods sent;
        int *descriptor = &goods->descriptors[i];
        ssize_t count;
        do {
            poll_until(&(struct pollfd){host, POLLIN, 0}, 1, deadline);
            count = socket_receive_fd(host, &sent, sizeof sent, descriptor);
        } while (count == -EAGAIN && clock_now_ns() < deadline);
        /* The kernel drops a descriptor for which this process has no room. */
        if (count != sizeof sent || sent.kind != goods->kind ||
            (sent.descriptors[i] < 0) != (*descriptor < 0))
            return false;
        goods->handle = sent.handle;
        goods->device = sent.device;
        goods->size = sent.size;
    }
    return true;
}

static bool visit(const struct voucher *voucher, struct goods *goods)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return false;
    /* The question is in the socket before the host gets that, so the host need not wait. */
    bool is_sent = socket_send_fd(ends[0], voucher->secret, sizeof voucher->secret, -1) > 0 &&
                   service_visit(worker.service, voucher->worker, ends[1]);
    close(ends[1]);
    bool is_taken = is_sent && take(ends[0], goods);
    close(ends[0]);
    return is_taken;
}

bool offers_fetch(struct job *job, const struct voucher *voucher, enum offer_kind kind,
                  struct goods *goods)
{
    *goods = goods_of(kind);
    allow_more_descriptors();
    job_pause(job);
    bool is_taken = visit(voucher, goods);
    job_resume(job);
    if (is_taken)
        return true;
    goods_close(goods);
    DIAG_ONCE("a shared handle was refused: it must come from a client of the same tenant on the "
              "same server, which still holds what it names");
    return false;
}
