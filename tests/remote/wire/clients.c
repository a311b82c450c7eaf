/* The list of a server's clients, and a client's introduction. */
#include <unistd.h>

#include "remote/wire/client_list.h"
#include "support/unit.h"

#define ENTRIES 4
#define IS_TEXT(field) (strnlen(field, sizeof(field)) < sizeof(field))

static struct client_entry sent[ENTRIES];
static uint8_t list[ENTRIES * (sizeof(uint32_t) + sizeof *sent)];

/* Its texts have no end. Returns the size of the list. */
static size_t make_list(uint64_t *seed)
{
    for (size_t i = 0; i < sizeof sent; i++)
        ((uint8_t *)sent)[i] = 1 + random_below(seed, 255);
    uint8_t *end = list;
    for (size_t i = 0; i < ENTRIES; i++) {
        sent[i].holding_count = random_below(seed, CLIENT_HOLDINGS_MAX + 1);
        end = client_list_put(end, &sent[i]);
    }
    return end - list;
}

static void a_list_reads_back_with_an_end_to_each_text(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        struct client_cursor cursor = {list, make_list(&seed)};
        struct client_entry back;
        for (size_t i = 0; i < ENTRIES; i++) {
            assert_true(client_list_next(&cursor, &back));
            assert_memory_equal(&back, &sent[i], offsetof(struct client_entry, tenant));
            assert_true(IS_TEXT(back.tenant) && IS_TEXT(back.address));
            assert_true(IS_TEXT(back.introduction.command));
            for (size_t h = 0; h < back.holding_count; h++) {
                assert_true(IS_TEXT(back.holdings[h].uuid));
                assert_int_equal(back.holdings[h].memory, sent[i].holdings[h].memory);
            }
        }
        assert_true(!client_list_next(&cursor, &back) && !cursor.left);
    }
}

static void a_cut_or_damaged_list_is_never_read_past_its_end(void **state)
{
    uint64_t seed = 2;
    for (int round = 0; round < 500; round++) {
        size_t size = 1 + random_below(&seed, make_list(&seed) - 1), count = 0;
        /* Among them are the first entry's size and its number of holdings. */
        if (round % 2)
            list[random_below(&seed, 36)] ^= 1 << random_below(&seed, 8);
        uint8_t *exact = malloc(size);
        assert_non_null(exact);
        struct client_cursor cursor = {memcpy(exact, list, size), size};
        for (struct client_entry back; client_list_next(&cursor, &back); count++)
            assert_true(back.holding_count <= CLIENT_HOLDINGS_MAX);
        assert_true(count < ENTRIES && cursor.left <= size);
        assert_true(cursor.next + cursor.left == exact + size);
        free(exact);
    }
}

static void a_reader_skips_what_a_newer_server_adds_to_an_entry(void **state)
{
    struct client_entry back;
    uint8_t *end = client_list_put(list, &(struct client_entry){.number = 1});
    wire_put32(list, wire_get32(list) + 5);
    end = client_list_put(end + 5, &(struct client_entry){.number = 2});
    struct client_cursor cursor = {list, end - list};
    assert_true(client_list_next(&cursor, &back) && back.number == 1);
    assert_true(client_list_next(&cursor, &back) && back.number == 2 && !cursor.left);
}

static void an_introduction_of_any_length_decodes(void **state)
{
    struct introduction own, back;
    memset(list, 'x', sizeof list);
    for (size_t size = 0; size < 2 * sizeof back; size++) {
        size_t start = offsetof(struct introduction, command);
        introduction_decode(&back, list, size);
        assert_int_equal(strlen(back.command),
                         min_u64(max_u64(size, start) - start, INTRODUCTION_COMMAND_SIZE - 1));
    }
    introduction_make(&own, INTRODUCTION_MONITOR);
    introduction_decode(&back, &own, sizeof own);
    assert_true(back.pid == (uint32_t)getpid() && back.flags == INTRODUCTION_MONITOR);
    assert_non_null(strstr(back.command, "wire_clients"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_reads_back_with_an_end_to_each_text),
        cmocka_unit_test(a_cut_or_damaged_list_is_never_read_past_its_end),
        cmocka_unit_test(a_reader_skips_what_a_newer_server_adds_to_an_entry),
        cmocka_unit_test(an_introduction_of_any_length_decodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
