/*
 * What to tell somebody whose code cannot run on a device of ours. The user of a package cannot
 * build it again, so the advice depends on whose file it is. Any thread may call.
 */
#ifndef KERF_CUDA_ADVICE_H
#define KERF_CUDA_ADVICE_H

#include <stdbool.h>

enum advice_cause {
    ADVICE_NO_PTX,
    ADVICE_STATIC_RUNTIME,
};

struct advice {
    char text[320];
};

/* For the program or library at `path`. It reads on after a semicolon. */
struct advice advice_for(enum advice_cause cause, const char *path);
/* The same where the caller may know the file's Python package. With NULL the path tells. */
struct advice advice_for_package(enum advice_cause cause, const char *path, const char *package);

/* What to install in place of a Python package, by the name that it is imported with, or NULL. */
const char *advice_other_build(const char *package);

/* Whether a file's name is that of one of NVIDIA's libraries that are or contain its runtime. */
bool advice_is_nvidias(const char *name);

#endif
