/*
 * Two clients of one server, which talk over the socket PEER. The groups go in pairs: lender and
 * borrower; leaver and heir, whose tenant has 64 MiB; keeper and stranger, of two tenants. A leaver
 * ends with its process, so there is a pair for each way to leave.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "remote/client/scenario.h"
#include "remote/wire/transport/transport.h"

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define LARGE (40 * MIB)
#define PIECE (2 * MIB)
#define SMALL_COUNT 16
#define WORKER_IN_HANDLE 8

struct handles {
    CUipcMemHandle memory;
    CUipcEventHandle event;
    CUmemPoolPtrExportData pooled;
};

static int peer(void)
{
    const char *text = getenv("PEER");
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static void meet(void)
{
    char token = 0;
    assert_int_equal(write(peer(), &token, 1), 1);
    assert_int_equal(read(peer(), &token, 1), 1);
}

static void give(const void *bytes, size_t size, int fd)
{
    assert_int_equal(socket_send_fd(peer(), bytes, size, fd), size);
}

static void *take(void *bytes, size_t size)
{
    int fd;
    poll(&(struct pollfd){peer(), POLLIN, 0}, 1, -1);
    assert_int_equal(socket_receive_fd(peer(), bytes, size, &fd), size);
    return (void *)(intptr_t)fd;
}

static CUdeviceptr map_anywhere(CUmemGenericAllocationHandle allocation)
{
    CUdeviceptr address;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemAddressReserve(&address, PIECE, 0, 0, 0));
    OK(cuMemMap(address, PIECE, 0, allocation, 0));
    OK(cuMemSetAccess(address, PIECE, &access, 1));
    return address;
}

struct lent {
    CUdeviceptr plain, mapped, pooled;
    CUevent event;
};

/* Each kind of memory starts with a 5. */
static struct lent lend(void)
{
    CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAllocationProp physical = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_DESCRIPTOR,
                                    .location = device};
    CUmemPoolProps pooled = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_DESCRIPTOR, .location = device};
    struct lent lent = {.plain = device_numbers(PIECE / 4, 5)};
    struct handles handles, again;
    CUmemGenericAllocationHandle allocation;
    CUmemoryPool pool;
    int files[2];
    OK(cuEventCreate(&lent.event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&handles.event, lent.event));
    OK(cuIpcGetMemHandle(&handles.memory, lent.plain));
    OK(cuIpcGetMemHandle(&again.memory, lent.plain + 64));
    assert_memory_equal(&handles.memory, &again.memory, sizeof again.memory);
    FAILS(cuIpcOpenMemHandle(&lent.mapped, handles.memory, 0), INVALID_CONTEXT);
    FAILS(cuIpcCloseMemHandle(lent.plain), INVALID_VALUE);

    OK(cuMemCreate(&allocation, PIECE, &physical, 0));
    OK(cuMemsetD32(lent.mapped = map_anywhere(allocation), 5, 1));
    OK(cuMemExportToShareableHandle(&files[0], allocation, BY_DESCRIPTOR, 0));
    OK(cuMemPoolCreate(&pool, &pooled));
    OK(cuMemPoolExportToShareableHandle(&files[1], pool, BY_DESCRIPTOR, 0));
    OK(cuMemAllocFromPoolAsync(&lent.pooled, 4, pool, NULL));
    OK(cuMemsetD32(lent.pooled, 5, 1));
    OK(cuMemPoolExportPointer(&handles.pooled, lent.pooled));
    FAILS(cuIpcGetMemHandle(&again.memory, lent.pooled), INVALID_VALUE);
    OK(cuCtxSynchronize());
    for (int i = 0; i < 2; i++) {
        give(&handles, sizeof handles, files[i]);
        close(files[i]);
    }
    return lent;
}

static void what_is_lent_shows_the_other_clients_writes(void **state)
{
    struct lent lent = lend();
    sem_t gate;
    close_gate(NULL, &gate);
    OK(launch_add(lent.plain, 1, 10, NULL));
    OK(cuEventRecord(lent.event, NULL));
    meet();
    meet();
    sem_post(&gate);
    meet();
    assert_int_equal(first_number(lent.plain), 16);
    assert_int_equal(first_number(lent.mapped), 7);
    assert_int_equal(first_number(lent.pooled), 8);
    OK(cuMemFree(lent.plain));
    meet();
    meet();
}

static void refuse_damaged(const struct handles *handles)
{
    CUdeviceptr address;
    CUipcMemHandle other;
    for (size_t byte = 0; byte < sizeof other; byte++) {
        other = handles->memory;
        other.reserved[byte] ^= 0x40;
        assert_int_not_equal(cuIpcOpenMemHandle(&address, other, 0), CUDA_SUCCESS);
    }
    memcpy(&other, &handles->event, sizeof other);
    FAILS(cuIpcOpenMemHandle(&address, other, 0), INVALID_HANDLE);
}

static void what_is_borrowed_is_the_same_memory_and_event(void **state)
{
    struct handles handles;
    void *allocation_file = take(&handles, sizeof handles);
    void *pool_file = take(&handles, sizeof handles);
    CUdeviceptr plain, again, pooled;
    CUevent event;
    size_t size;
    meet();
    refuse_damaged(&handles);
    OK(cuIpcOpenMemHandle(&plain, handles.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&again, handles.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuMemGetAddressRange(NULL, &size, plain));
    assert_true(again == plain && size == PIECE);
    FAILS(cuMemFree(plain), INVALID_VALUE);
    OK(cuIpcCloseMemHandle(again));
    FAILS(cuMemsetD8(plain + PIECE - 1, 0, 2), INVALID_VALUE);

    OK(cuIpcOpenEventHandle(&event, handles.event));
    FAILS(cuEventQuery(event), NOT_READY);
    meet();
    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(launch_add(plain, 1, 1, NULL));
    assert_int_equal(first_number(plain), 16);
    OK(cuIpcCloseMemHandle(plain));
    FAILS(cuMemsetD8(plain, 0, 1), INVALID_VALUE);

    CUmemGenericAllocationHandle allocation;
    CUmemoryPool pool;
    FAILS(cuMemImportFromShareableHandle(&allocation, pool_file, BY_DESCRIPTOR), INVALID_VALUE);
    OK(cuMemImportFromShareableHandle(&allocation, allocation_file, BY_DESCRIPTOR));
    OK(launch_add(map_anywhere(allocation), 1, 2, NULL));
    OK(cuMemPoolImportFromShareableHandle(&pool, pool_file, BY_DESCRIPTOR, 0));
    OK(cuMemPoolImportPointer(&pooled, pool, &handles.pooled));
    OK(launch_add(pooled, 1, 3, NULL));
    OK(cuMemFreeAsync(pooled, NULL));
    OK(cuCtxSynchronize());
    meet();
    meet();
    FAILS(cuIpcOpenMemHandle(&plain, handles.memory, 0), INVALID_HANDLE);
    meet();
}

static CUdeviceptr lend_large(void)
{
    CUdeviceptr large = device_numbers(LARGE / 4, 5);
    CUipcMemHandle handle;
    OK(cuIpcGetMemHandle(&handle, large));
    give(&handle, sizeof handle, -1);
    meet();
    return large;
}

static void one_is_freed_and_one_left_behind_while_they_are_open(void **state)
{
    OK(cuMemFree(lend_large()));
    meet();
    meet();
    lend_large();
    CUevent event;
    CUipcEventHandle handle;
    sem_t gate;
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&handle, event));
    close_gate(NULL, &gate);
    OK(cuEventRecord(event, NULL));
    give(&handle, sizeof handle, -1);
    meet();
    _exit(0);
}

static pid_t other_worker;

static CUdeviceptr borrow_large(void)
{
    CUdeviceptr large;
    CUipcMemHandle handle;
    take(&handle, sizeof handle);
    OK(cuIpcOpenMemHandle(&large, handle, 0));
    memcpy(&other_worker, handle.reserved + WORKER_IN_HANDLE, sizeof other_worker);
    meet();
    return large;
}

static void await_use(size_t least, size_t most)
{
    uint64_t deadline = clock_now_ns() + 60 * NS_PER_S;
    for (size_t available, total;; usleep(1000)) {
        OK(cuMemGetInfo(&available, &total));
        if (clock_now_ns() > deadline)
            assert_in_range(total - available, least, most);
        if (total - available >= least && total - available <= most)
            return;
    }
}

static void pay_until_closed(CUdeviceptr large)
{
    await_use(LARGE, LARGE + 4 * PIECE);
    FAILS(cuMemAlloc(&(CUdeviceptr){0}, LARGE), OUT_OF_MEMORY);
    OK(cuIpcCloseMemHandle(large));
    await_use(0, 4 * PIECE);
}

static void memory_that_outlives_its_owner_stays_under_the_quota(void **state)
{
    CUdeviceptr large = borrow_large();
    meet();
    pay_until_closed(large);
    meet();
    large = borrow_large();
    CUevent event;
    CUipcEventHandle handle;
    take(&handle, sizeof handle);
    OK(cuIpcOpenEventHandle(&event, handle));
    meet();
    /* Only the end of the other worker ends this wait. */
    OK(cuEventSynchronize(event));
    OK(cuEventDestroy(event));
    assert_int_equal(first_number(large), 5);
    pay_until_closed(large);
}

static void memory_is_freed_before_its_owner_ends(void **state)
{
    OK(cuMemFree(lend_large()));
    meet();
    _exit(0);
}

static void await_the_other_workers_end(void)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d", other_worker);
    while (access(text, F_OK) == 0)
        usleep(1000);
    /* A wrong answer needs a moment to show. */
    usleep(200000);
}

static void freed_memory_still_counts_after_its_owner_has_ended(void **state)
{
    CUdeviceptr large = borrow_large();
    meet();
    await_the_other_workers_end();
    pay_until_closed(large);
}

static void pooled_memory_is_lent_and_its_pool_destroyed(void **state)
{
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_DESCRIPTOR,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemPoolPtrExportData handle;
    CUmemoryPool pool;
    CUdeviceptr large;
    int file;
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemPoolExportToShareableHandle(&file, pool, BY_DESCRIPTOR, 0));
    OK(cuMemAllocFromPoolAsync(&large, LARGE, pool, NULL));
    OK(cuMemPoolExportPointer(&handle, large));
    give(&handle, sizeof handle, file);
    meet();
    OK(cuMemFree(large));
    OK(cuMemPoolDestroy(pool));
    _exit(0);
}

static void imported_memory_counts_until_a_stream_reaches_its_free(void **state)
{
    CUmemPoolPtrExportData handle;
    void *file = take(&handle, sizeof handle);
    CUmemoryPool pool;
    CUdeviceptr large;
    CUstream stream = new_stream();
    sem_t gate;
    memcpy(&other_worker, handle.reserved + WORKER_IN_HANDLE, sizeof other_worker);
    OK(cuMemPoolImportFromShareableHandle(&pool, file, BY_DESCRIPTOR, 0));
    OK(cuMemPoolImportPointer(&large, pool, &handle));
    close_gate(stream, &gate);
    OK(launch_add(large, 1, 1, stream));
    OK(cuMemFreeAsync(large, stream));
    FAILS(cuStreamQuery(stream), NOT_READY);
    meet();
    await_the_other_workers_end();
    await_use(LARGE, LARGE + 4 * PIECE);
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    await_use(0, 4 * PIECE);
}

static void only_an_event_is_lent_by_a_client_with_memory(void **state)
{
    CUevent event;
    CUipcEventHandle handle;
    device_numbers(LARGE / 4, 5);
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&handle, event));
    give(&handle, sizeof handle, -1);
    meet();
    _exit(0);
}

static void the_memory_that_an_open_event_keeps_counts(void **state)
{
    CUevent event;
    CUipcEventHandle handle;
    take(&handle, sizeof handle);
    memcpy(&other_worker, handle.reserved + WORKER_IN_HANDLE, sizeof other_worker);
    OK(cuIpcOpenEventHandle(&event, handle));
    meet();
    await_the_other_workers_end();
    await_use(LARGE, LARGE + 4 * PIECE);
    OK(cuEventDestroy(event));
    await_use(0, 4 * PIECE);
}

static void an_event_that_a_green_context_has_left_counts_until_the_primary_one_ends(void **state)
{
    CUipcEventHandle handle;
    CUdevResource all;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext primary, converted;
    take(&handle, sizeof handle);
    memcpy(&other_worker, handle.reserved + WORKER_IN_HANDLE, sizeof other_worker);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&description, &all, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&converted, green));
    OK(cuCtxPushCurrent(converted));
    OK(cuIpcOpenEventHandle(&(CUevent){0}, handle));
    OK(cuCtxPopCurrent(NULL));
    OK(cuGreenCtxDestroy(green));
    meet();
    await_the_other_workers_end();
    /* On the strict device a second context takes memory too, but less than this. */
    await_use(LARGE, 2 * LARGE);
    OK(cuDevicePrimaryCtxRelease(0));
    await_use(0, 4 * PIECE);
}

static void small_allocations_are_lent_and_freed(void **state)
{
    CUdeviceptr small[SMALL_COUNT];
    CUipcMemHandle handles[SMALL_COUNT];
    for (unsigned i = 0; i < SMALL_COUNT; i++)
        OK(cuIpcGetMemHandle(&handles[i], small[i] = device_numbers(1, i)));
    give(handles, sizeof handles, -1);
    meet();
    for (unsigned i = 0; i < SMALL_COUNT; i++)
        OK(cuMemFree(small[i]));
    meet();
    meet();
}

struct reader {
    CUipcMemHandle handle;
    unsigned number, mistakes;
};

static void *open_read_and_close(void *argument)
{
    struct reader *reader = argument;
    reader->mistakes += cuCtxSetCurrent(context) != CUDA_SUCCESS;
    /* Some keep theirs open until the others have opened again. */
    bool lingers = reader->number % 2;
    for (int round = 0; round < (lingers ? 80 : 240); round++) {
        CUdeviceptr address;
        unsigned number;
        reader->mistakes += cuIpcOpenMemHandle(&address, reader->handle, 0) ||
                            cuMemcpyDtoH(&number, address, sizeof number) ||
                            (lingers && usleep(22000)) || cuIpcCloseMemHandle(address) ||
                            number != reader->number;
    }
    return NULL;
}

static void threads_that_open_and_close_each_get_their_own_memory(void **state)
{
    CUipcMemHandle handles[SMALL_COUNT];
    struct reader readers[SMALL_COUNT];
    pthread_t threads[SMALL_COUNT];
    take(handles, sizeof handles);
    for (unsigned i = 0; i < SMALL_COUNT; i++) {
        readers[i] = (struct reader){handles[i], i, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, open_read_and_close, &readers[i]), 0);
    }
    for (unsigned i = 0; i < SMALL_COUNT; i++)
        pthread_join(threads[i], NULL);
    for (unsigned i = 0; i < SMALL_COUNT; i++)
        assert_int_equal(readers[i].mistakes, 0);
    meet();
    meet();
    meet();
}

static void a_small_allocation_counts_as_the_block_that_it_keeps(void **state)
{
    CUipcMemHandle handles[SMALL_COUNT];
    take(handles, sizeof handles);
    OK(cuIpcOpenMemHandle(&(CUdeviceptr){0}, handles[0], 0));
    meet();
    meet();
    await_use(PIECE, PIECE + MIB);
    meet();
}

static void an_event_is_recorded_behind_slow_work(void **state)
{
    struct handles handles;
    CUdeviceptr numbers = device_numbers(1, 5);
    CUevent event;
    sem_t gate;
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetEventHandle(&handles.event, event));
    OK(cuIpcGetMemHandle(&handles.memory, numbers));
    close_gate(NULL, &gate);
    OK(launch_add(numbers, 1, 1, NULL));
    OK(cuEventRecord(event, NULL));
    give(&handles, sizeof handles, -1);
    meet();
    usleep(300000);
    sem_post(&gate);
    meet();
}

static void a_wait_lasts_until_the_other_clients_work_is_done(void **state)
{
    struct handles handles;
    CUdeviceptr numbers;
    CUevent event;
    take(&handles, sizeof handles);
    OK(cuIpcOpenEventHandle(&event, handles.event));
    OK(cuIpcOpenMemHandle(&numbers, handles.memory, 0));
    meet();
    OK(cuEventSynchronize(event));
    assert_int_equal(first_number(numbers), 6);
    meet();
}

static void virtual_memory_is_lent_and_left_behind(void **state)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_DESCRIPTOR,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle allocation;
    CUipcMemHandle token;
    int file;
    OK(cuMemCreate(&allocation, LARGE, &properties, 0));
    OK(cuMemExportToShareableHandle(&file, allocation, BY_DESCRIPTOR, 0));
    assert_int_equal(pread(file, &token, sizeof token, 0), sizeof token);
    give(&token, sizeof token, file);
    meet();
    _exit(0);
}

static void virtual_memory_counts_after_its_owner_has_ended(void **state)
{
    CUipcMemHandle token;
    CUmemGenericAllocationHandle allocation;
    OK(cuMemImportFromShareableHandle(&allocation, take(&token, sizeof token), BY_DESCRIPTOR));
    memcpy(&other_worker, token.reserved + WORKER_IN_HANDLE, sizeof other_worker);
    meet();
    await_the_other_workers_end();
    await_use(LARGE, LARGE + 4 * PIECE);
    OK(cuMemRelease(allocation));
    await_use(0, 4 * PIECE);
}

static void everything_is_offered_and_kept(void **state)
{
    lend();
    meet();
}

static void no_handle_of_another_tenant_opens(void **state)
{
    struct handles handles;
    void *allocation_file = take(&handles, sizeof handles);
    void *pool_file = take(&handles, sizeof handles);
    CUmemGenericAllocationHandle allocation;
    CUmemoryPool pool;
    CUdeviceptr address;
    FAILS(cuIpcOpenMemHandle(&address, handles.memory, 0), INVALID_HANDLE);
    FAILS(cuIpcOpenEventHandle(&(CUevent){0}, handles.event), INVALID_HANDLE);
    FAILS(cuMemImportFromShareableHandle(&allocation, allocation_file, BY_DESCRIPTOR),
          INVALID_VALUE);
    FAILS(cuMemPoolImportFromShareableHandle(&pool, pool_file, BY_DESCRIPTOR, 0), INVALID_VALUE);
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    FAILS(cuMemPoolImportPointer(&address, pool, &handles.pooled), INVALID_VALUE);
    meet();
}

SCENARIO_GROUP(lender, SCENARIO(what_is_lent_shows_the_other_clients_writes));
SCENARIO_GROUP(borrower, SCENARIO(what_is_borrowed_is_the_same_memory_and_event));
SCENARIO_GROUP(leaver, SCENARIO(one_is_freed_and_one_left_behind_while_they_are_open));
SCENARIO_GROUP(heir, SCENARIO(memory_that_outlives_its_owner_stays_under_the_quota));
SCENARIO_GROUP(tidy_leaver, SCENARIO(memory_is_freed_before_its_owner_ends));
SCENARIO_GROUP(tidy_heir, SCENARIO(freed_memory_still_counts_after_its_owner_has_ended));
SCENARIO_GROUP(pool_leaver, SCENARIO(pooled_memory_is_lent_and_its_pool_destroyed));
SCENARIO_GROUP(pool_heir, SCENARIO(imported_memory_counts_until_a_stream_reaches_its_free));
SCENARIO_GROUP(event_leaver, SCENARIO(only_an_event_is_lent_by_a_client_with_memory));
SCENARIO_GROUP(event_heir, SCENARIO(the_memory_that_an_open_event_keeps_counts));
SCENARIO_GROUP(green_heir,
               SCENARIO(an_event_that_a_green_context_has_left_counts_until_the_primary_one_ends));
SCENARIO_GROUP(small_lender, SCENARIO(small_allocations_are_lent_and_freed));
SCENARIO_GROUP(small_heir, SCENARIO(a_small_allocation_counts_as_the_block_that_it_keeps));
SCENARIO_GROUP(readers, SCENARIO(threads_that_open_and_close_each_get_their_own_memory));
SCENARIO_GROUP(slow_recorder, SCENARIO(an_event_is_recorded_behind_slow_work));
SCENARIO_GROUP(waiter, SCENARIO(a_wait_lasts_until_the_other_clients_work_is_done));
SCENARIO_GROUP(virtual_leaver, SCENARIO(virtual_memory_is_lent_and_left_behind));
SCENARIO_GROUP(virtual_heir, SCENARIO(virtual_memory_counts_after_its_owner_has_ended));
SCENARIO_GROUP(keeper, SCENARIO(everything_is_offered_and_kept));
SCENARIO_GROUP(stranger, SCENARIO(no_handle_of_another_tenant_opens));
