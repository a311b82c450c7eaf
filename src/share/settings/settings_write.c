#include "share/settings/settings_write.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/whole_file.h"

int settings_write_file(const struct settings *settings, const char *path, mode_t mode,
                        struct problem *problem)
{
    char text[SETTING_COUNT * (SETTING_TEXT_MAX + 32)], value[SETTING_TEXT_MAX];
    size_t length = 0;
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (!settings_format(settings, id, value))
            continue;
        /* The file has no escapes. */
        const char *quote = strchr(value, '"') ? "'" : strpbrk(value, "'#; ") ? "\"" : "";
        if (*quote && strchr(value, *quote))
            return problem_set(problem, -EINVAL, "--%s cannot hold both kinds of quotes in a file",
                               setting_table[id].name);
        length +=
            sprintf(text + length, "%s = %s%s%s\n", setting_table[id].name, quote, value, quote);
    }
    int error = whole_file_write(path, text, length, mode, true);
    return error ? problem_set(problem, error, "cannot write %s: %s", path, strerror(-error)) : 0;
}
