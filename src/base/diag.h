/*
 * Messages for people, on stderr. Each is one line and leaves in one write, so that threads and
 * processes do not interleave. Control characters are shown as \xNN, so text from a user or a peer
 * cannot forge a line or steer the terminal. Any thread; errno is left alone.
 */
#ifndef KERF_BASE_DIAG_H
#define KERF_BASE_DIAG_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/macros.h"

/* Longer lines are cut, and end in "...". */
#define DIAG_LINE_MAX 2048
#define DIAG_PREFIX "kerf: "

/* Writes "kerf: ", the text and a newline. Say what failed, why, and what to do. */
void diag(const char *format, ...) PRINTF_LIKE(1);

/* The same with another prefix. */
void diag_line(const char *prefix, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* As diag, for figures that the user has asked for. They tell of no fault, so no log keeps them. */
void diag_figures(const char *format, ...) PRINTF_LIKE(1);

/*
 * A library that keeps a log of its messages defines this. It gets each line with its newline, in
 * at most DIAG_LINE_MAX bytes.
 */
void diag_keep(const char *line, size_t length);

/* Speaks only the first time that this place in the source is reached. */
#define DIAG_ONCE(...)                                                                             \
    do {                                                                                           \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        if (!atomic_flag_test_and_set(&said))                                                      \
            diag(__VA_ARGS__);                                                                     \
    } while (0)

#endif
