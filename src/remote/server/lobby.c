#include "remote/server/lobby.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/futex.h"

#define GUESTS_MAX 512
#define HANDSHAKE_NS (5 * NS_PER_S)
/* So few at a time that a flood of new ones cannot push out a client that answers promptly. */
#define ACCEPTS_AT_ONCE 16

struct guest {
    struct list link;
    uint64_t deadline_ns;
    struct stranger stranger;
};

int lobby_open(struct lobby *lobby, struct workers *workers)
{
    *lobby = (struct lobby){.workers = workers, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    list_init(&lobby->guests);
    return lobby->epoll < 0 ? -errno : 0;
}

static void dismiss(struct lobby *lobby, struct guest *guest)
{
    /* Closing is not enough where a worker has the same socket. */
    epoll_ctl(lobby->epoll, EPOLL_CTL_DEL, guest->stranger.fd, NULL);
    close(guest->stranger.fd);
    list_remove(&guest->link);
    lobby->count--;
    free(guest);
}

void lobby_close(struct lobby *lobby)
{
    list_for_each (guest, &lobby->guests, struct guest, link)
        dismiss(lobby, guest);
    close(lobby->epoll);
}

static bool dismiss_oldest(struct lobby *lobby)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): dismiss takes a guest off the list
    struct guest *guest = list_member(&lobby->guests, lobby->guests.next, 0);
    if (!guest)
        return false;
    admission_refuse(&guest->stranger, WIRE_UNAVAILABLE, "too many handshakes at once");
    dismiss(lobby, guest);
    return true;
}

/* A plain client may connect long before it has something to say. */
static bool is_timed(const struct stranger *stranger)
{
    return stranger->is_tcp || stranger->has_spoken;
}

static void add(struct lobby *lobby, const struct stranger *stranger)
{
    struct guest *guest = malloc(sizeof *guest);
    /* Edge-triggered, since half a frame stays in the socket until the rest has come. */
    struct epoll_event event = {EPOLLIN | EPOLLRDHUP | EPOLLET, {.ptr = guest}};
    if (!guest || epoll_ctl(lobby->epoll, EPOLL_CTL_ADD, stranger->fd, &event)) {
        admission_refuse(stranger, WIRE_UNAVAILABLE, "the server is out of memory");
        close(stranger->fd);
        free(guest);
        return;
    }
    *guest = (struct guest){.deadline_ns = clock_now_ns() + HANDSHAKE_NS, .stranger = *stranger};
    list_append(&lobby->guests, &guest->link);
    if (++lobby->count > GUESTS_MAX)
        dismiss_oldest(lobby);
}

void lobby_accept(struct lobby *lobby, const struct listener *listener)
{
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        struct stranger stranger = {.is_tcp = listener->address.is_tcp,
                                    .is_rdma = listener->address.is_rdma};
        stranger.traffic = lobby->workers->options->traffic;
        stranger.fd = listener_accept(listener, stranger.peer);
        if (stranger.fd >= 0) {
            add(lobby, &stranger);
            continue;
        }
        if ((stranger.fd == -EMFILE || stranger.fd == -ENFILE) && !dismiss_oldest(lobby)) {
            DIAG_ONCE("cannot accept clients: %s; raise ulimit -n", strerror(-stranger.fd));
            /* The listener stays readable, and would keep us spinning. */
            clock_sleep_until(clock_now_ns() + 100 * NS_PER_MS);
        }
        return;
    }
}

void lobby_serve(struct lobby *lobby)
{
    struct epoll_event events[64];
    int count = epoll_wait(lobby->epoll, events, ARRAY_SIZE(events), 0);
    for (int i = 0; i < count; i++) {
        struct guest *guest = events[i].data.ptr;
        bool closed = events[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR);
        if (!is_timed(&guest->stranger))
            guest->deadline_ns = clock_now_ns() + HANDSHAKE_NS;
        if (admission_advance(&guest->stranger, closed, lobby->workers))
            dismiss(lobby, guest);
    }
}

uint64_t lobby_expire(struct lobby *lobby)
{
    uint64_t now = clock_now_ns(), next = FUTEX_FOREVER;
    list_for_each (guest, &lobby->guests, struct guest, link) {
        if (!is_timed(&guest->stranger))
            continue;
        if (guest->deadline_ns > now) {
            next = min_u64(next, guest->deadline_ns);
            continue;
        }
        /* Its answer may have come in time, while we were busy starting workers. */
        if (!admission_advance(&guest->stranger, false, lobby->workers))
            admission_refuse(&guest->stranger, WIRE_TOO_SHORT, "the handshake stalled for 5 s");
        dismiss(lobby, guest);
    }
    return next;
}
