/* The reason for a failure, in words for the user. The caller decides when and where to say it. */
#ifndef KERF_SHARE_SETTINGS_PROBLEM_H
#define KERF_SHARE_SETTINGS_PROBLEM_H

#include "base/macros.h"

struct problem {
    char text[1024];
};

void problem_write(struct problem *problem, const char *format, ...) PRINTF_LIKE(2);

static inline int problem_result(int error)
{
    return error;
}

/* Sets the text and gives `error`, a negative errno. A macro, so that analysers see the result. */
#define problem_set(problem, error, ...)                                                           \
    (problem_write(problem, __VA_ARGS__), problem_result(error))

#endif
