#include <sys/mman.h>

#include "soft/driver/fixture.h"

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

static void fresh_memory_is_zero_even_when_reused(void **state)
{
    new_word();
    for (size_t size = 4; size <= 16 * MIB; size *= 4) {
        for (int round = 0; round < 2; round++) {
            CUdeviceptr address;
            OK(cuMemAlloc(&address, size));
            assert_int_equal(address % 256, 0);
            assert_int_equal(read_word(address) | read_word(address + size - 4), 0);
            OK(cuMemsetD8(address, 0xff, size));
            OK(cuMemFree(address));
        }
    }
}

static void the_device_holds_exactly_its_size(void **state)
{
    CUdeviceptr all, more;
    OK(cuMemAlloc(&all, DEVICE_MEMORY));
    FAILS(cuMemAlloc(&more, 1), OUT_OF_MEMORY);
    FAILS(cuMemFree(all + 512), INVALID_VALUE);
    OK(cuMemFree(all));
    FAILS(cuMemFree(all), INVALID_VALUE);
    assert_int_equal(used_memory(), 0);
}

static void huge_sizes_do_not_wrap(void **state)
{
    static const size_t sizes[] = {SIZE_MAX, SIZE_MAX - 511, SIZE_MAX - 2 * MIB + 1,
                                   SIZE_MAX / 2 + 1};
    CUdeviceptr address, word = new_word();
    CUmemGenericAllocationHandle handle;
    size_t pitch;
    void *host;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        FAILS(cuMemAlloc(&address, sizes[i]), OUT_OF_MEMORY);
        FAILS(cuMemAllocManaged(&address, sizes[i], CU_MEM_ATTACH_GLOBAL), OUT_OF_MEMORY);
        FAILS(cuMemAllocAsync(&address, sizes[i], NULL), OUT_OF_MEMORY);
        FAILS(cuMemAllocPitch(&address, &pitch, sizes[i], 2, 4), OUT_OF_MEMORY);
        FAILS(cuMemAllocPitch(&address, &pitch, 1024, sizes[i], 4), OUT_OF_MEMORY);
        FAILS(cuMemAllocHost(&host, sizes[i]), OUT_OF_MEMORY);
        FAILS(cuMemCreate(&handle, sizes[i] & -(2 * MIB), &on_device, 0), OUT_OF_MEMORY);
        FAILS(cuMemAddressReserve(&address, sizes[i] & -(2 * MIB), 0, 0, 0), OUT_OF_MEMORY);
        FAILS(cuMemHostRegister(&pitch, sizes[i], 0), INVALID_VALUE);
        FAILS(cuMemcpyDtoH(&pitch, word, sizes[i]), INVALID_VALUE);
        FAILS(cuMemsetD32(word, 0, sizes[i]), INVALID_VALUE);
        FAILS(cuMemsetD2D8(word, sizes[i], 0, 1, 3), INVALID_VALUE);
    }
    assert_int_equal(used_memory(), 2 * MIB);
}

static void kernels_reach_pinned_and_managed_memory(void **state)
{
    uint32_t *pinned;
    CUdeviceptr managed;
    OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    OK(cuMemAllocManaged(&managed, sizeof(uint32_t), CU_MEM_ATTACH_GLOBAL));
    *pinned = *(uint32_t *)managed = 10;
    OK(launch_add(NULL, (uintptr_t)pinned, 1));
    OK(launch_add(NULL, managed, 2));
    OK(cuCtxSynchronize());
    assert_int_equal(*pinned, 11);
    assert_int_equal(*(uint32_t *)managed, 12);
    OK(cuMemFreeHost(pinned));
    FAILS(cuMemFreeHost(pinned), INVALID_VALUE);
}

static void registered_ranges_may_share_a_page(void **state)
{
    static _Alignas(64) uint32_t words[4];
    OK(cuMemHostRegister(&words[0], 8, 0));
    OK(cuMemHostRegister(&words[2], 8, 0));
    FAILS(cuMemHostRegister(&words[1], 8, 0), HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostUnregister(&words[0]));
    FAILS(cuMemHostUnregister(&words[0]), HOST_MEMORY_NOT_REGISTERED);
    OK(launch_add(NULL, (uintptr_t)&words[2], 7));
    OK(cuCtxSynchronize());
    assert_int_equal(words[2], 7);
    FAILS(cuMemHostRegister((void *)4096, 4096, 0), INVALID_VALUE);
}

static void pointer_attributes_tell_kinds_apart(void **state)
{
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type, managed;
    size_t size;
    void *answers[] = {&type, &managed, &size}, *pinned;
    CUdeviceptr plain, unified;
    OK(cuMemAlloc(&plain, 100));
    OK(cuMemAllocManaged(&unified, 200, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocHost(&pinned, 300));
    const uint64_t cases[][4] = {{plain + 99, CU_MEMORYTYPE_DEVICE, 0, 100},
                                 {unified, CU_MEMORYTYPE_DEVICE, 1, 200},
                                 {(uintptr_t)pinned, CU_MEMORYTYPE_HOST, 0, 300},
                                 {(uintptr_t)&size, 0, 0, 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        OK(cuPointerGetAttributes(ARRAY_SIZE(asked), asked, answers, cases[i][0]));
        assert_true(type == cases[i][1] && managed == cases[i][2] && size == cases[i][3]);
    }
    FAILS(cuPointerGetAttribute(&type, asked[0], (uintptr_t)&size), INVALID_VALUE);
}

static void advice_holds_for_the_pages_that_it_names(void **state)
{
    CUdeviceptr managed;
    int place;
    OK(cuMemAllocManaged(&managed, 4 * MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAdvise(managed, MIB, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
                   (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 1}));
    OK(cuMemRangeGetAttribute(&place, sizeof place, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION,
                              managed, MIB));
    assert_int_equal(place, 1);
    OK(cuMemRangeGetAttribute(&place, sizeof place, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION,
                              managed, 2 * MIB));
    assert_int_equal(place, CU_DEVICE_INVALID);
    FAILS(cuMemPrefetchAsync(new_word(), 4, on_device.location, 0, NULL), INVALID_VALUE);
}

static void map(CUdeviceptr address, CUmemGenericAllocationHandle handle, CUmemAccess_flags flags)
{
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    OK(cuMemSetAccess(address, 2 * MIB, &(CUmemAccessDesc){on_device.location, flags}, 1));
}

static void virtual_memory_lasts_until_released_and_unmapped(void **state)
{
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    OK(cuMemAddressReserve(&base, 4 * MIB, 0, 0, 0));
    OK(cuMemCreate(&handle, 2 * MIB, &on_device, 0));
    map(base, handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    map(base + 2 * MIB, handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(cuMemRelease(handle));
    assert_int_equal(used_memory(), 2 * MIB);
    /* One write that spans both views of the same memory. */
    OK(cuMemsetD32(base + 2 * MIB - 4, 9, 2));
    assert_int_equal(read_word(base) + read_word(base + 4 * MIB - 4), 18);
    FAILS(cuMemAddressFree(base, 4 * MIB), INVALID_VALUE);
    FAILS(cuMemUnmap(base, MIB), INVALID_VALUE);
    OK(cuMemUnmap(base, 4 * MIB));
    assert_int_equal(used_memory(), 0);
    OK(cuMemAddressFree(base, 4 * MIB));
}

static void a_wanted_address_is_granted_and_read_only_holds(void **state)
{
    char *hole = mmap(NULL, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr base, wanted = align_up((uintptr_t)hole, 2 * MIB);
    CUmemGenericAllocationHandle handle;
    munmap(hole, 4 * MIB);
    OK(cuMemAddressReserve(&base, 2 * MIB, 0, wanted, 0));
    assert_int_equal(base, wanted);
    CUmemAllocationProp on_host = {.type = on_device.type,
                                   .location.type = CU_MEM_LOCATION_TYPE_HOST};
    OK(cuMemCreate(&handle, 2 * MIB, &on_host, 0));
    assert_int_equal(used_memory(), 0);
    map(base, handle, CU_MEM_ACCESS_FLAGS_PROT_READ);
    OK(launch_add(NULL, base, 1));
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    OK(cuMemUnmap(base, 2 * MIB));
    OK(cuMemRelease(handle));
    OK(cuMemAddressFree(base, 2 * MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fresh_memory_is_zero_even_when_reused),
        TEST(the_device_holds_exactly_its_size),
        TEST(huge_sizes_do_not_wrap),
        TEST(kernels_reach_pinned_and_managed_memory),
        TEST(registered_ranges_may_share_a_page),
        TEST(pointer_attributes_tell_kinds_apart),
        TEST(advice_holds_for_the_pages_that_it_names),
        TEST(virtual_memory_lasts_until_released_and_unmapped),
        TEST(a_wanted_address_is_granted_and_read_only_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
