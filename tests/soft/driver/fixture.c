#include "soft/driver/fixture.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char fixture_ptx[] =
    PTX_HEADER ".visible .global .align 4 .u32 counter = 37;\n"
               ".visible .const .align 4 .u32 step = 5;\n"
               ".global .align 1 .b8 greeting[4] = {104, 105, 10, 0};\n"
               ".extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 values);\n"
               ".visible .entry add(.param .u64 to, .param .u32 amount) {\n"
               "  .reg .b64 %p; .reg .b32 %r<2>;\n"
               "  ld.param.u64 %p, [to]; ld.param.u32 %r0, [amount];\n"
               "  atom.global.add.u32 %r1, [%p], %r0; ret;\n"
               "}\n"
               ".visible .entry double_it(.param .u64 to) {\n"
               "  .reg .b64 %p; .reg .b32 %r;\n"
               "  ld.param.u64 %p, [to]; ld.global.u32 %r, [%p];\n"
               "  add.u32 %r, %r, %r; st.global.u32 [%p], %r; ret;\n"
               "}\n"
               ".visible .entry bump() .maxntid 64, 1, 1 {\n"
               "  .reg .b32 %r<2>;\n"
               "  ld.global.u32 %r0, [counter]; ld.const.u32 %r1, [step];\n"
               "  add.u32 %r0, %r0, %r1; st.global.u32 [counter], %r0; ret;\n"
               "}\n"
               ".visible .entry greet() {\n"
               "  .reg .b64 %p<2>; .param .b64 format; .param .b64 values; .param .b32 r;\n"
               "  mov.u64 %p0, greeting; cvta.global.u64 %p0, %p0; mov.u64 %p1, 0;\n"
               "  st.param.b64 [format], %p0; st.param.b64 [values], %p1;\n"
               "  call.uni (r), vprintf, (format, values); ret;\n"
               "}\n";

CUcontext context;
static CUmodule module;
static size_t used_at_first;

__attribute__((constructor)) static void choose_devices(void)
{
    setenv("KERF_SOFT_DEVICES", "2", 1);
    setenv("KERF_SOFT_MEMORY", "64M", 1);
    setenv("KERF_SOFT_STATE", "private", 1);
    unsetenv("KERF_SOFT_CAPABILITY");
    unsetenv("CUDA_VISIBLE_DEVICES");
}

int fixture_setup(void **state)
{
    module = NULL;
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    used_at_first = used_memory();
    return 0;
}

int fixture_teardown(void **state)
{
    CUmemoryPool pool;
    OK(cuCtxDestroy(context));
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolTrimTo(pool, 0));
    OK(cuDeviceGraphMemTrim(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    assert_int_equal(used_memory(), used_at_first);
    OK(cuCtxDestroy(context));
    return 0;
}

CUfunction kernel_named(const char *name)
{
    CUfunction function;
    if (!module)
        OK(cuModuleLoadData(&module, fixture_ptx));
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

CUdeviceptr new_word(void)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, sizeof(uint32_t)));
    return address;
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t value;
    OK(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

CUresult launch_add(CUstream stream, CUdeviceptr to, uint32_t amount)
{
    void *arguments[] = {&to, &amount};
    return cuLaunchKernel(kernel_named("add"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

CUresult launch_double(CUstream stream, CUdeviceptr to)
{
    void *arguments[] = {&to};
    return cuLaunchKernel(kernel_named("double_it"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

size_t used_memory(void)
{
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return total - free;
}

static void wait_at_gate(void *gate)
{
    sem_wait(gate);
}

void gate_close(sem_t *gate, CUstream stream)
{
    sem_init(gate, 0, 0);
    OK(cuLaunchHostFunc(stream, wait_at_gate, gate));
}

void gate_open(sem_t *gate)
{
    sem_post(gate);
}

static struct {
    int fd, original, recording;
} listener;

void listen_to(int fd)
{
    fflush(NULL);
    listener.fd = fd;
    listener.original = dup(fd);
    listener.recording = memfd_create("heard", 0);
    dup2(listener.recording, fd);
}

const char *heard(void)
{
    static char text[4096];
    fflush(NULL);
    dup2(listener.original, listener.fd);
    ssize_t length = pread(listener.recording, text, sizeof text - 1, 0);
    text[length < 0 ? 0 : length] = 0;
    close(listener.original);
    close(listener.recording);
    return text;
}
