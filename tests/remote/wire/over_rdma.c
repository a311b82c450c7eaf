/* wire_over_rdma rdma://HOST: sessions over this machine's RDMA device, whose address is HOST. */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>

#include "remote/wire/session_state.h"
#include "remote/wire/toy.h"
#include "remote/wire/transport/rdma/stream.h"
#include "support/unit.h"

static struct toy_server server;

static struct session *open_session(void)
{
    struct session_options options = {server.tcp, server.key_file, .no_tls = true};
    struct session *session = toy_open(options);
    assert_string_equal(session_stats(session).transport, "rdma");
    return session;
}

static void calls_and_copies_go_round_the_slots_many_times(void **state)
{
    struct session *session = open_session();
    uint32_t crc = 0;
    for (size_t size = 0; size < 200; size++)
        toy_echo(session, size);
    for (size_t size = 1000; size < 5 * MIB; size *= 4) {
        crc = toy_upload(session, toy_queue_some(session, crc, 100), size);
        toy_download(session, size);
    }
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    assert_int_equal(session_stats(session).resumes, 0);
    session_free(session);
}

/* This process has no TCP socket but the one that goes with its queue pair. */
static void cut(void)
{
    for (int fd = 3; fd < 64; fd++) {
        int protocol = 0;
        getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
        if (protocol == IPPROTO_TCP)
            shutdown(fd, SHUT_RDWR);
    }
}

static void a_session_resumes_on_a_new_queue_pair(void **state)
{
    struct session *session = open_session();
    uint32_t crc = 0;
    for (int round = 0; round < 200 && session_stats(session).resumes < 3; round++) {
        crc = toy_upload(session, toy_queue_some(session, crc, 100), 300 * KIB);
        cut();
        toy_download(session, 300 * KIB);
        assert_int_equal(toy_ask(session, TOY_CRC), crc);
    }
    assert_true(session_stats(session).resumes >= 3);

    kill(toy_ask(session, TOY_PID), SIGKILL);
    assert_int_equal(session_call(session, &(struct session_call){.function = TOY_WAIT}),
                     -ENOTCONN);
    session_free(session);
}

static struct rdma_stream *stream_of(struct session *session)
{
    return CONTAINER_OF(session->channel.transport, struct rdma_stream, transport);
}

/* Has a new client, past its session, write the last byte of its own or another worker's slots. */
static enum ibv_wc_status write_slots(struct session *other)
{
    const uint64_t id = 77;
    struct session *session = open_session();
    struct rdma_stream *own = stream_of(session), *target = other ? stream_of(other) : own;
    struct ibv_sge byte = {(uintptr_t)own->in->addr + own->in->length - 1, 1, own->in->lkey};
    struct ibv_send_wr *bad,
        work = {
            .wr_id = id,
            .sg_list = &byte,
            .num_sge = 1,
            .opcode = IBV_WR_RDMA_WRITE,
            .send_flags = IBV_SEND_SIGNALED,
            .wr.rdma = {target->peer_address + SLOT_COUNT * SLOT_SIZE - 1, target->peer_key},
        };
    struct ibv_wc completion = {0};
    pthread_mutex_lock(&own->lock);
    assert_int_equal(ibv_post_send(own->id->qp, &work, &bad), 0);
    while (completion.wr_id != id)
        assert_true(ibv_poll_cq(own->queue, 1, &completion) >= 0);
    pthread_mutex_unlock(&own->lock);
    session_free(session);
    return completion.status;
}

static void a_client_that_knows_anothers_address_and_key_cannot_reach_its_buffers(void **state)
{
    struct session *other = open_session();
    assert_int_equal(write_slots(NULL), IBV_WC_SUCCESS);
    assert_int_equal(write_slots(other), IBV_WC_REM_ACCESS_ERR);
    toy_echo(other, 100);
    assert_int_equal(session_stats(other).resumes, 0);
    session_free(other);
}

static void it_is_refused_without_no_tls(void **state)
{
    struct session *session;
    struct wire_error error;
    struct session_options options = {server.tcp, .key_file = server.key_file};
    assert_int_equal(session_open(&options, &session, &error), -EINVAL);
    assert_non_null(strstr(error.text, "needs --no-tls"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_and_copies_go_round_the_slots_many_times),
        cmocka_unit_test(a_session_resumes_on_a_new_queue_pair),
        cmocka_unit_test(a_client_that_knows_anothers_address_and_key_cannot_reach_its_buffers),
        cmocka_unit_test(it_is_refused_without_no_tls),
    };
    if (argc != 2)
        return EXIT_FAILURE;
    toy_server_start(&server, argv[1], true);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    toy_server_stop(&server);
    return failed;
}
