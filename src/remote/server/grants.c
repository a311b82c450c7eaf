#include "remote/server/grants.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "share/settings/tenancy.h"

#define LOADER_CACHE "/etc/ld.so.cache"

static const struct {
    enum grant_kind kind;
    const char *paths;
} fixed[] = {
    {GRANT_READ, "/usr:/lib:/lib64:/nix/store:/etc/ld.so.preload:/etc/localtime:" LOADER_CACHE},
    /* Landlock closes what is private in another process's folder, whatever a rule says. */
    {GRANT_READ, "/proc:/sys:/dev/random:/dev/urandom:" SETTINGS_FILE},
    {GRANT_READ, "/etc/ssl/openssl.cnf:/etc/pki/tls/openssl.cnf:/etc/crypto-policies"},
    {GRANT_READ, "/etc/nvidia:/etc/libibverbs.d"},
    /* The last two are the GPU under WSL, and on Jetson boards. */
    {GRANT_DEVICE, "/dev/null:/dev/zero:/dev/infiniband/rdma_cm:/dev/dxg:/dev/nvmap"},
};

static bool is_listed(const struct grants *grants, enum grant_kind kind, const char *path)
{
    for (size_t i = 0; i < grants->count; i++)
        if (grants->items[i].kind == kind && strcmp(grants->items[i].path, path) == 0)
            return true;
    return false;
}

void grants_add(struct grants *grants, enum grant_kind kind, const char *path)
{
    char real[PATH_MAX];
    if (kind == GRANT_HIDDEN && realpath(path, real))
        path = real;
    if (is_listed(grants, kind, path) || access(path, F_OK))
        return;
    char *copy = strdup(path);
    if (copy && !ARRAY_RESERVE(grants->items, grants->room, grants->count + 1)) {
        grants->items[grants->count++] = (struct grant){kind, copy};
        return;
    }
    free(copy);
    grants->is_out_of_memory = true;
}

static void add_matching(struct grants *grants, enum grant_kind kind, const char *folder,
                         const char *pattern, bool only_links)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char path[PATH_MAX];
        if ((!only_links || entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
            fnmatch(pattern, entry->d_name, 0) == 0 &&
            snprintf(path, sizeof path, "%s/%s", folder, entry->d_name) < PATH_MAX)
            grants_add(grants, kind, path);
    }
    closedir(entries);
}

/* A rule for a folder does not follow the links in it. The system's lead to its own folders. */
static void add_library_folder(struct grants *grants, enum grant_kind kind, const char *folder)
{
    if (is_listed(grants, kind, folder))
        return;
    grants_add(grants, kind, folder);
    if (!fnmatch("/usr/lib*", folder, 0) || !fnmatch("/lib*", folder, 0))
        return;
    add_matching(grants, kind, folder, "*.so*", true);
}

static void add_each(struct grants *grants, enum grant_kind kind, const char *list,
                     const char *separators, __typeof__(grants_add) *add)
{
    while (list && *(list += strspn(list, separators))) {
        char path[PATH_MAX];
        int length = (int)strcspn(list, separators);
        snprintf(path, sizeof path, "%.*s", length, list);
        add(grants, kind, path);
        list += length;
    }
}

/* Every version of the loader's cache holds the libraries' paths as strings that end in NUL. */
static void add_cached_folders(struct grants *grants)
{
    FILE *cache = fopen(LOADER_CACHE, "re");
    if (!cache)
        return;
    char *text = NULL;
    size_t room = 0;
    while (getdelim(&text, &room, '\0', cache) > 0)
        if (fnmatch("/*/*.so*", text, 0) == 0)
            add_library_folder(grants, GRANT_READ, dirname(text));
    free(text);
    fclose(cache);
}

static void add_libraries(struct grants *grants, const char *worker_path)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", worker_path);
    grants_add(grants, GRANT_READ, path);
    /* The program is lib/kerf/kerf-worker, and the hook lies in lib/. */
    grants_add(grants, GRANT_READ, dirname(dirname(path)));
    add_each(grants, GRANT_READ, getenv("LD_LIBRARY_PATH"), ":;", add_library_folder);
    add_each(grants, GRANT_READ, getenv("LD_PRELOAD"), ": ", grants_add);
    add_each(grants, GRANT_READ, getenv("LD_AUDIT"), ":", grants_add);
    add_cached_folders(grants);
}

void grants_gather(struct grants *grants, const struct server_options *options)
{
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        add_each(grants, fixed[i].kind, fixed[i].paths, ":", grants_add);
    add_matching(grants, GRANT_DEVICE, "/dev", "nvidia*", false);
    add_matching(grants, GRANT_DEVICE, "/dev/infiniband", "uverbs*", false);
    add_libraries(grants, options->worker_path);
    add_each(grants, GRANT_READ, getenv(CEILING_VARIABLE), "", grants_add);
    add_each(grants, GRANT_READ, getenv("OPENSSL_CONF"), "", grants_add);
    if (options->keys) {
        grants_add(grants, GRANT_HIDDEN, options->keys);
        add_matching(grants, GRANT_HIDDEN, options->keys, "*" KEY_FILE_ENDING, true);
    }
}

static bool is_in_reach(const struct grant *grant)
{
    struct stat file;
    if (stat(grant->path, &file))
        return false;
    int wanted = S_ISDIR(file.st_mode) ? X_OK : grant->kind == GRANT_READ ? R_OK : R_OK | W_OK;
    return access(grant->path, wanted) == 0;
}

const char *grants_out_of_reach(const struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++)
        if (grants->items[i].kind != GRANT_HIDDEN && !is_in_reach(&grants->items[i]))
            return grants->items[i].path;
    return NULL;
}
