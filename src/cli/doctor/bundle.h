/* The files of one program or package that use CUDA, with those of the libraries that they link. */
#ifndef KERF_CLI_DOCTOR_BUNDLE_H
#define KERF_CLI_DOCTOR_BUNDLE_H

#include "base/map.h"
#include "cli/doctor/contents.h"
#include "cli/doctor/doctor.h"
#include "cli/doctor/search.h"

struct bundle_file {
    char *path;
    bool is_own;            /* not merely linked */
    const char *unreadable; /* why, or NULL */
    struct contents contents;
    struct names links;
    /* Of NVIDIA's libraries that it links: those for which kerf has no stand-in, where it would
     * need one, and those that are not installed. */
    struct names unreplaced, missing;
    /* The major version of the shared runtime that it links, or 0. */
    unsigned cuda_major;
};

struct bundle {
    const struct target *target;
    /* The names of the libraries that a package may open by hand before they are needed, or NULL.
     */
    const struct names *nearby;
    struct bundle_file *files;
    size_t count, capacity;
    struct names unserved;
    struct search search;
    struct names loaded; /* NVIDIA's libraries that were found */
    struct map seen;
};

/* Reads the bundle's own files, then what they link. What is no ELF file is passed over. */
void bundle_read(struct bundle *bundle, const struct names *paths);
void bundle_free(struct bundle *bundle);

/* Whether a file is empty, or is 64-bit ELF that does not hold together, as a cut download. */
bool bundle_is_cut(const struct program *program);

#endif
