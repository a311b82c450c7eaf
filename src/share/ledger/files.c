#include "share/ledger/files.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define HIGH_DESCRIPTOR 50
#define SHARED_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int file_status(int folder, const char *name, struct statx *status)
{
    return statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, status)
               ? -errno
               : 0;
}

bool file_is(int file, uint64_t inode)
{
    struct statx status;
    return file >= 0 && !file_status(file, "", &status) && status.stx_ino == inode &&
           S_ISREG(status.stx_mode);
}

bool file_is_same(int file, uint64_t device, uint64_t inode)
{
    struct statx status;
    return !file_status(file, "", &status) && file_device(&status) == device &&
           status.stx_ino == inode;
}

static int open_or_create(const char *path, bool create, mode_t mode)
{
    /* Not O_CREAT at first: in a sticky folder it fails on another user's file. */
    int file = open(path, SHARED_FLAGS);
    if (file >= 0 || errno != ENOENT || !create)
        return file;
    file = open(path, SHARED_FLAGS | O_CREAT | O_EXCL, mode);
    if (file >= 0)
        fchmod(file, mode);
    return file >= 0 || errno != EEXIST ? file : open(path, SHARED_FLAGS);
}

int file_open_shared(const char *path, bool create, bool is_private, uint64_t *inode)
{
    struct statx status;
    int file = open_or_create(path, create, is_private ? 0600 : 0666);
    if (file < 0)
        return -errno;
    /* A second name could be that of a file which we must not write. */
    if (file_status(file, "", &status) || !S_ISREG(status.stx_mode) || status.stx_nlink != 1 ||
        (is_private && (status.stx_uid != geteuid() || (status.stx_mode & 022)))) {
        close(file);
        return -EINVAL;
    }
    *inode = status.stx_ino;
    return file_move_up(file, false);
}

bool file_keep_if_named(int file, uint64_t inode)
{
    struct statx status;
    if (file < 0 || file_status(file, "", &status) || status.stx_ino != inode)
        return false;
    if (!status.stx_nlink)
        close(file);
    return status.stx_nlink;
}

int file_copy_up(int file)
{
    return fcntl(file, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
}

int file_move_up(int file, bool inherit)
{
    int moved = fcntl(file, inherit ? F_DUPFD : F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (moved < 0)
        return file;
    close(file);
    return moved;
}

bool file_may_reach(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= size;
}

int file_lock(int file, int command, short type, off_t byte)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file, command, &lock) ? -errno : 0;
}

bool file_locked(int file, off_t byte, int *pid)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    bool locked = fcntl(file, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
    if (pid)
        *pid = locked ? lock.l_pid : 0;
    return locked;
}
