/* NCCL's ports, its reading of peers, and the corners of its reductions, with no driver. */
#include <errno.h>
#include <float.h>
#include <math.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "libs/nccl/exchange.h"
#include "libs/nccl/net/interface.h"
#include "libs/nccl/net/meeting.h"
#include "libs/nccl/reduce.h"
#include "support/unit.h"

static const struct watch nothing = {.cancel = -1};

static void interfaces_are_chosen_by_nccls_rules(void **state)
{
    struct sockaddr_in6 v4 = {.sin6_family = AF_INET}, v6 = {.sin6_family = AF_INET6};
    char *names[] = {"lo", "docker0", "eth10", "eth1", "ib0", "ib1"};
    struct ifaddrs all[6];
    for (int i = 0; i < 6; i++)
        all[i] = (struct ifaddrs){i < 5 ? &all[i + 1] : NULL, names[i], i == 4 ? 0 : IFF_RUNNING,
                                  .ifa_addr = (struct sockaddr *)(i == 3 ? &v6 : &v4)};
    assert_ptr_equal(interface_choose(all, NULL, NULL), &all[5]);
    assert_ptr_equal(interface_choose(all, NULL, "AF_INET6"), &all[3]);
    assert_ptr_equal(interface_choose(all, "wlan,eth1", NULL), &all[2]);
    assert_ptr_equal(interface_choose(all, "=eth1", NULL), &all[3]);
    assert_ptr_equal(interface_choose(all, "^lo,dock", NULL), &all[2]);
    assert_ptr_equal(interface_choose(all, "^=lo,dock", NULL), &all[1]);
    assert_null(interface_choose(all, "=eth1", "AF_INET"));
    assert_null(interface_choose(all, "wlan", NULL));
    all[3].ifa_next = NULL;
    assert_ptr_equal(interface_choose(all, "", NULL), &all[2]);
    all[1].ifa_next = NULL;
    assert_ptr_equal(interface_choose(all, NULL, NULL), &all[1]);
}

static struct greeting greeting_of(const struct invitation *invitation, int rank, int size)
{
    struct greeting greeting = {RECORDS_MAGIC, {0}, PURPOSE_JOIN, rank, size, invitation->endpoint};
    memcpy(greeting.secret, invitation->secrets.caller, SECRET_SIZE);
    return greeting;
}

static int call_and_say(const struct invitation *invitation, const void *bytes, size_t size)
{
    int socket = sockets_connect(&invitation->endpoint, &nothing);
    assert_true(socket >= 0);
    assert_int_equal(sockets_write(socket, bytes, size, &nothing), 0);
    return socket;
}

static void strangers_neither_join_a_meeting_nor_hold_it_up(void **state)
{
    struct invitation invitation;
    assert_int_equal(meeting_host(&invitation), 0);
    assert_memory_equal(invitation.endpoint.host, "\x7f\0\0\1", 4);
    int idlers[2 * DOOR_SEATS];
    for (size_t i = 0; i < ARRAY_SIZE(idlers); i++)
        idlers[i] = call_and_say(&invitation, "k", i % 4 != 0);
    /* Any one bit of the magic or the secret, and then ranks and sizes that cannot be. */
    for (int bit = 0; bit < 8 * 24 + 2; bit++) {
        struct greeting greeting = greeting_of(&invitation, 0, 1);
        if (bit < 8 * 24)
            ((uint8_t *)&greeting)[bit / 8] ^= 1 << bit % 8;
        else
            greeting = greeting_of(&invitation, RANKS_MAX, RANKS_MAX + bit % 2);
        int socket = call_and_say(&invitation, &greeting, sizeof greeting);
        assert_int_equal(sockets_read(socket, &(char){0}, 1, &nothing), -ECONNRESET);
        sockets_close(socket);
    }
    struct endpoint endpoint;
    int host = meeting_attend(&invitation, greeting_of(&invitation, 0, 1), &endpoint, &nothing);
    assert_true(host >= 0);
    assert_memory_equal(&endpoint, &invitation.endpoint, sizeof endpoint);
    sockets_close(host);
    for (size_t i = 0; i < ARRAY_SIZE(idlers); i++)
        sockets_close(idlers[i]);
}

static void a_listener_must_know_its_secret_too(void **state)
{
    struct invitation invitation;
    assert_int_equal(meeting_host(&invitation), 0);
    invitation.secrets.listener[15] ^= 1;
    assert_int_equal(door_call(&invitation, greeting_of(&invitation, 0, 1), &nothing),
                     -ECONNREFUSED);
}

static void a_rank_that_leaves_ends_the_meeting(void **state)
{
    struct invitation invitation;
    assert_int_equal(meeting_host(&invitation), 0);
    int stays = door_call(&invitation, greeting_of(&invitation, 0, 3), &nothing);
    sockets_close(door_call(&invitation, greeting_of(&invitation, 1, 3), &nothing));
    assert_int_equal(sockets_read(stays, &(char){0}, 1, &nothing), -ECONNRESET);
    sockets_close(stays);
}

static void a_peer_writes_only_what_the_receiver_expects(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        struct {
            struct label label;
            char payload[64];
        } sent = {.label.size = 1 + random_below(&seed, 32)};
        memset(sent.payload, 1, sizeof sent.payload);
        char room[64] = {0}, text[128];
        struct flow flow = {1, false, sent.label, .payload = room};
        size_t damaged = random_below(&seed, 2 * sizeof sent.label);
        size_t length = random_below(&seed, sizeof sent);
        uint8_t bytes[sizeof sent];
        memcpy(bytes, &sent, sizeof sent);
        bytes[damaged] ^= 1 + random_below(&seed, 255);
        assert_int_equal(write(ends[1], bytes, length), length);
        close(ends[1]);
        struct culprit culprit;
        int status =
            flows_run(&(struct mesh){0, 2, (int[]){-1, ends[0]}}, 0, &flow, 1, -1, &culprit);
        assert_int_equal(status, length >= sizeof sent.label && damaged < sizeof sent.label
                                     ? -EPROTO
                                 : length < sizeof sent.label + flow.label.size ? -ECONNRESET
                                                                                : 0);
        assert_int_equal(room[flow.label.size], 0);
        exchange_describe(&culprit.received, text, sizeof text);
        close(ends[0]);
    }
}

#define REDUCED(type, code, reduction, ...)                                                        \
    ({                                                                                             \
        type parts[] = {__VA_ARGS__};                                                              \
        reduce_arrays(parts, parts, sizeof *parts, ARRAY_SIZE(parts), 1, code, reduction);         \
        parts[0];                                                                                  \
    })

static void reductions_are_right_at_the_ends_of_their_types(void **state)
{
    assert_int_equal(REDUCED(int8_t, ncclInt8, ncclSum, 127, 2), -127);
    assert_int_equal(REDUCED(int32_t, ncclInt32, ncclAvg, -4, -3), -3);
    assert_int_equal(REDUCED(uint8_t, ncclUint8, ncclAvg, 200, 50), 125);
    assert_int_equal(REDUCED(uint32_t, ncclUint32, ncclMax, 1, UINT32_MAX), UINT32_MAX);
    assert_int_equal(REDUCED(uint64_t, ncclUint64, ncclMin, UINT64_MAX, 1), 1);
    assert_int_equal(REDUCED(int64_t, ncclInt64, ncclMin, 1, INT64_MIN), INT64_MIN);
    assert_int_equal(REDUCED(int64_t, ncclInt64, ncclSum, INT64_MAX - 1, 1), INT64_MAX);
    assert_true(REDUCED(float, ncclFloat32, ncclMax, NAN, -2) == -2);
    assert_true(isnan(REDUCED(float, ncclFloat32, ncclSum, INFINITY, -INFINITY)));
    assert_true(REDUCED(double, ncclFloat64, ncclAvg, DBL_MAX, DBL_MAX) == DBL_MAX);
    assert_int_equal(REDUCED(uint16_t, ncclFloat16, ncclAvg, 0x7bff, 0x7bff), 0x7bff);
    assert_int_equal(REDUCED(uint16_t, ncclFloat16, ncclSum, 0x7bff, 0x7bff), 0x7c00);
    assert_int_equal(REDUCED(uint8_t, ncclFloat8e4m3, ncclSum, 0x7e, 0x7e), 0x7e);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interfaces_are_chosen_by_nccls_rules),
        cmocka_unit_test(strangers_neither_join_a_meeting_nor_hold_it_up),
        cmocka_unit_test(a_listener_must_know_its_secret_too),
        cmocka_unit_test(a_rank_that_leaves_ends_the_meeting),
        cmocka_unit_test(a_peer_writes_only_what_the_receiver_expects),
        cmocka_unit_test(reductions_are_right_at_the_ends_of_their_types),
    };
    setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
    setenv("NCCL_SOCKET_FAMILY", "AF_INET", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
