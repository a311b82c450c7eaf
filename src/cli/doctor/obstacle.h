/* Holding what a file contains against the selected device. */
#ifndef KERF_CLI_DOCTOR_OBSTACLE_H
#define KERF_CLI_DOCTOR_OBSTACLE_H

#include "cli/doctor/bundle.h"

struct obstacle {
    char cause[320];  /* reads on after the file's name; empty where nothing stands in the way */
    char remedy[384]; /* may be empty */
};

/* The first that stands in the file's way. `package` names its Python package, or is NULL. */
struct obstacle obstacle_find(const struct bundle_file *file, const struct target *target,
                              const char *package);

/* Rows about what runs: its capability, and the kernels and libraries that it must not call. */
void obstacle_report_capability(const struct target *target, unsigned need);
void obstacle_report_gaps(const struct bundle *bundle);
void obstacle_report_unreplaced(const struct bundle *bundle);

#endif
