/* What a program gets when it looks a function up. Any thread. */
#ifndef KERF_SHARE_HOOK_LOOKUP_H
#define KERF_SHARE_HOOK_LOOKUP_H

#include <stdbool.h>

struct lookup_answer {
    bool given; /* false: the C library's own answer is the right one */
    void *address;
};

/* Answers dlsym(handle, symbol) for the code at `caller`, and sets dlerror to match. */
struct lookup_answer lookup_symbol(void *handle, const char *symbol, const void *caller);

#endif
