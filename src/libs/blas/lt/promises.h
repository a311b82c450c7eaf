/*
 * What heuristics have promised. A plain product that keeps to the preferences will be accepted
 * with the best algorithm, so a client may queue even the first. The others ask, since programs
 * fall back on their status. Any thread.
 */
#ifndef KERF_LIBS_BLAS_LT_PROMISES_H
#define KERF_LIBS_BLAS_LT_PROMISES_H

#include "libs/blas/lt/descriptors.h"

/* What a heuristic and its product have in common. */
struct lt_request {
    const void *handle;
    const struct lt_product *product;
    void *const *addresses;
};

/* A promise may be forgotten for a later one. */
void lt_promise(struct lt_request request, const struct lt_preference *preference,
                const struct lt_heuristic *best);
bool lt_is_promised(struct lt_request request, const struct lt_algorithm *choice,
                    const void *const matrices[4], const void *workspace, size_t size);

#endif
