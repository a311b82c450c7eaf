/*
 * Where kerf's libraries are, and putting them into this process's environment for the programs
 * that it starts. A function that fails has said why, and returns a negative errno.
 */
#ifndef KERF_CLI_LIBRARIES_H
#define KERF_CLI_LIBRARIES_H

#include <limits.h>

#define LIBRARY_PATH "LD_LIBRARY_PATH"

#include "base/installed.h"

/* The path of a file below the lib/ folder beside our own bin/. The file must exist. */
int libraries_find(const char *relative, char path[PATH_MAX]);

/* Puts one of them at the front of LD_PRELOAD, in place of any other of the same name. */
int libraries_preload(const char *relative);

/* Makes the loader take the driver in lib/kerf/FOLDER, and our runtime. NULL undoes that. */
int libraries_select(const char *folder);

#endif
