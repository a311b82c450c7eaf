/* What the worker refuses, over the software device. */
#include "base/clock.h"
#include "cuda/image/fatbin.h"
#include "remote/calls/kernel.h"
#include "remote/worker/job.h"
#include "remote/worker/rig.h"
#include "support/unit.h"

#define ASSERT_FAILS(call, error) assert_int_equal(call, CUDA_ERROR_##error)

static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry k(.param .u64 a, .param .u64 b) { ret; }\n";
static uint64_t last_handle = HANDLE_FIRST_CHOSEN;

static void copies_stay_inside_the_clients_allocations(void **state)
{
    char own[8] = "secret";
    CUdeviceptr memory = rig_malloc(100);
    assert_int_equal(rig_memcpy(memory + 99, 0, 1, WIRE_TO_DEVICE), CUDA_SUCCESS);
    assert_int_equal(rig_memcpy(0, memory, 100, WIRE_TO_HOST), CUDA_SUCCESS);
    assert_int_equal(rig_answer.size, 100);
    ASSERT_FAILS(rig_memcpy(memory + 99, 0, 2, WIRE_TO_DEVICE), INVALID_VALUE);
    ASSERT_FAILS(rig_memcpy(memory, memory + 1, UINT64_MAX, WIRE_ON_DEVICE), INVALID_VALUE);
    ASSERT_FAILS(rig_memcpy(memory, memory, 1, 0), INVALID_VALUE);
    ASSERT_FAILS(rig_memcpy(0, (uint64_t)own, 8, WIRE_TO_HOST), INVALID_VALUE);
    assert_int_equal(rig_answer.size, 0);
    ASSERT_FAILS(rig_memcpy((uint64_t)own, 0, 8, WIRE_TO_DEVICE), INVALID_VALUE);
    assert_string_equal(own, "secret");
    ASSERT_FAILS(RIG_ASK(WIRE_FREE, memory + 8), INVALID_VALUE);
    assert_int_equal(RIG_ASK(WIRE_FREE, memory), CUDA_SUCCESS);
    ASSERT_FAILS(rig_memcpy(0, memory, 1, WIRE_TO_HOST), INVALID_VALUE);
}

static void memory_that_the_driver_knows_but_the_client_does_not_own_is_refused(void **state)
{
    CUdeviceptr own = rig_malloc(8), other;
    assert_int_equal(driver.cuMemAlloc_v2(&other, 8), CUDA_SUCCESS);
    ASSERT_FAILS(rig_memcpy(own, other, 8, WIRE_ON_DEVICE), INVALID_VALUE);
    ASSERT_FAILS(RIG_ASK(WIRE_FREE, other), INVALID_VALUE);
}

static CUresult read_box(CUdeviceptr address, struct extent extent, uint64_t y, uint64_t pitch)
{
    return RIG_ASK(ID_remote_read, CONTEXT_DEFAULT, 0, extent.width, extent.height, extent.depth, 0,
                   0, y, 0, pitch, extent.height, address);
}

static void a_box_cannot_reach_outside_by_overflowing(void **state)
{
    CUdeviceptr memory = rig_malloc(1024);
    assert_int_equal(read_box(memory, (struct extent){16, 4, 4}, 0, 64), CUDA_SUCCESS);
    ASSERT_FAILS(read_box(memory, (struct extent){16, 4, 5}, 0, 64), INVALID_VALUE);
    ASSERT_FAILS(read_box(memory, (struct extent){16, 3, 1}, 0, UINT64_C(1) << 63), INVALID_VALUE);
    ASSERT_FAILS(read_box(memory, (struct extent){16, 1, 1}, UINT64_C(1) << 58, 64), INVALID_VALUE);
    /* Rows on top of each other would make a short range an endless answer. */
    ASSERT_FAILS(read_box(memory, (struct extent){16, GIB, 1}, 0, 0), INVALID_VALUE);
}

static uint64_t make(uint32_t function)
{
    uint64_t params[] = {CONTEXT_DEFAULT, ++last_handle, 0};
    assert_int_equal(rig_send(function, true, params, 20), CUDA_SUCCESS);
    return last_handle;
}

static void a_handle_works_only_as_its_own_kind_and_while_it_lives(void **state)
{
    uint64_t stream = make(ID_cuStreamCreate), event = make(ID_cuEventCreate);
    uint64_t raw = objects_get(&worker.objects, stream)->value;
    assert_int_equal(RIG_ASK(ID_cuEventRecord, CONTEXT_DEFAULT, event, stream), CUDA_SUCCESS);
    ASSERT_FAILS(RIG_ASK(ID_cuEventRecord, CONTEXT_DEFAULT, stream, event), INVALID_HANDLE);
    ASSERT_FAILS(RIG_ASK(ID_cuEventRecord, CONTEXT_DEFAULT, event, raw), INVALID_HANDLE);
    ASSERT_FAILS(RIG_ASK(ID_cuEventRecord, stream, event, stream), INVALID_CONTEXT);
    ASSERT_FAILS(rig_send(ID_cuEventCreate, true, (uint64_t[]){0, stream, 0}, 20), INVALID_HANDLE);
    assert_int_equal(RIG_ASK(ID_cuStreamDestroy_v2, CONTEXT_DEFAULT, stream), CUDA_SUCCESS);
    ASSERT_FAILS(RIG_ASK(ID_cuStreamSynchronize, CONTEXT_DEFAULT, stream), INVALID_HANDLE);
}

static CUresult load(const void *image, uint32_t size, const struct jit_option *option)
{
    uint8_t params[512];
    size_t at = option ? 28 : 20;
    wire_put64(params, CONTEXT_DEFAULT);
    wire_put64(params + 8, ++last_handle);
    wire_put32(params + 16, option != NULL);
    if (option)
        memcpy(params + 20, option, sizeof *option);
    wire_put32(params + at, size);
    memcpy(params + at + 4, image, size);
    return rig_send(ID_remote_load_module, true, params, at + 4 + size);
}

static void no_image_or_option_can_carry_a_host_pointer(void **state)
{
    struct {
        uint32_t magic;
        char rest[28];
    } wrapper = {FATBIN_WRAPPER_MAGIC, "1234pointer! .version 8.0"};
    struct fatbin_header overlong = {FATBIN_MAGIC, 1, sizeof overlong, GIB};
    ASSERT_FAILS(load(&wrapper, sizeof wrapper, NULL), INVALID_IMAGE);
    ASSERT_FAILS(load(&overlong, sizeof overlong, NULL), INVALID_IMAGE);
    ASSERT_FAILS(load("", 0, NULL), INVALID_IMAGE);
    ASSERT_FAILS(load(ptx, sizeof ptx, &(struct jit_option){CU_JIT_INFO_LOG_BUFFER, 4096}),
                 INVALID_VALUE);
    assert_int_equal(load(ptx, strlen(ptx), &(struct jit_option){CU_JIT_MAX_REGISTERS, 32}),
                     CUDA_SUCCESS);
}

/* As docs/protocol-calls.md lays it out, up to the arguments. */
struct __attribute__((packed)) plain_launch {
    uint64_t context, function, stream;
    uint32_t grid[3], block[3], shared;
    uint32_t form, attribute_count, size;
};

static void a_queued_launch_that_fails_is_reported_by_the_next_wait_alone(void **state)
{
    assert_int_equal(load(ptx, sizeof ptx, NULL), CUDA_SUCCESS);
    uint64_t module = last_handle, function = ++last_handle;
    uint64_t find[] = {CONTEXT_DEFAULT, function, module, 1 | (uint64_t)'k' << 32};
    assert_int_equal(rig_send(ID_cuModuleGetFunction, true, find, 29), CUDA_SUCCESS);
    const struct {
        uint32_t threads, size;
        CUresult result;
    } cases[] = {{1, 16, CUDA_SUCCESS},
                 {4096, 16, CUDA_ERROR_INVALID_VALUE},
                 {1, 8, CUDA_ERROR_INVALID_VALUE},
                 {1, 16, CUDA_SUCCESS}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct plain_launch launch[2] = {{worker.primaries[0].id,
                                          function,
                                          0,
                                          {1, 1, 1},
                                          {cases[i].threads, 1, 1},
                                          .size = cases[i].size}};
        rig_send(WIRE_LAUNCH, false, launch, sizeof *launch + cases[i].size);
        assert_int_equal(rig_answer.count, 0);
        assert_int_equal(rig_send(WIRE_SYNC, true, "", 0), cases[i].result);
    }
}

static void a_request_of_the_wrong_length_or_number_is_a_protocol_fault(void **state)
{
    RIG_ASK(ID_cuStreamSynchronize, CONTEXT_DEFAULT);
    assert_int_equal(rig_answer.fault, WIRE_MALFORMED);
    RIG_ASK(ID_cuStreamSynchronize, CONTEXT_DEFAULT, 0, 0);
    assert_int_equal(rig_answer.fault, WIRE_MALFORMED);
    RIG_ASK(UINT32_MAX, CONTEXT_DEFAULT);
    assert_int_equal(rig_answer.fault, WIRE_UNKNOWN);
    /* A list longer than any message is refused before anything is allocated. */
    ASSERT_FAILS(RIG_ASK(ID_remote_device_attributes, CONTEXT_DEFAULT, UINT64_C(0xffffffff) << 32),
                 INVALID_VALUE);
}

static void handles_are_refused_past_the_limit(void **state)
{
    size_t *allocations = &worker.objects.counts[KIND_MEMORY];
    /* As if that many more of the objects were handles, which spares making them. */
    *allocations -= WORKER_HANDLES_MAX;
    ASSERT_FAILS(rig_send(ID_cuEventCreate, true, (uint64_t[]){0, ++last_handle, 0}, 20),
                 OUT_OF_MEMORY);
    *allocations += WORKER_HANDLES_MAX;
    make(ID_cuEventCreate);
}

static void *destroy_last_event(void *result)
{
    *(_Atomic CUresult *)result = RIG_ASK(ID_cuEventDestroy_v2, CONTEXT_DEFAULT, last_handle);
    return NULL;
}

static void nothing_that_a_waiting_request_names_ends_under_it(void **state)
{
    uint64_t events[40];
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        events[i] = make(ID_cuEventCreate);
    struct job job;
    job_begin_basic(&job,
                    &(struct service_request){.params = (void *)events, .size = sizeof events}, 0);
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        codec_handle(&job.codec, KIND_EVENT, &(CUevent){0}, 0);
    assert_true(job_ready(&job));
    job_pause(&job);

    pthread_t thread;
    _Atomic CUresult destroyed = CUDA_ERROR_NOT_READY;
    assert_int_equal(pthread_create(&thread, NULL, destroy_last_event, (void *)&destroyed), 0);
    clock_sleep_until(clock_now_ns() + 100 * NS_PER_MS);
    assert_int_equal(destroyed, CUDA_ERROR_NOT_READY);
    job_resume(&job);
    job_end(&job);
    pthread_join(thread, NULL);
    assert_int_equal(destroyed, CUDA_SUCCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_stay_inside_the_clients_allocations),
        cmocka_unit_test(memory_that_the_driver_knows_but_the_client_does_not_own_is_refused),
        cmocka_unit_test(a_box_cannot_reach_outside_by_overflowing),
        cmocka_unit_test(a_handle_works_only_as_its_own_kind_and_while_it_lives),
        cmocka_unit_test(no_image_or_option_can_carry_a_host_pointer),
        cmocka_unit_test(a_queued_launch_that_fails_is_reported_by_the_next_wait_alone),
        cmocka_unit_test(a_request_of_the_wrong_length_or_number_is_a_protocol_fault),
        cmocka_unit_test(handles_are_refused_past_the_limit),
        cmocka_unit_test(nothing_that_a_waiting_request_names_ends_under_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
