#include "base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int fill(int file, const char *bytes, size_t size, mode_t mode)
{
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written < 0)
            return -errno;
        bytes += written;
        size -= written;
    }
    return fchmod(file, mode) || fsync(file) ? -errno : 0;
}

/* A new file is its writer's, unless it is given an `owner`. */
static int put(const char *path, const void *bytes, size_t size, mode_t mode,
               const struct stat *owner, bool replace)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return -ENAMETOOLONG;
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return -errno;
    int error = owner && fchown(file, owner->st_uid, owner->st_gid) ? -errno
                                                                    : fill(file, bytes, size, mode);
    close(file);
    if (!error && (replace ? rename(draft, path) : link(draft, path)))
        error = -errno;
    if (error || !replace)
        unlink(draft);
    return error;
}

int whole_file_write(const char *path, const void *bytes, size_t size, mode_t mode, bool replace)
{
    return put(path, bytes, size, mode, NULL, replace);
}

int whole_file_replace(const char *path, const void *bytes, size_t size, const struct stat *like)
{
    return put(path, bytes, size, like->st_mode & ACCESSPERMS, like, true);
}

int folder_make(const char *path, mode_t mode)
{
    char part[PATH_MAX];
    if (strlen(path) >= sizeof part)
        return -ENAMETOOLONG;
    for (size_t end = 0; path[end];) {
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
        snprintf(part, end + 1, "%s", path);
        if (mkdir(part, mode) == 0 ? chmod(part, mode) : errno != EEXIST)
            return -errno;
    }
    return 0;
}
