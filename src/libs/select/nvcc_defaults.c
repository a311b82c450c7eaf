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

static bool has_flag(const char *words, const char *flag)
{
    for (const char *at = words; (at = find(at, flag)); at++) {
        char next = *after(at, flag);
        if ((at == words || at[-1] == ' ') && (!next || next == ' ' || next == '='))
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
    const char *defaults = find(variable(environment, NVCC_VARIABLE "="), NVCC_DEFAULTS);
    const char *appended = variable(environment, "NVCC_APPEND_FLAGS=");
    const char *prepended = defaults ? after(defaults, NVCC_DEFAULTS) : NULL;
    for (size_t i = 0; defaults && i < ARRAY_SIZE(conflicts); i++) {
        bool is_said = false;
        for (const char *const *flag = conflicts[i].theirs; *flag; flag++) {
            is_said |= has_flag(prepended, *flag) || has_flag(appended, *flag);
            for (int k = 1; k < argc; k++)
                is_said |= has_flag(argv[k], *flag);
        }
        /* Volatile, or the compiler would call memset. */
        volatile char *at = (char *)find(defaults, conflicts[i].ours);
        for (const char *letter = conflicts[i].ours; is_said && *letter; letter++)
            *at++ = ' ';
    }
}
