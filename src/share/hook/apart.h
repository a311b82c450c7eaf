/*
 * Libraries that are loaded apart from the preloaded ones: with RTLD_DEEPBIND, which puts their own
 * dependencies first, or into a new namespace. Either would find the driver and not the hook, from
 * its first constructor on. Any thread, with no lock of ours held.
 */
#ifndef KERF_SHARE_HOOK_APART_H
#define KERF_SHARE_HOOK_APART_H

#include <dlfcn.h>
#include <stdbool.h>

/*
 * Does what `open` would for `caller` and RTLD_DEEPBIND, but with the hook between the library and
 * its dependencies. A failure is in dlerror.
 */
void *apart_open_deeply(__typeof__(dlopen) *open, const char *name, int flags, const void *caller);

/* The same for LM_ID_NEWLM, with a copy of the hook before the library. Neither is ever unloaded.
 */
void *apart_open_anew(__typeof__(dlmopen) *open, const char *name, int flags, const void *caller);

/* For a handle from another namespace, what the hook's copy there answers to dlsym; or NULL. */
void *apart_find(void *handle, const char *symbol);

#endif
