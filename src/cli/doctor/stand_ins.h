/*
 * Which of NVIDIA's libraries and calls kerf serves. That is read from the libraries that are
 * installed, so that no list here can fall behind them.
 */
#ifndef KERF_CLI_DOCTOR_STAND_INS_H
#define KERF_CLI_DOCTOR_STAND_INS_H

#include <limits.h>

#include "cli/device.h"
#include "cli/doctor/names.h"
#include "cuda/image/elf.h"

/* The library of ours that a program on this device gets when it asks for `name`, if any. */
bool stand_ins_find(enum device_kind kind, const char *name, char path[PATH_MAX]);

/* Adds the calls that the file imports from such libraries, and that they do not serve. */
void stand_ins_list_unserved(enum device_kind kind, const struct elf_file *file,
                             struct names *calls);

#endif
