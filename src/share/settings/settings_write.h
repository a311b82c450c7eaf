/* Writing a settings file. Any thread. */
#ifndef KERF_SHARE_SETTINGS_SETTINGS_WRITE_H
#define KERF_SHARE_SETTINGS_SETTINGS_WRITE_H

#include <sys/types.h>

#include "share/settings/settings.h"

/* Replaces `path`, whole or not at all, with a file that reads back the same. */
int settings_write_file(const struct settings *settings, const char *path, mode_t mode,
                        struct problem *problem);

#endif
