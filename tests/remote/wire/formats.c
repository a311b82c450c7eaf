/* Frames, payloads, keys and addresses. */
#include <errno.h>

#include "remote/wire/address.h"
#include "remote/wire/key.h"
#include "remote/wire/session.h"
#include "remote/wire/stream.h"
#include "support/unit.h"

static uint32_t crc_bit_by_bit(const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < 8 * size; i++)
        crc = (crc >> 1) ^ ((crc ^ (bytes[i / 8] >> i % 8)) & 1 ? 0xedb88320 : 0);
    return ~crc;
}

static void a_frame_has_the_specified_bytes(void **state)
{
    uint8_t frame[35];
    size_t size;
    assert_int_equal(frame_encode(frame, sizeof frame, WIRE_SYNC, 0x01020304, "abc", 3, &size), 0);
    assert_int_equal(size, 35);
    assert_memory_equal(frame, "RUPG\1\0\0\0\5\0\0\0\4\3\2\1", 16);
    assert_memory_equal(frame + 24, "\3\0\0\0", 4);
    assert_memory_equal(frame + 32, "abc", 3);
    uint32_t checksum = wire_get32(frame + 28);
    wire_put32(frame + 28, 0);
    assert_int_equal(checksum, crc_bit_by_bit(frame, size));
    assert_int_equal(crc_bit_by_bit((const uint8_t *)"123456789", 9), 0xcbf43926);
}

static void an_encoder_tells_the_size_that_it_needs(void **state)
{
    uint8_t frame[34];
    size_t size = 0;
    assert_int_equal(frame_encode(frame, sizeof frame, 1, 1, "abc", 3, &size), -ENOSPC);
    assert_int_equal(size, 35);
    assert_int_equal(frame_encode(NULL, 0, 1, 1, "", WIRE_PAYLOAD_MAX + 1, &size), -EMSGSIZE);
}

static void validation_tells_the_faults_apart(void **state)
{
    static const struct {
        size_t offset;
        enum wire_fault fault;
    } flips[] = {{0, WIRE_BAD_MAGIC},     {4, WIRE_BAD_VERSION},  {8, WIRE_BAD_CHECKSUM},
                 {16, WIRE_BAD_CHECKSUM}, {25, WIRE_TOO_SHORT},   {27, WIRE_TOO_LARGE},
                 {28, WIRE_BAD_CHECKSUM}, {34, WIRE_BAD_CHECKSUM}};
    uint8_t bytes[35];
    size_t size;
    struct frame frame;
    frame_encode(bytes, sizeof bytes, 1, 1, "abc", 3, &size);
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(frame_validate(bytes, cut, &frame), WIRE_TOO_SHORT);
    for (size_t i = 0; i < ARRAY_SIZE(flips); i++) {
        bytes[flips[i].offset] ^= 1;
        assert_int_equal(frame_validate(bytes, size, &frame), flips[i].fault);
        bytes[flips[i].offset] ^= 1;
    }
    assert_int_equal(frame_validate(bytes, size, &frame), WIRE_OK);
    wire_put32(bytes + 24, WIRE_PAYLOAD_MAX);
    assert_int_equal(frame_read_header(bytes, FRAME_HEADER_SIZE, &frame), WIRE_OK);
}

static void decoders_refuse_too_few_bytes(void **state)
{
    uint8_t batch[BATCH_PREFIX + ENTRY_PREFIX + 2] = {1}, answer[RESPONSE_PREFIX + 2];
    entry_put_prefix(batch + BATCH_PREFIX, 77, 5, 2);
    response_put_prefix(answer, WIRE_OK, 2, 2);
    struct batch_cursor cursor;
    struct response response;
    struct service_request request;
    for (uint32_t size = 0; size <= sizeof batch; size++)
        assert_int_equal(batch_decode(&(struct frame){.size = size, .payload = batch}, &cursor),
                         size < sizeof batch ? -EINVAL : 0);
    batch_next(&cursor, &request);
    assert_true(request.function == 77 && request.id == 5 && request.size == 2 && !cursor.left);
    for (uint32_t size = 0; size <= sizeof answer; size++)
        assert_int_equal(
            response_decode(&(struct frame){.size = size, .payload = answer}, &response),
            size < sizeof answer ? -EINVAL : 0);
    for (uint32_t size = 0; size <= REQUEST_PREFIX; size++)
        assert_int_equal(
            request_decode(&(struct frame){WIRE_MALLOC, .size = size, .payload = batch}, &request),
            size < REQUEST_PREFIX ? -EINVAL : 0);
}

static void frames_come_out_the_same_however_the_bytes_arrive(void **state)
{
    static uint8_t bytes[2 * MIB], payload[300 * KIB];
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        size_t size = 0, count = random_below(&seed, 6) + 1;
        for (size_t i = 0, taken; i < count; i++, size += taken) {
            /* Small words, so that some payloads are well-formed batches and responses. */
            for (size_t word = 0; word < 16; word++)
                wire_put32(payload + 4 * word, random_below(&seed, 3) * (word ? 4 : 1));
            size_t length = random_below(&seed, sizeof payload >> random_below(&seed, 15));
            frame_encode(bytes + size, sizeof bytes - size, 6, i, payload, length, &taken);
        }
        size_t step = 1 + random_below(&seed, size);
        assert_int_equal(stream_decode(bytes, size, step), count);
        bytes[random_below(&seed, size)] ^= 1 << random_below(&seed, 8);
        assert_true(stream_decode(bytes, size, step) < count);
    }
}

static void a_key_reads_back_and_a_damaged_one_never_passes_for_it(void **state)
{
    struct key key = {.tenant = "alice"}, back;
    char text[KEY_TEXT_SIZE];
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < KEY_SIZE; i++)
            key.secret[i] = random_next(&seed);
        size_t length = key_format(&key, text);
        assert_true(key_parse(text, &back) == 0 && memcmp(&key, &back, sizeof key) == 0);
        text[random_below(&seed, length - 1)] ^= 1 + random_below(&seed, 255);
        assert_true(key_parse(text, &back) != 0 || memcmp(&key, &back, sizeof key) != 0);
    }
}

static void a_tenants_name_is_never_a_path(void **state)
{
    static const char *const bad[] = {"", ".", "..", "../x", "a/b", "-a", "a b", "a\n"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(key_tenant_is_valid(bad[i]));
    assert_true(key_tenant_is_valid("team_a-1.b"));
}

static void addresses_are_read_or_refused_with_a_reason(void **state)
{
    static const char *const bad[][2] = {
        {"gpu:7450", "unix:PATH,"},     {"unix:", "path is missing"}, {"tcp://gpu", "port is"},
        {"tcp://gpu:65536", "65535"},   {"tcp://gpu:7x", "65535"},    {"tcp://:1", "host"},
        {"tcp://::1:7450", "brackets"}, {"tcp://[::1]", "port is"},   {"rdma://gpu", "port is"},
    };
    struct address address;
    struct wire_error error;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_true(address_parse(bad[i][0], &address, &error) && strstr(error.text, bad[i][1]));
    assert_int_equal(address_parse("tcp://[::1]:7450", &address, &error), 0);
    assert_string_equal(address.host, "::1");
    assert_string_equal(address.port, "7450");

    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[400] = "";
        char *at = stpcpy(text, round % 2 ? "tcp://" : "unix:");
        for (size_t left = random_below(&seed, round % 3 ? 8 : 390); left; left--)
            *at++ = "[]:a19"[random_below(&seed, 6)];
        if (address_parse(text, &address, &error) == 0)
            assert_string_equal(address.text, text);
    }
}

static void seconds_may_have_a_fraction(void **state)
{
    uint32_t value;
    assert_true(session_parse_seconds("1.25", &value) && value == 1250);
    assert_true(session_parse_seconds("30s", &value) && value == 30000);
    static const char *const bad[] = {"", "-1", "1m", "1.2.3", "86401", "99999999999999999999999"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(session_parse_seconds(bad[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_has_the_specified_bytes),
        cmocka_unit_test(an_encoder_tells_the_size_that_it_needs),
        cmocka_unit_test(validation_tells_the_faults_apart),
        cmocka_unit_test(decoders_refuse_too_few_bytes),
        cmocka_unit_test(frames_come_out_the_same_however_the_bytes_arrive),
        cmocka_unit_test(a_key_reads_back_and_a_damaged_one_never_passes_for_it),
        cmocka_unit_test(a_tenants_name_is_never_a_path),
        cmocka_unit_test(addresses_are_read_or_refused_with_a_reason),
        cmocka_unit_test(seconds_may_have_a_fraction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
