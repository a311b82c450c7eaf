/* kerf doctor PROGRAM: what a binary needs, against what the selected device has. */
#include "cli/doctor.h"

#include <cuda/older.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/libraries.h"
#include "cli/program.h"
#include "cuda/image/fatbin.h"

enum {
    SYMBOL_MAX = 128
};

/* NVIDIA's libraries that have its runtime inside. */
static const char *const carriers[] = {
    "libcudnn",    "libcufft", "libcurand", "libcusolver",
    "libcusparse", "libnccl",  "libnpp",    "libnvjpeg",
};

struct examination {
    struct program program;
    enum device_kind kind;
    unsigned problems;
};

#define PROBLEM(examination, ...) ((examination)->problems++, doctor_row("problem", __VA_ARGS__))

struct census {
    unsigned modules, without_ptx;
    bool damaged;
    struct image_error error;
};

static void count_modules(const struct program *program, const char *name, struct census *census)
{
    struct elf_section section;
    if (!program->has_sections || !elf_find_section(&program->elf, name, &section))
        return;

    struct image container;
    int more;
    while ((more = fatbin_next_container(&section.data, &container, &census->error)) > 0) {
        struct image_ptx ptx;
        int error = image_best_ptx(container, 80, &ptx, &census->error);
        census->modules++;
        census->without_ptx += error == -ENOEXEC;
        if (error && error != -ENOEXEC)
            break;
        if (!error)
            free(ptx.text);
    }
    census->damaged = more != 0;
}

/* Returns whether the binary has kernels of its own. */
static bool examine_kernels(struct examination *examination)
{
    /* A separately compiled program keeps its PTX only in the parts that it was linked from. */
    struct census census = {0};
    count_modules(&examination->program, "__nv_relfatbin", &census);
    if (!census.modules)
        count_modules(&examination->program, ".nv_fatbin", &census);

    if (census.damaged)
        PROBLEM(examination, "%s", census.error.text);
    else if (!census.modules)
        doctor_row("kernels", "none in this file; it may load some when it runs");
    else
        doctor_row("kernels", "modules: %u, with PTX: %u", census.modules,
                   census.modules - census.without_ptx);
    /* nvcc's link step adds one module that has neither kernels nor PTX. */
    if (census.modules && census.without_ptx == census.modules && examination->kind == DEVICE_SOFT)
        PROBLEM(examination, "it has no PTX, which the software device needs; build it with "
                             "'nvcc -gencode arch=compute_80,code=compute_80'");
    return census.modules > 0;
}

/* How a library of ours defines a symbol: STB_GLOBAL, STB_WEAK, or -1 where it does not. */
static int binding_of(const struct program *library, const char *wanted)
{
    struct elf_section table;
    Elf64_Sym symbol;
    const char *name;
    if (!library->has_sections || !elf_find_section(&library->elf, ".dynsym", &table))
        return -1;
    for (size_t i = 0; elf_symbol(&library->elf, &table, i, &symbol, &name); i++)
        if (symbol.st_shndx != SHN_UNDEF && strcmp(name, wanted) == 0)
            return ELF64_ST_BIND(symbol.st_info);
    return -1;
}

/*
 * A call that we do not serve is a weak symbol. So are those that only lead to another: each
 * per-thread-stream variant, and each older version.
 */
static bool is_served(const struct program *library, const char *name)
{
#define ROW(older, newer) {older, newer},
    static const char *const versions[][2] = {CUDA_OLDER_CALLS(ROW)};
#undef ROW
    char plain[SYMBOL_MAX];
    const char *suffix = strstr(name, "_pt");
    snprintf(plain, sizeof plain, "%.*s", suffix ? (int)(suffix - name) : SYMBOL_MAX, name);
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        if (strcmp(plain, versions[i][0]) == 0)
            return is_served(library, versions[i][1]);
    return binding_of(library, plain) == STB_GLOBAL;
}

/* Lists the imports that start with `prefix` and a capital, and that our `relative` lacks. */
static void examine_imports(struct examination *examination, const char *prefix,
                            const char *relative)
{
    const struct elf_file *file = &examination->program.elf;
    struct elf_section table;
    struct program library;
    char path[PATH_MAX];
    if (!elf_find_section(file, ".dynsym", &table))
        return;
    if (libraries_find(relative, path) != 0 || program_open_file(&library, path) != 0) {
        PROBLEM(examination, "it needs %s, which kerf does not have", basename(relative));
        return;
    }

    Elf64_Sym symbol;
    const char *name;
    size_t length = strlen(prefix);
    for (size_t i = 0; elf_symbol(file, &table, i, &symbol, &name); i++)
        if (symbol.st_shndx == SHN_UNDEF && strncmp(name, prefix, length) == 0 &&
            name[length] >= 'A' && name[length] <= 'Z' && !is_served(&library, name) &&
            (strncmp(name, "cublasLt", strlen("cublasLt")) != 0 || strcmp(prefix, "cublasLt") == 0))
            doctor_row("not served", "%s, which fails if the program calls it", name);
    program_close(&library);
}

static void examine_front_end(struct examination *examination, const char *stem, const char *prefix)
{
    const char *linked = program_library(&examination->program, stem);
    const char *version = linked ? strstr(linked, ".so.") : NULL;
    if (!version)
        return;
    char relative[64];
    snprintf(relative, sizeof relative, "kerf/runtime/%s.so.%ld", stem,
             strtol(version + strlen(".so."), NULL, 10));
    examine_imports(examination, prefix, relative);
}

static void examine_for_our_drivers(struct examination *examination, bool static_runtime)
{
    if (static_runtime)
        PROBLEM(examination, "NVIDIA's static runtime runs only on NVIDIA's driver; build it with "
                             "'nvcc -cudart shared'");
    for (size_t i = 0; i < ARRAY_SIZE(carriers); i++) {
        const char *library = program_library(&examination->program, carriers[i]);
        if (library)
            PROBLEM(examination,
                    "it links %s, which has NVIDIA's runtime inside and works only "
                    "with --device native",
                    library);
    }

    examine_front_end(examination, "libcudart", "cuda");
    examine_front_end(examination, "libcublas", "cublas");
    examine_front_end(examination, "libcublasLt", "cublasLt");
    if (program_library(&examination->program, "libcuda.so"))
        examine_imports(examination, "cu",
                        examination->kind == DEVICE_SOFT ? "kerf/soft/libcuda.so.1"
                                                         : "kerf/remote/libcuda.so.1");
}

int doctor_examine(const char *name, enum device_kind kind)
{
    struct examination examination = {.kind = kind};
    struct program *program = &examination.program;
    int status = program_open(program, name);
    if (status)
        return status;

    putchar('\n');
    doctor_row("program", "%s", program->path);
    if (strcmp(program->path, program->binary) != 0)
        doctor_row("", "a script: this is about %s, not what it loads or starts", program->binary);
    if (program->obstacle)
        PROBLEM(&examination, "it %s, so the loader would not put kerf into it", program->obstacle);

    bool has_kernels = examine_kernels(&examination);
    const char *runtime = program_library(program, "libcudart");
    /* nvcc's code registers its kernels with a runtime: if none is linked, it is inside. */
    bool static_runtime = has_kernels && !runtime;
    doctor_row("runtime", "%s",
               runtime          ? runtime
               : static_runtime ? "NVIDIA's, static"
                                : "none linked");
    if (kind != DEVICE_NATIVE)
        examine_for_our_drivers(&examination, static_runtime);

    doctor_row("verdict", "%s",
               examination.problems ? "it would not run on the selected device"
                                    : "nothing in this file stands in the way");
    program_close(program);
    return examination.problems > 0;
}
