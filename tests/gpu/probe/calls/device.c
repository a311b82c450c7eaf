/* Which device and driver answer, and every attribute of the device. */
#include <dlfcn.h>
#include <string.h>

#include "cuda/extension.h"
#include "gpu/probe/calls/objects.h"

static int attribute(CUdevice_attribute which)
{
    MUST(cuDeviceGetAttribute(&out.number, which, 0));
    return out.number;
}

/* The hook may be renamed, but it defines dlsym, which otherwise comes from the C library. */
static bool is_hooked(void)
{
    Dl_info file = {0};
    return !dladdr(dlsym(RTLD_DEFAULT, "dlsym"), &file) ||
           !(strstr(file.dli_fname, "/libc.so") || strstr(file.dli_fname, "/libdl.so"));
}

/* Under the hook, too, the answers are not NVIDIA's alone. Our tests' drivers have no extension. */
static bool is_ours(void)
{
    return dlsym(RTLD_DEFAULT, EXTENSION_SYMBOL) || is_hooked() ||
           cuDeviceGetName(out.text, sizeof out.text, 0) != CUDA_SUCCESS ||
           strstr(out.text, "kerf");
}

void ask_device(void)
{
    if (ask_begin("driver")) {
        ask_say(is_ours() ? "kerf" : "NVIDIA");
        ask_end();
    }
    if (ask_begin("version")) {
        MUST(cuDriverGetVersion(&out.number));
        ask_say("%d.%d", out.number / 1000, out.number % 1000 / 10);
        ask_end();
    }
    if (ask_begin("name")) {
        MUST(cuDeviceGetName(out.text, sizeof out.text, 0));
        ask_say("%s", out.text);
        ask_end();
    }
    if (ask_begin("capability")) {
        int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        ask_say("%d.%d", major, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
        ask_end();
    }
}

static void ask_attribute(const char *name, CUdevice_attribute which)
{
    if (!ask_begin(name))
        return;
    CUresult result = cuDeviceGetAttribute(&out.number, which, 0);
    if (result == CUDA_SUCCESS)
        ask_say("%d", out.number);
    else
        ask_result(result);
    ask_end();
}

void ask_attributes(void)
{
#define ATTRIBUTE(name) ask_attribute(#name, CU_DEVICE_ATTRIBUTE_##name);
#include "gpu/attributes.h"
}
