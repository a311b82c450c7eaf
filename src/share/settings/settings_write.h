/* Writing a settings file. Any thread. */
#ifndef KERF_SHARE_SETTINGS_SETTINGS_WRITE_H
#define KERF_SHARE_SETTINGS_SETTINGS_WRITE_H

#include <sys/stat.h>

#include "share/settings/settings.h"

/* Replaces `path`, whole or not at all, with a file that reads back the same. */
int settings_write_file(const struct settings *settings, const char *path, mode_t mode,
                        struct problem *problem);

/*
 * Changes some settings in a file, and gives all that it has then. Its other lines, its owner and
 * its mode stay. A file that is missing is made, with the owner and mode of `model`.
 */
int settings_edit_file(const char *path, const struct settings *changes, const struct stat *model,
                       struct settings *result, struct problem *problem);

#endif
