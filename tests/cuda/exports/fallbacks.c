#include "support/unit.h"

#include <cuda.h>

static uintptr_t stream_meant(cuuint64_t flags, CUstream stream)
{
    CUresult (*get_id)(CUstream, unsigned long long *) = NULL;
    unsigned long long id = 0;
    assert_int_equal(cuGetProcAddress("cuStreamGetId", (void **)&get_id, 13000, flags, NULL), 0);
    assert_non_null(get_id);
    assert_int_equal(get_id(stream, &id), CUDA_SUCCESS);
    return id;
}

static void a_per_thread_variant_changes_only_the_null_stream(void **state)
{
    const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    assert_ptr_equal(stream_meant(per_thread, NULL), CU_STREAM_PER_THREAD);
    assert_ptr_equal(stream_meant(per_thread, CU_STREAM_LEGACY), CU_STREAM_LEGACY);
    assert_ptr_equal(stream_meant(CU_GET_PROC_ADDRESS_DEFAULT, NULL), CU_STREAM_LEGACY);
}

static void error_codes_have_names_and_unknown_ones_are_refused(void **state)
{
    const char *text = NULL;
    assert_int_equal(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &text), CUDA_SUCCESS);
    assert_string_equal(text, "CUDA_ERROR_OUT_OF_MEMORY");
    assert_int_equal(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text), CUDA_SUCCESS);
    assert_string_equal(text, "out of memory");
    assert_int_equal(cuGetErrorName((CUresult)12345, &text), CUDA_ERROR_INVALID_VALUE);
    assert_null(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_per_thread_variant_changes_only_the_null_stream),
        cmocka_unit_test(error_codes_have_names_and_unknown_ones_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
