/*
 * Tells how long memory lives on after it has been exported as a descriptor, in whatever process.
 *
 * The exporter sets a lock, its *mark*, on the open file. The kernel keeps that until the last copy
 * of the descriptor is closed, and an importer keeps a copy for as long as it keeps the memory. The
 * mark's length gives the size. Whoever is charged for the memory holds a second lock, on the byte
 * before the mark, so an importer can tell when the exporter has died, and take its place.
 *
 * Under the lock of the virtual memory. Calls may change errno.
 */
#ifndef KERF_SHARE_HOOK_LOANS_H
#define KERF_SHARE_HOOK_LOANS_H

#include <stdbool.h>
#include <stdint.h>

struct loan_mark {
    int64_t offset; /* 0 for none */
    uint64_t bytes;
};

/* Our own way to a file that has marks. NVIDIA's exports are all of one file. */
struct loan_file {
    struct loan_file *next;
    uint64_t device, inode;
    int descriptor;
    unsigned users;
};

/* A mark for which this process pays. */
struct loan {
    struct loan *next;
    struct loan_file *file;
    struct loan_mark mark;
};

/* Marks a descriptor that has just been exported. NULL where that cannot be done. */
struct loan *loan_make(struct loan_file **files, int descriptor, uint64_t bytes);
/* Becomes the one who pays for a descriptor's mark. NULL where somebody else is, or on a failure.
 */
struct loan *loan_take_over(struct loan_file **files, int descriptor, struct loan_mark mark);
/* Whether any copy of the descriptor is still open. */
bool loan_is_out(const struct loan *loan);
void loan_end(struct loan_file **files, struct loan *loan);

/* The mark that a descriptor carries, and whether anybody pays for it. */
struct loan_mark loan_mark_of(int descriptor);
bool loan_is_paid(int descriptor, struct loan_mark mark);
/* The mark in one line of the kernel's description of a descriptor. */
struct loan_mark loan_mark_in(const char *line);

/* In the child of a fork, which pays for nothing. */
void loans_disown(const struct loan_file *files);

#endif
