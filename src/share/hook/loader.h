/*
 * Questions for the dynamic loader, asked past the hook's own dlsym. Any thread.
 *
 * These take the loader's lock, and a library's constructor may call CUDA while it holds that lock.
 * So never call them with a lock of ours held.
 */
#ifndef KERF_SHARE_HOOK_LOADER_H
#define KERF_SHARE_HOOK_LOADER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The C library's dlsym, with the hook as its caller. Failures are left in dlerror. */
void *loader_dlsym(void *handle, const char *symbol);

/* The same, of one `version` unless that is NULL. A failure leaves nothing in dlerror. */
void *loader_find(void *handle, const char *symbol, const char *version);

/* A handle, to be closed, of a library that is already loaded, or NULL. */
void *loader_open_name(const char *name);
void *loader_open_address(const void *address);
/* By position in load order. False past the last object; `*handle` may be NULL before that. */
bool loader_open_nth(size_t position, void **handle);

/* Of the object that holds `address`, for as long as it stays loaded. */

/* The name that opens it again; "" for the program, or for no object. */
const char *loader_path_of(const void *address);
/* What $ORIGIN means there. */
void loader_origin_of(const void *address, char origin[PATH_MAX]);
/* The text of a tag in its dynamic section, or NULL. */
const char *loader_text_of(const void *address, int64_t tag);

/* Whether the object that holds `address` defines `symbol` itself. */
bool loader_defines(const void *address, const char *symbol);

/* Whether `address` is in the hook, or in another copy of it that is loaded too. */
bool loader_is_hook(const void *address);

/* False in the second of two copies, which has nothing to do. */
bool loader_hook_is_first(void);

/* Whether the object that holds `address` comes before the hook in the search order. */
bool loader_precedes_hook(const void *address);

/* Whether the library's calls to its own exports stay inside it, out of a preload's reach. */
bool loader_is_symbolic(void *handle);

struct code_range {
    uintptr_t start, size;
};

/* The loaded segment around `address`; for generated code, that one byte. */
struct code_range loader_segment(const void *address);

#endif
