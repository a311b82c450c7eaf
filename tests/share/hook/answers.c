/*
 * Prints what a driver answers to every look-up: of the names on stdin, at
 * every version that matters, with every flag. A function is shown by the name that it exports.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/map.h"

typedef CUresult first_form(const char *, void **, int, cuuint64_t);
typedef CUresult second_form(const char *, void **, int, cuuint64_t,
                             CUdriverProcAddressQueryResult *);

static void *library;
static first_form *get_first;
static second_form *get_second;

static const char *name_of(void *function)
{
    static struct map names;
    Dl_info info;
    if (!function)
        return "none";
    const char *name = map_get(&names, (uintptr_t)function);
    if (!name) {
        name = dladdr(function, &info) && info.dli_saddr == function ? info.dli_sname : "unnamed";
        map_put(&names, (uintptr_t)function, (void *)name);
    }
    return name;
}

static void ask_at(const char *name, int version, cuuint64_t flags, char answer[256])
{
    void *first = NULL, *second = NULL;
    CUdriverProcAddressQueryResult status = -1;
    CUresult first_result = get_first(name, &first, version, flags);
    CUresult second_result = get_second(name, &second, version, flags, &status);
    snprintf(answer, 256, "%d %s, %d %s %d", first_result, name_of(first), second_result,
             name_of(second), status);
}

/* At each minor version up to 14.0. Only changes are printed. */
static void ask(const char *name)
{
    void *function = dlsym(library, name);
    printf("%s: dlsym %s, error %d\n", name, name_of(function), dlerror() != NULL);
    for (cuuint64_t flags = 0; flags <= 3; flags++) {
        char last[256] = "", answer[256];
        for (int version = 0; version <= 14000; version += version % 1000 == 90 ? 910 : 10) {
            ask_at(name, version, flags, answer);
            if (strcmp(answer, last) != 0)
                printf("%s: flags %d from %d: %s\n", name, (int)flags, version, answer);
            memcpy(last, answer, sizeof last);
        }
    }
}

int main(int count, char **words)
{
    library = count > 1 ? dlopen(words[1], RTLD_NOW) : NULL;
    if (!library)
        return 2;
    get_first = dlsym(library, "cuGetProcAddress");
    get_second = dlsym(library, "cuGetProcAddress_v2");

    char name[128];
    while (scanf("%127s", name) == 1)
        ask(name);
    void *function = NULL;
    Dl_info info;
    get_second("cuMemAlloc", &function, 13000, 0, NULL);
    fprintf(stderr, "%s\n", dladdr(function, &info) ? info.dli_fname : "");
    return 0;
}
