/*
 * TLS 1.3 with a pre-shared key, over a socket. OpenSSL writes its records to a buffer of ours, so
 * that many leave in one system call, and none can raise SIGPIPE.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/array.h"
#include "remote/wire/openssl.h"
#include "remote/wire/transport/transport.h"

#define IDENTITY "kerf"
#define SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"
#define RECORD_SIZE (16 * KIB)
/* How much is encrypted for one write, and read for decrypting at a time. */
#define BURST (128 * KIB)
/* RFC 8446, section 5.5, allows AES-GCM about six times as many. */
#define RECORDS_PER_KEY (UINT64_C(1) << 22)

struct tls {
    struct transport transport;
    SSL *ssl;
    BIO_METHOD *method;
    /* Only during the handshake. */
    const uint8_t *secret;
    /* Records that wait for the socket, and how many of the caller's bytes they hold. */
    uint8_t *out;
    size_t out_size, out_sent, out_capacity, staged;
    uint64_t records;
    /* Why the socket last gave nothing: a negative errno, or 0 at its end. 1 if it gave. */
    int socket_status;
};

static struct tls *self_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct tls, transport);
}

static int bio_write(BIO *bio, const char *bytes, int size)
{
    struct tls *self = openssl.BIO_get_data(bio);
    if (ARRAY_RESERVE(self->out, self->out_capacity, self->out_size + size))
        return -1;
    memcpy(self->out + self->out_size, bytes, size);
    self->out_size += size;
    return size;
}

static int bio_read(BIO *bio, char *buffer, int size)
{
    struct tls *self = openssl.BIO_get_data(bio);
    openssl.BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    ssize_t count = recv(self->transport.fd, buffer, size, MSG_DONTWAIT);
    self->socket_status = count < 0 ? -errno : count > 0;
    if (self->socket_status == -EAGAIN)
        openssl.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return count;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static int send_records(struct tls *self)
{
    while (self->out_sent < self->out_size) {
        ssize_t count = send(self->transport.fd, self->out + self->out_sent,
                             self->out_size - self->out_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0)
            return -errno;
        self->out_sent += count;
    }
    self->out_size = self->out_sent = 0;
    return 0;
}

static int encrypt_parts(struct tls *self, const struct iovec *parts, int count)
{
    if (self->records >= RECORDS_PER_KEY) {
        openssl.SSL_key_update(self->ssl, SSL_KEY_UPDATE_NOT_REQUESTED);
        self->records = 0;
    }
    for (int i = 0; i < count && self->staged < BURST; i++) {
        size_t size = min_u64(parts[i].iov_len, BURST);
        if (openssl.SSL_write(self->ssl, parts[i].iov_base, size) <= 0) {
            openssl.ERR_clear_error();
            return -EPROTO;
        }
        self->staged += size;
        self->records += size / RECORD_SIZE + 1;
    }
    return 0;
}

/* Bytes count as sent only when their records have left, so nothing lingers here unseen. */
static ssize_t tls_send(struct transport *transport, const struct iovec *parts, int count)
{
    struct tls *self = self_of(transport);
    int status = self->staged ? 0 : encrypt_parts(self, parts, count);
    if (status || (status = send_records(self)))
        return status;
    ssize_t sent = self->staged;
    self->staged = 0;
    return sent;
}

/* Why an OpenSSL call that reads made no progress, as transport_receive tells it. */
static int read_failure(struct tls *self)
{
    if (self->socket_status != -EAGAIN)
        openssl.ERR_clear_error();
    return self->socket_status > 0 ? -EBADMSG : self->socket_status;
}

static ssize_t tls_receive(struct transport *transport, void *buffer, size_t size)
{
    struct tls *self = self_of(transport);
    size_t done = 0;
    do {
        self->socket_status = 1;
        int count = openssl.SSL_read(self->ssl, (uint8_t *)buffer + done, size - done);
        if (count <= 0) {
            int status = read_failure(self);
            return done ? (ssize_t)done : status;
        }
        done += count;
    } while (done < size && openssl.SSL_has_pending(self->ssl));
    return done;
}

/* Whole records may be waiting inside OpenSSL, where poll cannot see them. */
static int tls_arm(struct transport *transport, int events)
{
    struct tls *self = self_of(transport);
    bool buffered = self->socket_status != -EAGAIN && openssl.SSL_has_pending(self->ssl);
    return (events & POLLIN) && buffered ? TRANSPORT_READY : events;
}

static void tls_destroy(struct transport *transport)
{
    struct tls *self = self_of(transport);
    openssl.SSL_free(self->ssl);
    openssl.BIO_meth_free(self->method);
    free(self->out);
    free(self);
}

static const struct transport_ops tls_ops = {
    .send = tls_send,
    .receive = tls_receive,
    .ready = socket_ready,
    .arm = tls_arm,
    .destroy = tls_destroy,
};

static unsigned give_secret(SSL *ssl, const char *identity, unsigned char *key, unsigned capacity)
{
    struct tls *self = openssl.BIO_get_data(openssl.SSL_get_rbio(ssl));
    if (capacity < TLS_SECRET_SIZE || !self->secret)
        return 0;
    memcpy(key, self->secret, TLS_SECRET_SIZE);
    return TLS_SECRET_SIZE;
}

static unsigned give_identity(SSL *ssl, const char *hint, char *identity,
                              unsigned identity_capacity, unsigned char *key, unsigned capacity)
{
    snprintf(identity, identity_capacity, IDENTITY);
    return give_secret(ssl, identity, key, capacity);
}

static bool configure(struct tls *self, bool is_server)
{
    SSL_CTX *context = openssl.SSL_CTX_new(openssl.TLS_method());
    SSL *ssl = self->ssl = context ? openssl.SSL_new(context) : NULL;
    openssl.SSL_CTX_free(context);
    self->method = openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, IDENTITY);
    if (!ssl || !self->method)
        return false;
    openssl.BIO_meth_set_write(self->method, bio_write);
    openssl.BIO_meth_set_read(self->method, bio_read);
    openssl.BIO_meth_set_ctrl(self->method, bio_control);
    BIO *bio = openssl.BIO_new(self->method);
    if (!bio)
        return false;
    openssl.BIO_set_data(bio, self);
    openssl.SSL_set_bio(ssl, bio, bio);
    openssl.SSL_set_read_ahead(ssl, 1);
    openssl.SSL_set_default_read_buffer_len(ssl, BURST);

    if (is_server) {
        openssl.SSL_set_psk_server_callback(ssl, give_secret);
        openssl.SSL_set_num_tickets(ssl, 0);
        openssl.SSL_set_accept_state(ssl);
    } else {
        openssl.SSL_set_psk_client_callback(ssl, give_identity);
        /* With nothing trusted, this refuses a server that answers with a certificate. */
        openssl.SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        openssl.SSL_set_connect_state(ssl);
    }
    return openssl.SSL_ctrl(ssl, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL) &&
           openssl.SSL_set_ciphersuites(ssl, SUITES);
}

static int fail_in_openssl(struct wire_error *error)
{
    const char *reason = openssl.ERR_reason_error_string(openssl.ERR_peek_last_error());
    openssl.ERR_clear_error();
    return wire_fail(error, -EPROTO, "TLS failed: %s", reason ? reason : "no shared key");
}

static int shake_hands(struct tls *self, const struct patience *patience, struct wire_error *error)
{
    for (;;) {
        self->socket_status = 1;
        bool done = openssl.SSL_do_handshake(self->ssl) == 1;
        int status = send_records(self);
        if (done ? !openssl.SSL_session_reused(self->ssl) : self->socket_status > 0)
            return fail_in_openssl(error);
        if (status == -EAGAIN)
            status = patience_wait(patience, self->transport.fd, POLLOUT);
        else if (!status && done)
            return 0;
        else if (!status && (status = read_failure(self)) == -EAGAIN)
            status = patience_wait(patience, self->transport.fd, POLLIN);
        else if (!status)
            status = -ECONNRESET;
        if (status)
            return wire_fail(error, status, "TLS failed: %s", strerror(-status));
    }
}

int tls_upgrade(struct transport **transport, bool is_server, const uint8_t *secret,
                const struct patience *patience, struct wire_error *error)
{
    int status = openssl_load(error);
    if (status)
        return status;
    struct tls *self = malloc(sizeof *self);
    if (!self)
        return wire_fail(error, -ENOMEM, "out of memory");
    *self = (struct tls){
        .transport = {.ops = &tls_ops, .name = "tls", .fd = (*transport)->fd},
        .secret = secret,
    };
    status =
        configure(self, is_server) ? shake_hands(self, patience, error) : fail_in_openssl(error);
    if (status) {
        tls_destroy(&self->transport);
        return status;
    }
    self->secret = NULL;
    (*transport)->ops->destroy(*transport);
    *transport = &self->transport;
    return 0;
}
