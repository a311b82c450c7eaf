#include "cuda/copy.h"
#include "support/unit.h"

static void pieces_make_up_their_box_in_order(void **state)
{
    static uint8_t memory[12 * 12 * 24], whole[sizeof memory], pieces[sizeof memory];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = random_next(&seed);
    for (int round = 0; round < 2000; round++) {
        struct extent extent = {random_below(&seed, 20), random_below(&seed, 9),
                                random_below(&seed, 9)};
        struct place place = {NULL, (uint64_t)memory, 3, 2, 1, 24, 12, CU_MEMORYTYPE_HOST};
        uint64_t limit = 1 + random_below(&seed, 1 << random_below(&seed, 11)), done = 0;
        box_pack(whole, &place, extent);
        for (struct piece piece = {0}; box_next(extent, limit, &piece);) {
            struct place part = box_shift(place, &piece);
            assert_in_range(box_volume(piece.extent), 1, limit);
            box_pack(pieces + done, &part, piece.extent);
            done += box_volume(piece.extent);
            assert_int_equal(box_is_last(extent, &piece), done == box_volume(extent));
        }
        assert_int_equal(done, box_volume(extent));
        assert_memory_equal(whole, pieces, done);
    }
}

static void no_pitch_means_no_gaps_only_in_three_dimensions(void **state)
{
    CUDA_MEMCPY3D box = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstPitch = 16,
                         .dstZ = 1,
                         .WidthInBytes = 8,
                         .Height = 3,
                         .Depth = 2};
    struct copy copy = copy_of_3d(&box);
    assert_false(copy.malformed);
    assert_int_equal(box_reach(&copy.source, copy.extent), 48);
    assert_int_equal(box_row(&copy.target, 2, 1), (2 * 3 + 2) * 16);

    CUDA_MEMCPY2D rectangle = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                               .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                               .WidthInBytes = 8,
                               .Height = 3};
    assert_true(copy_of_2d(&rectangle).malformed);
    rectangle.srcPitch = 8;
    assert_false(copy_of_2d(&rectangle).malformed);
}

static void a_row_must_end_within_its_pitch_and_a_slice_within_its_rows(void **state)
{
    struct place place = {.x = 4, .y = 1, .pitch = 12, .rows = 4};
    assert_true(box_fits(&place, (struct extent){8, 3, 2}));
    assert_false(box_fits(&place, (struct extent){9, 3, 2}));
    assert_false(box_fits(&place, (struct extent){8, 4, 2}));
    assert_true(box_fits(&place, (struct extent){100, 1, 1}));
    assert_false(box_fits(&place, (struct extent){UINT64_MAX - 1, 2, 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_make_up_their_box_in_order),
        cmocka_unit_test(no_pitch_means_no_gaps_only_in_three_dimensions),
        cmocka_unit_test(a_row_must_end_within_its_pitch_and_a_slice_within_its_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
