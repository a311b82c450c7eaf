#include "remote/server/worker_folders.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/wire/service_host.h"
#include "share/ledger/places.h"

#define SOFT_VARIABLE "KERF_SOFT_STATE"
#define CACHE_VARIABLE "CUDA_CACHE_PATH"

static bool variable_is(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

/* Returns the folder above. */
static const char *name_folder(const char *variable, const char *kind, uid_t user,
                               char folder[PLACE_MAX])
{
    const char *root = getenv(variable);
    root = root && *root ? root : "/var/tmp";
    snprintf(folder, PLACE_MAX, "%s/kerf-%s-%u", root, kind, user);
    return root;
}

static const char *name_caches(uid_t user, char folder[PLACE_MAX])
{
    return name_folder(CACHE_VARIABLE, "cache", user, folder);
}

static void provide(const char *root, const char *folder, struct worker_user user)
{
    if (root[0] != '/')
        return;
    if (mkdir(root, 0700) == 0)
        chmod(root, 0755); /* whatever the umask */
    if (mkdir(folder, 0700) == 0 && lchown(folder, user.uid, user.gid))
        rmdir(folder);
}

void worker_folders_provide(struct worker_user user)
{
    char folder[PLACE_MAX];
    if (user.uid == geteuid())
        return;
    place_of_user(place_root(environ), user.uid, folder);
    provide(place_root(environ), folder, user);
    provide(name_caches(user.uid, folder), folder, user);
    provide(name_folder(SWAP_VARIABLE, "swap", user.uid, folder), folder, user);
}

void worker_folders_withdraw(struct worker_user user)
{
    char folder[PLACE_MAX];
    name_caches(user.uid, folder);
    rmdir(folder);
    name_folder(SWAP_VARIABLE, "swap", user.uid, folder);
    rmdir(folder);
    place_of_user(place_root(environ), user.uid, folder);
    rmdir(folder);
}

static int make_private(const char *path)
{
    struct stat file;
    if ((mkdir(path, 0700) && errno != EEXIST) || lstat(path, &file))
        return -errno;
    return S_ISDIR(file.st_mode) && file.st_uid == geteuid() && !(file.st_mode & 022) ? 0 : -EPERM;
}

static int enter(const char *parent, const char *name, const char *variable, struct grants *grants,
                 struct problem *problem)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", parent, name);
    int status = make_private(parent);
    if (!status && !(status = make_private(path)) && setenv(variable, path, 1))
        status = -errno;
    if (status)
        return problem_set(problem, status,
                           "%.400s is not a folder that only user %u can write: %s", path,
                           geteuid(), strerror(-status));
    grants_add(grants, GRANT_HIDDEN, parent);
    grants_add(grants, GRANT_OWN, path);
    return 0;
}

/* A shared cache would show one tenant's code to the next, and let it plant its own. */
static int enter_cache(const char *tenant, struct grants *grants)
{
    char parent[PLACE_MAX];
    struct problem problem;
    name_caches(geteuid(), parent);
    /* No key's name starts with a dot. */
    if (!enter(parent, *tenant ? tenant : ".local", CACHE_VARIABLE, grants, &problem)) {
        char images[PATH_MAX];
        /* The number is the version of the folder's format. */
        snprintf(images, sizeof images, "%s/kerf-images-1", getenv(CACHE_VARIABLE));
        return *tenant && setenv(IMAGES_VARIABLE, images, 1) ? -errno : 0;
    }
    diag("code will not be kept: %s; name another in " CACHE_VARIABLE, problem.text);
    return setenv("CUDA_CACHE_DISABLE", "1", 1) ? -errno : 0;
}

/* The file in it has no name, so tenants can share the folder. */
static int enter_swap(struct grants *grants, struct problem *problem)
{
    char parent[PLACE_MAX];
    name_folder(SWAP_VARIABLE, "swap", geteuid(), parent);
    return enter(parent, "files", SWAP_VARIABLE, grants, problem);
}

int worker_folders_enter(const char *tenant, bool swaps, struct grants *grants,
                         struct problem *problem)
{
    char home[PLACE_MAX];
    /* The folder above all tenants'. None of those starts with a dot. */
    int status = place_of_tenant(place_root(environ), "", home, problem);
    if (status)
        return status;
    home[strlen(home) - 1] = '\0';
    status = enter(home, ".turns", TURNS_VARIABLE, grants, problem);
    if (!status && variable_is("KERF_DEVICE", "soft") && !variable_is(SOFT_VARIABLE, "private"))
        status = enter(home, ".soft", SOFT_VARIABLE, grants, problem);
    if (!status && swaps)
        status = enter_swap(grants, problem);
    unsetenv(IMAGES_VARIABLE);
    if (!status && (*tenant || variable_is("KERF_DEVICE", "native")) &&
        (status = enter_cache(tenant, grants)))
        problem_set(problem, status, "%s", strerror(-status));
    return status;
}
