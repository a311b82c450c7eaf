/* Memory that both the host and kernels use. */
#include <sys/mman.h>
#include <unistd.h>

#include "remote/client/scenario.h"

static unsigned *managed_numbers(size_t count)
{
    CUdeviceptr address;
    OK(cuMemAllocManaged(&address, count * sizeof(unsigned), CU_MEM_ATTACH_GLOBAL));
    return (unsigned *)address;
}

static void a_kernel_follows_a_pointer_stored_in_managed_memory(void **state)
{
    unsigned *number = managed_numbers(1), **link = (unsigned **)managed_numbers(2);
    *number = 10;
    *link = number;
    CUfunction add_through;
    OK(cuModuleGetFunction(&add_through, module, "add_through"));
    OK(cuLaunchKernel(add_through, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&link}, NULL));
    OK(cuCtxSynchronize());
    assert_int_equal(*number, 11);
}

static void the_host_and_a_kernel_write_neighbouring_bytes(void **state)
{
    unsigned *numbers = managed_numbers(2);
    CUstream stream = new_stream();
    OK(launch_add((CUdeviceptr)numbers, 1, 5, stream));
    numbers[1] = 6;
    OK(cuStreamSynchronize(stream));
    assert_int_equal(numbers[0], 5);
    OK(launch_add((CUdeviceptr)numbers, 2, 1, stream));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(numbers[0], 6);
    assert_int_equal(numbers[1], 7);
}

static void double_it(void *number)
{
    *(unsigned *)number *= 2;
}

static void a_host_function_sees_the_kernel_before_it_and_feeds_the_next(void **state)
{
    unsigned *number = managed_numbers(1);
    CUstream stream = new_stream();
    for (int i = 0; i < 3; i++) {
        OK(launch_add((CUdeviceptr)number, 1, 1, stream));
        OK(cuLaunchHostFunc(stream, double_it, number));
    }
    OK(launch_add((CUdeviceptr)number, 1, 1, stream));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(*number, 15);
}

static void a_managed_variable_starts_with_its_value(void **state)
{
    CUdeviceptr address, plain;
    OK(cuModuleGetGlobal(&address, NULL, module, "shared_count"));
    assert_int_equal((*(unsigned *)address)++, 9);
    OK(launch_add(address, 1, 1, NULL));
    OK(cuCtxSynchronize());
    assert_int_equal(*(unsigned *)address, 11);
    OK(cuModuleGetGlobal(&plain, NULL, module, "counter"));
    assert_int_equal(first_number(plain), 5);
}

static void managed_memory_keeps_nothing_from_its_last_use(void **state)
{
    for (int round = 0; round < 3; round++) {
        unsigned *numbers = managed_numbers(2048);
        assert_all(numbers, 2048, 0);
        memset(numbers, 0xab, 2048 * sizeof *numbers);
        OK(cuMemsetD32((CUdeviceptr)numbers, 0, 2048));
        assert_all(numbers, 2048, 0);
        memset(numbers, 0xcd, 2048 * sizeof *numbers);
        OK(cuMemFree((CUdeviceptr)numbers));
    }
}

static void registered_memory_works_by_either_address(void **state)
{
    unsigned numbers[3] = {1, 2, 3};
    CUdeviceptr address;
    OK(cuMemHostRegister(&numbers[1], sizeof *numbers, CU_MEMHOSTREGISTER_DEVICEMAP));
    FAILS(cuMemHostRegister(numbers, sizeof numbers, 0), HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostGetDevicePointer(&address, &numbers[1], 0));
    OK(launch_add(address, 1, 10, NULL));
    OK(launch_add((CUdeviceptr)&numbers[1], 1, 10, NULL));
    OK(cuMemHostUnregister(&numbers[1]));
    assert_memory_equal(numbers, ((unsigned[]){1, 22, 3}), sizeof numbers);
}

static void no_mapping_of_the_program_can_take_a_device_address(void **state)
{
    CUdeviceptr device = device_numbers(1024, 0);
    void *page = (void *)(device & ~UINT64_C(4095));
    assert_int_equal(msync(page, 4096, MS_ASYNC), 0);
    unsigned type = 0, host = 0;
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device));
    assert_int_equal(type, CU_MEMORYTYPE_DEVICE);
    OK(cuMemFree(device));
    FAILS(cuMemcpy((CUdeviceptr)&host, device, sizeof host), INVALID_VALUE);
}

static void a_client_cannot_fill_the_servers_own_memory(void **state)
{
    size_t size = (size_t)sysconf(_SC_PHYS_PAGES) * 4096 / 3;
    void *untouched = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(cuMemHostRegister(untouched, size, 0));
    FAILS(cuMemHostGetDevicePointer(&(CUdeviceptr){0}, untouched, 0), OUT_OF_MEMORY);
    OK(cuMemHostUnregister(untouched));
    munmap(untouched, size);
}

SCENARIO_GROUP(coherence, SCENARIO(a_client_cannot_fill_the_servers_own_memory),
               SCENARIO(a_kernel_follows_a_pointer_stored_in_managed_memory),
               SCENARIO(the_host_and_a_kernel_write_neighbouring_bytes),
               SCENARIO(a_host_function_sees_the_kernel_before_it_and_feeds_the_next),
               SCENARIO(a_managed_variable_starts_with_its_value),
               SCENARIO(managed_memory_keeps_nothing_from_its_last_use),
               SCENARIO(registered_memory_works_by_either_address),
               SCENARIO(no_mapping_of_the_program_can_take_a_device_address));
