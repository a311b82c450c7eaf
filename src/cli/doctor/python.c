#include "cli/doctor/python.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "cli/program.h"

#define ANSWER_SECONDS 60
/* A start-up file may print too, so each folder is marked. */
#define MARK "kerf-path:"
#define QUESTION "import sys\nfor p in sys.path: sys.stdout.write('\\0" MARK "' + p + '\\0')"

static bool is_interpreter(const char *path)
{
    const char *name = basename(path);
    if (strncmp(name, "python", strlen("python")) != 0)
        return false;
    name += strlen("python");
    name += strspn(name, "0123456789.");
    return !*name || strcmp(name, "t") == 0;
}

/* Takes a word as the shell would, and returns what follows. There is none at a line's end. */
static const char *take_word(const char *at, char word[PATH_MAX])
{
    size_t length = 0;
    char quote = '\0';
    for (at += strspn(at, " \t"); !strchr(quote ? "\r\n" : " \t\r\n", *at); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (length < PATH_MAX - 1)
            word[length++] = *at;
    }
    word[length] = '\0';
    return at;
}

bool python_of_script(const char *start, const char *script, char interpreter[PATH_MAX])
{
    if (strncmp(start, "#!", 2) != 0)
        return false;
    /* Where the path is long or has a space, pip has the shell start it on the second line. */
    const char *second = strstr(start, "\n'''exec' "), *at = second ? second + 1 : start + 2;
    bool is_beside = false;
    while (!strchr("\r\n", *at)) {
        char word[PATH_MAX];
        at = take_word(at, word);
        /* In an environment that may be moved, the line works out the script's own folder. */
        is_beside |= strstr(word, "$(dirname") != NULL;
        if (is_interpreter(word))
            return snprintf(interpreter, PATH_MAX, "%.*s%s",
                            is_beside ? (int)(basename(script) - script) : 0, script,
                            is_beside ? basename(word) : word) < PATH_MAX;
    }
    return false;
}

static void read_answer(int file, struct names *folders)
{
    FILE *answer = fdopen(file, "r");
    names_require_memory(answer);
    char *item = NULL;
    for (size_t room = 0; getdelim(&item, &room, '\0', answer) > 0;)
        if (strncmp(item, MARK "/", strlen(MARK "/")) == 0)
            names_add(folders, item + strlen(MARK));
    free(item);
    fclose(answer);
}

/* Only the interpreter knows what its shims, .pth files and variables come to. */
static int ask_interpreter(const char *name, struct python *python)
{
    struct program program;
    int status = program_open(&program, name), ends[2];
    program_close(&program);
    if (status)
        return status;
    memcpy(python->path, program.path, PATH_MAX);

    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        alarm(ANSWER_SECONDS);
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && freopen("/dev/null", "r", stdin))
            execl(python->path, python->path, "-B", "-c", QUESTION, NULL);
        _exit(CLI_CANNOT_RUN);
    }
    if (child > 0) {
        close(ends[1]);
        read_answer(ends[0], &python->folders);
        waitpid(child, &status, 0);
    }
    if (!status && python->folders.count)
        return 0;
    diag("%s did not say where its packages are; check that it starts, or name their folder",
         python->path);
    return CLI_CANNOT_RUN;
}

static bool has_file(const char *folder, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0;
}

static bool has_interpreter(const char *folder, char path[PATH_MAX])
{
    static const char *const interpreters[] = {"bin/python", "bin/python3", ".venv/bin/python",
                                               "venv/bin/python"};
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
        if (has_file(folder, interpreters[i], path))
            return true;
    return false;
}

static void add_site_folders(struct python *python)
{
    char pattern[2 * PATH_MAX + 32], *end = pattern;
    for (const char *at = python->path; *at; at++)
        end += sprintf(end, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
    stpcpy(end, "/lib*/python*/*-packages");
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        names_add(&python->folders, found.gl_pathv[i]);
    globfree(&found);
}

static int search_folder(const char *folder, struct python *python)
{
    char path[PATH_MAX];
    if (has_interpreter(folder, path))
        return ask_interpreter(path, python);

    if (!realpath(folder, python->path))
        snprintf(python->path, PATH_MAX, "%s", folder);
    add_site_folders(python);
    if (python->folders.count)
        return 0;

    if (has_file(python->path, "__init__.py", path))
        snprintf(python->only, sizeof python->only, "%s", basename(python->path));
    snprintf(path, PATH_MAX, "%.*s",
             (int)(strlen(python->path) - strlen(python->only) - (*python->only != '\0')),
             python->path);
    python->is_guess = !strstr(python->path, "-packages");
    names_add(&python->folders, path);
    return 0;
}

int python_find(const char *operand, struct python *python)
{
    *python = (struct python){0};
    char path[PATH_MAX], start[PATH_MAX] = "", interpreter[PATH_MAX];
    struct stat status;
    /* An environment in this folder goes before a program of its name, which is often "env". */
    bool is_program = !has_interpreter(operand, path) && program_search(operand, path) == 0;
    if (!is_program && stat(operand, &status) == 0 && S_ISDIR(status.st_mode))
        return search_folder(operand, python);
    if (is_interpreter(operand))
        return ask_interpreter(operand, python);

    struct image script;
    char real[PATH_MAX];
    if (!realpath(is_program ? path : operand, real) || image_map_file(real, &script) != 0)
        return 0;
    if (script.size)
        memcpy(start, script.bytes, min_u64(script.size, sizeof start - 1));
    image_unmap_file(script);
    if (python_of_script(start, real, interpreter))
        return ask_interpreter(interpreter, python);
    const char *suffix = strrchr(operand, '.');
    if (!suffix || strcmp(suffix, ".py") != 0)
        return 0;
    return ask_interpreter(program_search("python", path) == 0 ? "python" : "python3", python);
}
