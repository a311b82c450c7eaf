/* Names for people: demangled symbols, and functions and lines for host stacks. One thread. */
#ifndef KERF_CHECK_REPORT_SYMBOLS_H
#define KERF_CHECK_REPORT_SYMBOLS_H

#include <jansson.h>

/* Demangles the member `key`, and where `original_key` is not NULL keeps the old text there. */
void symbols_demangle(json_t *object, const char *key, const char *original_key);

/* Takes the ".." out of the path at `key`, where the file is still there. */
void symbols_tidy_path(json_t *object, const char *key);

/*
 * Replaces the stack at `key` with one that has function, file and line where addr2line finds them,
 * or without it the functions of the symbol table, and that lacks kerf's own frames. `cache` is an
 * object that starts empty.
 */
void symbols_resolve_stack(json_t *cache, json_t *object, const char *key);

/* Drops the runtime's frames from the top of a resolved stack, and names its call at `call_key`. */
void symbols_lift_runtime_call(json_t *object, const char *stack_key, const char *call_key);

#endif
