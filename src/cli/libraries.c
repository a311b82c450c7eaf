#include "cli/libraries.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/hash.h"

/* The loader splits its lists at the first two, and expands the third. */
#define LOADER_SPECIALS " :$"

static int find_folder(char folder[PATH_MAX])
{
    if (!realpath("/proc/self/exe", folder)) {
        diag("cannot find kerf's own folder: /proc/self/exe: %s; mount /proc", strerror(errno));
        return -ENOENT;
    }
    for (int up = 0; up < 2; up++) {
        char *slash = strrchr(folder, '/');
        if (slash)
            *slash = '\0';
    }
    size_t length = strlen(folder);
    snprintf(folder + length, PATH_MAX - length, "/lib");
    return 0;
}

/*
 * Swaps a folder whose path the loader would split for a link to it, in a folder of ours. The
 * link's name follows from its target, so runs share it and nothing piles up.
 */
static int alias_folder(char folder[PATH_MAX])
{
    char home[32], link[64], target[PATH_MAX] = {0};
    struct stat status, own;
    snprintf(home, sizeof home, "/tmp/kerf-links-%u", geteuid());
    if (mkdir(home, 0700) == 0)
        chmod(home, 0755); /* whatever the umask: a child may change its user */

    if (lstat(home, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)) && stat(folder, &own) == 0) {
        snprintf(link, sizeof link, "%s/%016lx", home, hash_text(0, folder));
        if ((symlink(folder, link) == 0 || errno == EEXIST) &&
            readlink(link, target, sizeof target - 1) > 0 && strcmp(target, folder) == 0) {
            snprintf(folder, PATH_MAX, "%s", link);
            return 0;
        }
    }
    diag("the loader cannot take libraries from '%s', whose path holds a space, colon or dollar "
         "sign, and %s is not a private folder for a link to it; move kerf to a plainer path",
         folder, home);
    return -EINVAL;
}

static int find(const char *relative, bool for_loader, char path[PATH_MAX])
{
    int error = find_folder(path);
    if (!error && for_loader && strpbrk(path, LOADER_SPECIALS))
        error = alias_folder(path);
    if (error)
        return error;

    size_t length = strlen(path);
    snprintf(path + length, PATH_MAX - length, "/%s", relative);
    if (access(path, R_OK) == 0)
        return 0;
    diag("cannot read %s: %s; build or install kerf again", path, strerror(errno));
    return -ENOENT;
}

int libraries_find(const char *relative, char path[PATH_MAX])
{
    return find(relative, false, path);
}

/* Frees `list`, which is NULL where there was no memory for it. */
static int set_list(const char *variable, char *list)
{
    int error = !list                                                      ? -ENOMEM
                : (*list ? setenv(variable, list, 1) : unsetenv(variable)) ? -errno
                                                                           : 0;
    if (error)
        diag("cannot set %s: %s", variable, strerror(-error));
    free(list);
    return error;
}

/* Takes each entry named `file` out of a loader's list, and puts `first` (if any) at its front. */
static int edit_list(const char *variable, const char *separators, const char *file,
                     const char *first)
{
    const char *old = getenv(variable);
    char *entries = strdup(old ? old : "");
    char *list = entries ? malloc(strlen(entries) + PATH_MAX + 2) : NULL;
    if (list) {
        char *end = stpcpy(list, first ? first : "");
        for (char *rest, *at = strtok_r(entries, separators, &rest); at;
             at = strtok_r(NULL, separators, &rest))
            if (strcmp(basename(at), file) != 0)
                end += sprintf(end, "%s%s", end == list ? "" : ":", at);
    }
    free(entries);
    return set_list(variable, list);
}

int libraries_preload(const char *relative)
{
    char path[PATH_MAX];
    int error = find(relative, true, path);
    return error ? error : edit_list("LD_PRELOAD", " :", basename(path), path);
}

static bool is_driver_folder(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SELECT_LIBRARY, folder);
    return *folder && access(path, F_OK) == 0;
}

/*
 * Some programs look for a file named libcuda.so before they open one. Whichever they find becomes
 * ours, so `folder`, if any, goes last. An empty entry stands for the working folder, and stays.
 */
static int end_library_path_with(const char *folder)
{
    const char *old = getenv(LIBRARY_PATH);
    char *entries = strdup(old ? old : ""), *rest = entries && *entries ? entries : NULL;
    char *list = entries ? calloc(strlen(entries) + PATH_MAX + 2, 1) : NULL, *end = list;
    while (list && rest) {
        const char *entry = strsep(&rest, ":");
        if (!is_driver_folder(entry))
            end += sprintf(end, "%s:", entry);
    }
    if (list && folder)
        stpcpy(end, folder);
    else if (end != list)
        end[-1] = '\0';
    int error = set_list(LIBRARY_PATH, list);
    free(entries);
    return error;
}

int libraries_select(const char *folder)
{
    char relative[64], path[PATH_MAX];
    snprintf(relative, sizeof relative, "kerf/%s/" SELECT_LIBRARY, folder ? folder : "");
    int error = folder ? find(relative, true, path) : 0;
    if (!error)
        error = edit_list("LD_AUDIT", ":", SELECT_LIBRARY, folder ? path : NULL);
    if (!error && folder)
        *strrchr(path, '/') = '\0';
    return error ? error : end_library_path_with(folder ? path : NULL);
}
