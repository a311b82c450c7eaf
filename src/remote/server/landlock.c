#include "remote/server/landlock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

#define FS(right) LANDLOCK_ACCESS_FS_##right
/* Of versions 2 and 3, which the headers that we build with may not know. */
#define REFER (UINT64_C(1) << 13)
#define TRUNCATE (UINT64_C(1) << 14)
#define FILE_RIGHTS (FS(EXECUTE) | FS(READ_FILE) | FS(WRITE_FILE) | TRUNCATE)
#define READ (FS(READ_FILE) | FS(READ_DIR))

static const uint64_t rights_of[] = {
    [GRANT_READ] = READ | FS(EXECUTE),
    [GRANT_DEVICE] = READ | FS(WRITE_FILE),
    [GRANT_CHANGE] = READ | FS(WRITE_FILE),
    [GRANT_OWN] = READ | FS(WRITE_FILE) | FS(MAKE_REG) | FS(MAKE_DIR) | FS(REMOVE_FILE) |
                  FS(REMOVE_DIR) | REFER | TRUNCATE,
};

struct ruleset {
    int fd;
    uint64_t handled;
    const struct grants *grants;
};

/* A path that cannot be opened stays closed, and whoever needs it will say so. */
static void allow(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
    struct stat file;
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    if (fstat(fd, &file) == 0 && !S_ISLNK(file.st_mode)) {
        rights &= ruleset->handled & (S_ISDIR(file.st_mode) ? UINT64_MAX : FILE_RIGHTS);
        struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
        syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    close(fd);
}

static bool covers(const char *outer, const char *inner)
{
    size_t length = strlen(outer);
    return strncmp(outer, inner, length) == 0 &&
           (length == 1 || inner[length] == '/' || !inner[length]);
}

/* Rules can only allow. So a folder with something hidden beneath it is allowed entry by entry. */
static void allow_around_hidden(const struct ruleset *ruleset, const char *path)
{
    bool holds_hidden = false;
    for (size_t i = 0; i < ruleset->grants->count; i++) {
        const struct grant *grant = &ruleset->grants->items[i];
        if (grant->kind == GRANT_HIDDEN && covers(grant->path, path))
            return;
        holds_hidden |= grant->kind == GRANT_HIDDEN && covers(path, grant->path);
    }
    if (!holds_hidden) {
        allow(ruleset, path, rights_of[GRANT_READ]);
        return;
    }
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char inner[PATH_MAX];
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            snprintf(inner, sizeof inner, "%s/%s", path[1] ? path : "", entry->d_name) < PATH_MAX)
            allow_around_hidden(ruleset, inner);
    }
    closedir(entries);
}

static void add_rules(const struct ruleset *ruleset)
{
    for (size_t i = 0; i < ruleset->grants->count; i++) {
        const struct grant *grant = &ruleset->grants->items[i];
        char path[PATH_MAX];
        if (grant->kind == GRANT_HIDDEN || !realpath(grant->path, path))
            continue;
        if (grant->kind == GRANT_READ)
            allow_around_hidden(ruleset, path);
        else
            allow(ruleset, path, rights_of[grant->kind]);
    }
}

int landlock_enforce(const struct grants *grants)
{
    if (grants->is_out_of_memory)
        return -ENOMEM;
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0)
        return -errno;
    struct landlock_ruleset_attr attributes = {
        .handled_access_fs =
            (REFER - 1) | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0),
    };
    struct ruleset ruleset = {
        .fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
        .handled = attributes.handled_access_fs,
        .grants = grants,
    };
    if (ruleset.fd < 0)
        return -errno;
    add_rules(&ruleset);
    int status = syscall(SYS_landlock_restrict_self, ruleset.fd, 0) ? -errno : 0;
    close(ruleset.fd);
    return status;
}
