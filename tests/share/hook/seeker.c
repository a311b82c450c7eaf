/*
 * A program that links no CUDA, and reaches a driver or a runtime in the way that its first
 * argument names. The other arguments are libraries. It prints what it finds.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define TOO_MUCH GIB

typedef CUresult allocator(CUdeviceptr *, size_t);

static void *load(const char *name, int scope)
{
    void *library = dlopen(name, RTLD_LAZY | scope);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return library;
}

static void try_allocator(allocator *allocate)
{
    CUdeviceptr address;
    CUresult small = allocate(&address, MIB);
    printf("%d %d\n", small, allocate(&address, TOO_MUCH));
}

static void by_handle(char **libraries)
{
    try_allocator(dlsym(load(libraries[0], RTLD_LOCAL), "cuMemAlloc_v2"));
}

static void by_reloading(char **libraries)
{
    void *library = load(libraries[0], RTLD_LOCAL);
    if (dlsym(library, "cuInit") && !dlclose(library))
        by_handle(libraries);
}

static void by_default(char **libraries)
{
    load(libraries[0], RTLD_GLOBAL);
    try_allocator(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
}

static void by_next(char **libraries)
{
    load(libraries[0], RTLD_GLOBAL);
    try_allocator(dlsym(RTLD_NEXT, "cuMemAlloc_v2"));
}

static void by_first_form(char **libraries)
{
    CUresult (*get)(const char *, void **, int, cuuint64_t) =
        dlsym(load(libraries[0], RTLD_LOCAL), "cuGetProcAddress");
    void *allocate;
    get("cuMemAlloc", &allocate, 11030, 0);
    try_allocator(allocate);
}

/* As NVIDIA's runtime does, it first looks up the look-up itself. */
static void by_second_form(char **libraries)
{
    __typeof__(cuGetProcAddress) *get =
        dlsym(load(libraries[0], RTLD_LOCAL), "cuGetProcAddress_v2");
    void *allocate;
    get("cuGetProcAddress", (void **)&get, 13000, 0, NULL);
    get("cuMemAlloc", &allocate, 13000, 0, NULL);
    try_allocator(allocate);
}

static void by_entry_point(char **libraries)
{
    int (*get)(const char *, void **, unsigned, unsigned long long, void *) =
        dlsym(load(libraries[0], RTLD_LOCAL), "cudaGetDriverEntryPointByVersion");
    int (*set_device)(int) = dlsym(load(libraries[0], RTLD_LOCAL), "cudaSetDevice");
    void *allocate = NULL;
    if (!set_device(0) && !get("cuMemAlloc", &allocate, 13000, 0, NULL))
        try_allocator(allocate);
}

static void by_runtime_handle(char **libraries)
{
    try_allocator(dlsym(load(libraries[0], RTLD_LOCAL), "cudaMalloc"));
}

static void run_plugin(void *library)
{
    ((void (*)(void))dlsym(library, "plugin_run"))();
}

static void by_plugins(char **libraries)
{
    for (int round = 0; round < 2; round++)
        for (char **name = libraries; *name; name++)
            run_plugin(load(*name, RTLD_LOCAL));
}

/* The second load may get the first one's handle. */
static void by_deep_binding(char **libraries)
{
    for (int round = 0; round < 2; round++) {
        void *library = load(libraries[0], RTLD_DEEPBIND);
        run_plugin(library);
        dlclose(library);
    }
}

static void by_namespace(char **libraries)
{
    run_plugin(dlmopen(LM_ID_NEWLM, libraries[0], RTLD_LAZY));
}

/* Loads that fail come first, more of them than there are namespaces. */
static void by_namespace_handle(char **libraries)
{
    for (int round = 0; round < 20; round++)
        if (dlmopen(LM_ID_NEWLM, "libnone.so", RTLD_LAZY) || !strstr(dlerror(), "libnone.so"))
            exit(2);
    void *library = dlmopen(LM_ID_NEWLM, libraries[0], RTLD_LAZY);
    try_allocator(dlsym(library, libraries[1]));
}

/* The second library finds its imports through the first. */
static void by_joining_a_namespace(char **libraries)
{
    Lmid_t space;
    if (!dlinfo(dlmopen(LM_ID_NEWLM, libraries[0], RTLD_NOW), RTLD_DI_LMID, &space))
        run_plugin(dlmopen(space, libraries[1], RTLD_NOW));
}

static void make_namespaces(char **libraries)
{
    int made = 0;
    for (void *library; made < 30 && (library = dlmopen(LM_ID_NEWLM, libraries[0], RTLD_NOW));
         made++)
        dlclose(library);
    printf("%d\n", made);
}

static void launch_until_denied(char **libraries)
{
    __typeof__(cuLaunchKernelEx) *launch =
        dlsym(load(libraries[0], RTLD_LOCAL), "cuLaunchKernelEx");
    int launches = 0;
    while (launches < 100 && !launch(&(CUlaunchConfig){0}, NULL, NULL, NULL))
        launches++;
    printf("%d\n", launches);
}

static void report(void *handle, const char *symbol)
{
    dlerror();
    void *function = dlsym(handle, symbol);
    printf("%s %d %d\n", symbol, function != NULL, dlerror() != NULL);
}

/* Any library is loaded locally, where the program must not see it. */
static void probe(char **libraries)
{
    static const char *const symbols[] = {"cuInit",     "cuLaunchKernel",          "cuDeviceGet",
                                          "cudaMalloc", "nvmlDeviceGetMemoryInfo", "cuserid"};
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, load(NULL, 0), load("libc.so.6", 0),
                       load(libraries[0], RTLD_LOCAL)};
    for (size_t handle = 0; handle < ARRAY_SIZE(handles); handle++)
        for (size_t symbol = 0; symbol < ARRAY_SIZE(symbols); symbol++)
            report(handles[handle], symbols[symbol]);
}

static const struct {
    const char *name;
    void (*go)(char **libraries);
} ways[] = {
    {"handle", by_handle},
    {"reload", by_reloading},
    {"default", by_default},
    {"next", by_next},
    {"first-form", by_first_form},
    {"second-form", by_second_form},
    {"entry-point", by_entry_point},
    {"runtime-handle", by_runtime_handle},
    {"plugins", by_plugins},
    {"deep", by_deep_binding},
    {"namespace", by_namespace},
    {"namespace-handle", by_namespace_handle},
    {"namespace-join", by_joining_a_namespace},
    {"namespaces", make_namespaces},
    {"launch", launch_until_denied},
    {"probe", probe},
};

int main(int count, char **words)
{
    for (size_t way = 0; count > 1 && way < ARRAY_SIZE(ways); way++) {
        if (!strcmp(ways[way].name, words[1])) {
            ways[way].go(words + 2);
            return 0;
        }
    }
    return 2;
}
