/*
 * Making, opening and removing ledgers, with no lock that anybody waits for.
 *
 * Each ledger has a folder of its own, which is what makes removal safe. A new folder takes its
 * name by rename, which fails while the old one still holds its ledger. The ledger is unlinked
 * through a descriptor of its folder, and rmdir spares a folder that is not empty. So a remover
 * that was stopped half way can be overtaken, and does no harm when it goes on.
 *
 * A ledger that owes something is moved beside its folder and not unlinked. Whoever makes the next
 * one finds it there, since the folder is free only after the move.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "share/ledger/files.h"
#include "share/ledger/ledger.h"

#define ATTEMPTS 1000
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define FILE_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static int refuse(const struct ledger *ledger, const char *what, struct problem *problem)
{
    return problem_set(problem, -EBADMSG,
                       "the ledger in %s is %s; remove that once the tenant's programs have ended, "
                       "or name another tenant",
                       ledger->folder, what);
}

static int cannot(const struct ledger *ledger, const char *verb, int error, struct problem *problem)
{
    if (error == -ELOOP || error == -ENOTDIR || error == -EISDIR)
        return refuse(ledger, "a symbolic link, or the wrong kind of file", problem);
    return problem_set(problem, error, "cannot %s the ledger in %s: %s", verb, ledger->folder,
                       strerror(-error));
}

/* The mapping keeps the file's locks alive, so the child of a fork must not get it. */
static int map(struct ledger *ledger)
{
    int flags = ledger->descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *file =
        mmap(NULL, sizeof *ledger->file, PROT_READ | PROT_WRITE, flags, ledger->descriptor, 0);
    if (file == MAP_FAILED)
        return -errno;
    madvise(file, sizeof *ledger->file, MADV_DONTFORK);
    ledger->file = file;
    return 0;
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->file)
        munmap(ledger->file, sizeof *ledger->file);
    if (ledger->descriptor >= 0)
        close(ledger->descriptor);
    ledger->file = NULL;
    ledger->descriptor = -1;
}

/* What is wrong with the file, as far as can be told before it is safe to map; or NULL. */
static const char *fault_of_file(struct ledger *ledger)
{
    struct statx status;
    struct ledger_identity start = {0};
    if (file_status(ledger->descriptor, "", &status) || !S_ISREG(status.stx_mode))
        return "not a plain file";
    ledger->inode = status.stx_ino;
    ledger->owner = status.stx_uid;
    if ((status.stx_uid != geteuid() && geteuid() != 0) || (status.stx_mode & 022))
        return "another user's, or open to others";
    size_t wanted = offsetof(struct ledger_identity, id);
    if (pread(ledger->descriptor, &start, wanted, 0) != (ssize_t)wanted)
        return "truncated";
    if (memcmp(start.magic, LEDGER_MAGIC, sizeof start.magic) != 0)
        return "not one of kerf's";
    if (start.version != LEDGER_VERSION)
        return start.version > LEDGER_VERSION ? "from a newer kerf" : "damaged";
    if (status.stx_size != sizeof *ledger->file)
        return status.stx_size < sizeof *ledger->file ? "truncated" : "damaged";
    return NULL;
}

/* Takes over the descriptor. */
static int adopt_file(struct ledger *ledger, int file, struct problem *problem)
{
    ledger->descriptor = file_move_up(file, false);
    const char *fault = fault_of_file(ledger);
    int error = fault ? 0 : map(ledger);
    if (!fault && !error)
        fault = ledger_fault(ledger->file);
    if (fault || error)
        ledger_close(ledger);
    if (fault)
        return refuse(ledger, fault, problem);
    return error ? cannot(ledger, "map", error, problem) : 0;
}

static int open_existing(struct ledger *ledger, struct problem *problem)
{
    int folder = open(ledger->folder, FOLDER_FLAGS);
    int file = folder < 0 ? -1 : openat(folder, LEDGER_FILE, FILE_FLAGS);
    int error = file < 0 ? -errno : 0;
    if (folder >= 0)
        close(folder);
    return error ? cannot(ledger, "open", error, problem) : adopt_file(ledger, file, problem);
}

struct owing_path {
    char text[PLACE_MAX + sizeof OWING_SUFFIX];
};

static struct owing_path owing_path_of(const struct ledger *ledger)
{
    struct owing_path path;
    snprintf(path.text, sizeof path.text, "%s" OWING_SUFFIX, ledger->folder);
    return path;
}

static bool keep_if_owing(const struct ledger *ledger, int folder)
{
    uint64_t ns = tenancy_made_up(ledger->file->identity.name) ? 0 : ledger_owed_ns(ledger->file);
    if (!ns)
        return false;
    place_set_owed(ledger->descriptor, ns);
    return !renameat(folder, LEDGER_FILE, AT_FDCWD, owing_path_of(ledger).text);
}

/* A damaged one is passed over: it must not keep the name from being used. */
static void inherit_debts(struct ledger *ledger)
{
    struct ledger ended = {0};
    struct problem ignored;
    struct statx status;
    int file = open(owing_path_of(ledger).text, FILE_FLAGS);
    if (file < 0 || adopt_file(&ended, file, &ignored))
        return;
    if (!file_status(ended.descriptor, "", &status) && place_owed_ns(&status))
        ledger_inherit(ledger, ended.file, place_owed_ns(&status));
    ledger_close(&ended);
}

static void remove_files(const struct ledger *ledger)
{
    struct statx status;
    int folder = open(ledger->folder, FOLDER_FLAGS);
    if (folder < 0)
        return;
    if (!file_status(folder, LEDGER_FILE, &status) && status.stx_ino == ledger->inode) {
        unlinkat(folder, ROSTER_FILE, 0);
        if (!keep_if_owing(ledger, folder))
            unlinkat(folder, LEDGER_FILE, 0);
    }
    close(folder);
    rmdir(ledger->folder);
}

/* One who arrives after the look at the lock changes `arrivals`, and so prevents the retirement. */
static bool retire_if_deserted(struct ledger *ledger)
{
    uint64_t arrivals = ledger->file->arrivals;
    while (!(arrivals & LEDGER_RETIRED)) {
        if (file_locked(ledger->descriptor, LOCK_PRESENCE, NULL))
            return false;
        if (atomic_compare_exchange_strong(&ledger->file->arrivals, &arrivals,
                                           arrivals | LEDGER_RETIRED))
            break;
    }
    remove_files(ledger);
    return true;
}

static int open_live(struct ledger *ledger, struct problem *problem)
{
    int error = open_existing(ledger, problem);
    if (error || !retire_if_deserted(ledger))
        return error;
    ledger_close(ledger);
    return cannot(ledger, "open", -ENOENT, problem);
}

/* -EAGAIN where the ledger has been retired meanwhile. */
static int arrive(struct ledger *ledger)
{
    int error = file_lock(ledger->descriptor, F_OFD_SETLK, F_RDLCK, LOCK_PRESENCE);
    if (error)
        return error;
    ledger->ticket = ++ledger->file->arrivals;
    return ledger->ticket & LEDGER_RETIRED ? -EAGAIN : 0;
}

static int fill_draft(struct ledger *ledger, const char *path, const struct ledger_plan *plan)
{
    struct statx status;
    if (!file_may_reach(sizeof *ledger->file))
        return -EFBIG;
    int file = open(path, FILE_FLAGS | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        return -errno;
    ledger->descriptor = file = file_move_up(file, false);
    if (ftruncate(file, sizeof *ledger->file) ||
        (fallocate(file, 0, 0, offsetof(struct ledger_file, devices)) && errno == ENOSPC))
        return -errno;
    int error = file_status(file, "", &status);
    if (!error)
        error = map(ledger);
    if (error)
        return error;
    ledger->inode = status.stx_ino;
    ledger->owner = status.stx_uid;
    ledger_format(ledger->file, plan);
    inherit_debts(ledger);
    return arrive(ledger);
}

/* -EAGAIN where another process was faster. */
static int create(struct ledger *ledger, const struct ledger_plan *plan)
{
    char draft[PLACE_MAX + 48], path[sizeof draft + sizeof LEDGER_FILE];
    int parent_length = (int)(strrchr(ledger->folder, '/') - ledger->folder);
    snprintf(draft, sizeof draft, "%.*s/" DRAFT_PREFIX "%d-%" PRIx64, parent_length, ledger->folder,
             (int)getpid(), clock_now_ns());
    snprintf(path, sizeof path, "%s/" LEDGER_FILE, draft);
    if (mkdir(draft, 0700))
        return -errno;
    int error = fill_draft(ledger, path, plan);
    if (!error && rename(draft, ledger->folder))
        error = errno == ENOTEMPTY || errno == EEXIST ? -EAGAIN : -errno;
    if (error) {
        unlink(path);
        rmdir(draft);
    } else {
        unlink(owing_path_of(ledger).text);
    }
    return error;
}

int ledger_attend(struct ledger *ledger, const char *root, const struct ledger_plan *plan,
                  struct problem *problem)
{
    *ledger = (struct ledger){.descriptor = -1};
    int error = place_of_tenant(root, plan->settings->tenant, ledger->folder, problem);
    for (int attempt = 0; !error && attempt < ATTEMPTS; attempt++) {
        error = open_live(ledger, problem);
        if (error && error != -ENOENT)
            return error;
        bool creating = error;
        error = creating ? create(ledger, plan) : arrive(ledger);
        if (!error && creating) {
            if (plan->settings->tenant[0] == '/')
                place_note(root, ledger->folder);
            place_for_each(root, false, ledger_sweep, NULL);
        }
        if (!error)
            return 0;
        ledger_close(ledger);
        error = error == -EAGAIN ? 0 : cannot(ledger, creating ? "make" : "lock", error, problem);
    }
    return error ? error : refuse(ledger, "among other files, or cannot be replaced", problem);
}

int ledger_private(struct ledger *ledger, const struct ledger_plan *plan, struct problem *problem)
{
    *ledger = (struct ledger){.descriptor = -1, .ticket = 1, .folder = "memory"};
    int error = map(ledger);
    if (error)
        return cannot(ledger, "make", error, problem);
    ledger_format(ledger->file, plan);
    return 0;
}

int ledger_visit(struct ledger *ledger, const char *folder, struct problem *problem)
{
    *ledger = (struct ledger){.descriptor = -1};
    snprintf(ledger->folder, sizeof ledger->folder, "%s", folder);
    return open_live(ledger, problem);
}

void ledger_leave(struct ledger *ledger)
{
    if (file_is(ledger->descriptor, ledger->inode) &&
        !file_lock(ledger->descriptor, F_OFD_SETLK, F_UNLCK, LOCK_PRESENCE))
        retire_if_deserted(ledger);
}

/* Most ledgers are in use, and that shows without mapping them. */
static bool attended(const char *folder)
{
    char path[PLACE_MAX + sizeof LEDGER_FILE];
    snprintf(path, sizeof path, "%s/" LEDGER_FILE, folder);
    int file = open(path, FILE_FLAGS);
    if (file < 0)
        return false;
    bool locked = file_locked(file, LOCK_PRESENCE, NULL);
    close(file);
    return locked;
}

void ledger_sweep(void *unused, const char *folder)
{
    struct ledger ledger;
    struct problem ignored;
    if (!attended(folder) && ledger_visit(&ledger, folder, &ignored) == 0)
        ledger_close(&ledger);
}
