/* Whether one Python package would run on the selected device. */
#ifndef KERF_CLI_DOCTOR_VERDICT_H
#define KERF_CLI_DOCTOR_VERDICT_H

#include "cli/doctor/obstacle.h"
#include "cli/doctor/packages.h"

struct verdict {
    const struct package *package;
    bool uses_gpu;
    struct bundle bundle; /* for the caller to free */
    /* The file with which the package stands or falls, or NULL. */
    const struct bundle_file *core;
    struct obstacle obstacle;
    /* The name of the file that has the obstacle, or NULL. */
    const char *culprit;
};

void verdict_reach(struct verdict *verdict, struct package *package, const struct packages *all,
                   const struct target *target);

/* A package falls with another whose failing library it links. */
void verdict_inherit(struct verdict *verdict, const struct verdict *other);

#endif
