/* wire_over_rdma rdma://HOST: sessions over this machine's RDMA device, whose address is HOST. */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>

#include "remote/wire/toy.h"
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
        cmocka_unit_test(it_is_refused_without_no_tls),
    };
    if (argc != 2)
        return EXIT_FAILURE;
    toy_server_start(&server, argv[1], true);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    toy_server_stop(&server);
    return failed;
}
