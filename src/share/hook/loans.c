#include "share/hook/loans.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "share/ledger/files.h"

/* Marks lie far past any file's end, at one of 2^32 places, each with room for a terabyte. */
#define MARKS_FROM (INT64_C(1) << 62)
#define MARK_SPACING (INT64_C(1) << 29)
#define MARK_UNIT 4096
#define MARK_ATTEMPTS 4
#define PATH_ROOM 48

static struct loan_file *open_file(struct loan_file **files, int descriptor)
{
    struct statx status;
    if (file_status(descriptor, "", &status))
        return NULL;
    struct loan_file *file = *files;
    while (file && (file->device != file_device(&status) || file->inode != status.stx_ino))
        file = file->next;
    if (!file) {
        char path[PATH_ROOM];
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        int own = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (own < 0)
            return NULL;
        if (!(file = malloc(sizeof *file))) {
            close(own);
            return NULL;
        }
        *file = (struct loan_file){*files, file_device(&status), status.stx_ino,
                                   file_move_up(own, false), 0};
        *files = file;
    }
    file->users++;
    return file;
}

static void close_file(struct loan_file **files, struct loan_file *file)
{
    if (--file->users)
        return;
    while (*files != file)
        files = &(*files)->next;
    *files = file->next;
    if (file_is_same(file->descriptor, file->device, file->inode))
        close(file->descriptor);
    free(file);
}

struct loan *loan_take_over(struct loan_file **files, int descriptor, struct loan_mark mark)
{
    struct loan_file *file = open_file(files, descriptor);
    if (!file)
        return NULL;
    struct loan *loan = malloc(sizeof *loan);
    if (loan && !file_lock(file->descriptor, F_OFD_SETLK, F_WRLCK, mark.offset - 1)) {
        *loan = (struct loan){.file = file, .mark = mark};
        return loan;
    }
    free(loan);
    close_file(files, file);
    return NULL;
}

struct loan *loan_make(struct loan_file **files, int descriptor, uint64_t bytes)
{
    off_t length = (off_t)((bytes + MARK_UNIT - 1) / MARK_UNIT);
    for (int attempt = 0; attempt < MARK_ATTEMPTS && length && length < MARK_SPACING - 2;
         attempt++) {
        uint64_t now = clock_now_ns();
        uint32_t place = (uint32_t)hash_bytes((uint64_t)getpid(), &now, sizeof now);
        struct loan_mark mark = {MARKS_FROM + place * MARK_SPACING + 1, bytes};
        struct flock lock = {.l_type = F_WRLCK, .l_start = mark.offset, .l_len = length};
        struct loan *loan = loan_take_over(files, descriptor, mark);
        if (loan && !fcntl(descriptor, F_OFD_SETLK, &lock))
            return loan;
        if (loan)
            loan_end(files, loan);
    }
    return NULL;
}

/* A program that has closed our descriptor has taken away the means to tell. */
bool loan_is_out(const struct loan *loan)
{
    const struct loan_file *file = loan->file;
    return !file_is_same(file->descriptor, file->device, file->inode) ||
           file_locked(file->descriptor, loan->mark.offset, NULL);
}

void loan_end(struct loan_file **files, struct loan *loan)
{
    file_lock(loan->file->descriptor, F_OFD_SETLK, F_UNLCK, loan->mark.offset - 1);
    close_file(files, loan->file);
    free(loan);
}

struct loan_mark loan_mark_in(const char *line)
{
    char first[24], last[24];
    if (sscanf(line, "lock: %*s OFDLCK %*s WRITE %*s %*s %23[0-9] %23[0-9]", first, last) != 2)
        return (struct loan_mark){0};
    int64_t from = strtoll(first, NULL, 10), until = strtoll(last, NULL, 10);
    if (from < MARKS_FROM || from % MARK_SPACING != 1 || until < from ||
        until - from >= MARK_SPACING)
        return (struct loan_mark){0};
    return (struct loan_mark){from, (uint64_t)(until - from + 1) * MARK_UNIT};
}

/* No call gives the locks of one open file, as opposed to those of the file. */
struct loan_mark loan_mark_of(int descriptor)
{
    char path[PATH_ROOM], line[256];
    struct loan_mark mark = {0};
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", descriptor);
    FILE *description = fopen(path, "re");
    while (description && !mark.offset && fgets(line, sizeof line, description))
        mark = loan_mark_in(line);
    if (description)
        fclose(description);
    return mark;
}

bool loan_is_paid(int descriptor, struct loan_mark mark)
{
    return file_locked(descriptor, mark.offset - 1, NULL);
}

void loans_disown(const struct loan_file *files)
{
    for (const struct loan_file *file = files; file; file = file->next)
        if (file_is_same(file->descriptor, file->device, file->inode))
            close(file->descriptor);
}
