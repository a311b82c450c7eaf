/* A short list of distinct texts, in the order of their arrival. It owns copies of them. */
#ifndef KERF_CLI_DOCTOR_NAMES_H
#define KERF_CLI_DOCTOR_NAMES_H

#include <stdbool.h>
#include <stddef.h>

struct names {
    char **items;
    size_t count, capacity;
};

/* Ends the command with a message where there is no memory: a report with gaps would mislead. */
_Noreturn void names_run_out_of_memory(void);
static inline void names_require_memory(bool has_memory)
{
    if (!has_memory)
        names_run_out_of_memory();
}

bool names_has(const struct names *names, const char *name);
/* False where it was there already. */
bool names_add(struct names *names, const char *name);
void names_free(struct names *names);

/* The first `most` with commas between them, and the number of the rest. Good until the next call.
 */
const char *names_join(const struct names *names, size_t most);

#endif
