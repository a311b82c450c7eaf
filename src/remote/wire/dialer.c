/* The client's part of the handshake. */
#include <errno.h>

#include "remote/wire/handshake.h"
#include "remote/wire/session.h"

struct dial {
    struct dialer *dialer;
    struct transport *transport;
    const struct patience *patience;
    struct wire_error *error;
    struct transcript transcript;
    struct acceptance acceptance;
    uint8_t tls_secret[KEY_SIZE];
};

static int exchange(struct dial *dial, uint32_t type, const void *payload, size_t size,
                    uint32_t answer_type, void *answer, size_t answer_size)
{
    uint8_t buffer[HANDSHAKE_FRAME_MAX];
    struct frame frame = {0};
    int status = handshake_send(dial->transport, type, payload, size, dial->patience, dial->error);
    if (!status)
        status = handshake_receive(dial->transport, buffer, &frame, dial->patience, dial->error);
    return status ? status
                  : handshake_expect(&frame, answer_type, answer, answer_size, dial->error);
}

static int prove_key(struct dial *dial)
{
    const struct key *key = &dial->dialer->key;
    struct transcript *transcript = &dial->transcript;
    struct acceptance *acceptance = &dial->acceptance;
    if (!key->tenant[0])
        return wire_fail(dial->error, -EACCES,
                         "TCP needs a key: give --key FILE, made by kerf keygen on the server");
    int status = exchange(dial, WIRE_HELLO, transcript->hello, transcript->hello_size,
                          WIRE_CHALLENGE, transcript->challenge, NONCE_SIZE);
    if (status)
        return status;

    uint8_t proof[KEY_SIZE];
    if (!handshake_derive(key, PROOF_OF_CLIENT, transcript, NULL, proof))
        return wire_fail(dial->error, -ELIBACC, "OpenSSL cannot compute HMAC-SHA-256");
    status = exchange(dial, WIRE_PROOF, proof, sizeof proof, WIRE_ACCEPT, acceptance,
                      sizeof *acceptance);
    if (status)
        return status;
    if (!handshake_derive(key, PROOF_OF_SERVER, transcript, acceptance, proof) ||
        !handshake_derive(key, PROOF_TLS_SECRET, transcript, acceptance, dial->tls_secret) ||
        !key_same(proof, acceptance->proof))
        return wire_fail(dial->error, -EACCES, "the server does not have the key of %s",
                         key->tenant);
    return 0;
}

static int negotiate(struct dial *dial)
{
    struct dialer *dialer = dial->dialer;
    struct acceptance *acceptance = &dial->acceptance;
    struct hello hello = {WIRE_VERSION, WIRE_VERSION, .features = dialer->features};
    memcpy(hello.session, dialer->session, sizeof hello.session);
    memcpy(hello.tenant, dialer->key.tenant, sizeof hello.tenant);
    int status = key_random(hello.nonce, sizeof hello.nonce);
    if (status)
        return wire_fail(dial->error, status, "no random numbers: %s", strerror(-status));

    struct transcript *said = &dial->transcript;
    memcpy(mempcpy(said->hello, &hello, sizeof hello), &dialer->question, sizeof dialer->question);
    said->hello_size = sizeof hello + (dialer->question.kind ? sizeof dialer->question : 0);
    status = dialer->address.is_tcp ? prove_key(dial)
                                    : exchange(dial, WIRE_HELLO, said->hello, said->hello_size,
                                               WIRE_ACCEPT, acceptance, sizeof *acceptance);
    if (status)
        return status;
    uint32_t missing = hello.features & ~acceptance->features;
    if (acceptance->version != WIRE_VERSION || (acceptance->features & ~hello.features) ||
        (missing & WIRE_FEATURE_TLS))
        return wire_fail(dial->error, -EPROTO, "the server chose version %u with features %#x",
                         acceptance->version, acceptance->features);
    if (missing & WIRE_FEATURE_RDMA)
        return wire_fail(dial->error, -EPROTO, "the server listens there with tcp://, not rdma://");
    dialer->features = acceptance->features;
    memcpy(dialer->session, acceptance->session, sizeof dialer->session);
    return 0;
}

int dialer_prepare(struct dialer *dialer, const struct session_options *options,
                   struct wire_error *error)
{
    int status = address_parse(options->address, &dialer->address, error);
    if (status || !dialer->address.is_tcp)
        return status;
    if (dialer->address.is_rdma && (status = rdma_check(options->no_tls, error)))
        return status;
    dialer->features |= dialer->address.is_rdma ? WIRE_FEATURE_RDMA : 0;
    dialer->features |= options->no_tls ? 0 : WIRE_FEATURE_TLS;
    return options->key_file ? key_load(options->key_file, &dialer->key, error) : 0;
}

/* ACCEPT is all the answer that a question about admission gets. A server may also know none. */
static bool has_more_to_say(const struct dialer *dialer)
{
    uint32_t kind = dialer->question.kind;
    return !kind || (kind != WIRE_ASK_ADMISSION && (dialer->features & WIRE_FEATURE_INQUIRY));
}

int dialer_connect(struct dialer *dialer, struct transport **transport,
                   const struct patience *patience, struct wire_error *error)
{
    int fd = address_connect(&dialer->address, patience, error);
    if (fd < 0)
        return fd;
    struct dial dial = {dialer, socket_transport(fd), patience, .error = error};
    if (!dial.transport)
        return wire_fail(error, -ENOMEM, "out of memory");
    int status = negotiate(&dial);
    uint32_t upgrades = dialer->question.kind ? WIRE_FEATURE_TLS : UINT32_MAX;
    if (!status && has_more_to_say(dialer))
        status = handshake_upgrade(&dial.transport, false, dialer->features & upgrades,
                                   dial.tls_secret, patience, error);
    explicit_bzero(dial.tls_secret, sizeof dial.tls_secret);
    if (status)
        transport_close(dial.transport);
    else
        *transport = dial.transport;
    return status;
}
