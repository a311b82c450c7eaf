/* Both ends of a session, through a real server, on every transport and over a faulty network. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "remote/wire/relay.h"
#include "remote/wire/session.h"
#include "remote/wire/toy.h"
#include "support/unit.h"

/* A race shows as well in fewer, and ThreadSanitizer makes each one slow. */
#ifdef __SANITIZE_THREAD__
#define CUTS 40
#else
#define CUTS 200
#endif

static struct toy_server with_tls, without_tls;
static sem_t called_back;

static struct session_options options_for(const char *transport)
{
    bool tcp = strcmp(transport, "tcp") == 0, tls = strcmp(transport, "tls") == 0;
    const struct toy_server *server = tcp ? &without_tls : &with_tls;
    return (struct session_options){
        .address = tcp || tls ? server->tcp : server->local,
        .key_file = server->key_file,
        .no_tls = tcp,
        .no_shared_memory = strcmp(transport, "unix") == 0,
    };
}

static struct session *open_relayed(struct relay *relay, const char *transport, uint32_t timeout_ms)
{
    struct session_options options = options_for(transport);
    relay_start(relay, options.address);
    options.address = relay->address;
    options.timeout_ms = timeout_ms;
    return toy_open(options);
}

static void post(struct session_call *call)
{
    sem_post(&called_back);
}

static void requests_of_all_sizes_run_in_order(void **transport)
{
    struct session *session = toy_open(options_for(*transport));
    assert_string_equal(session_stats(session).transport, *transport);
    uint32_t crc = 0;
    for (size_t size = 0; size < 2 * MIB; size = size * 3 + 1) {
        crc = toy_upload(session, toy_queue_some(session, crc, 100), size);
        toy_echo(session, size);
        toy_download(session, size);
    }
    toy_echo(session, WIRE_DATA_MAX);
    crc = toy_upload(session, crc, TOY_DATA_SIZE);
    toy_download(session, TOY_DATA_SIZE);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    assert_int_equal(session_queue(session, TOY_FOLD, "", WIRE_DATA_MAX + 1), -EMSGSIZE);
    session_free(session);
}

static void *echo_often(void *session)
{
    for (uint64_t i = 0; i < 300; i++) {
        uint64_t sent = i ^ (uintptr_t)&i, back = 0;
        struct session_call call = {TOY_ECHO, &sent, sizeof sent, .reply = &back,
                                    .reply_capacity = sizeof back};
        if (session_call(session, &call) || back != sent)
            return NULL;
    }
    return session;
}

static void *wait_for_release(void *session)
{
    return session_call(session, &(struct session_call){.function = TOY_WAIT}) ? NULL : session;
}

static void a_waiting_thread_does_not_block_the_others(void **transport)
{
    struct session *session = toy_open(options_for(*transport));
    pthread_t threads[6];
    for (int i = 0; i < 6; i++)
        pthread_create(&threads[i], NULL, i < 2 ? wait_for_release : echo_often, session);
    toy_download(session, 4 * MIB);
    for (int i = 5; i >= 0; i--) {
        if (i == 1 && !session_queue(session, TOY_RELEASE, NULL, 0))
            assert_int_equal(session_queue(session, TOY_RELEASE, NULL, 0), 0);
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    session_free(session);
}

static void *notify_when_the_window_is_full(void *session)
{
    static const uint8_t notice[2 * MIB];
    while (session_stats(session).bytes_sent < WIRE_WINDOW - MIB)
        usleep(1000);
    usleep(50000);
    bool held_back = session_stats(session).bytes_sent <= WIRE_WINDOW + MIB;
    return !session_notify(session, 0, notice, sizeof notice) && held_back ? session : NULL;
}

static void a_blocked_worker_holds_back_requests_but_not_notices(void **transport)
{
    struct session *session = toy_open(options_for(*transport));
    pthread_t thread;
    pthread_create(&thread, NULL, notify_when_the_window_is_full, session);
    assert_int_equal(session_queue(session, TOY_BLOCK, NULL, 0), 0);
    uint32_t crc = toy_upload(session, 0, TOY_DATA_SIZE);
    void *result;
    pthread_join(thread, &result);
    assert_non_null(result);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    session_free(session);
}

/* A sanitizer's own memory would hide the worker's. */
#ifndef KERF_SANITIZED
static long resident_kib(uint32_t process)
{
    char path[32], text[128] = "", *rest;
    snprintf(path, sizeof path, "/proc/%u/statm", process);
    int file = open(path, O_RDONLY);
    assert_true(read(file, text, sizeof text - 1) > 0);
    close(file);
    strtol(text, &rest, 10);
    return strtol(rest, NULL, 10) * (getpagesize() / 1024);
}

static void requests_among_notices_do_not_pin_their_memory(void **state)
{
    static const uint8_t notice[WIRE_PIECE];
    struct session *session = toy_open(options_for("shared memory"));
    uint32_t worker = toy_ask(session, TOY_PID), crc = 0;
    assert_int_equal(session_queue(session, TOY_BLOCK, NULL, 0), 0);
    long before = resident_kib(worker);
    for (int i = 0; i < 600; i++) {
        crc = toy_queue_some(session, crc, 1);
        assert_int_equal(session_notify(session, TOY_ECHO, notice, sizeof notice), 0);
    }
    assert_true(resident_kib(worker) - before < 64 * 1024);
    assert_int_equal(session_notify(session, 0, NULL, 0), 0);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    session_free(session);
}
#endif

static void take_notice(void *user, uint32_t kind, const void *data, size_t size)
{
    memcpy(user, data, size);
    sem_post(&called_back);
}

static void queued_work_and_notices_move_while_no_thread_waits(void **transport)
{
    char text[8] = "";
    struct session_options options = options_for(*transport);
    options.on_notice = take_notice;
    options.user = text;
    struct session *session = toy_open(options);
    /* With the keepers awake, and with them dozing. */
    for (int pause_us = 0; pause_us <= 60000; pause_us += 60000) {
        usleep(pause_us);
        toy_queue_some(session, 0, 2);
        assert_int_equal(session_queue(session, TOY_NOTIFY, "hello", 6), 0);
        sem_wait(&called_back);
        assert_string_equal(text, "hello");
    }
    session_free(session);
}

static void batches_keep_to_their_limit_and_share_writes(void **state)
{
    struct session_options options = options_for("tcp");
    options.batch_most = 16;
    struct session *session = toy_open(options);
    uint32_t crc = toy_queue_some(session, 0, 16000);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    struct session_stats stats = session_stats(session);
    assert_true(stats.batches >= 1000 && stats.writes < 4000);
    assert_true(stats.round_trips == 1 && stats.requests == 16001);
    session_free(session);
}

static void run_through_faults(const char *transport, enum relay_fault fault, unsigned count)
{
    struct relay relay;
    struct session *session = open_relayed(&relay, transport, 0);
    relay.fault = fault;
    uint64_t seed = 7;
    uint32_t crc = 0;
    while (relay.faults < count) {
        crc = toy_queue_some(session, crc, random_below(&seed, 500));
        crc = toy_upload(session, crc, random_below(&seed, MIB));
        toy_echo(session, random_below(&seed, 100 * KIB));
        toy_download(session, random_below(&seed, MIB));
        assert_int_equal(toy_ask(session, TOY_CRC), crc);
    }
    assert_true(session_stats(session).resumes > count / 4);
    session_free(session);
    relay_stop(&relay);
}

static void each_request_runs_once_through_200_cuts(void **transport)
{
    run_through_faults(*transport, RELAY_CUT, CUTS);
}

static void damaged_bytes_are_sent_again(void **transport)
{
    run_through_faults(*transport, RELAY_DAMAGE, 20);
}

static void a_connection_that_goes_silent_is_replaced(void **state)
{
    struct relay relay;
    struct session *session = open_relayed(&relay, "tls", 3000);
    relay.fault = RELAY_SILENT_ONCE;
    uint32_t crc = toy_upload(session, 0, MIB);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    assert_true(session_stats(session).resumes >= 1);
    session_free(session);
    relay_stop(&relay);
}

/* However long the delay, then, a copy keeps the connection full. */
static void a_copy_sends_a_whole_window_before_it_needs_any_reply(void **state)
{
    struct relay relay;
    struct session *session = open_relayed(&relay, "tcp", 0);
    relay.fault = RELAY_SILENT_ONCE;
    uint32_t crc = toy_upload(session, 0, WIRE_WINDOW - MIB);
    struct session_stats stats = session_stats(session);
    assert_true(stats.bytes_sent > WIRE_WINDOW - MIB && stats.bytes_received == 0);
    /* The relay has swallowed it all, and the source is gone: only our own copy can be sent now. */
    relay.fault = RELAY_CUT_ONCE;
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    session_free(session);
    relay_stop(&relay);
}

static void a_link_that_stays_down_fails_every_call_once(void **state)
{
    struct relay relay;
    struct session *session = open_relayed(&relay, "tcp", 1500);
    relay.fault = RELAY_SILENT;
    struct session_call started = {.function = TOY_PID, .done = post};
    assert_int_equal(session_start(session, &started), 0);
    assert_int_equal(session_call(session, &(struct session_call){.function = TOY_PID}), -ENOTCONN);
    assert_true(sem_trywait(&called_back) == 0 && started.status == -ENOTCONN);
    assert_non_null(strstr(session_failure(session), relay.address));
    assert_non_null(strstr(session_failure(session), "for 1.5 s"));
    assert_int_equal(session_queue(session, TOY_PID, NULL, 0), -ENOTCONN);
    session_free(session);
    assert_int_not_equal(sem_trywait(&called_back), 0);
    relay_stop(&relay);
}

static void heartbeats_carry_a_wait_that_is_longer_than_the_timeout(void **state)
{
    struct session_options options = options_for("tcp");
    options.timeout_ms = 1000;
    struct session *session = toy_open(options);
    assert_int_equal(session_queue(session, TOY_BLOCK, NULL, 0), 0);
    usleep(1400000);
    assert_int_equal(session_notify(session, 0, NULL, 0), 0);
    assert_true(toy_ask(session, TOY_PID) > 0);
    session_free(session);
}

static void a_killed_worker_fails_its_client_and_no_other(void **transport)
{
    struct session *victim = toy_open(options_for(*transport));
    struct session *other = toy_open(options_for(*transport));
    uint64_t start = clock_now_ns();
    kill(toy_ask(victim, TOY_PID), SIGKILL);
    assert_int_equal(session_call(victim, &(struct session_call){.function = TOY_WAIT}), -ENOTCONN);
    /* It was told, and did not have to wait for its timeout. */
    assert_true(clock_now_ns() - start < 25 * NS_PER_S);
    toy_echo(other, 100);
    session_free(victim);
    session_free(other);
}

static void a_forked_child_leaves_the_session_to_its_parent(void **transport)
{
    struct session *session = toy_open(options_for(*transport));
    uint32_t crc = toy_queue_some(session, 0, 5);
    pid_t child = fork();
    if (child == 0) {
        bool refused = session_queue(session, TOY_FOLD, "x", 1) == -ECHILD;
        session_free(session);
        _exit(!refused);
    }
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    assert_int_equal(toy_ask(session, TOY_CRC), crc);
    assert_int_equal(session_stats(session).resumes, 0);
    session_free(session);
}

static void a_refused_request_ends_the_session_only_if_nobody_hears_of_it(void **state)
{
    struct session *session = toy_open(options_for("shared memory"));
    struct session_call call = {.function = 999};
    assert_true(session_call(session, &call) == -EPROTO && call.fault == WIRE_UNKNOWN);
    call = (struct session_call){TOY_ECHO, "longer than its room", .params_size = 21};
    assert_true(session_call(session, &call) == 0 && call.reply_allocated);
    assert_string_equal(call.reply, "longer than its room");
    free(call.reply);

    session_queue(session, 999, NULL, 0);
    assert_int_equal(session_call(session, &(struct session_call){.function = TOY_PID}), -ENOTCONN);
    toy_server_logs(&with_tls, "ended: refused request 999");
    session_free(session);
}

static int start_servers(void **state)
{
    toy_server_start(&with_tls, "tcp://127.0.0.1", false);
    toy_server_start(&without_tls, "tcp://127.0.0.1", true);
    return sem_init(&called_back, 0, 0);
}

static int stop_servers(void **state)
{
    toy_server_stop(&with_tls);
    toy_server_stop(&without_tls);
    return 0;
}

#define ON(test, transport)                                                                        \
    {                                                                                              \
#test " (" transport ")", test, .initial_state = (transport)                               \
    }
#define ON_TCP(test) ON(test, "tcp"), ON(test, "tls")
#define ON_ALL(test) ON(test, "shared memory"), ON(test, "unix"), ON_TCP(test)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        ON_ALL(requests_of_all_sizes_run_in_order),
        ON_ALL(a_waiting_thread_does_not_block_the_others),
        ON(a_blocked_worker_holds_back_requests_but_not_notices, "shared memory"),
        ON(a_blocked_worker_holds_back_requests_but_not_notices, "tls"),
        ON_ALL(queued_work_and_notices_move_while_no_thread_waits),
        ON_TCP(each_request_runs_once_through_200_cuts),
        ON_TCP(damaged_bytes_are_sent_again),
        ON_ALL(a_killed_worker_fails_its_client_and_no_other),
        ON_ALL(a_forked_child_leaves_the_session_to_its_parent),
#ifndef KERF_SANITIZED
        cmocka_unit_test(requests_among_notices_do_not_pin_their_memory),
#endif
        cmocka_unit_test(batches_keep_to_their_limit_and_share_writes),
        cmocka_unit_test(a_connection_that_goes_silent_is_replaced),
        cmocka_unit_test(a_copy_sends_a_whole_window_before_it_needs_any_reply),
        cmocka_unit_test(a_link_that_stays_down_fails_every_call_once),
        cmocka_unit_test(heartbeats_carry_a_wait_that_is_longer_than_the_timeout),
        cmocka_unit_test(a_refused_request_ends_the_session_only_if_nobody_hears_of_it),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, start_servers, stop_servers);
}
