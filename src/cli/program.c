#include "cli/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/cli.h"

/* Linux's limits for #! lines. */
enum {
    SCRIPT_LINE_MAX = 256,
    SCRIPT_DEPTH_MAX = 5
};

static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    return S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0 ? 0 : -EACCES;
}

int program_search(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_executable(path)
                                                               : -ENAMETOOLONG;
    const char *folders = getenv("PATH");
    int error = -ENOENT;
    for (const char *at = folders ? folders : "/usr/bin:/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        int found = check_executable(path);
        if (found == 0)
            return 0;
        if (found == -EACCES && access(path, F_OK) == 0)
            error = found;
        at += length;
        if (!*at)
            break;
    }
    return error;
}

static int map_binary(struct program *program)
{
    program_close(program);
    struct image_error ignored;
    int error = image_map_file(program->binary, &program->mapping);
    program->has_sections = elf_open(program->mapping, &program->elf, &ignored) == 0;
    return error;
}

int program_open_file(struct program *program, const char *path)
{
    *program = (struct program){0};
    snprintf(program->binary, PATH_MAX, "%s", path);
    return map_binary(program);
}

/* Moves `binary` on to the interpreter, where it is a script. */
static bool follow_script(struct program *program)
{
    char line[SCRIPT_LINE_MAX + 1] = {0};
    if (program->mapping.size)
        memcpy(line, program->mapping.bytes, min_u64(program->mapping.size, SCRIPT_LINE_MAX));
    if (strncmp(line, "#!", 2) != 0)
        return false;
    const char *name = line + 2 + strspn(line + 2, " \t");
    snprintf(program->binary, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
    return true;
}

/* The loader ignores LD_PRELOAD and LD_AUDIT in a program that starts with more rights. */
static bool gains_rights(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static const char *find_obstacle(const struct program *program)
{
    Elf64_Ehdr header;
    if (program->mapping.size < sizeof header ||
        memcmp(program->mapping.bytes, ELFMAG, SELFMAG) != 0)
        return NULL; /* left to the shell, or refused by exec */
    memcpy(&header, program->mapping.bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is not a 64-bit program";
    if (gains_rights(program->binary))
        return "is setuid, setgid or has file capabilities";

    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        struct image bytes;
        if (!image_slice(program->mapping, header.e_phoff + i * sizeof segment, sizeof segment,
                         &bytes))
            return NULL; /* damaged: refused by exec */
        memcpy(&segment, bytes.bytes, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return NULL;
    }
    bool is_loader = strncmp(basename(program->binary), "ld-linux", strlen("ld-linux")) == 0;
    return is_loader ? NULL : "is statically linked";
}

int program_open(struct program *program, const char *name)
{
    *program = (struct program){0};
    int error = program_search(name, program->path);
    if (error == -ENOENT && !strchr(name, '/')) {
        diag("%s: no such program in PATH; for one in this folder, write ./%s", name, name);
        return CLI_NOT_FOUND;
    }
    if (error) {
        diag("%s: %s; check the path, and that the file is executable", name, strerror(-error));
        return error == -ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN;
    }

    memcpy(program->binary, program->path, PATH_MAX);
    for (int depth = 0; depth < SCRIPT_DEPTH_MAX; depth++) {
        error = map_binary(program);
        if (error || !follow_script(program))
            break;
    }
    if (error == -ENOENT) {
        diag("%s: its interpreter '%s' does not exist; correct the #! line", name, program->binary);
        return CLI_NOT_FOUND;
    }
    program->obstacle = error ? "cannot be read, so it may be static" : find_obstacle(program);
    return 0;
}

void program_close(struct program *program)
{
    image_unmap_file(program->mapping);
    program->mapping = (struct image){0};
    program->has_sections = false;
}

const char *program_library(const struct program *program, const char *prefix)
{
    return program->has_sections ? elf_library(&program->elf, prefix) : NULL;
}
