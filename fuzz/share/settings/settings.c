/* Any text as a settings file, as a size, and as the chain of tenants. What is read must read back.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "share/settings/tenancy.h"

static void check_round_trip(const struct settings *settings)
{
    struct settings again = {0};
    struct problem problem;
    for (int id = 0; id < SETTING_COUNT; id++) {
        char first[SETTING_TEXT_MAX], second[SETTING_TEXT_MAX];
        if (settings_format(settings, id, first) &&
            (settings_set_flag(&again, id, first, &problem) ||
             !settings_format(&again, id, second) || strcmp(first, second) != 0))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tenancy tenancy;
    struct settings settings = {0};
    struct problem problem;
    uint64_t bytes;
    char *entry;
    if (!settings_read_text(&settings, (const char *)data, size, "input", &problem))
        check_round_trip(&settings);
    if (asprintf(&entry, TENANCY_VARIABLE "=%.*s", (int)size, size ? (const char *)data : "") < 0)
        return 0;
    tenancy_resolve(&tenancy, NULL, (char *[]){entry, NULL}, &problem);
    size_parse(entry + sizeof TENANCY_VARIABLE, &bytes);
    free(entry);
    return 0;
}
