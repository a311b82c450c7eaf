/* Starting each driver, to see what it has. */
#include "cli/doctor/doctor.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/doctor/names.h"
#include "cli/libraries.h"
#include "cuda/chip.h"
#include "cuda/extension.h"
#include "cuda/open.h"

// clang-format off
#define CALLS(X)                                                                                   \
    X(cuDriverGetVersion) X(cuInit) X(cuGetErrorName) X(cuDeviceGetCount) X(cuDeviceGetName)       \
    X(cuDeviceTotalMem_v2) X(cuDeviceGetAttribute)
// clang-format on

struct doctor_driver {
    CALLS(CUDA_MEMBER)
};

static const struct {
    const char *topic, *our_file;
} kinds[] = {
    [DEVICE_NATIVE] = {"NVIDIA driver", NULL},
    [DEVICE_SOFT] = {"software", "kerf/soft/libcuda.so.1"},
    [DEVICE_REMOTE] = {"server", "kerf/remote/libcuda.so.1"},
};

static void describe_device(const struct doctor_driver *driver, CUdevice device,
                            struct target *target)
{
    char name[256] = "";
    size_t bytes = 0;
    int major = 0, minor = 0;
    driver->cuDeviceGetName(name, sizeof name, device);
    driver->cuDeviceTotalMem_v2(&bytes, device);
    driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    doctor_row("", "device %d: %s, %zu MiB, compute capability %d.%d", device, name, bytes / MIB,
               major, minor);
    if (device > 0)
        return;
    target->is_usable = true;
    target->is_software = strcmp(name, CHIP_DEVICE_NAME) == 0;
    target->architecture = major * 10 + minor;
}

static void describe_driver(const char *library, struct target *target)
{
    static const char *const names[] = {CALLS(CUDA_NAME) NULL};
    const char *topic = kinds[target->kind].topic;
    struct doctor_driver *driver = &(struct doctor_driver){0};
    void *handle = cuda_open(library, names, driver, NULL);
    if (!handle) {
        doctor_row(topic, "not found (%s)", dlerror());
        return;
    }
    if (target->kind == DEVICE_NATIVE && dlsym(handle, EXTENSION_SYMBOL)) {
        doctor_row(topic, "hidden: this environment already selects one of kerf's drivers");
        return;
    }

    Dl_info file = {.dli_fname = library};
    int version = 0, count = 0;
    dladdr(driver->cuInit, &file);
    driver->cuDriverGetVersion(&version);
    target->cuda_major = version / 1000;
    doctor_row(topic, "%s, CUDA %d.%d", file.dli_fname, version / 1000, version % 1000 / 10);

    CUresult result = driver->cuInit(0);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        driver->cuGetErrorName(result, &name);
        doctor_row("", "no device: %s (%d)", name ? name : "error", result);
    }
    for (CUdevice device = 0; device < count; device++)
        describe_device(driver, device, target);
}

/*
 * In a child, since all drivers have one soname, and a broken one may crash. With a `capability`
 * to ask for, it is a trial and prints nothing.
 */
static struct target start_driver(enum device_kind kind, const char *capability)
{
    struct target found = {.kind = kind, .is_software = kind == DEVICE_SOFT};
    char library[PATH_MAX] = "libcuda.so.1";
    if (kinds[kind].our_file && libraries_find(kinds[kind].our_file, library) != 0)
        return found;
    struct target *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    names_require_memory(shared != MAP_FAILED);
    *shared = found;

    int status = 0;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        if (!capability ||
            (!setenv(CHIP_VARIABLE, capability, 1) && freopen("/dev/null", "w", stdout)))
            describe_driver(library, shared);
        /* The remote driver ends its sessions in a destructor. */
        if (kind != DEVICE_NATIVE)
            exit(EXIT_SUCCESS);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || WIFSIGNALED(status))
        doctor_row(kinds[kind].topic, "could not be examined (%s)",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "cannot start a process");
    else
        found = *shared;
    munmap(shared, sizeof *shared);
    return found;
}

struct target doctor_report_driver(enum device_kind kind)
{
    return start_driver(kind, NULL);
}

/* Only a trial tells whether a server has a setting of its own, or is too old to be asked. */
void doctor_try_adapting(struct target *target)
{
    const char *setting = getenv(CHIP_VARIABLE);
    target->adapts = target->is_software && !(setting && *setting);
    if (target->adapts && target->kind == DEVICE_REMOTE)
        target->adapts = target->architecture == CHIP_DEFAULT &&
                         start_driver(DEVICE_REMOTE, "9.0").architecture != CHIP_DEFAULT;
}
