#include "cli/doctor/packages.h"

#include <ctype.h>
#include <dirent.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/map.h"
#include "cuda/advice.h"
#include "cuda/image/image.h"

#define HIDDEN SIZE_MAX

struct reading {
    struct packages *packages;
    const char *folder;
    /* From the hash of a library's path below the folder, to its package's index plus two. */
    struct map owners;
    bool has_records;
};

/* The index of the package, which is added if it is new, or HIDDEN. */
static size_t find_package(const struct reading *reading, const char *name, size_t length)
{
    struct packages *packages = reading->packages;
    struct package added = {.folder = reading->folder};
    for (size_t i = 0; i < length && i < NAME_MAX; i++)
        added.name[i] = (char)(name[i] == '_' ? '-' : tolower((unsigned char)name[i]));
    for (size_t i = 0; i < packages->count; i++) {
        struct package *known = &packages->items[i];
        if (strcmp(known->name, added.name) != 0)
            continue;
        if (!known->has_code)
            known->folder = reading->folder;
        return known->folder == reading->folder ? i : HIDDEN;
    }
    names_require_memory(ARRAY_RESERVE(packages->items, packages->capacity, packages->count + 1) ==
                         0);
    packages->items[packages->count] = added;
    return packages->count++;
}

static uint64_t key_of(const void *path, size_t length)
{
    return hash_bytes(0, path, length) | 1;
}

/* NAME-VERSION.dist-info/RECORD has a line for each file that pip installed: its path, a comma, ...
 */
static void read_record(struct reading *reading, const char *entry, const char *suffix)
{
    const char *dash = memchr(entry, '-', suffix - entry);
    size_t index = dash ? find_package(reading, entry, dash - entry) : HIDDEN;
    if (index != HIDDEN)
        snprintf(reading->packages->items[index].version, sizeof reading->packages->items->version,
                 "%.*s", (int)(suffix - dash - 1), dash + 1);

    char path[PATH_MAX];
    struct image record;
    snprintf(path, sizeof path, "%s/%s/RECORD", reading->folder, entry);
    image_map_file(path, &record);
    for (size_t at = 0; dash && at < record.size;) {
        const uint8_t *line = record.bytes + at, *end = memchr(line, '\n', record.size - at);
        size_t length = end ? (size_t)(end - line) : record.size - at;
        const uint8_t *comma = memchr(line, ',', length);
        if (comma && memmem(line, comma - line, ".so", strlen(".so")))
            names_require_memory(
                map_put(&reading->owners, key_of(line, comma - line), (void *)(index + 2)) == 0);
        at += length + 1;
    }
    image_unmap_file(record);
}

static bool is_library(const char *name)
{
    const char *last = strrchr(name, '.');
    return strstr(name, ".so.") || (last && strcmp(last, ".so") == 0);
}

/* Wheels of NVIDIA's libraries go below nvidia/, and other packages carry copies of them. */
static bool is_nvidias(const char *relative)
{
    const char *name = basename(relative);
    return strncmp(relative, "nvidia/", strlen("nvidia/")) == 0 || advice_is_nvidias(name);
}

/*
 * A folder without __init__.py may be a namespace, but also a build folder or another environment.
 * So of its libraries only those count that some package's record names.
 */
static void read_files(struct reading *reading, const char *entry)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/__init__.py", reading->folder, entry);
    bool is_package = access(path, F_OK) == 0 || is_library(entry) || strstr(entry, ".libs");
    if (!is_package && !reading->has_records && strcmp(entry, "nvidia") != 0)
        return;
    size_t by_name = is_package ? find_package(reading, entry, strcspn(entry, ".")) : HIDDEN;
    if (by_name != HIDDEN)
        reading->packages->items[by_name].has_code = true;

    snprintf(path, sizeof path, "%s/%s", reading->folder, entry);
    FTS *walk = fts_open((char *[]){path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *file; walk && (file = fts_read(walk));) {
        if (file->fts_info == FTS_D || file->fts_info == FTS_DP ||
            !is_library(basename(file->fts_path)))
            continue;
        const char *relative = file->fts_path + strlen(reading->folder) + 1;
        size_t recorded = (size_t)map_get(&reading->owners, key_of(relative, strlen(relative)));
        size_t index = recorded ? recorded - 2 : by_name;
        if (is_nvidias(relative)) {
            names_add(&reading->packages->nvidias, basename(relative));
        } else if (index != HIDDEN) {
            names_add(&reading->packages->items[index].files, file->fts_path);
            reading->packages->items[index].has_code = true;
        }
    }
    if (walk)
        fts_close(walk);
}

/*
 * The standard library's folder has site-packages inside, which is read in its own turn. A name
 * with a tilde is what pip has left of a package that it was removing.
 */
static int may_be_package(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !strchr(".~", *name) &&
           (strstr(name, ".dist-info") || is_library(name) || !strchr(name, '-'));
}

void packages_read(struct packages *packages, const char *folder)
{
    struct reading reading = {.packages = packages, .folder = folder};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, may_be_package, alphasort);
    for (int i = 0; i < count; i++) {
        const char *suffix = strstr(entries[i]->d_name, ".dist-info");
        reading.has_records |= suffix != NULL;
        if (suffix)
            read_record(&reading, entries[i]->d_name, suffix);
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!strchr(name, '.') || strstr(name, ".libs") || is_library(name))
            read_files(&reading, name);
        free(entries[i]);
    }
    free(entries);
    map_clear(&reading.owners);
}

void packages_free(struct packages *packages)
{
    for (size_t i = 0; i < packages->count; i++)
        names_free(&packages->items[i].files);
    free(packages->items);
    names_free(&packages->nvidias);
}
