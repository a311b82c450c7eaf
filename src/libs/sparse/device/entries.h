/* A job's own copy of a sparse matrix, which it can trust and put in order. */
#ifndef KERF_LIBS_SPARSE_DEVICE_ENTRIES_H
#define KERF_LIBS_SPARSE_DEVICE_ENTRIES_H

#include "libs/sparse/device/job.h"

struct entry {
    int64_t row, column;
    int64_t at;           /* where it was stored, which keeps duplicates in their order */
    double complex value; /* or the bytes of a smaller type */
};

struct entries {
    struct job *job;
    int64_t rows;
    int type; /* of the values */
    struct entry *items;
    int64_t count, capacity;
    int64_t expected; /* what to make room for at first */
    int64_t *starts;  /* after entries_index: each row's first entry, and the end */
};

/* NULL after a failure. */
struct entry *entries_add(struct entries *entries);

/* As the operation sees the matrix. The values keep their bits if `type` is the matrix's own. */
struct entries entries_read(struct job *job, const struct matrix *matrix, int type);
/* By rows, and in each row by columns. */
void entries_sort(struct entries *entries);
/* Sorted, with `starts`, and with values of the widest type. */
struct entries entries_index(struct job *job, const struct matrix *matrix);

/*
 * Sorts the entries, writes the parts of the task's D that are used, and answers with their count.
 * For CSC, their rows are its columns.
 */
void entries_write(struct entries *entries);

#endif
