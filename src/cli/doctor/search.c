#include "cli/doctor/search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/libraries.h"

/* Adds one of the loader's lists of folders, in which $ORIGIN stands for the folder of `user`. */
static void add_list(struct names *folders, const char *list, const char *user)
{
    static const char *const origins[] = {"$ORIGIN", "${ORIGIN}"};
    char folder[PATH_MAX];
    while (list && *list) {
        int length = (int)strcspn(list, ":");
        snprintf(folder, sizeof folder, "%.*s", length ? length : 1, length ? list : ".");
        for (size_t i = 0; i < ARRAY_SIZE(origins); i++) {
            int skipped = (int)strlen(origins[i]);
            if (strncmp(list, origins[i], skipped) == 0)
                snprintf(folder, sizeof folder, "%.*s./%.*s", (int)(basename(user) - user), user,
                         length - skipped, list + skipped);
        }
        names_add(folders, folder);
        list += length + (list[length] == ':');
    }
}

/* The origin is that of a link's target for a program, and that of the link for a library. */
static void add_own_list(struct names *folders, const struct program *user, int64_t tag)
{
    char real[PATH_MAX];
    const char *list = elf_next_dynamic(&user->elf, tag, &(size_t){0});
    if (list && realpath(user->binary, real))
        add_list(folders, list, real);
    add_list(folders, list, user->binary);
}

static bool search_folders(const struct names *folders, const char *name, char path[PATH_MAX])
{
    for (size_t i = 0; i < folders->count; i++)
        if (snprintf(path, PATH_MAX, "%s/%s", folders->items[i], name) < PATH_MAX &&
            access(path, R_OK) == 0)
            return true;
    return false;
}

/* The cache holds each library's whole path as a string, also those for other processors. */
static bool search_cache(const struct program *user, const char *name, char path[PATH_MAX])
{
    struct image cache;
    image_map_file("/etc/ld.so.cache", &cache);
    bool is_found = false;
    for (size_t at = 0; !is_found && at < cache.size;) {
        const char *text = elf_string(cache, at), *whole = strchr(text, '/');
        at += strlen(text) + 1;
        if (!whole || strcmp(basename(whole), name) != 0)
            continue;
        struct program library;
        program_open_file(&library, whole);
        is_found = library.elf.header.e_machine == user->elf.header.e_machine;
        program_close(&library);
        snprintf(path, PATH_MAX, "%s", whole);
    }
    image_unmap_file(cache);
    return is_found;
}

bool search_library(struct search *search, const struct program *user, const char *name,
                    char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && access(path, R_OK) == 0;

    struct names folders = {0};
    if (!elf_next_dynamic(&user->elf, DT_RUNPATH, &(size_t){0})) {
        add_own_list(&folders, user, DT_RPATH);
        add_own_list(&search->inherited, user, DT_RPATH);
        for (size_t i = 0; i < search->inherited.count; i++)
            names_add(&folders, search->inherited.items[i]);
    }
    add_list(&folders, getenv(LIBRARY_PATH), user->binary);
    add_own_list(&folders, user, DT_RUNPATH);
    bool is_found = search_folders(&folders, name, path) || search_cache(user, name, path);
    names_free(&folders);
    return is_found;
}

void search_free(struct search *search)
{
    names_free(&search->inherited);
}
