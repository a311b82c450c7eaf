#include "cuda/advice.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define CONDA_BUILD(what)                                                                          \
    "install conda-forge's CUDA build (CONDA_OVERRIDE_CUDA=12.9 micromamba "                       \
    "install -c conda-forge " what ")"

/* The builds that hold PTX and share the runtime. A package may keep its library elsewhere. */
static const struct {
    const char *package, *library, *remedy;
} other_builds[] = {
    {"torch", "libtorch_cuda", CONDA_BUILD("'pytorch=*=cuda129*'")},
    {"torchvision", "libtorchvision", CONDA_BUILD("'pytorch=*=cuda129*' torchvision")},
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool advice_is_nvidias(const char *name)
{
    static const char *const stems[] = {
        "libcublas", "libcudart", "libcudnn",    "libcudss",    "libcufft",
        "libcufile", "libcurand", "libcusolver", "libcusparse", "libcutensor",
        "libnccl",   "libnpp",    "libnvinfer",  "libnvjpeg",   "libnvshmem",
    };
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
        if (starts_with(name, stems[i]))
            return true;
    return false;
}

const char *advice_other_build(const char *package)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_builds); i++)
        if (strcmp(package, other_builds[i].package) == 0)
            return other_builds[i].remedy;
    return NULL;
}

/* The name with which the file's Python package is imported, or "". */
static void find_package(const char *path, char package[NAME_MAX + 1])
{
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    const char *name = folder ? strchr(folder + 1, '/') + 1 : "";
    for (size_t i = 0; i < ARRAY_SIZE(other_builds) && !folder; i++)
        if (starts_with(basename(path), other_builds[i].library))
            name = other_builds[i].package;
    snprintf(package, NAME_MAX + 1, "%.*s", (int)strcspn(name, "/."), name);
}

struct advice advice_for_package(enum advice_cause cause, const char *path, const char *package)
{
    static const struct {
        const char *flags, *build, *device;
    } ways[] = {
        [ADVICE_NO_PTX] = {"'nvcc -gencode arch=compute_80,code=compute_80'", "that holds PTX",
                           "a GPU, here or behind a server"},
        [ADVICE_STATIC_RUNTIME] = {"'nvcc -cudart shared', and do not ask for cudart_static",
                                   "that links the runtime as a shared library",
                                   "a GPU with --device native"},
    };
    struct advice advice;
    char found[NAME_MAX + 1];
    find_package(path, found);
    package = package ? package : found;
    const char *other = advice_other_build(package), *device = ways[cause].device;

    if (advice_is_nvidias(basename(path)))
        snprintf(advice.text, sizeof advice.text,
                 "kerf has nothing in its place, so avoid what calls it, or use %s", device);
    else if (other)
        snprintf(advice.text, sizeof advice.text, "%s, or use %s", other, device);
    else if (*package)
        snprintf(advice.text, sizeof advice.text, "use %s, or install a build of %.64s %s", device,
                 package, ways[cause].build);
    else
        snprintf(advice.text, sizeof advice.text,
                 "if it is yours, build it under 'kerf run' or 'kerf env', or with %s; else "
                 "use %s",
                 ways[cause].flags, device);
    return advice;
}

struct advice advice_for(enum advice_cause cause, const char *path)
{
    return advice_for_package(cause, path, NULL);
}
