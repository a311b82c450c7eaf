#include "remote/wire/relay.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/futex.h"
#include "support/unit.h"

/* Counts down `*until_fault`. Returns false when the connection is to end. */
static bool pass(struct relay *relay, struct transport *from, struct transport *to,
                 uint64_t *until_fault)
{
    uint8_t bytes[64 * KIB];
    ssize_t count = transport_receive(from, bytes, sizeof bytes);
    if (count <= 0)
        return false;
    enum relay_fault fault = relay->fault;
    if (fault >= RELAY_SILENT)
        return fault != RELAY_CUT_ONCE;
    bool strikes = fault && *until_fault < (size_t)count;
    if (strikes && fault == RELAY_DAMAGE)
        bytes[*until_fault] ^= 0x10;
    else if (strikes)
        count = *until_fault;
    relay->faults += strikes;
    *until_fault = strikes ? UINT64_MAX : *until_fault - (fault ? count : 0);
    struct patience patience = {FUTEX_FOREVER, relay->stop};
    return !transport_send_all(to, bytes, count, &patience) && !(strikes && fault == RELAY_CUT);
}

static void carry(struct relay *relay, struct transport *ends[2])
{
    /* Every scale is as likely, so that faults hit handshakes as well as long copies. */
    uint64_t span = max_u64(relay->span >> random_below(&relay->seed, 12), 1);
    uint64_t until_fault = random_below(&relay->seed, span);
    for (;;) {
        struct pollfd fds[] = {
            {ends[0]->fd, POLLIN, 0}, {ends[1]->fd, POLLIN, 0}, {relay->stop, POLLIN, 0}};
        poll(fds, ARRAY_SIZE(fds), -1);
        for (int i = 0; i < 2; i++)
            if (fds[2].revents ||
                (fds[i].revents && !pass(relay, ends[i], ends[1 - i], &until_fault)))
                return;
    }
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    struct patience patience = {FUTEX_FOREVER, relay->stop};
    while (patience_wait(&patience, relay->listener, POLLIN) == 0) {
        struct wire_error error;
        struct transport *ends[] = {
            socket_transport(accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC)),
            socket_transport(address_connect(&relay->server, &patience, &error)),
        };
        carry(relay, ends);
        transport_close(ends[0]);
        transport_close(ends[1]);
        if (relay->fault >= RELAY_SILENT_ONCE)
            relay->fault = RELAY_NONE;
    }
    return NULL;
}

void relay_start(struct relay *relay, const char *server)
{
    *relay = (struct relay){
        .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
        .stop = eventfd(0, EFD_CLOEXEC),
        .span = 4 * MIB,
        .seed = 1,
    };
    struct wire_error error;
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(address_parse(server, &relay->server, &error), 0);
    assert_int_equal(bind(relay->listener, (void *)&own, sizeof own), 0);
    assert_int_equal(listen(relay->listener, 16), 0);
    getsockname(relay->listener, (void *)&own, &(socklen_t){sizeof own});
    snprintf(relay->address, sizeof relay->address, "tcp://127.0.0.1:%u", ntohs(own.sin_port));
    assert_int_equal(pthread_create(&relay->thread, NULL, run, relay), 0);
}

void relay_stop(struct relay *relay)
{
    eventfd_write(relay->stop, 1);
    pthread_join(relay->thread, NULL);
    close(relay->listener);
    close(relay->stop);
}
