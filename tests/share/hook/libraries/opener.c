/* A library that opens others which only its own run path and its own folder lead to. */
#include <dlfcn.h>
#include <stdio.h>

#include "base/macros.h"

EXPORT void plugin_run(void)
{
    void *by_run_path = dlopen("libhook_plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    void *by_origin = dlopen("$ORIGIN/libhook_sealed_plugin.so", RTLD_LAZY);
    printf("%d %d\n", by_run_path != NULL, by_origin != NULL);
}
