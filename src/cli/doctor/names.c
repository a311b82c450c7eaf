#include "cli/doctor/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/diag.h"
#include "cli/cli.h"

void names_run_out_of_memory(void)
{
    diag("out of memory");
    exit(CLI_FAILURE);
}

bool names_has(const struct names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

bool names_add(struct names *names, const char *name)
{
    if (names_has(names, name))
        return false;
    names_require_memory(ARRAY_RESERVE(names->items, names->capacity, names->count + 1) == 0);
    names_require_memory((names->items[names->count++] = strdup(name)));
    return true;
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){0};
}

const char *names_join(const struct names *names, size_t most)
{
    static char text[DIAG_LINE_MAX];
    *text = '\0';
    for (size_t i = 0; i < names->count && i <= most; i++) {
        size_t used = strlen(text);
        if (i < most)
            snprintf(text + used, sizeof text - used, "%s%s", i ? ", " : "", names->items[i]);
        else
            snprintf(text + used, sizeof text - used, " and %zu more", names->count - most);
    }
    return text;
}
