#include "libs/nccl/net/door.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

int door_open(struct door *door)
{
    struct invitation *invitation = &door->invitation;
    *invitation = (struct invitation){.magic = RECORDS_MAGIC};
    door->seated = 0;
    door->listener = getentropy(&invitation->secrets, sizeof invitation->secrets)
                         ? -errno
                         : sockets_listen(&invitation->endpoint);
    return door->listener < 0 ? door->listener : 0;
}

static int unseat(struct door *door, unsigned index)
{
    struct seat *seat = &door->seats[index];
    int socket = seat->socket;
    memmove(seat, seat + 1, (--door->seated - index) * sizeof *seat);
    return socket;
}

void door_close(struct door *door)
{
    while (door->seated)
        sockets_close(unseat(door, door->seated - 1));
    sockets_close(door->listener);
    door->listener = -1;
}

/* Only the lack of descriptors or memory is ours. Any other error belongs to that one caller. */
static int seat_next(struct door *door)
{
    int socket = sockets_accept(door->listener);
    if (socket == -EMFILE || socket == -ENFILE || socket == -ENOMEM || socket == -ENOBUFS)
        return socket;
    if (socket < 0)
        return 0;
    if (door->seated == DOOR_SEATS)
        sockets_close(unseat(door, 0));
    door->seats[door->seated++] = (struct seat){.socket = socket};
    return 0;
}

/* The caller's socket once it is let in, or else -1. */
static int hear(struct door *door, unsigned index, struct greeting *greeting)
{
    struct seat *seat = &door->seats[index];
    const struct secrets *secrets = &door->invitation.secrets;
    ssize_t count = recv(seat->socket, (char *)&seat->greeting + seat->received,
                         sizeof seat->greeting - seat->received, 0);
    if (count > 0 ? (seat->received += count) < sizeof seat->greeting : count && errno == EAGAIN)
        return -1;
    *greeting = seat->greeting;
    int socket = unseat(door, index);
    if (count > 0 && records_greeting_is_valid(greeting, secrets) &&
        send(socket, secrets->listener, SECRET_SIZE, MSG_NOSIGNAL) == SECRET_SIZE)
        return socket;
    sockets_close(socket);
    return -1;
}

int door_admit(struct door *door, struct greeting *greeting, const struct watch *watch)
{
    int status = 0;
    while (!status) {
        struct pollfd ready[DOOR_SEATS + 1];
        unsigned count = door->seated;
        for (unsigned i = 0; i < count; i++)
            ready[i] = (struct pollfd){door->seats[i].socket, POLLIN, 0};
        ready[count] = (struct pollfd){door->listener, POLLIN, 0};
        status = sockets_wait(ready, count + 1, watch);
        /* Backwards, since those behind an emptied seat move up. */
        for (unsigned i = count; !status && i--;) {
            int socket = ready[i].revents ? hear(door, i, greeting) : -1;
            if (socket >= 0)
                return socket;
        }
        if (!status && ready[count].revents)
            status = seat_next(door);
    }
    return status;
}

int door_call(const struct invitation *invitation, struct greeting greeting,
              const struct watch *watch)
{
    int socket = sockets_connect(&invitation->endpoint, watch);
    if (socket < 0)
        return socket;
    greeting.magic = RECORDS_MAGIC;
    memcpy(greeting.secret, invitation->secrets.caller, SECRET_SIZE);
    uint8_t answer[SECRET_SIZE];
    int status = sockets_write(socket, &greeting, sizeof greeting, watch);
    if (!status)
        status = sockets_read(socket, answer, sizeof answer, watch);
    if (!status && !records_secrets_match(answer, invitation->secrets.listener))
        status = -ECONNREFUSED;
    if (status)
        sockets_close(socket);
    return status ? status : socket;
}
