#include "remote/wire/frame.h"
#include "remote/wire/toy.h"
#include "support/unit.h"

static uint8_t pattern[TOY_DATA_SIZE], scratch[TOY_DATA_SIZE];

static const uint8_t *toy_pattern(size_t size)
{
    static size_t filled;
    if (filled < size) {
        toy_fill(pattern + filled, filled, size - filled);
        filled = size;
    }
    return pattern;
}

struct session *toy_open(struct session_options options)
{
    struct session *session = NULL;
    struct wire_error error;
    if (session_open(&options, &session, &error))
        fail_msg("%s", error.text);
    return session;
}

uint32_t toy_ask(struct session *session, uint32_t function)
{
    struct session_call call = {.function = function};
    if (session_call(session, &call))
        fail_msg("%d: %s", call.status, session_failure(session));
    return call.result;
}

void toy_echo(struct session *session, size_t size)
{
    memset(scratch, 0, size);
    struct session_call call = {TOY_ECHO, .bulk = toy_pattern(size), .bulk_size = size,
                                .reply = scratch, .reply_capacity = size};
    assert_int_equal(session_call(session, &call), 0);
    assert_true(call.reply_size == size && memcmp(scratch, toy_pattern(size), size) == 0);
}

void toy_download(struct session *session, uint64_t size)
{
    memset(scratch, 0, size);
    struct session_call call = {TOY_DOWNLOAD, &size, sizeof size, .sink = scratch,
                                .sink_capacity = size};
    assert_int_equal(session_call(session, &call), 0);
    assert_true(call.sink_size == size && memcmp(scratch, toy_pattern(size), size) == 0);
}

uint32_t toy_upload(struct session *session, uint32_t crc, size_t size)
{
    memcpy(scratch, toy_pattern(size), size);
    for (size_t done = 0; done < size; done += WIRE_PIECE) {
        size_t piece = min_u64(size - done, WIRE_PIECE);
        assert_int_equal(session_queue_bulk(session, TOY_FOLD, NULL, 0, scratch + done, piece), 0);
    }
    assert_int_equal(session_settle(session), 0);
    memset(scratch, 0, size);
    return frame_crc(crc, pattern, size);
}

uint32_t toy_queue_some(struct session *session, uint32_t crc, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(session_queue(session, TOY_FOLD, &i, sizeof i), 0);
        crc = frame_crc(crc, &i, sizeof i);
    }
    return crc;
}
