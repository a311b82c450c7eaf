/*
 * A loader audit library (rtld-audit(7)) that sends every request for one of NVIDIA's libraries to
 * ours. Unlike LD_LIBRARY_PATH, this also beats an RPATH and a dlopen by absolute path. Its own
 * folder says which driver is meant. It calls no C library function.
 */
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>

#include "base/macros.h"
#include "libs/select/linking.h"
#include "libs/select/text.h"

#define OWN_NAME "libkerf_select.so"

/* An empty `major` fits any version or none; NULL fits only a name without one. */
static const struct redirect {
    const char *stem, *major, *target;
} redirects[] = {
    {"libcuda", "", "libcuda.so.1"},
    {"libnvidia-ml", "", "libnvidia-ml.so.1"},
#include <libs/select/redirects.h>
    {"libcudart", ".12", "../runtime/libcudart.so.12"},
    {"libcudart", ".13", "../runtime/libcudart.so.13"},
    {"libcudart", NULL, "../runtime/libcudart.so.13"},
};

/* Our folder with its slash, then the last answer. The loader's lock covers it. */
static char path[PATH_MAX + 64];
static size_t folder_length;

static void find_own_folder(const char *list)
{
    size_t length = 0;
    for (; *list && length < PATH_MAX; list++) {
        const char *rest = after(list, OWN_NAME);
        if (rest && (!*rest || *rest == ':')) {
            folder_length = length;
            return;
        }
        path[length] = *list;
        length = *list == ':' ? 0 : length + 1;
    }
}

/* glibc gives constructors the very arguments that main gets. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    for (; *environment && !folder_length; environment++) {
        const char *list = after(*environment, "LD_AUDIT=");
        if (list)
            find_own_folder(list);
    }
    path[folder_length] = '\0';
    linking_mend(argc, argv, path);
}

static bool is_hex_digit(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
}

static bool fits(const char *file, const struct redirect *redirect)
{
    const char *rest = after(file, redirect->stem);
    if (!rest)
        return false;
    /* Python wheels bundle a library as STEM-HASH.so.N or STEM.HASH.so.N. */
    if (*rest == '-' || (*rest == '.' && is_hex_digit(rest[1])))
        while (is_hex_digit(*++rest)) {
        }
    rest = after(rest, ".so");
    if (rest && !redirect->major)
        return !*rest;
    rest = rest ? after(rest, redirect->major) : NULL;
    return rest && (!*rest || *rest == '.');
}

EXPORT unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    if (flag != LA_SER_ORIG || !folder_length)
        return (char *)name;

    const char *file = name;
    for (const char *at = name; *at; at++)
        if (*at == '/')
            file = at + 1;
    for (size_t i = 0; i < ARRAY_SIZE(redirects); i++) {
        if (!fits(file, &redirects[i]))
            continue;
        char *to = path + folder_length;
        for (const char *from = redirects[i].target; *from; from++)
            *to++ = *from;
        *to = '\0';
        return path;
    }
    return (char *)name;
}
