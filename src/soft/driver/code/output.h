/*
 * What kernels print. As on a GPU it appears when the program next synchronises, so its place among
 * the program's own output does not depend on timing. Nothing here needs the driver's lock.
 */
#ifndef KERF_SOFT_DRIVER_CODE_OUTPUT_H
#define KERF_SOFT_DRIVER_CODE_OUTPUT_H

#include "soft/engine/exec.h"

/* For exec_launch.print. */
void output_add(void *unused, enum exec_output output, const char *text, size_t length);
void output_flush(void);

#endif
