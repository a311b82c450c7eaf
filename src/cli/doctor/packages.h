/* The packages in Python's folders, each with its shared libraries. Nothing is imported. */
#ifndef KERF_CLI_DOCTOR_PACKAGES_H
#define KERF_CLI_DOCTOR_PACKAGES_H

#include <limits.h>

#include "cli/doctor/names.h"

struct package {
    /* As pip names it, or else as its folder is named. */
    char name[NAME_MAX + 1];
    char version[64];   /* empty without pip's record */
    const char *folder; /* the one given to packages_read */
    /* False for a bare record, as an editable install has, and for a folder of the same name. */
    bool has_code;
    struct names files;
};

struct packages {
    struct package *items;
    size_t count, capacity;
    /* The names of NVIDIA's libraries among them, which count as nobody's files. */
    struct names nvidias;
};

/* Adds those in one folder, which must outlast them. Earlier code of the same name hides one. */
void packages_read(struct packages *packages, const char *folder);
void packages_free(struct packages *packages);

#endif
