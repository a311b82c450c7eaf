#include "share/ledger/places.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "share/ledger/files.h"
#include "share/settings/settings.h"

#define USER_PREFIX "kerf-"
#define NOTE_PREFIX '@'
#define ROOT_MAX 512
#define USER_FOLDER_MAX (ROOT_MAX + 32)
#define DRAFT_LIFE_S 600
/* Host folders that containers get: from `kerf cdi`, and from HAMi's device plugin. */
#define CONTAINERS_FOLDER "/run/kerf/activity"
#define HAMI_FOLDER "/tmp/vgpulock"

const char *place_root(char *const *environment)
{
    const char *root = environment_get(environment, STATE_VARIABLE);
    if (root && *root)
        return root;
    return access("/dev/shm", F_OK) == 0 ? "/dev/shm" : "/tmp";
}

static const char *public_folder(char *const *environment, bool under_hami)
{
    const char *folder = environment_get(environment, ACTIVITY_VARIABLE);
    if (!folder || !*folder)
        folder = environment_get(environment, STATE_VARIABLE);
    if (folder && *folder)
        return folder;
    if (access(CONTAINERS_FOLDER, F_OK) == 0)
        return CONTAINERS_FOLDER;
    return under_hami && access(HAMI_FOLDER, F_OK) == 0 ? HAMI_FOLDER : place_root(environment);
}

static void name_user_folder(const char *root, char folder[USER_FOLDER_MAX])
{
    snprintf(folder, USER_FOLDER_MAX, "%s/" USER_PREFIX "%u", root, (unsigned)geteuid());
}

void place_of_user(const char *root, uid_t user, char folder[PLACE_MAX])
{
    snprintf(folder, PLACE_MAX, "%s/" USER_PREFIX "%u", root, (unsigned)user);
}

void place_activity(char *const *environment, bool under_hami, struct activity_places *places)
{
    const char *given = environment_get(environment, TURNS_VARIABLE);
    places->is_given = given && *given;
    snprintf(places->public_folder, PLACE_MAX, "%s",
             places->is_given ? "" : public_folder(environment, under_hami));
    if (places->is_given)
        snprintf(places->private_folder, PLACE_MAX, "%s", given);
    else
        name_user_folder(place_root(environment), places->private_folder);
}

static int make_user_folder(const char *root, char folder[USER_FOLDER_MAX], struct problem *problem)
{
    if (root[0] != '/' || strlen(root) >= ROOT_MAX)
        return problem_set(problem, -EINVAL,
                           STATE_VARIABLE ": \"%.200s\" is not an absolute path of under %d bytes",
                           root, ROOT_MAX);
    name_user_folder(root, folder);
    struct statx status;
    int error = file_status(AT_FDCWD, folder, &status);
    if (error == -ENOENT) {
        mkdir(root, 0755);
        error = mkdir(folder, 0700) && errno != EEXIST ? -errno
                                                       : file_status(AT_FDCWD, folder, &status);
    }
    if (error)
        return problem_set(problem, error,
                           "cannot make the ledgers' folder %s: %s; set " STATE_VARIABLE
                           " to a folder that can be written",
                           folder, strerror(-error));
    if (!S_ISDIR(status.stx_mode) || status.stx_uid != geteuid() || (status.stx_mode & 022))
        return problem_set(problem, -EPERM,
                           "%s is a symbolic link, or not a folder that only this user can write; "
                           "remove it, or set " STATE_VARIABLE,
                           folder);
    return 0;
}

int place_of_tenant(const char *root, const char *name, char folder[PLACE_MAX],
                    struct problem *problem)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (name[0] == '/') {
        /* HAMi's monitor reads the file of that very name, in a layout of its own. */
        snprintf(folder, PLACE_MAX, "%s.kerf", name);
        return 0;
    }
    int error = make_user_folder(root, folder, problem);
    if (error)
        return error;
    char *end = stpcpy(folder + strlen(folder), "/");
    for (size_t i = 0; name[i] && i < TENANT_WORD_MAX; i++)
        end += strchr(plain, name[i]) ? sprintf(end, "%c", name[i])
                                      : sprintf(end, "%%%02X", (unsigned char)name[i]);
    return 0;
}

void place_note(const char *root, const char *folder)
{
    char user_folder[USER_FOLDER_MAX], note[PLACE_MAX];
    struct problem unused;
    if (make_user_folder(root, user_folder, &unused))
        return;
    snprintf(note, sizeof note, "%s/%c%016" PRIx64, user_folder, NOTE_PREFIX,
             hash_stored(folder, strlen(folder)));
    if (symlink(folder, note))
        return;
}

static void visit_note(int parent, const char *name, place_visitor *visit, void *context)
{
    char folder[PLACE_MAX] = "";
    if (readlinkat(parent, name, folder, sizeof folder - 1) <= 0)
        return;
    visit(context, folder);
    if (access(folder, F_OK) && errno == ENOENT)
        unlinkat(parent, name, 0);
}

static void remove_old_draft(int parent, const char *name)
{
    struct statx status;
    int draft = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (draft < 0)
        return;
    if (!file_status(draft, "", &status) && time(NULL) - status.stx_mtime.tv_sec > DRAFT_LIFE_S) {
        unlinkat(draft, LEDGER_FILE, 0);
        unlinkat(parent, name, AT_REMOVEDIR);
    }
    close(draft);
}

/* The wall clock, since the ledger's own times mean nothing after the machine has restarted. */
static uint64_t wall_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t place_owed_ns(const struct statx *status)
{
    uint64_t until = (uint64_t)status->stx_mtime.tv_sec * NS_PER_S + status->stx_mtime.tv_nsec;
    return until - min_u64(until, wall_clock_ns());
}

void place_set_owed(int file, uint64_t ns)
{
    struct timespec until = clock_timespec(wall_clock_ns() + ns);
    futimens(file, (struct timespec[]){until, until});
}

/* No other name in a user's folder has a dot after its start. */
static bool is_owing(const char *name)
{
    const char *dot = strchr(name + 1, '.');
    return dot && !strcmp(dot, OWING_SUFFIX);
}

static void remove_if_paid(int parent, const char *name)
{
    struct statx status;
    if (!file_status(parent, name, &status) && !place_owed_ns(&status))
        unlinkat(parent, name, 0);
}

static void visit_user(const char *user_folder, place_visitor *visit, void *context)
{
    int parent = open(user_folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = parent < 0 ? NULL : fdopendir(parent);
    if (!entries) {
        if (parent >= 0)
            close(parent);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        char folder[PLACE_MAX];
        if (name[0] == NOTE_PREFIX && entry->d_type != DT_DIR)
            visit_note(parent, name, visit, context);
        else if (strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0)
            remove_old_draft(parent, name);
        else if (is_owing(name))
            remove_if_paid(parent, name);
        else if (name[0] != '.' &&
                 snprintf(folder, sizeof folder, "%s/%s", user_folder, name) < PLACE_MAX)
            visit(context, folder);
    }
    closedir(entries);
}

static bool is_user_folder(const char *name)
{
    size_t prefix = strlen(USER_PREFIX);
    return strncmp(name, USER_PREFIX, prefix) == 0 && name[prefix] &&
           !name[prefix + strspn(name + prefix, "0123456789")];
}

void place_for_each(const char *root, bool everybody, place_visitor *visit, void *context)
{
    char folder[USER_FOLDER_MAX];
    DIR *entries = everybody ? opendir(root) : NULL;
    if (!entries) {
        name_user_folder(root, folder);
        visit_user(folder, visit, context);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_user_folder(entry->d_name) &&
            snprintf(folder, sizeof folder, "%s/%s", root, entry->d_name) < USER_FOLDER_MAX)
            visit_user(folder, visit, context);
    closedir(entries);
}
