/*
 * CMake learns what CUDA_ARCHITECTURES=native means from a small program of its own, which it links
 * with the static runtime whatever it is told. That finds no device on a driver of ours. So where
 * a process is about to link that program, and no other, this names the shared runtime in its
 * place.
 */
#include "libs/select/text.h"

/* glibc gives constructors the very strings that main gets. */
__attribute__((constructor)) static void share_probes_runtime(int argc, char **argv)
{
    bool is_probe = false;
    char *runtime = NULL;
    for (int i = 1; i < argc; i++) {
        const char *rest = after(argv[i], "-lcudart_static");
        if (rest && !*rest)
            runtime = argv[i];
        is_probe |= find(argv[i], "/CMakeCUDACompilerABI.cu.o") != NULL;
    }
    if (is_probe && runtime)
        runtime[sizeof "-lcudart" - 1] = '\0';
}
