#include "share/ledger/files.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define HIGH_DESCRIPTOR 50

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
