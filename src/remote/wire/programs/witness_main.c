/* kerf-witness ADDRESS: sends the frame on its stdin to a server when that input ends. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/wire/witness.h"

#define DELIVERY_NS (10 * NS_PER_S)

/* What ends the client, be it a terminal or a scheduler, must not end its witness first. */
static void detach(void)
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        signal(ignored[i], SIG_IGN);
    setsid();
    /* Whoever reads the client's output waits for every copy of it to close. */
    closefrom(STDOUT_FILENO);
    if (fork())
        _exit(EXIT_SUCCESS);
}

static bool deliver(const struct address *address, const uint8_t *frame)
{
    struct patience patience = {clock_now_ns() + DELIVERY_NS, .cancel_fd = -1};
    struct wire_error error;
    int fd = address_connect(address, &patience, &error);
    /* A relay may drop what it holds if we close before the server does. */
    return fd >= 0 && write(fd, frame, WITNESS_FRAME_SIZE) == WITNESS_FRAME_SIZE &&
           !patience_wait(&patience, fd, POLLIN);
}

int main(int argc, char **argv)
{
    struct address address;
    struct wire_error error;
    if (argc != 2 || address_parse(argv[1], &address, &error)) {
        diag("kerf-witness is started by a server's client, not by hand");
        return EXIT_FAILURE;
    }
    detach();
    uint8_t input[WITNESS_FRAME_SIZE + 1];
    size_t size = 0;
    for (ssize_t count; size < sizeof input &&
                        (count = read(STDIN_FILENO, input + size, sizeof input - size)) > 0;)
        size += count;
    _exit(size == WITNESS_FRAME_SIZE && !deliver(&address, input));
}
