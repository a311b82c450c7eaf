#include "remote/server/admission.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/server/inquiries.h"
#include "remote/server/tenants.h"
#include "remote/wire/message.h"

#define LOGGED_PER_SECOND 50

/* A flood of strangers must not fill the disk. */
static void log_refusal(const struct stranger *stranger, const char *cause)
{
    static uint64_t second, count;
    uint64_t now = clock_now_ns() / NS_PER_S;
    count = now == second ? count + 1 : 0;
    second = now;
    stranger->traffic->refusals++;
    if (count > LOGGED_PER_SECOND)
        return;
    if (count == LOGGED_PER_SECOND)
        diag("further refusals in this second are not logged");
    else if (stranger->challenged)
        diag("refused %s as tenant '%s': %s", stranger->peer, stranger->hello.tenant, cause);
    else
        diag("refused %s: %s", stranger->peer, cause);
}

/* A new socket's buffer always has room for the few bytes of a handshake. */
static bool send_frame(const struct stranger *stranger, uint32_t type, uint32_t id,
                       const void *payload, size_t size)
{
    uint8_t frame[HANDSHAKE_FRAME_MAX];
    return frame_encode(frame, sizeof frame, type, id, payload, size, &size) == 0 &&
           send(stranger->fd, frame, size, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

static void send_refusal(const struct stranger *stranger, enum wire_fault fault, const char *text)
{
    /* Closing with bytes unread would reset the connection, and might take the refusal with it. */
    uint8_t unread[16 * KIB];
    ssize_t count = recv(stranger->fd, unread, sizeof unread, MSG_DONTWAIT);
    struct frame offender = {0};
    frame_read_header(unread, count > 0 ? count : 0, &offender);

    uint8_t payload[HANDSHAKE_PAYLOAD_MAX];
    size_t size = strnlen(text, sizeof payload - RESPONSE_PREFIX);
    response_put_prefix(payload, fault, 0, size);
    memcpy(payload + RESPONSE_PREFIX, text, size);
    send_frame(stranger, WIRE_RESPONSE, offender.id, payload, RESPONSE_PREFIX + size);
}

void admission_refuse(const struct stranger *stranger, enum wire_fault fault, const char *cause)
{
    log_refusal(stranger, cause);
    send_refusal(stranger, fault, cause);
}

/* Without heartbeats, it is the kernel that must notice a client that is gone. */
static void keep_alive(int fd, uint32_t limit_ms)
{
    int seconds = max_u64(limit_ms / 4000, 1), milliseconds = limit_ms;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
}

static uint32_t common_features(const struct stranger *stranger)
{
    uint32_t ours = WIRE_FEATURE_ACKS | WIRE_FEATURE_RESUME | WIRE_FEATURE_LIFECYCLE |
                    (stranger->is_tcp ? WIRE_FEATURE_TLS : WIRE_FEATURE_SHARED_MEMORY) |
                    (stranger->is_rdma ? WIRE_FEATURE_RDMA : 0);
    uint32_t common = ours & stranger->hello.features;
    return common & WIRE_FEATURE_ACKS ? common : common & ~WIRE_FEATURE_RESUME;
}

static struct worker *start_worker(const struct stranger *stranger, const struct key *key,
                                   struct workers *workers)
{
    struct wire_error error;
    struct worker *worker =
        workers_start(workers, key, common_features(stranger), stranger->peer, &error);
    if (!worker)
        admission_refuse(stranger, WIRE_UNAVAILABLE, error.text);
    return worker;
}

static struct worker *choose_worker(const struct stranger *stranger, const struct key *key,
                                    struct workers *workers)
{
    static const uint8_t new_session[SESSION_ID_SIZE];
    if (memcmp(stranger->hello.session, new_session, sizeof new_session) == 0)
        return start_worker(stranger, key, workers);
    struct worker *worker = workers_find(workers, key->tenant, stranger->hello.session);
    if (worker && (worker->features & WIRE_FEATURE_RESUME))
        return worker;
    struct wire_error words;
    bool is_known = endings_explain(workers->endings, key->tenant, stranger->hello.session, &words);
    admission_refuse(stranger, WIRE_NO_SESSION,
                     is_known ? words.text : wire_fault_text(WIRE_NO_SESSION));
    return NULL;
}

/* Sends ACCEPT, with the features of `connection`, whose secret it fills in. */
static bool accept_stranger(const struct stranger *stranger, const struct key *key,
                            const uint8_t *session, struct service_connection *connection)
{
    struct acceptance acceptance = {.version = WIRE_VERSION, .features = connection->features};
    memcpy(acceptance.session, session, SESSION_ID_SIZE);
    const struct transcript *transcript = &stranger->transcript;
    if (stranger->is_tcp &&
        !(handshake_derive(key, PROOF_OF_SERVER, transcript, &acceptance, acceptance.proof) &&
          handshake_derive(key, PROOF_TLS_SECRET, transcript, &acceptance, connection->tls_secret)))
        return false;
    /* Even if the client is gone: the worker then learns that it has none. */
    send_frame(stranger, WIRE_ACCEPT, 0, &acceptance, sizeof acceptance);
    return true;
}

static void admit_inquiry(const struct stranger *stranger, const struct key *key,
                          struct workers *workers)
{
    uint32_t features = common_features(stranger) & (WIRE_FEATURE_TLS | WIRE_FEATURE_RDMA);
    struct inquiry inquiry = {stranger->question, key->tenant, stranger->peer, stranger->fd,
                              .connection.features = features | WIRE_FEATURE_INQUIRY};
    struct wire_error error;
    enum wire_fault fault = inquiry_check(workers, &inquiry, &error);
    if (fault)
        admission_refuse(stranger, fault, error.text);
    else if (accept_stranger(stranger, key, (uint8_t[SESSION_ID_SIZE]){0}, &inquiry.connection))
        inquiry_answer(workers, &inquiry);
}

static void admit(const struct stranger *stranger, const struct key *key, struct workers *workers)
{
    if (stranger->hello.features & WIRE_FEATURE_INQUIRY) {
        admit_inquiry(stranger, key, workers);
        return;
    }
    struct worker *worker = choose_worker(stranger, key, workers);
    if (!worker)
        return;
    struct service_connection connection = {.features = worker->features};
    if (stranger->is_tcp && !(worker->features & WIRE_FEATURE_ACKS))
        keep_alive(stranger->fd, workers->options->reconnect_ms);
    memcpy(worker->peer, stranger->peer, sizeof worker->peer);
    if (accept_stranger(stranger, key, worker->session, &connection))
        worker_hand_over(worker, stranger->fd, &connection);
}

static void admit_plain(const struct stranger *stranger, struct workers *workers)
{
    if (stranger->is_tcp) {
        admission_refuse(stranger, WIRE_DENIED, "TCP needs a handshake and a key");
        return;
    }
    struct worker *worker = start_worker(stranger, &(struct key){0}, workers);
    if (worker)
        worker_hand_over(worker, stranger->fd, &(struct service_connection){.plain = true});
}

static bool refuse(const struct stranger *stranger, enum wire_fault fault, const char *cause)
{
    admission_refuse(stranger, fault, cause ? cause : wire_fault_text(fault));
    return true;
}

static bool take_hello(struct stranger *stranger, const struct frame *frame,
                       struct workers *workers)
{
    struct hello *hello = &stranger->hello;
    if (frame->size < sizeof *hello)
        return refuse(stranger, WIRE_MALFORMED, NULL);
    memcpy(hello, frame->payload, sizeof *hello);
    if (hello->tenant[TENANT_NAME_SIZE - 1])
        return refuse(stranger, WIRE_MALFORMED, NULL);
    if (hello->oldest_version > WIRE_VERSION || hello->newest_version < WIRE_VERSION)
        return refuse(stranger, WIRE_BAD_VERSION, "the server speaks only protocol version 1");
    if (hello->features & WIRE_FEATURE_INQUIRY) {
        if (frame->size < sizeof *hello + sizeof stranger->question)
            return refuse(stranger, WIRE_MALFORMED, NULL);
        memcpy(&stranger->question, frame->payload + sizeof *hello, sizeof stranger->question);
    }
    if (!stranger->is_tcp) {
        admit(stranger, &(struct key){0}, workers);
        return true;
    }
    bool asks_for_tls = hello->features & WIRE_FEATURE_TLS;
    if (asks_for_tls == workers->options->no_tls)
        return refuse(stranger, WIRE_TLS_MISMATCH,
                      asks_for_tls ? "the server runs with --no-tls, and the client does not"
                                   : "the client runs with --no-tls, and the server does not");

    struct transcript *transcript = &stranger->transcript;
    memcpy(transcript->hello, frame->payload, frame->size);
    transcript->hello_size = frame->size;
    stranger->challenged = true;
    return key_random(transcript->challenge, NONCE_SIZE) ||
           !send_frame(stranger, WIRE_CHALLENGE, 0, transcript->challenge, NONCE_SIZE);
}

static bool take_proof(const struct stranger *stranger, const struct frame *frame,
                       struct workers *workers)
{
    if (frame->type != WIRE_PROOF || frame->size != KEY_SIZE)
        return refuse(stranger, WIRE_MALFORMED, NULL);
    struct key key;
    struct wire_error error = {"wrong key"};
    uint8_t proof[KEY_SIZE];
    if (tenants_load_key(workers->options->keys, stranger->hello.tenant, &key, &error) == 0 &&
        handshake_derive(&key, PROOF_OF_CLIENT, &stranger->transcript, NULL, proof) &&
        key_same(proof, frame->payload)) {
        admit(stranger, &key, workers);
    } else {
        /* Which of the two it was is for the log alone. A revoked key's own session may know. */
        log_refusal(stranger, error.text);
        bool is_known = endings_explain(workers->endings, stranger->hello.tenant,
                                        stranger->hello.session, &error);
        send_refusal(stranger, WIRE_DENIED, is_known ? error.text : wire_fault_text(WIRE_DENIED));
    }
    explicit_bzero(&key, sizeof key);
    return true;
}

/* It gets no answer, and after a goodbye it finds no session. */
static bool take_farewell(const struct stranger *stranger, const struct frame *frame,
                          struct workers *workers)
{
    struct farewell said, right;
    if (frame->size < sizeof said)
        return refuse(stranger, WIRE_MALFORMED, NULL);
    memcpy(&said, frame->payload, sizeof said);
    list_for_each (worker, &workers->list, struct worker, link) {
        bool has_key = worker->key.tenant[0];
        if (worker->stopped || has_key != stranger->is_tcp ||
            memcmp(worker->session, said.session, sizeof said.session) != 0)
            continue;
        if (!has_key || (handshake_farewell(&worker->key, worker->session, &right) &&
                         key_same(right.proof, said.proof)))
            worker_bury(worker);
        else
            log_refusal(stranger, "a farewell with a wrong proof");
    }
    return true;
}

bool admission_advance(struct stranger *stranger, bool closed, struct workers *workers)
{
    /* Only a look, since a frame in the plain dialect is for the worker to read. */
    uint8_t bytes[HANDSHAKE_FRAME_MAX];
    ssize_t count = recv(stranger->fd, bytes, sizeof bytes, MSG_DONTWAIT | MSG_PEEK);
    if (count < 0 && errno == EAGAIN)
        return false;
    if (count <= 0) {
        if (stranger->has_spoken)
            log_refusal(stranger, "it left during the handshake");
        return true;
    }
    stranger->has_spoken = true;

    struct frame frame;
    enum wire_fault fault = frame_read_header(bytes, count, &frame);
    if (!fault && frame.type != WIRE_HELLO && frame.type != WIRE_FAREWELL &&
        !stranger->challenged) {
        admit_plain(stranger, workers);
        return true;
    }
    if (!fault)
        fault = frame.size > HANDSHAKE_PAYLOAD_MAX ? WIRE_TOO_LARGE
                                                   : frame_validate(bytes, count, &frame);
    if (fault == WIRE_TOO_SHORT && !closed)
        return false;
    if (fault)
        return refuse(stranger, fault, NULL);
    if (recv(stranger->fd, bytes, FRAME_HEADER_SIZE + frame.size, MSG_DONTWAIT) < 0)
        return true;
    if (stranger->challenged)
        return take_proof(stranger, &frame, workers);
    if (frame.type == WIRE_FAREWELL)
        return take_farewell(stranger, &frame, workers);
    return take_hello(stranger, &frame, workers) || admission_advance(stranger, closed, workers);
}
