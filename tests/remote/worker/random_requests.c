#include "remote/worker/rig.h"
#include "remote/worker/stand_in.h"
#include "support/unit.h"

#define PARAMS_MAX 192
#ifdef KERF_SANITIZED
#define TRIES 250
#else
#define TRIES 1000
#endif

/* Mostly values that mean something, so that requests get past their first check. */
static size_t put_word(uint8_t *at, uint64_t *seed)
{
    const uint64_t words[] = {
        0,
        0,
        1,
        random_below(seed, 32),
        STAND_IN_FIRST_HANDLE + random_below(seed, KIND_COUNT + 4),
        STAND_IN_FIRST_HANDLE + random_below(seed, KIND_COUNT + 4),
        STAND_IN_MEMORY,
        STAND_IN_OTHER_MEMORY + random_below(seed, 2 * STAND_IN_MEMORY_SIZE),
        UINT64_C(1) << random_below(seed, 64),
        -random_below(seed, 1024),
    };
    wire_put64(at, words[random_below(seed, ARRAY_SIZE(words))]);
    return 8;
}

struct request {
    uint16_t function, size;
    uint8_t params[PARAMS_MAX + 8];
};

static int run(const struct request *request)
{
    return stand_in_run((const uint8_t *)request, 4 + request->size);
}

/* Changes one word at a time, keeping what runs. Returns whether anything did. */
static bool explore(uint32_t function, uint64_t *seed)
{
    struct request best = {.function = function};
    bool ran = false;
    for (int try = 0; try < TRIES; try++) {
        struct request next = best;
        /* What is refused for a handle or an address is often one word from running. */
        if (!ran && try % 64 == 0)
            best = next = (struct request){.function = function};
        if (!next.size)
            next.size = 8 + 4 * random_below(seed, PARAMS_MAX / 4 >> random_below(seed, 4)) +
                        (random_below(seed, 8) == 0);
        next.size = min_u64(next.size, PARAMS_MAX);
        put_word(next.params + 8 + 4 * random_below(seed, next.size / 4 - 1), seed);
        int outcome = run(&next);
        if (outcome == CUDA_SUCCESS || (!ran && outcome > 0 && random_below(seed, 2)))
            best = next;
        ran |= outcome == CUDA_SUCCESS;
    }
    return ran;
}

static void no_request_reaches_the_driver_with_what_the_client_does_not_own(void **state)
{
    uint64_t seed = 4;
    int served = 0, ran = 0;
    for (uint32_t function = 1; function < ID_END; function++) {
        if (function <= WIRE_SYNC || serve_functions[function]) {
            served++;
            ran += explore(function, &seed);
        }
    }
    print_message("%d of %d functions ran\n", ran, served);
    assert_true(ran > served / 4);
}

static int move_map(uint32_t has_address, CUdeviceptr address)
{
    size_t start = 8 + sizeof(struct tensor_map);
    struct request request = {.function = ID_remote_move_tensor_map, .size = start + 12};
    wire_put32(request.params + start, has_address);
    wire_put64(request.params + start + 4, address);
    return run(&request);
}

static void a_tensor_map_gets_only_the_clients_address_or_null(void **state)
{
    assert_int_equal(move_map(1, STAND_IN_MEMORY), CUDA_SUCCESS);
    assert_int_equal(move_map(1, STAND_IN_MEMORY - 1), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(move_map(0, STAND_IN_MEMORY - 1), CUDA_SUCCESS);
}

static void long_runs_of_requests_keep_the_tables_sound(void **state)
{
    static const uint16_t functions[] = {
        WIRE_FREE,
        ID_cuMemAlloc_v2,
        ID_cuMemFreeAsync,
        ID_cuCtxDestroy_v2,
        ID_cuStreamDestroy_v2,
        ID_cuKernelGetFunction,
        ID_cuLibraryUnload,
        ID_cuGraphAddEmptyNode,
        ID_cuGraphDestroy,
        ID_cuStreamEndCapture,
        ID_cuEventRecord,
        ID_remote_describe,
        ID_cuGraphLaunch,
    };
    uint64_t seed = 9;
    for (int round = 0; round < 200; round++) {
        uint8_t script[8192], *at = script;
        while (at + 64 < script + sizeof script) {
            size_t words = 1 + random_below(&seed, 3);
            uint32_t function = functions[random_below(&seed, ARRAY_SIZE(functions))];
            wire_put32(at, function | random_below(&seed, 2) << 15 | (words + 1) * 8 << 16);
            wire_put64(at + 4, random_below(&seed, 2) * STAND_IN_FIRST_HANDLE);
            for (at += 12; words; words--)
                at += put_word(at, &seed);
        }
        stand_in_run(script, at - script);
        size_t counted = 0;
        for (size_t kind = 0; kind < KIND_COUNT; kind++)
            counted += worker.objects.counts[kind];
        assert_int_equal(counted, worker.objects.by_id.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_request_reaches_the_driver_with_what_the_client_does_not_own),
        cmocka_unit_test(a_tensor_map_gets_only_the_clients_address_or_null),
        cmocka_unit_test(long_runs_of_requests_keep_the_tables_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
