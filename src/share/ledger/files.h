/* File calls for files that processes share. They may change errno. */
#ifndef KERF_SHARE_LEDGER_FILES_H
#define KERF_SHARE_LEDGER_FILES_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Of `name` in `folder`, or with "" of that descriptor; a link is not followed. 0 or -errno. */
int file_status(int folder, const char *name, struct statx *status);

/* Whether a descriptor is still that file. Programs close descriptors that they do not know. */
bool file_is(int file, uint64_t inode);

static inline uint64_t file_device(const struct statx *status)
{
    return (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor;
}

/* The same for any kind of file. */
bool file_is_same(int file, uint64_t device, uint64_t inode);

/*
 * Opens a file in a folder that others may write, high up. A private one is this user's alone, and
 * any other is everybody's. Returns the descriptor, or -errno.
 */
int file_open_shared(const char *path, bool create, bool is_private, uint64_t *inode);
/* file_is, for a file that anybody may have removed; if so, this closes it. */
bool file_keep_if_named(int file, uint64_t inode);

/* Moves a descriptor away from the low numbers, which scripts and closed stdio streams claim. */
int file_move_up(int file, bool inherit);
/* A copy up there, or -1. */
int file_copy_up(int file);

/* Whether `ulimit -f` allows that size. Going past it raises a signal. */
bool file_may_reach(uint64_t size);

/* Sets, changes or drops a lock on one byte, without waiting. 0 or -errno. */
int file_lock(int file, int command, short type, off_t byte);

/* Whether anybody else has locked the byte; true where that cannot be told. `pid` may be NULL. */
bool file_locked(int file, off_t byte, int *pid);

#endif
