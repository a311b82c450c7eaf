#include "remote/worker/leases.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"

/* The driver maps whole blocks, so the smallest allocation keeps this much. */
#define DRIVER_BLOCK (2 * MIB)

struct lease {
    struct list link;
    /* A pipe that closes when the other worker stops paying, and which one it is. */
    int sign;
    ino_t inode;
    unsigned users;
    CUdevice device;
    uint64_t size, charge;
    bool has_lapsed;
    /*
     * A driver that shares through a file has all of a worker's memory in it, so any opened part
     * keeps the whole after that worker's end. The whole has a lease too, which holds the file.
     */
    struct lease *whole;
    int file;
    /* For a whole: the sum of its parts' charges. */
    uint64_t in_parts;
};

static struct {
    pthread_mutex_t lock;
    struct list all;
    int epoll;
} leases = {PTHREAD_MUTEX_INITIALIZER, LIST_EMPTY_INIT(leases.all), -1};

static void set_charge(struct lease *lease, uint64_t bytes)
{
    if (driver.hook && lease->has_lapsed)
        driver.hook->charge(lease->device, (int64_t)bytes - (int64_t)lease->charge);
    if (lease->whole)
        lease->whole->in_parts += bytes - lease->charge;
    lease->charge = bytes;
}

/* A part is paid in full, since a write fills it even where the file has nothing there now. */
static void charge_for_the_rest(struct lease *whole)
{
    struct stat file;
    if (!whole->has_lapsed || fstat(whole->file, &file))
        return;
    uint64_t filled = (uint64_t)file.st_blocks * S_BLKSIZE;
    set_charge(whole, filled - min_u64(filled, whole->in_parts));
}

static bool is_closed(int sign)
{
    return poll(&(struct pollfd){sign, POLLIN, 0}, 1, 0) > 0;
}

static void review(void)
{
    list_for_each (lease, &leases.all, struct lease, link) {
        if (lease->has_lapsed || !is_closed(lease->sign))
            continue;
        lease->has_lapsed = true;
        if (lease->file < 0)
            set_charge(lease, lease->size);
    }
    list_for_each (lease, &leases.all, struct lease, link) {
        if (lease->file >= 0)
            charge_for_the_rest(lease);
    }
}

static void *keep_watch(void *unused)
{
    for (struct epoll_event events[64];;) {
        epoll_wait(leases.epoll, events, ARRAY_SIZE(events), -1);
        pthread_mutex_lock(&leases.lock);
        review();
        pthread_mutex_unlock(&leases.lock);
    }
    return NULL;
}

static bool start_watching(void)
{
    if (leases.epoll >= 0)
        return true;
    leases.epoll = epoll_create1(EPOLL_CLOEXEC);
    if (leases.epoll >= 0 && thread_start(NULL, "kerf-leases", keep_watch, NULL)) {
        close(leases.epoll);
        leases.epoll = -1;
    }
    return leases.epoll >= 0;
}

static void release(struct lease *lease)
{
    if (!lease || --lease->users)
        return;
    set_charge(lease, 0);
    list_remove(&lease->link);
    if (lease->sign >= 0) {
        epoll_ctl(leases.epoll, EPOLL_CTL_DEL, lease->sign, NULL);
        close(lease->sign);
    }
    if (lease->file >= 0)
        close(lease->file);
    free(lease);
}

/* Finds the lease with that sign, or makes it. */
static struct lease *hold(int sign, int file, const struct goods *goods)
{
    struct stat pipe;
    if (fstat(sign, &pipe))
        return NULL;
    list_for_each (lease, &leases.all, struct lease, link) {
        if (lease->inode == pipe.st_ino) {
            lease->users++;
            return lease;
        }
    }
    struct lease *lease = malloc(sizeof *lease);
    if (!lease)
        return NULL;
    *lease = (struct lease){.sign = fcntl(sign, F_DUPFD_CLOEXEC, 0),
                            .inode = pipe.st_ino,
                            .users = 1,
                            .device = goods->device,
                            .size = align_up(goods->size, DRIVER_BLOCK),
                            .file = file < 0 ? -1 : fcntl(file, F_DUPFD_CLOEXEC, 0)};
    list_append(&leases.all, &lease->link);
    struct epoll_event once = {.events = EPOLLIN | EPOLLONESHOT};
    if ((lease->file < 0) == (file < 0) &&
        !epoll_ctl(leases.epoll, EPOLL_CTL_ADD, lease->sign, &once))
        return lease;
    release(lease);
    return NULL;
}

static struct lease *hold_with_whole(const struct goods *goods)
{
    const int *descriptors = goods->descriptors;
    struct lease *whole = NULL;
    if (descriptors[GOODS_FILE] >= 0 &&
        !(whole = hold(descriptors[GOODS_WORKER_SIGN], descriptors[GOODS_FILE], goods)))
        return NULL;
    if (!goods->size)
        return whole;
    struct lease *lease = hold(descriptors[GOODS_MEMORY_SIGN], -1, goods);
    if (lease)
        lease->whole = whole;
    else
        release(whole);
    return lease;
}

struct lease *lease_begin(const struct goods *goods)
{
    pthread_mutex_lock(&leases.lock);
    struct lease *lease = start_watching() ? hold_with_whole(goods) : NULL;
    pthread_mutex_unlock(&leases.lock);
    return lease;
}

struct lease *lease_extend(struct lease *lease)
{
    pthread_mutex_lock(&leases.lock);
    lease->users++;
    if (lease->whole)
        lease->whole->users++;
    pthread_mutex_unlock(&leases.lock);
    return lease;
}

void lease_end(struct lease *lease)
{
    pthread_mutex_lock(&leases.lock);
    struct lease *whole = lease->whole;
    release(lease);
    if (whole && whole->users > 1)
        charge_for_the_rest(whole);
    release(whole);
    pthread_mutex_unlock(&leases.lock);
}
