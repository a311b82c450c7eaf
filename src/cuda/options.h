/* The lists of options that loading and linking take. Any thread. */
#ifndef KERF_CUDA_OPTIONS_H
#define KERF_CUDA_OPTIONS_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum jit_use {
    JIT_FOR_LOAD,
    JIT_FOR_LINK,
    JIT_FOR_LINK_INPUT,
};

/* Where the program wants the compiler's results. Any may be NULL, and all zero is none. */
struct jit_log {
    char *buffer; /* for errors */
    size_t capacity;
    void **length, **wall_time; /* among the options' values */
};

/*
 * Checks the options and finds the log. All results start out empty, and the information log stays
 * so. CUDA_ERROR_NOT_SUPPORTED, without a message, where they bind symbols to host addresses.
 */
CUresult jit_log_open(enum jit_use use, unsigned count, const CUjit_option *options, void **values,
                      struct jit_log *log);
/* Replaces the text of the log with as much of this as fits. */
void jit_log_write(const struct jit_log *log, const char *text, size_t length);
/* Adds the time that has passed since `start_ns` of clock_now_ns. */
void jit_log_add_time(const struct jit_log *log, uint64_t start_ns);

/*
 * Checks a library's own options, and says whether the program keeps the image for as long as the
 * library. CUDA_ERROR_NOT_SUPPORTED, without a message, where they give a table of host functions.
 */
CUresult library_options_read(unsigned count, const CUlibraryOption *options, void *const *values,
                              bool is_file, bool *is_preserved);

#endif
