#include "libs/select/linking.h"

#include <linux/limits.h>
#include <sys/syscall.h>

#include "libs/select/text.h"

#define SHARED "-lcudart"
#define PATH_ROOM (PATH_MAX + 64)

static bool is(const char *text, const char *word)
{
    const char *rest = after(text, word);
    return rest && !*rest;
}

/*
 * CMake learns what CUDA_ARCHITECTURES=native means from a small program of its own, which it links
 * with the static runtime whatever it is told. That finds no device on a driver of ours. So for
 * that program, and no other, this names the shared runtime in its place.
 */
static void share_probes_runtime(int argc, char **argv)
{
    bool is_probe = false;
    char *runtime = NULL;
    for (int i = 1; i < argc; i++) {
        if (is(argv[i], SHARED "_static"))
            runtime = argv[i];
        is_probe |= find(argv[i], "/CMakeCUDACompilerABI.cu.o") != NULL;
    }
    if (is_probe && runtime)
        runtime[sizeof SHARED - 1] = '\0';
}

/* Volatile, or the compiler would call the C library. The end is one of ours, and short. */
static void join(volatile char *to, const char *start, const char *end)
{
    for (size_t length = 0; *start && length < PATH_MAX; length++)
        *to++ = *start++;
    while ((*to++ = *end++)) {
    }
}

static bool exists(const char *folder, const char *rest)
{
    char path[PATH_ROOM];
    join(path, folder, rest);
    long result = SYS_access;
    __asm__ volatile("syscall" : "+a"(result) : "D"(path), "S"(0) : "rcx", "r11", "memory");
    return result == 0;
}

/*
 * A wheel holds no symbolic link, so with PyPI's toolkit -lcudart finds nothing. That toolkit also
 * lacks the folder of stubs that nvcc and CMake name. Our runtime's folder takes its place, and the
 * program records only the soname, which is NVIDIA's too.
 */
static void supply_runtime(int argc, char **argv, const char *own_folder)
{
    static char flag[PATH_ROOM] = "-L";
    bool links = false, has_file = false, has_name = false;
    char **stubs = NULL;
    for (int i = 1; i < argc; i++) {
        const char *folder = after(argv[i], "-L");
        links |= is(argv[i], "-o");
        if (!folder)
            continue;
        has_file |= exists(folder, "/libcudart.so.13");
        has_name |= exists(folder, "/libcudart.so");
        if (find(folder, "/stubs") && !exists(folder, ""))
            stubs = &argv[i];
    }
    if (links && stubs && has_file && !has_name) {
        join(flag + sizeof "-L" - 1, own_folder, "../runtime");
        *stubs = flag;
    }
}

void linking_mend(int argc, char **argv, const char *own_folder)
{
    share_probes_runtime(argc, argv);
    supply_runtime(argc, argv, own_folder);
}
