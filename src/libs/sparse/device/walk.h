/*
 * The only reader of index arrays. They may hold anything, and another stream may change them
 * meanwhile. So each index is read once, and what a visitor gets has been checked.
 */
#ifndef KERF_LIBS_SPARSE_DEVICE_WALK_H
#define KERF_LIBS_SPARSE_DEVICE_WALK_H

#include "libs/sparse/device/job.h"

/* The row and column are as the operation sees them. `at` is the position among the values. */
typedef void walk_visitor(void *state, int64_t row, int64_t column, int64_t at);

/*
 * Checks the matrix for reading, and visits its entries as they are stored, until the job fails. A
 * dense matrix's entries are its elements that are not zero.
 */
void walk(struct job *job, const struct matrix *matrix, walk_visitor *visit, void *state);

#endif
