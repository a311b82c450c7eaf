/*
 * wire_raw unix|tcp|tls: the baseline. Two processes and blocking calls, with no framing
 * and no checksum. Like a worker over the do-nothing driver, the far end reuses one small buffer.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote/wire/timing.h"

#define FAR_BUFFER (256 * KIB)

/* How many bytes follow it, and how many are to come back. As long as a small request. */
struct order {
    uint64_t in, out, padding[4];
};

static int connection;
static SSL *tls;
static uint8_t *buffer;

static bool move(bool sending, void *bytes, size_t size)
{
    for (uint8_t *at = bytes, *end = at + size; at < end;) {
        size_t left = end - at;
        ssize_t count;
        if (tls)
            count = sending ? SSL_write(tls, at, left) : SSL_read(tls, at, left);
        else
            count = sending ? write(connection, at, left) : read(connection, at, left);
        if (count <= 0)
            return false;
        at += count;
    }
    return true;
}

static void serve(void)
{
    buffer = touched(FAR_BUFFER);
    for (struct order order; move(false, &order, sizeof order);) {
        for (uint64_t done = 0; done < order.in; done += FAR_BUFFER)
            move(false, buffer, min_u64(order.in - done, FAR_BUFFER));
        for (uint64_t done = 0; done < order.out; done += FAR_BUFFER)
            move(true, buffer, min_u64(order.out - done, FAR_BUFFER));
    }
}

static void exchange(size_t in, size_t out)
{
    struct order order = {in, .out = out};
    if (!move(true, &order, sizeof order) || !move(true, buffer, in) || !move(false, buffer, out))
        abort();
}

static void copy_in(size_t size)
{
    exchange(size, sizeof(struct order));
}

static void copy_out(size_t size)
{
    exchange(0, size);
}

static unsigned server_key(SSL *ssl, const char *identity, unsigned char *key, unsigned capacity)
{
    memset(key, 7, 32);
    return 32;
}

static unsigned client_key(SSL *ssl, const char *hint, char *identity, unsigned identity_capacity,
                           unsigned char *key, unsigned capacity)
{
    snprintf(identity, identity_capacity, "bench");
    return server_key(ssl, identity, key, capacity);
}

static void start_tls(bool is_server)
{
    tls = SSL_new(SSL_CTX_new(TLS_method()));
    SSL_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256");
    SSL_set_psk_server_callback(tls, server_key);
    SSL_set_psk_client_callback(tls, client_key);
    SSL_set_read_ahead(tls, 1);
    SSL_set_fd(tls, connection);
    if ((is_server ? SSL_accept(tls) : SSL_connect(tls)) != 1)
        abort();
}

static void connect_on_loopback(int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) ||
        connect(ends[0], (void *)&address, sizeof address))
        abort();
    ends[1] = accept(listener, NULL, NULL);
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

int main(int argc, char **argv)
{
    int ends[2];
    if (argc < 2)
        return EXIT_FAILURE;
    if (strcmp(argv[1], "unix") != 0)
        connect_on_loopback(ends);
    else if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return EXIT_FAILURE;
    bool is_server = fork() == 0;
    connection = ends[is_server];
    close(ends[!is_server]);
    if (strcmp(argv[1], "tls") == 0)
        start_tls(is_server);
    if (is_server) {
        serve();
        return EXIT_SUCCESS;
    }
    static const struct step steps[] = {{"call", copy_in}, {"in", copy_in}, {"out", copy_out}};
    buffer = touched(LARGEST_COPY);
    time_on_request(steps, ARRAY_SIZE(steps));
    close(connection);
    wait(NULL);
    return EXIT_SUCCESS;
}
