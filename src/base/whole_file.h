/* Writing a file so that readers see all of it or none, also when the disk is full. Any thread. */
#ifndef KERF_BASE_WHOLE_FILE_H
#define KERF_BASE_WHOLE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* `mode` holds whatever the umask. 0 or a negative errno: -EEXIST unless it may `replace`. */
int whole_file_write(const char *path, const void *bytes, size_t size, mode_t mode, bool replace);
/* The same with the owner, group and mode of `like`, so that its readers can still read it. */
int whole_file_replace(const char *path, const void *bytes, size_t size, const struct stat *like);

/* Makes a folder and those above it, each with `mode` where it is new. 0 or a negative errno. */
int folder_make(const char *path, mode_t mode);

#endif
