/*
 * nvcc lets the last of two flags win, but warns, and -Werror makes that fatal. So in nvcc's own
 * process, before it starts, this blanks out each default of ours on which the user has spoken.
 */
#include "libs/select/nvcc_defaults.h"

#include "base/macros.h"
#include "libs/select/text.h"

static const struct {
    const char *ours, *theirs[3];
} conflicts[] = {
    {NVCC_SHARED_RUNTIME, {"-cudart", "--cudart"}},
    /* Debug information keeps the PTX too. */
    {NVCC_KEEP_PTX, {"-G", "--device-debug"}},
};

/* The word at `ours` does not count. */
static bool has_flag(const char *words, const char *flag, const char *ours)
{
    for (const char *at = words; (at = find(at, flag)); at++) {
        char next = *after(at, flag);
        if (at != ours && (at == words || at[-1] == ' ') && (!next || next == ' ' || next == '='))
            return true;
    }
    return false;
}

static const char *variable(char **environment, const char *name_and_sign)
{
    for (; *environment; environment++)
        if (after(*environment, name_and_sign))
            return after(*environment, name_and_sign);
    return "";
}

static bool is_nvcc(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' ? path + 1 : name;
    name = after(name, "nvcc");
    return name && !*name;
}

/* glibc gives constructors the arguments of main, and the very strings that the program gets. */
__attribute__((constructor)) static void yield_to_user(int argc, char **argv, char **environment)
{
    if (argc < 1 || !is_nvcc(argv[0]))
        return;
    const char *prepended = variable(environment, NVCC_VARIABLE "=");
    const char *appended = variable(environment, "NVCC_APPEND_FLAGS=");
    const char *defaults = find(prepended, NVCC_DEFAULTS);
    for (size_t i = 0; defaults && i < ARRAY_SIZE(conflicts); i++) {
        const char *ours = find(defaults, conflicts[i].ours);
        bool is_said = false;
        for (const char *const *flag = conflicts[i].theirs; *flag; flag++) {
            is_said |= has_flag(prepended, *flag, ours) || has_flag(appended, *flag, NULL);
            for (int k = 1; k < argc; k++)
                is_said |= has_flag(argv[k], *flag, NULL);
        }
        /* Volatile, or the compiler would call memset. */
        volatile char *at = (char *)ours;
        for (const char *letter = conflicts[i].ours; is_said && *letter; letter++)
            *at++ = ' ';
    }
}
