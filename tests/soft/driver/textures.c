#include "soft/driver/fixture.h"

static const char fetch_ptx[] =
    PTX_HEADER ".visible .entry fetch(.param .u64 texture, .param .u64 to) {\n"
               "  .reg .b64 %t, %p; .reg .f32 %x, %y; .reg .u32 %r<4>;\n"
               "  ld.param.u64 %t, [texture]; ld.param.u64 %p, [to];\n"
               "  mov.f32 %x, 1.5; mov.f32 %y, 9.0;\n"
               "  tex.2d.v4.u32.f32 {%r0, %r1, %r2, %r3}, [%t, {%x, %y}];\n"
               "  st.global.u32 [%p], %r0; ret;\n"
               "}\n";

static void a_kernel_reads_an_array_through_a_texture(void **state)
{
    const uint32_t texels[2][2] = {{10, 11}, {12, 13}};
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY}, back;
    CUDA_TEXTURE_DESC sampling = {
        .addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP},
        .flags = CU_TRSF_READ_AS_INTEGER};
    CUdeviceptr word = new_word();
    CUtexObject texture;
    CUmodule module;
    CUfunction fetch;
    OK(cuArrayCreate(&resource.res.array.hArray,
                     &(CUDA_ARRAY_DESCRIPTOR){2, 2, CU_AD_FORMAT_UNSIGNED_INT32, 1}));
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                   .srcHost = texels,
                                   .srcPitch = sizeof *texels,
                                   .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                   .dstArray = resource.res.array.hArray,
                                   .WidthInBytes = sizeof *texels,
                                   .Height = 2}));
    OK(cuTexObjectCreate(&texture, &resource, &sampling, NULL));
    OK(cuTexObjectGetResourceDesc(&back, texture));
    assert_ptr_equal(back.res.array.hArray, resource.res.array.hArray);
    OK(cuModuleLoadData(&module, fetch_ptx));
    OK(cuModuleGetFunction(&fetch, module, "fetch"));
    OK(cuLaunchKernel(fetch, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&texture, &word}, NULL));
    OK(cuTexObjectDestroy(texture));
    FAILS(cuTexObjectDestroy(texture), INVALID_VALUE);
    assert_int_equal(read_word(word), 13);
}

static void a_mipmap_halves_down_to_one_texel(void **state)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {1024, 512, 0, CU_AD_FORMAT_FLOAT, 4, 0};
    CUmipmappedArray mipmap;
    CUarray level;
    OK(cuMipmappedArrayCreate(&mipmap, &shape, 99));
    assert_int_equal(used_memory(), 12 * MIB);
    OK(cuMipmappedArrayGetLevel(&level, mipmap, 10));
    OK(cuArray3DGetDescriptor(&shape, level));
    assert_true(shape.Width == 1 && shape.Height == 1 && shape.Depth == 0);
    FAILS(cuArrayDestroy(level), INVALID_HANDLE);
    FAILS(cuMipmappedArrayGetLevel(&level, mipmap, 11), INVALID_VALUE);
    OK(cuMipmappedArrayDestroy(mipmap));
    FAILS(cuArray3DGetDescriptor(&shape, level), INVALID_HANDLE);
    assert_int_equal(used_memory(), 0);
}

static void impossible_arrays_are_refused(void **state)
{
    static const CUDA_ARRAY3D_DESCRIPTOR shapes[] = {
        {0, 1, 1, CU_AD_FORMAT_FLOAT, 1, 0},
        {SIZE_MAX, SIZE_MAX, 0, CU_AD_FORMAT_FLOAT, 1, 0},
        {4, 0, 4, CU_AD_FORMAT_FLOAT, 1, 0},
        {4, 4, 0, CU_AD_FORMAT_FLOAT, 3, 0},
        {4, 4, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP},
    };
    CUarray array;
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        FAILS(cuArray3DCreate(&array, &shapes[i]), INVALID_VALUE);
    FAILS(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){65536, 65536, CU_AD_FORMAT_FLOAT, 4}),
          OUT_OF_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_reads_an_array_through_a_texture),
        TEST(a_mipmap_halves_down_to_one_texel),
        TEST(impossible_arrays_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
