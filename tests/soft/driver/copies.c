#include "soft/driver/fixture.h"

enum {
    WIDTH = 24,
    HEIGHT = 7,
    DEPTH = 5
};

static void boxes_travel_through_arrays_and_pitched_memory(void **state)
{
    uint8_t source[DEPTH][HEIGHT][WIDTH], back[DEPTH][HEIGHT][WIDTH];
    uint64_t seed = 3;
    CUdeviceptr pitched;
    CUarray array;
    size_t pitch;
    for (size_t i = 0; i < sizeof source; i++)
        ((uint8_t *)source)[i] = 1 + random_below(&seed, 255);
    OK(cuMemAllocPitch(&pitched, &pitch, WIDTH, HEIGHT * DEPTH, 4));
    assert_int_equal(pitch, 512);
    OK(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){WIDTH, HEIGHT, DEPTH,
                                                          CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}));
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = source,
                                   .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .dstArray = array,
                                   .WidthInBytes = WIDTH,
                                   .Height = HEIGHT,
                                   .Depth = DEPTH}));

    for (int round = 0; round < 200; round++) {
        size_t x = random_below(&seed, WIDTH), y = random_below(&seed, HEIGHT),
               z = random_below(&seed, DEPTH);
        CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                             .srcArray = array,
                             .srcXInBytes = x,
                             .srcY = y,
                             .srcZ = z,
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = pitched,
                             .dstPitch = pitch,
                             .dstHeight = HEIGHT,
                             .WidthInBytes = WIDTH - x,
                             .Height = HEIGHT - y,
                             .Depth = DEPTH - z};
        OK(cuMemsetD2D8(pitched, pitch, 0, WIDTH, HEIGHT * DEPTH));
        OK(cuMemcpy3DAsync(&box, NULL));
        OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                       .srcDevice = pitched,
                                       .srcPitch = pitch,
                                       .dstMemoryType = CU_MEMORYTYPE_HOST,
                                       .dstHost = back,
                                       .dstPitch = WIDTH,
                                       .WidthInBytes = WIDTH,
                                       .Height = HEIGHT * DEPTH}));
        for (size_t i = 0; i < sizeof back; i++) {
            size_t column = i % WIDTH, row = i / WIDTH % HEIGHT, slice = i / WIDTH / HEIGHT;
            bool inside = column < box.WidthInBytes && row < box.Height && slice < box.Depth;
            assert_int_equal(back[slice][row][column],
                             inside ? source[slice + z][row + y][column + x] : 0);
        }
        box.Depth++;
        FAILS(cuMemcpy3D(&box), INVALID_VALUE);
    }
}

static void a_copy_must_stay_inside_its_allocation(void **state)
{
    char bytes[8] = "";
    CUdeviceptr word = new_word();
    FAILS(cuMemcpyHtoD(word, bytes, 5), INVALID_VALUE);
    FAILS(cuMemcpyHtoD((uintptr_t)bytes, bytes, 4), INVALID_VALUE);
    FAILS(cuMemcpyDtoH(NULL, word, 4), INVALID_VALUE);
    FAILS(cuMemsetD32(word + 1, 0, 1), INVALID_VALUE);
    OK(cuMemcpyHtoD(0, NULL, 0));
    OK(cuMemFree(word));
    FAILS(cuMemcpy((uintptr_t)bytes, word, 4), INVALID_VALUE);
}

static void memsets_repeat_their_element(void **state)
{
    enum {
        COUNT = 100001
    };
    CUdeviceptr address;
    OK(cuMemAlloc(&address, 4 * COUNT + 4));
    OK(cuMemsetD32(address, 0x11223344, COUNT));
    OK(cuMemsetD16(address, 0xaabb, 3));
    assert_int_equal(read_word(address + 4), 0x1122aabb);
    assert_int_equal(read_word(address + 4 * (COUNT - 1)), 0x11223344);
    assert_int_equal(read_word(address + 4 * COUNT), 0);
}

static void pageable_sources_are_read_during_the_call_and_pinned_ones_in_turn(void **state)
{
    CUstream stream = new_stream(0);
    CUdeviceptr early = new_word(), late = new_word();
    uint32_t pageable = 1, *pinned;
    sem_t gate;
    OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    gate_close(&gate, stream);
    OK(cuMemcpyHtoDAsync(early, &pageable, sizeof pageable, stream));
    OK(cuMemcpyHtoDAsync(late, pinned, sizeof *pinned, stream));
    pageable = *pinned = 2;
    gate_open(&gate);
    assert_int_equal(read_word(early), 1);
    assert_int_equal(read_word(late), 2);
}

static void a_copy_to_pageable_memory_is_complete_on_return(void **state)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word();
    uint32_t value = 0;
    OK(launch_add(stream, word, 8));
    OK(cuMemcpyDtoHAsync(&value, word, sizeof value, stream));
    assert_int_equal(value, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(boxes_travel_through_arrays_and_pitched_memory),
        TEST(a_copy_must_stay_inside_its_allocation),
        TEST(memsets_repeat_their_element),
        TEST(pageable_sources_are_read_during_the_call_and_pinned_ones_in_turn),
        TEST(a_copy_to_pageable_memory_is_complete_on_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
