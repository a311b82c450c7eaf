/* Finding a linked library where the loader would, without loading it. */
#ifndef KERF_CLI_DOCTOR_SEARCH_H
#define KERF_CLI_DOCTOR_SEARCH_H

#include "cli/doctor/names.h"
#include "cli/program.h"

struct search {
    /* A DT_RPATH also serves the libraries below its file. These are the folders met so far. */
    struct names inherited;
};

/* Where the file `user` gets the library `name`. Ask for a file before those that it links. */
bool search_library(struct search *search, const struct program *user, const char *name,
                    char path[PATH_MAX]);
void search_free(struct search *search);

#endif
