/* This process never calls cuInit, so that each of its children can. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

static char state_folder[] = "/tmp/kerf-soft-XXXXXX";

static pid_t start(void (*body)(int), int peer)
{
    fflush(NULL);
    pid_t child = fork();
    if (child)
        return child;
    /* A failed assertion must end the child, not run the next test in it. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    setenv("KERF_SOFT_STATE", state_folder, 1);
    alarm(120);
    body(peer);
    exit(0);
}

static int outcome(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/* Runs the two at once, with a socket between them, and returns how the first ended. */
static int converse(void (*first)(int), void (*second)(int))
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t one = start(first, ends[0]);
    close(ends[0]);
    pid_t other = start(second, ends[1]);
    close(ends[1]);
    assert_int_equal(outcome(other), 0);
    return outcome(one);
}

#define SEND(peer, value) assert_int_equal(write(peer, &(value), sizeof(value)), sizeof(value))
#define RECEIVE(peer, value) assert_int_equal(read(peer, &(value), sizeof(value)), sizeof(value))

static void meet(int peer)
{
    char token = 0;
    SEND(peer, token);
    RECEIVE(peer, token);
}

static void hog_and_die(int peer)
{
    CUdeviceptr address;
    fixture_setup(NULL);
    OK(cuMemAlloc(&address, DEVICE_MEMORY - 2 * MIB));
    meet(peer);
    meet(peer);
    raise(SIGKILL);
}

static void want_memory(int peer)
{
    CUdeviceptr address;
    char token;
    fixture_setup(NULL);
    meet(peer);
    assert_int_equal(used_memory(), DEVICE_MEMORY - 2 * MIB);
    FAILS(cuMemAlloc(&address, 4 * MIB), OUT_OF_MEMORY);
    meet(peer);
    assert_int_equal(read(peer, &token, 1), 0);
    /* The kernel closes a dead process's files one after another. */
    while (used_memory())
        sched_yield();
    OK(cuMemAlloc(&address, DEVICE_MEMORY));
}

static void processes_share_the_device_and_a_killed_one_gives_it_back(void **state)
{
    assert_int_equal(converse(hog_and_die, want_memory), SIGKILL);
}

struct offer {
    CUipcMemHandle memory;
    CUipcEventHandle event;
};

static void export_memory(int peer)
{
    struct offer offer;
    CUdeviceptr word, again;
    CUevent event;
    sem_t gate;
    fixture_setup(NULL);
    new_word();
    word = new_word();
    OK(cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING));
    OK(cuIpcGetMemHandle(&offer.memory, word));
    OK(cuIpcGetEventHandle(&offer.event, event));
    FAILS(cuIpcOpenMemHandle(&again, offer.memory, 0), INVALID_CONTEXT);
    gate_close(&gate, NULL);
    OK(launch_add(NULL, word, 21));
    OK(cuEventRecord(event, NULL));
    SEND(peer, offer);
    meet(peer);
    gate_open(&gate);
    meet(peer);
    assert_int_equal(read_word(word), 42);
    OK(cuMemFree(word));
    meet(peer);
    meet(peer);
}

static void import_memory(int peer)
{
    struct offer offer;
    CUdeviceptr word;
    CUevent event;
    fixture_setup(NULL);
    RECEIVE(peer, offer);
    for (size_t byte = 0; byte < 40; byte++) {
        CUipcMemHandle damaged = offer.memory;
        damaged.reserved[byte] ^= 0x40;
        assert_int_not_equal(cuIpcOpenMemHandle(&word, damaged, 0), CUDA_SUCCESS);
    }
    size_t used = used_memory();
    OK(cuIpcOpenMemHandle(&word, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    assert_int_equal(used_memory(), used);
    OK(cuIpcOpenEventHandle(&event, offer.event));
    FAILS(cuEventQuery(event), NOT_READY);
    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(launch_double(NULL, word));
    meet(peer);
    OK(cuIpcCloseMemHandle(word));
    meet(peer);
    meet(peer);
    FAILS(cuIpcOpenMemHandle(&word, offer.memory, 0), INVALID_HANDLE);
    meet(peer);
}

static void memory_and_events_cross_between_processes(void **state)
{
    assert_int_equal(converse(export_memory, import_memory), 0);
}

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static void export_from_pools(int peer)
{
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_DESCRIPTOR,
                                 .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemoryPool pools[2];
    CUmemPoolPtrExportData offer;
    CUdeviceptr word;
    fixture_setup(NULL);
    for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
        int fd;
        char path[64];
        OK(cuMemPoolCreate(&pools[i], &properties));
        OK(cuMemPoolExportToShareableHandle(&fd, pools[i], BY_DESCRIPTOR, 0));
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
        SEND(peer, path);
    }
    OK(cuMemAllocFromPoolAsync(&word, 4, pools[1], NULL));
    OK(cuMemsetD32(word, 21, 1));
    OK(cuCtxSynchronize());
    OK(cuMemPoolExportPointer(&offer, word));
    SEND(peer, offer);
    meet(peer);
    assert_int_equal(read_word(word), 42);
}

static void import_into_pools(int peer)
{
    CUmemoryPool pools[2];
    CUmemPoolPtrExportData offer;
    CUdeviceptr word;
    fixture_setup(NULL);
    for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
        char path[64];
        RECEIVE(peer, path);
        intptr_t fd = open(path, O_RDWR);
        OK(cuMemPoolImportFromShareableHandle(&pools[i], (void *)fd, BY_DESCRIPTOR, 0));
    }
    RECEIVE(peer, offer);
    FAILS(cuMemPoolImportPointer(&word, pools[0], &offer), INVALID_VALUE);
    OK(cuMemPoolImportPointer(&word, pools[1], &offer));
    CUmemPoolPtrExportData again = {0};
    CUdeviceptr same;
    OK(cuMemPoolExportPointer(&again, word));
    OK(cuMemPoolImportPointer(&same, pools[1], &again));
    assert_int_equal(read_word(same), 21);
    OK(cuMemFree(same));

    CUstream slow = new_stream(CU_STREAM_NON_BLOCKING);
    sem_t gate;
    gate_close(&gate, slow);
    OK(launch_double(slow, word));
    OK(cuMemFreeAsync(word, NULL));
    FAILS(cuMemFreeAsync(word, NULL), INVALID_VALUE);
    gate_open(&gate);
    OK(cuCtxSynchronize());
    meet(peer);
}

static void a_pools_memory_enters_only_its_own_pool_and_may_be_passed_on(void **state)
{
    assert_int_equal(converse(export_from_pools, import_into_pools), 0);
}

static CUdeviceptr map_anywhere(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    OK(cuMemSetAccess(address, 2 * MIB, &access, 1));
    return address;
}

static void share_by_descriptor(int unused)
{
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, type,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle own, imported;
    int fd;
    fixture_setup(NULL);
    OK(cuMemCreate(&own, 2 * MIB, &properties, 0));
    OK(cuMemExportToShareableHandle(&fd, own, type, 0));
    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, type));
    close(fd);
    OK(cuMemsetD32(map_anywhere(own), 9, 1));
    assert_int_equal(read_word(map_anywhere(imported)), 9);
    assert_int_equal(used_memory(), 2 * MIB);
    FAILS(cuMemImportFromShareableHandle(&imported, (void *)STDIN_FILENO, type), INVALID_VALUE);
}

static void a_descriptor_leads_to_the_same_memory(void **state)
{
    assert_int_equal(outcome(start(share_by_descriptor, -1)), 0);
}

static void try_cuda_after_fork(int unused)
{
    CUdeviceptr address;
    FAILS(cuMemAlloc(&address, 1), NOT_INITIALIZED);
    listen_to(STDERR_FILENO);
    CUresult result = cuInit(0);
    assert_heard("spawn");
    FAILS(result, NOT_INITIALIZED);
    /* A leak check would miss the parent's threads. */
    _exit(0);
}

static void fork_after_init(int unused)
{
    int count;
    FAILS(cuDeviceGetCount(&count), NOT_INITIALIZED);
    fixture_setup(NULL);
    CUdeviceptr word = new_word();
    OK(launch_add(NULL, word, 3));
    assert_int_equal(outcome(start(try_cuda_after_fork, -1)), 0);
    assert_int_equal(read_word(word), 3);
}

static void a_forked_child_is_refused_and_its_parent_goes_on(void **state)
{
    assert_int_equal(outcome(start(fork_after_init, -1)), 0);
}

static void see_one_device(int unused)
{
    CUuuid uuid;
    int count;
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGetUuid(&uuid, 0));
    assert_int_equal(count, 1);
    assert_memory_equal(uuid.bytes, "\x50\xf7\x00\x01kerf", 8);
}

static void see_no_device(int unused)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    FAILS(cuInit(0), NO_DEVICE);
}

static void a_device_keeps_its_uuid_when_it_is_renumbered(void **state)
{
    assert_int_equal(outcome(start(see_one_device, -1)), 0);
    assert_int_equal(outcome(start(see_no_device, -1)), 0);
}

static void the_last_process_leaves_no_file_behind(void **state)
{
    assert_int_equal(rmdir(state_folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_share_the_device_and_a_killed_one_gives_it_back),
        cmocka_unit_test(memory_and_events_cross_between_processes),
        cmocka_unit_test(a_pools_memory_enters_only_its_own_pool_and_may_be_passed_on),
        cmocka_unit_test(a_descriptor_leads_to_the_same_memory),
        cmocka_unit_test(a_forked_child_is_refused_and_its_parent_goes_on),
        cmocka_unit_test(a_device_keeps_its_uuid_when_it_is_renumbered),
        cmocka_unit_test(the_last_process_leaves_no_file_behind),
    };
    if (!mkdtemp(state_folder))
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
