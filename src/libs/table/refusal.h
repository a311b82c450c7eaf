/* How a stand-in for one of NVIDIA's libraries says no. Any thread. */
#ifndef KERF_LIBS_TABLE_REFUSAL_H
#define KERF_LIBS_TABLE_REFUSAL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"

/*
 * Names `what` on stderr, unless `said` is set already. With `is_operation`, for work that NVIDIA's
 * library would always do, it also fails the context.
 */
void refusal_say(const char *what, atomic_flag *said, bool is_operation);

/* The same, once for each place in the source. */
#define REFUSE(what, is_operation)                                                                 \
    do {                                                                                           \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        refusal_say(what, &said, is_operation);                                                    \
    } while (0)

/* Weak, which is how `kerf doctor` tells it from a call that is served. */
#define REFUSAL_EXPORT(name, status, is_operation)                                                 \
    EXPORT __attribute__((weak, cold)) int name(void)                                              \
    {                                                                                              \
        REFUSE(#name, is_operation);                                                               \
        return status;                                                                             \
    }

#endif
