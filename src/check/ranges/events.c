/* Events as text. */
#include <stdio.h>

#include "check/ranges/registry.h"

#define EVENT_FORMAT_VERSION 1

static const char *name_in(const char *const *names, size_t count, unsigned value)
{
    return value < count ? names[value] : "unknown";
}

const char *kerf_source_name(enum kerf_source source)
{
    static const char *const names[] = {"driver", "runtime", "heap", "region", "launch"};
    return name_in(names, ARRAY_SIZE(names), source);
}

const char *kerf_description_name(enum kerf_description description)
{
    static const char *const names[] = {
        "default",         "input",          "output",          "workspace",
        "parameter-block", "module-section", "runtime-reserve",
    };
    return name_in(names, ARRAY_SIZE(names), description);
}

void kerf_json_lines_sink(void *file, enum kerf_event_kind kind, const struct kerf_range *range)
{
    static const char *const kinds[] = {"allocate", "free", "initialise"};
    char parameter[32] = "";
    if (range->has_parameter)
        snprintf(parameter, sizeof parameter, ",\"parameter\":%" PRIu32, range->parameter);
    /* The address is a string, since many JSON readers keep only 53 bits of a number. */
    fprintf(file,
            "{\"version\":%d,\"event\":\"%s\",\"address\":\"0x%" PRIx64 "\",\"size\":%" PRIu64
            ",\"source\":\"%s\",\"description\":\"%s\"%s}\n",
            EVENT_FORMAT_VERSION, name_in(kinds, ARRAY_SIZE(kinds), kind), range->address,
            range->size, kerf_source_name(range->source), kerf_description_name(range->description),
            parameter);
    fflush(file);
}
