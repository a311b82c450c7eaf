#include "remote/calls/roles.h"
#include "remote/worker/library/trusting.h"
#include "remote/worker/stand_in.h"
#include "support/unit.h"

static uint8_t *put(uint8_t *at, uint64_t word, size_t size)
{
    return mempcpy(at, &word, size);
}

static uint64_t some_handle(uint64_t *seed)
{
    return random_below(seed, 16) ? TRUSTING_FIRST_HANDLE + random_below(seed, TRUSTING_HANDLES)
                                  : random_below(seed, 2) * STAND_IN_FIRST_HANDLE;
}

static uint64_t some_address(uint64_t *seed)
{
    return random_below(seed, 2) ? STAND_IN_MEMORY + random_below(seed, 2048) : (uint64_t)seed;
}

static uint8_t *put_pointer(uint8_t *at, const struct table_row *row, unsigned index,
                            struct table_role role, uint64_t *seed)
{
    at = put(at, role.name, 1);
    if (role.name == ROLE_DEVICE)
        return put(at, some_address(seed), 8);
    if (role.name == ROLE_STRING)
        return put(put(at, 3, 4), random_next(seed), 3);
    if (role.name >= ROLE_UNUSED)
        return at;
    at = put(at, role.count, 8);
    if (role_sends_bytes(row, role)) {
        size_t size = role_size(row->parameters[index], role);
        return (uint8_t *)memset(at, random_below(seed, 2) ? 0x5a : 1, size) + size;
    }
    for (int64_t i = 0; i < role.count && !role_is_result(role) && role.name != ROLE_SCRATCH; i++) {
        bool is_scalar = role.name == ROLE_ADDRESSES_OR_SCALARS && random_below(seed, 2);
        if (role.name == ROLE_ADDRESSES_OR_SCALARS)
            at = put(at, is_scalar, 1);
        at = put(at, role.name >= ROLE_HANDLES ? some_handle(seed) : some_address(seed), 8);
        if (is_scalar)
            at = put(at, 0, 8);
    }
    return at;
}

/* As a client would write it, but with handles, addresses and notes that are only guessed. */
static uint8_t *put_call(uint8_t *at, const struct table_row *row, uint64_t *seed)
{
    struct table_notes guessed = {.values = {(int64_t)random_below(seed, 2)}}, *notes = &guessed;
    uint64_t values[TABLE_PARAMETERS_MAX][2] = {0};
    void *views[TABLE_PARAMETERS_MAX];
    for (unsigned i = 0; i < row->count; i++) {
        unsigned index = row->order[i];
        struct table_parameter parameter = row->parameters[index];
        values[index][0] = random_below(seed, 3);
        views[index] = parameter.form == FORM_VALUE ? values[index] : (void *)&notes;
        if (parameter.form == FORM_VALUE)
            at = mempcpy(at, values[index], parameter.size);
        else if (parameter.form == FORM_POINTER)
            at = put_pointer(at, row, index, row->role(index, views), seed);
        else
            at = put(at, parameter.form >= FORM_HANDLE ? some_handle(seed) : 0, 8);
    }
    return at;
}

static void no_call_gives_a_library_a_pointer_or_a_handle_of_the_clients_choice(void **state)
{
    const struct table_module *module = trusting_module();
    uint64_t seed = 17, reached = 0;
    for (int round = 0; round < 300; round++) {
        uint8_t script[8192], *at = script;
        while (at + 256 < script + sizeof script) {
            size_t row = random_below(&seed, module->count);
            uint8_t *body = at + 2, *end = put_call(body, module->entries[row].row, &seed);
            if (end > body && random_below(&seed, 4) == 0)
                body[random_below(&seed, end - body)] = random_next(&seed);
            put(at, row | (random_below(&seed, 8) == 0) << 7 | (end - body) << 8, 2);
            at = end;
        }
        reached |= trusting_run(script, at - script);
    }
    assert_int_equal(reached, (UINT64_C(1) << module->count) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_gives_a_library_a_pointer_or_a_handle_of_the_clients_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
