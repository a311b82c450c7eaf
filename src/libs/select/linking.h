/* Where linking with the shared runtime takes more than one of nvcc's flags. */
#ifndef KERF_LIBS_SELECT_LINKING_H
#define KERF_LIBS_SELECT_LINKING_H

/* Changes the arguments of a process that is about to link. `own_folder` ends with a slash. */
void linking_mend(int argc, char **argv, const char *own_folder);

#endif
