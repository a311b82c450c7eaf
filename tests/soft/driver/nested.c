/* The device runtime under bad use. tests/programs/nesting.cu has the good use. */
#include <stdio.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

#define STATUS "(.param .b32 status) "
#define PROTOTYPES                                                                                 \
    ".extern .func (.param .b64 b) __cudaCDP2GetParameterBuffer(.param .b64 a, .param .b64 s);\n"  \
    ".extern .func " STATUS "__cudaCDP2LaunchDeviceV2(.param .b64 buffer, .param .b64 stream);\n"  \
    ".extern .func " STATUS "cudaLaunchDevice(.param .b64 f, .param .b64 p, .param .b8 g[12],\n"   \
    "    .param .b8 b[12], .param .b32 shared, .param .b64 stream);\n"                             \
    ".extern .func " STATUS "__cudaCDP2MemsetAsync_ptsz(.param .b64 to, .param .b32 value,\n"      \
    "    .param .b64 size, .param .b64 stream);\n"                                                 \
    ".extern .func " STATUS "__cudaCDP2GetDevice(.param .b64 device);\n"                           \
    ".extern .func " STATUS "__cudaCDP2Free(.param .b64 memory);\n"                                \
    ".extern .func " STATUS "cudaDeviceSynchronize();\n"
#define LAUNCH(kernel, buffer, stream)                                                             \
    "call (%status), cudaLaunchDevice, (" kernel ", " buffer ", one, one, 0, " stream ");\n"

/* Values of cudaError_t. */
enum {
    INVALID_VALUE = 1,
    PENDING_COUNT_EXCEEDED = 69,
    INVALID_DEVICE_FUNCTION = 98,
};

/* The kernel `run` stores %status in %word after `body`. `again` launches itself for ever. */
static CUresult start(const char *body, CUdeviceptr word)
{
    const char *prelude = "  .reg .b64 %word, %f, %buffer; .reg .b32 %status; .reg .pred %p;\n"
                          "  .param .align 4 .b8 one[12];\n"
                          "  st.param.b32 [one], 1; st.param.b32 [one + 4], 1;\n"
                          "  st.param.b32 [one + 8], 1;\n";
    char text[4096];
    snprintf(text, sizeof text,
             "%s.entry idle() { ret; }\n"
             ".entry again() {\n%s mov.u64 %%f, again; %s }\n"
             ".entry run(.param .u64 word) {\n%s ld.param.u64 %%word, [word];\n"
             "%s st.u32 [%%word], %%status; }\n",
             PTX_HEADER PROTOTYPES, prelude, LAUNCH("%f", "0", "3"), prelude, body);
    CUmodule module;
    CUfunction run;
    OK(cuModuleLoadData(&module, text));
    CUresult result = cuModuleGetFunction(&run, module, "run");
    return result ? result
                  : cuLaunchKernel(run, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL);
}

static uint32_t status_of(const char *body)
{
    CUdeviceptr word = new_word();
    OK(start(body, word));
    return read_word(word);
}

static void wrong_arguments_give_an_error_and_the_kernel_goes_on(void **state)
{
    assert_int_equal(status_of("mov.u64 %f, idle;" LAUNCH("%f", "0", "0")), 0);
    assert_int_equal(status_of(LAUNCH("%word", "0", "0")), INVALID_DEVICE_FUNCTION);
    assert_int_equal(status_of("mov.u64 %f, run;" LAUNCH("%f", "0", "0")), INVALID_VALUE);
    assert_int_equal(status_of("mov.u64 %f, run;" LAUNCH("%f", "%word", "0")), INVALID_VALUE);
    assert_int_equal(status_of("call (%status), __cudaCDP2LaunchDeviceV2, (0, 0);"), INVALID_VALUE);
    assert_int_equal(status_of("call (%status), __cudaCDP2Free, (%word);"), INVALID_VALUE);
    assert_int_equal(status_of("call (%status), __cudaCDP2GetDevice, (0);"), INVALID_VALUE);
}

static void a_parameter_buffer_serves_one_launch(void **state)
{
    assert_int_equal(
        status_of("call (%buffer), __cudaCDP2GetParameterBuffer, (8, 8); mov.u64 %f, idle;" LAUNCH(
            "%f", "%buffer", "0") LAUNCH("%f", "%buffer", "0")),
        INVALID_VALUE);
}

static void buffers_and_pending_work_run_out(void **state)
{
    assert_int_equal(status_of("mov.u32 %status, -1; more: add.u32 %status, %status, 1;\n"
                               "call (%buffer), __cudaCDP2GetParameterBuffer, (8, 8);\n"
                               "setp.ne.u64 %p, %buffer, 0; @%p bra more;"),
                     16384);
    assert_int_equal(
        status_of("more: call (%status), __cudaCDP2MemsetAsync_ptsz, (%word, 69, 1, 0);\n"
                  "setp.eq.u32 %p, %status, 0; @%p bra more;\n"
                  "setp.ne.u32 %p, %status, 69; @%p trap;"),
        PENDING_COUNT_EXCEEDED);
}

static void assert_illegal(const char *body, const char *message)
{
    listen_to(STDERR_FILENO);
    OK(start(body, new_word()));
    CUresult result = cuCtxSynchronize();
    assert_heard(message);
    FAILS(result, ILLEGAL_ADDRESS);
}

static void a_memset_stays_in_device_memory(void **state)
{
    assert_illegal("call (%status), __cudaCDP2MemsetAsync_ptsz, (%word, 1, -1, 0);",
                   "not all device memory");
}

static void a_result_stays_in_device_memory(void **state)
{
    assert_illegal("call (%status), __cudaCDP2GetDevice, (4096);", "not device memory");
}

static void a_call_that_is_not_supplied_is_named(void **state)
{
    listen_to(STDERR_FILENO);
    CUresult result = start("call (%status), cudaDeviceSynchronize, ();", 0);
    assert_heard("'cudaDeviceSynchronize' is not defined");
    FAILS(result, INVALID_PTX);
}

static void an_endless_chain_of_launches_ends_when_its_context_fails(void **state)
{
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    OK(start("mov.u64 %f, again;" LAUNCH("%f", "0", "3"), new_word()));
    usleep(20000);
    FAILS(cuStreamQuery(NULL), NOT_READY);
    OK(launch_add(other, 4096, 1));
    FAILS(cuStreamSynchronize(NULL), ILLEGAL_ADDRESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(wrong_arguments_give_an_error_and_the_kernel_goes_on),
        TEST(a_parameter_buffer_serves_one_launch),
        TEST(buffers_and_pending_work_run_out),
        TEST(a_memset_stays_in_device_memory),
        TEST(a_result_stays_in_device_memory),
        TEST(a_call_that_is_not_supplied_is_named),
        TEST(an_endless_chain_of_launches_ends_when_its_context_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
