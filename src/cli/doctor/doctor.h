/* The parts of `kerf doctor`. All print to stdout. */
#ifndef KERF_CLI_DOCTOR_DOCTOR_H
#define KERF_CLI_DOCTOR_DOCTOR_H

#include "base/macros.h"
#include "cli/device.h"

/* The first device of a driver, which programs are held against. */
struct target {
    enum device_kind kind;
    bool is_usable;
    bool is_software; /* here or behind the server */
    /* A software device whose compute capability follows the program. */
    bool adapts;
    unsigned architecture; /* 80 for 8.0, or 0 where there is no device */
    unsigned cuda_major;
};

/* One row of the report. `topic` may be empty, to go on with the row above. */
void doctor_row(const char *topic, const char *format, ...) PRINTF_LIKE(2);

/* Reports on the driver of that kind and its devices. */
struct target doctor_report_driver(enum device_kind kind);
/* Fills in `adapts`, in silence. */
void doctor_try_adapting(struct target *target);

/* Each says why its subject would or would not run on the target, and returns the exit status. */
int doctor_examine_program(const char *name, const struct target *target);
struct python;
int doctor_examine_python(const struct python *python, const struct target *target);

#endif
