/*
 * The tables that a client has called, each with the libraries that the loader finds for it:
 * NVIDIA's on a GPU, and ours on the software device. Call with the worker locked.
 */
#ifndef KERF_REMOTE_WORKER_LIBRARY_LOADING_H
#define KERF_REMOTE_WORKER_LIBRARY_LOADING_H

#include "libs/table/row.h"

struct callee {
    const struct table_row *row;
    void (*function)(void);
};

/* The row that a request names. A failure has said why. */
CUresult loading_find_row(const char name[TABLE_NAME_SIZE], uint64_t id, struct callee *callee);
/*
 * Its function, from the library of that version or else of another. One version serves all of a
 * table's calls, since they share objects. It runs the library's constructors, so the driver must
 * have started.
 */
CUresult loading_find_function(unsigned major, struct callee *callee);

#endif
