/* A library that opens others which only its own run path and its own folder lead to. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

EXPORT void plugin_run(void)
{
    void *by_run_path = dlopen("libhook_plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    void *by_origin = dlopen("$ORIGIN/libhook_sealed_plugin.so", RTLD_LAZY);
    void *deeply = dlopen("$ORIGIN/libhook_tracer.so", RTLD_NOW | RTLD_DEEPBIND);
    bool says_why =
        !dlopen("libnone.so", RTLD_NOW | RTLD_DEEPBIND) && strstr(dlerror(), "libnone.so");
    bool unloads =
        deeply && !dlclose(deeply) && !dlopen("libhook_tracer.so", RTLD_NOW | RTLD_NOLOAD);
    printf("%d %d\n", by_run_path && says_why, by_origin && unloads);
}
