/* public_client ADDRESS SERVER-PID: the library as its users see it. The last test kills the
 * server. */
#include <errno.h>
#include <kerf/client.h>
#include <signal.h>
#include <string.h>

#include "support/unit.h"

#define OUT_OF_MEMORY 2
#define NOT_FOUND 500
#define LONG_COPY (3 * 1024 * 1024 + 5)

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry add(.param .u64 total, .param .u32 amount) {\n"
                          "  .reg .u64 %at; .reg .u32 %x;\n"
                          "  ld.param.u64 %at, [total]; ld.param.u32 %x, [amount];\n"
                          "  red.add.u32 [%at], %x; ret;\n}\n";

static const char *address;
static pid_t server;
static struct kerf_client *client;

struct outcome {
    int calls, status;
    void *result;
    uint64_t value;
};

static void note(void *user_data, int status, void *result)
{
    struct outcome *outcome = user_data;
    outcome->calls++;
    outcome->status = status;
    outcome->result = result;
}

static void note_value(void *user_data, int status, void *result)
{
    note(user_data, status, result);
    if (result)
        ((struct outcome *)user_data)->value = *(uint64_t *)result;
}

/* Checks that the request started, and that its callback then ran once with this status. */
static uint64_t finish(int started, struct outcome *outcome, int status)
{
    assert_int_equal(started, 0);
    assert_int_equal(kerf_client_wait(client), 0);
    assert_int_equal(outcome->calls, 1);
    assert_int_equal(outcome->status, status);
    outcome->calls = 0;
    return outcome->value;
}

static uint8_t sent[LONG_COPY], back[LONG_COPY];

static void fill(uint64_t seed)
{
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = random_next(&seed);
}

static void blocking_copies_of_any_size_come_back_whole(void **state)
{
    uint64_t first, second;
    assert_int_equal(kerf_client_malloc(client, LONG_COPY, &first), 0);
    assert_int_equal(kerf_client_malloc(client, LONG_COPY, &second), 0);
    static const size_t sizes[] = {0, 1, 256 * 1024, 256 * 1024 + 1, LONG_COPY};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        fill(i);
        assert_int_equal(kerf_client_copy_to_device(client, first, sent, sizes[i]), 0);
        assert_int_equal(kerf_client_copy_on_device(client, second, first, sizes[i]), 0);
        assert_int_equal(kerf_client_copy_to_host(client, back, second, sizes[i]), 0);
        assert_true(memcmp(back, sent, sizes[i]) == 0);
    }
    assert_int_equal(kerf_client_free(client, first), 0);
    assert_true(kerf_client_copy_to_host(client, back, first, LONG_COPY) > 0);
    assert_true(kerf_client_free(client, first) > 0);
    assert_int_equal(kerf_client_malloc(client, UINT64_C(1) << 30, &first), OUT_OF_MEMORY);
    assert_int_equal(kerf_client_copy_to_device(client, second, NULL, 1), -EINVAL);
}

static void each_asynchronous_request_calls_back_once(void **state)
{
    struct outcome is = {0};
    fill(9);
    uint64_t to = finish(kerf_client_malloc_async(client, LONG_COPY, note_value, &is), &is, 0);
    finish(kerf_client_copy_to_device_async(client, to, sent, LONG_COPY, note, &is), &is, 0);
    finish(kerf_client_copy_on_device_async(client, to, to + 100, 100, note, &is), &is, 0);
    finish(kerf_client_copy_to_host_async(client, back, to, LONG_COPY, note, &is), &is, 0);
    assert_ptr_equal(is.result, back);
    memcpy(sent, sent + 100, 100);
    assert_true(memcmp(back, sent, LONG_COPY) == 0);
    finish(kerf_client_free_async(client, to, note, &is), &is, 0);
    finish(kerf_client_sync_async(client, note, &is), &is, 0);
    finish(kerf_client_malloc_async(client, UINT64_C(1) << 30, note, &is), &is, OUT_OF_MEMORY);
    assert_null(is.result);

    uint64_t module =
        finish(kerf_client_load_module_async(client, ptx, sizeof ptx, note_value, &is), &is, 0);
    finish(kerf_client_get_function_async(client, module, "add", note, &is), &is, 0);
    finish(kerf_client_get_function_async(client, module, "other", note, &is), &is, NOT_FOUND);
}

static void queued_launches_travel_in_batches_and_fail_at_the_sync(void **state)
{
    struct __attribute__((packed)) {
        uint64_t total;
        uint32_t amount;
    } arguments = {0};
    struct kerf_launch launch = {0, {1, 1, 1}, {1, 1, 1}, 0, &arguments, sizeof arguments};
    uint64_t module, total;
    uint32_t sum = 0;
    assert_int_equal(kerf_client_load_module(client, ptx, sizeof ptx, &module), 0);
    assert_int_equal(kerf_client_get_function(client, module, "add", &launch.function), 0);
    assert_int_equal(kerf_client_malloc(client, sizeof sum, &total), 0);
    arguments.total = total;

    struct kerf_client_stats before, after;
    kerf_client_get_stats(client, &before);
    assert_int_equal(kerf_client_copy_to_device_async(client, total, &sum, 4, NULL, NULL), 0);
    for (arguments.amount = 1; arguments.amount <= 1000; arguments.amount++)
        assert_int_equal(kerf_client_launch_async(client, &launch, NULL, NULL), 0);
    assert_int_equal(kerf_client_copy_to_host(client, &sum, total, sizeof sum), 0);
    kerf_client_get_stats(client, &after);
    assert_int_equal(sum, 500500);
    assert_int_equal(after.round_trips - before.round_trips, 1);
    assert_in_range(after.batches - before.batches, 1000 / 64, 500);

    launch.block[0] = 100000;
    assert_true(kerf_client_launch(client, &launch) > 0);
    assert_int_equal(kerf_client_launch_async(client, &launch, NULL, NULL), 0);
    assert_true(kerf_client_sync(client) > 0);
    assert_int_equal(kerf_client_sync(client), 0);
}

static void a_request_sees_the_work_of_those_before_it(void **state)
{
    uint64_t to;
    int round = 0;
    struct outcome is = {0};
    assert_int_equal(kerf_client_malloc(client, LONG_COPY, &to), 0);
    for (size_t size = 1; size < LONG_COPY; size *= 2) {
        memset(sent, ++round, size);
        assert_int_equal(kerf_client_copy_to_device_async(client, to, sent, size, note, &is), 0);
        assert_int_equal(kerf_client_copy_to_host(client, back, to, size), 0);
        finish(0, &is, 0);
        assert_true(memcmp(back, sent, size) == 0);
    }
}

static void call_again(void *user_data, int status, void *result)
{
    if (kerf_client_wait(client) == -EDEADLK && kerf_client_sync(client) == 0)
        kerf_client_sync_async(client, note, user_data);
}

static void a_callback_may_use_the_client(void **state)
{
    struct outcome is = {0};
    finish(kerf_client_sync_async(client, call_again, &is), &is, 0);
}

static void frames_are_encoded_and_decoded_without_a_client(void **state)
{
    uint8_t bytes[KERF_FRAME_HEADER_SIZE + 3];
    struct kerf_frame frame = {5, 7, "abc", 3};
    size_t size = 0;
    assert_int_equal(kerf_frame_encode(&frame, NULL, 0, &size), -ENOSPC);
    assert_int_equal(size, sizeof bytes);
    assert_int_equal(kerf_frame_encode(&frame, bytes, sizeof bytes, &size), 0);
    assert_int_equal(kerf_frame_decode(bytes, size - 1, &frame), -EINVAL);
    assert_int_equal(kerf_frame_decode(bytes, size, &frame), 0);
    assert_true(frame.id == 7 && frame.payload == bytes + KERF_FRAME_HEADER_SIZE);
    bytes[size - 1]++;
    assert_int_equal(kerf_frame_validate(bytes, size), KERF_FRAME_BAD_CHECKSUM);
}

static void callbacks_run_once_when_the_server_is_lost(void **state)
{
    struct outcome outcomes[200] = {0};
    for (size_t i = 0; i < 200; i++) {
        if (i == 100)
            kill(server, SIGKILL);
        assert_int_equal(kerf_client_sync_async(client, note, &outcomes[i]), 0);
    }
    while (kerf_client_sync(client) == 0)
        continue;
    assert_non_null(strstr(kerf_client_error(client), address));
    struct outcome late = {0};
    finish(kerf_client_sync_async(client, note, &late), &late, -ENOTCONN);
    for (size_t i = 0; i < 200; i++)
        assert_true(outcomes[i].calls == 1 &&
                    (outcomes[i].status == 0 || outcomes[i].status == -ENOTCONN));
}

static int open_client(void **state)
{
    return kerf_client_open(address, NULL, &client);
}

static int close_client(void **state)
{
    kerf_client_close(client);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    address = argv[1];
    server = strtol(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocking_copies_of_any_size_come_back_whole),
        cmocka_unit_test(each_asynchronous_request_calls_back_once),
        cmocka_unit_test(queued_launches_travel_in_batches_and_fail_at_the_sync),
        cmocka_unit_test(a_request_sees_the_work_of_those_before_it),
        cmocka_unit_test(a_callback_may_use_the_client),
        cmocka_unit_test(frames_are_encoded_and_decoded_without_a_client),
        cmocka_unit_test(callbacks_run_once_when_the_server_is_lost),
    };
    return cmocka_run_group_tests(tests, open_client, close_client);
}
