#include "cli/device.h"

#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/libraries.h"
#include "cuda/extension.h"
#include "cuda/open.h"

#define PROBE_CALLS(X) X(cuInit) X(cuDeviceGetCount)

static bool probe_native(void)
{
    static const char *const names[] = {PROBE_CALLS(CUDA_NAME) NULL};
    struct {
        PROBE_CALLS(CUDA_MEMBER)
    } driver;
    void *library = cuda_open(CUDA_DRIVER, names, &driver, NULL);
    int count = 0;
    return library && !dlsym(library, EXTENSION_SYMBOL) && !driver.cuInit(0) &&
           !driver.cuDeviceGetCount(&count) && count > 0;
}

bool device_native_is_usable(void)
{
    /* In a child, since a driver starts threads. The answer comes by pipe: SIGCHLD may be ignored.
     */
    int ends[2];
    if (pipe(ends) != 0)
        return probe_native();
    pid_t child = fork();
    if (child == 0)
        _exit(probe_native() && write(ends[1], "y", 1) == 1);
    close(ends[1]);
    char answer;
    bool usable = child < 0 ? probe_native() : read(ends[0], &answer, 1) == 1;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return usable;
}

static const char *choose_automatically(void)
{
    if (device_native_is_usable())
        return "native";
    diag("no NVIDIA GPU found; using the software device, which runs kernels on the CPU");
    return "soft";
}

int device_select(const char *device)
{
    const char *setting = device ? "--device" : "KERF_DEVICE";
    const char *inherited = getenv("KERF_DEVICE");
    if (!device)
        device = inherited && *inherited ? inherited : "auto";
    if (strcmp(device, "auto") == 0)
        device = choose_automatically();

    enum device_kind kind;
    if (strcmp(device, "native") == 0) {
        kind = DEVICE_NATIVE;
    } else if (strcmp(device, "soft") == 0) {
        kind = DEVICE_SOFT;
    } else if (strchr(device, ':')) {
        kind = DEVICE_REMOTE;
    } else {
        diag("%s: '%s' is not a device; use auto, native, soft, unix:PATH or tcp://HOST:PORT",
             setting, device);
        return -EINVAL;
    }

    static const char *const folders[] = {[DEVICE_SOFT] = "soft", [DEVICE_REMOTE] = "remote"};
    int error = libraries_select(folders[kind]);
    if (error)
        return error;
    if (setenv("KERF_DEVICE", device, 1) != 0) {
        diag("cannot set KERF_DEVICE: %s", strerror(errno));
        return -ENOMEM;
    }
    return (int)kind;
}
