/* Finding the Python environment that an operand of `kerf doctor` stands for. */
#ifndef KERF_CLI_DOCTOR_PYTHON_H
#define KERF_CLI_DOCTOR_PYTHON_H

#include <limits.h>

#include "cli/doctor/names.h"

struct python {
    char path[PATH_MAX];     /* the interpreter, or a folder that has none */
    struct names folders;    /* where it finds packages, first to last */
    char only[NAME_MAX + 1]; /* the one package whose folder was named, or empty */
    bool is_guess;           /* the folder may be no environment at all */
};

/*
 * Takes an interpreter, a Python script, or the folder of an environment or of packages. Leaves
 * `folders` empty for anything else. Returns 0, or after a message the exit status.
 */
int python_find(const char *operand, struct python *python);

/* The interpreter that the start of a script names, or false. `script` is its real path. */
bool python_of_script(const char *start, const char *script, char interpreter[PATH_MAX]);

#endif
