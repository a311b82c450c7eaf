/* The text of a settings file, which has one "key = value" to a line. Any thread. */
#ifndef KERF_SHARE_SETTINGS_SETTINGS_FILE_H
#define KERF_SHARE_SETTINGS_SETTINGS_FILE_H

#include <sys/types.h>

#include "share/settings/settings.h"

struct settings_line {
    size_t length, with_ending;
};

/* The first line of a text. A line ends in LF, CRLF or CR. */
struct settings_line settings_line_at(const char *text, size_t length);

/* The file's length, or a negative errno: -ENOENT where there is none. Free `*text` either way. */
ssize_t settings_load_text(const char *path, char **text, struct problem *problem);

#endif
