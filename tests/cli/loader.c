/* Loads libraries late, as Python does. Takes pairs: open PATH, run PATH, or nvml NAME. */
#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>
#include <string.h>

#define CALL(library, name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

int run(void);

static void ask_nvml(void *library)
{
    nvmlDevice_t device = NULL;
    int major = 0, minor = 0;
    CALL(library, nvmlInit_v2);
    CALL(library, nvmlDeviceGetHandleByIndex_v2, 0, &device);
    CALL(library, nvmlDeviceGetCudaComputeCapability, device, &major, &minor);
    CALL(library, nvmlShutdown);
    printf("nvml %d.%d\n", major, minor);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i + 1], RTLD_NOW);
        if (!library)
            return puts(dlerror());
        if (strcmp(argv[i], "run") == 0)
            CALL(library, run);
        else if (strcmp(argv[i], "nvml") == 0)
            ask_nvml(library);
    }
    return 0;
}
