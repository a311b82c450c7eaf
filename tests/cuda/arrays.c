#include "cuda/array.h"
#include "support/unit.h"

static void each_kind_of_format_has_its_extent(void **state)
{
    static const struct {
        CUDA_ARRAY3D_DESCRIPTOR shape;
        struct extent extent;
    } cases[] = {
        {{10, 0, 0, CU_AD_FORMAT_HALF, 2, 0}, {40, 1, 1}},
        {{10, 3, 2, CU_AD_FORMAT_UNORM_INT8X4, 4, 0}, {40, 3, 2}},
        {{10, 6, 0, CU_AD_FORMAT_BC1_UNORM, 4, 0}, {24, 2, 1}},
        {{4, 4, 0, CU_AD_FORMAT_BC7_UNORM, 4, 0}, {16, 1, 1}},
        {{10, 5, 0, CU_AD_FORMAT_NV12, 3, 0}, {15, 6, 1}},
        {{10, 0, 0, (CUarray_format)0xff, 1, 0}, {160, 1, 1}},
        {{SIZE_MAX / 2, 0, 0, CU_AD_FORMAT_FLOAT, 4, 0}, {UINT64_MAX, 1, 1}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct extent extent = array_extent(&cases[i].shape);
        assert_memory_equal(&extent, &cases[i].extent, sizeof extent);
    }
}

static void layers_do_not_shrink_and_add_no_levels(void **state)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {8, 2, 64, CU_AD_FORMAT_FLOAT, 1, 0};
    assert_int_equal(array_level_count(&shape, 99), 7);
    assert_int_equal(array_level_count(&shape, 0), 1);
    assert_int_equal(array_level(&shape, 2).Depth, 16);
    shape.Flags = CUDA_ARRAY3D_LAYERED;
    assert_int_equal(array_level_count(&shape, 99), 4);
    CUDA_ARRAY3D_DESCRIPTOR level = array_level(&shape, 2);
    assert_true(level.Width == 2 && level.Height == 1 && level.Depth == 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_format_has_its_extent),
        cmocka_unit_test(layers_do_not_shrink_and_add_no_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
