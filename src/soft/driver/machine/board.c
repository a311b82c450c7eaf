#include "soft/driver/machine/board.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"

/* It is part of the file's name, so that different versions never meet. */
#define BOARD_VERSION 1
/* Everybody who has the file open holds a read lock on this byte. Slot N is locked at byte N. */
#define PRESENCE_BYTE BOARD_SLOTS
#define PERIOD_NS (125 * NS_PER_MS)
#define PERIODS 9
#define OPEN_TRIES 100

struct period {
    _Atomic uint64_t number; /* the time, in periods */
    _Atomic uint64_t busy_ns;
};

struct usage {
    _Atomic uint64_t memory;
    _Atomic int64_t contexts;
    _Atomic uint64_t busy_since; /* 0 while idle */
    struct period periods[PERIODS];
};

struct slot {
    _Atomic uint32_t pid; /* 0 while free */
    struct usage devices[HARDWARE_DEVICES_MAX];
};

struct board_file {
    _Atomic uint32_t slots_touched;
    struct slot slots[BOARD_SLOTS];
};

struct board {
    struct board_file *file;
    int fd;       /* -1 for a private board */
    bool is_full; /* its folder */
    uint64_t memory;
    struct slot *own;
    unsigned running[HARDWARE_DEVICES_MAX];
    char path[PATH_MAX];
};

static bool lock_byte(int fd, int command, short type, size_t byte)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(fd, command, &lock) == 0;
}

/* Also frees the slot of a process that was killed, so that it is asked about only once. */
static bool slot_is_live(const struct board *board, size_t index)
{
    struct slot *slot = &board->file->slots[index];
    struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)index, .l_len = 1};
    uint32_t pid = slot->pid;
    if (slot == board->own)
        return true;
    if (!pid || fcntl(board->fd, F_OFD_GETLK, &lock) != 0)
        return false;
    if (lock.l_type == F_UNLCK)
        atomic_compare_exchange_strong(&slot->pid, &pid, 0);
    return lock.l_type != F_UNLCK;
}

static size_t slots_touched(const struct board *board)
{
    return min_u64(board->file->slots_touched, BOARD_SLOTS);
}

static void occupy(struct board *board, uint32_t index)
{
    board->own = &board->file->slots[index];
    board->own->pid = 0;
    memset(board->own->devices, 0, sizeof board->own->devices);
    board->own->pid = getpid();
    uint32_t touched = board->file->slots_touched;
    while (touched <= index &&
           !atomic_compare_exchange_weak(&board->file->slots_touched, &touched, index + 1))
        continue;
}

/* Touching a page for which the file system has no room would end the process with SIGBUS. */
static const char *make_room(struct board *board, size_t slots)
{
    int error = posix_fallocate(board->fd, 0, offsetof(struct board_file, slots[slots]));
    board->is_full = error == ENOSPC || error == EDQUOT;
    return error ? strerror(error) : NULL;
}

/* The first round tries only slots that look free, so a start costs the same beside many others. */
static const char *take_slot(struct board *board)
{
    for (size_t tried = 0; tried < 2 * BOARD_SLOTS; tried++) {
        size_t index = tried % BOARD_SLOTS;
        const char *problem = index < slots_touched(board) ? NULL : make_room(board, index + 1);
        if (problem)
            return problem;
        if ((tried >= BOARD_SLOTS || !board->file->slots[index].pid) &&
            lock_byte(board->fd, F_OFD_SETLK, F_WRLCK, index)) {
            occupy(board, index);
            return NULL;
        }
    }
    return "all its slots are taken";
}

/* Returns NULL, or why the file cannot be used. */
static const char *open_file(struct board *board)
{
    for (int tries = 0; tries < OPEN_TRIES; tries++) {
        struct stat status;
        board->fd = open(board->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (board->fd < 0)
            return strerror(errno);
        bool present = lock_byte(board->fd, F_OFD_SETLK, F_RDLCK, PRESENCE_BYTE);
        if (fstat(board->fd, &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_uid != geteuid())
            return "it is not a file of this user's";
        if (present && status.st_nlink)
            return ftruncate(board->fd, sizeof *board->file) == 0 ? NULL : strerror(errno);
        /* The last process to leave is removing it. */
        close(board->fd);
        board->fd = -1;
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    return "it stays locked";
}

static bool map_file(struct board *board)
{
    int flags = board->fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *file = mmap(NULL, sizeof *board->file, PROT_READ | PROT_WRITE, flags, board->fd, 0);
    if (file == MAP_FAILED)
        return false;
    /* A mapping keeps the file's locks alive, as a descriptor does. */
    madvise(file, sizeof *board->file, MADV_DONTFORK);
    board->file = file;
    return true;
}

static bool share(struct board *board, const char *folder, bool member)
{
    snprintf(board->path, sizeof board->path, "%s/kerf-soft-%d-%u-%" PRIu64, folder, BOARD_VERSION,
             geteuid(), board->memory);
    const char *problem = open_file(board);
    if (!problem)
        problem = make_room(board, 0);
    if (!problem && !map_file(board))
        problem = strerror(errno);
    if (!problem && member)
        problem = take_slot(board);
    if (!problem)
        return true;
    DIAG_ONCE("cannot use %s: %s; %s another folder, or 'private', in KERF_SOFT_STATE", board->path,
              problem,
              board->is_full ? "make room there, or name"
                             : "this process has the software device to itself. Name");
    if (board->file)
        munmap(board->file, sizeof *board->file);
    board_disown(board);
    return false;
}

struct board *board_open(uint64_t memory, bool member)
{
    struct board *board = malloc(sizeof *board);
    if (!board)
        return NULL;
    *board = (struct board){.fd = -1, .memory = memory};
    const char *folder = getenv("KERF_SOFT_STATE");
    if (!folder || !*folder)
        folder = "/dev/shm";
    if (strcmp(folder, "private") != 0 && share(board, folder, member))
        return board;
    if (board->is_full || !map_file(board)) {
        errno = board->is_full ? ENOSPC : ENOMEM;
        free(board);
        return NULL;
    }
    if (member)
        occupy(board, 0);
    return board;
}

void board_leave(struct board *board)
{
    if (board->fd < 0)
        return;
    if (board->own)
        board->own->pid = 0;
    /* Letting go first means that of two who leave together, one sees that it is the last. */
    struct stat status;
    lock_byte(board->fd, F_OFD_SETLK, F_UNLCK, PRESENCE_BYTE);
    if (lock_byte(board->fd, F_OFD_SETLK, F_WRLCK, PRESENCE_BYTE) &&
        fstat(board->fd, &status) == 0 && status.st_nlink)
        unlink(board->path);
}

void board_disown(struct board *board)
{
    if (board->fd >= 0)
        close(board->fd);
    board->fd = -1;
}

void board_close(struct board *board)
{
    board_leave(board);
    board_disown(board);
    munmap(board->file, sizeof *board->file);
    free(board);
}

/* Asking who is alive costs a system call a slot, so a first estimate counts the dead too. */
static uint64_t sum_memory(const struct board *board, unsigned device, bool only_live)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < slots_touched(board); index++) {
        const struct slot *slot = &board->file->slots[index];
        uint64_t memory = slot->devices[device].memory;
        if (memory && (only_live ? slot_is_live(board, index) : slot->pid))
            sum += min_u64(memory, 2 * board->memory);
    }
    return sum;
}

uint64_t board_used(struct board *board, unsigned device)
{
    return min_u64(sum_memory(board, device, true), board->memory);
}

bool board_charge(struct board *board, unsigned device, uint64_t bytes)
{
    if (bytes > board->memory)
        return false;
    /* Claim, then look: of two processes that race for the last room, at least one sees both. */
    board->own->devices[device].memory += bytes;
    if (sum_memory(board, device, false) <= board->memory ||
        sum_memory(board, device, true) <= board->memory)
        return true;
    board_credit(board, device, bytes);
    return false;
}

void board_credit(struct board *board, unsigned device, uint64_t bytes)
{
    board->own->devices[device].memory -= bytes;
}

void board_count_context(struct board *board, unsigned device, int change)
{
    board->own->devices[device].contexts += change;
}

/* Where the oldest period that is still kept begins. */
static uint64_t window_start(uint64_t now)
{
    return (max_u64(now / PERIOD_NS, PERIODS - 1) - (PERIODS - 1)) * PERIOD_NS;
}

void board_busy_begin(struct board *board, unsigned device)
{
    if (board->running[device]++ == 0)
        board->own->devices[device].busy_since = clock_now_ns();
}

void board_busy_end(struct board *board, unsigned device)
{
    if (--board->running[device])
        return;
    struct usage *usage = &board->own->devices[device];
    uint64_t now = clock_now_ns();
    uint64_t from = max_u64(atomic_exchange(&usage->busy_since, 0), window_start(now));
    while (from < now) {
        uint64_t number = from / PERIOD_NS;
        uint64_t to = min_u64(now, (number + 1) * PERIOD_NS);
        struct period *period = &usage->periods[number % PERIODS];
        if (period->number != number) {
            period->busy_ns = 0;
            period->number = number;
        }
        period->busy_ns += to - from;
        from = to;
    }
}

static unsigned busy_percent(const struct usage *usage)
{
    uint64_t since = usage->busy_since;
    uint64_t now = clock_now_ns();
    uint64_t start = window_start(now);
    uint64_t busy = since && since < now ? now - max_u64(since, start) : 0;
    for (size_t i = 0; i < PERIODS; i++)
        if (usage->periods[i].number >= start / PERIOD_NS)
            busy += min_u64(usage->periods[i].busy_ns, PERIOD_NS);
    uint64_t window = max_u64(now - start, 1);
    return min_u64(100, (busy * 100 + window / 2) / window);
}

bool board_next_user(struct board *board, unsigned device, size_t *cursor, struct board_user *user)
{
    while (*cursor < slots_touched(board)) {
        size_t index = (*cursor)++;
        const struct slot *slot = &board->file->slots[index];
        const struct usage *usage = &slot->devices[device];
        if ((usage->contexts || usage->memory) && slot_is_live(board, index)) {
            *user = (struct board_user){slot->pid, min_u64(usage->memory, board->memory),
                                        busy_percent(usage)};
            return true;
        }
    }
    return false;
}
