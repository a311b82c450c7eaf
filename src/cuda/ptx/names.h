/* A table from names to pointers, where a newer entry hides an older one. Not locked. */
#ifndef KERF_CUDA_PTX_NAMES_H
#define KERF_CUDA_PTX_NAMES_H

#include "base/map.h"
#include "cuda/ptx/ptx.h"
#include "cuda/ptx/stash.h"

/* All zero is empty. The names' text is borrowed. */
struct names {
    struct map by_hash;
    struct stash entries;
};

/* 0 or -ENOMEM. */
int names_add(struct names *names, struct ptx_text name, void *value);
/* The newest value of the name, or NULL. */
void *names_find(const struct names *names, struct ptx_text name);
/* Takes back the last addition that still stands, which must have been of this name. */
void names_undo(struct names *names, struct ptx_text name);
void names_clear(struct names *names);

#endif
