/* A program's file: finding it, and reading what it needs. */
#ifndef KERF_CLI_PROGRAM_H
#define KERF_CLI_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#include "cuda/image/elf.h"

struct program {
    char path[PATH_MAX];   /* what is to be executed */
    char binary[PATH_MAX]; /* the same, or for a script its interpreter */
    /* Why the loader would not put our libraries into it, or NULL. Reads on after "it ". */
    const char *obstacle;
    bool has_sections; /* whether `elf` can be used */
    struct elf_file elf;
    struct image mapping;
};

/* Finds an executable as a shell does. 0 or a negative errno, in silence. */
int program_search(const char *name, char path[PATH_MAX]);

/* Reads any file, such as a library. 0 or a negative errno, in silence. */
int program_open_file(struct program *program, const char *path);

/* Finds and reads a program. Returns 0, or after a message the shell's exit status. */
int program_open(struct program *program, const char *name);
void program_close(struct program *program);

/* The first library that the binary links whose name starts with `prefix`, or NULL. */
const char *program_library(const struct program *program, const char *prefix);

#endif
