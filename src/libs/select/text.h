/* The audit library has no C library, and so brings what it needs for text. */
#ifndef KERF_LIBS_SELECT_TEXT_H
#define KERF_LIBS_SELECT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* What follows `prefix` in `text`, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

/* Where `part` first stands in `text`, or NULL. */
static inline const char *find(const char *text, const char *part)
{
    for (; *text; text++)
        if (after(text, part))
            return text;
    return NULL;
}

#endif
