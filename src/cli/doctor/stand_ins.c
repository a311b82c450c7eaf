#include "cli/doctor/stand_ins.h"

#include <ctype.h>
#include <cuda/older.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/libraries.h"
#include "cli/program.h"

enum {
    SYMBOL_MAX = 128
};

/* Python wheels bundle a library as STEM-HASH.so.N or STEM.HASH.so.N. */
static int stem_length(const char *name)
{
    const char *end = strstr(name, ".so"), *hash = end;
    while (hash > name && isxdigit((unsigned char)hash[-1]))
        hash--;
    return (int)(hash > name && strchr("-.", hash[-1]) ? hash - 1 - name : end - name);
}

bool stand_ins_find(enum device_kind kind, const char *name, char path[PATH_MAX])
{
    const char *const folders[] = {kind == DEVICE_SOFT ? "soft" : "remote", "runtime"};
    const char *version = strstr(name = basename(name), ".so.");
    if (kind == DEVICE_NATIVE || !version || libraries_find("kerf", path) != 0)
        return false;
    size_t length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        snprintf(path + length, PATH_MAX - length, "/%s/%.*s.so.%ld", folders[i], stem_length(name),
                 name, strtol(version + strlen(".so."), NULL, 10));
        if (access(path, R_OK) == 0)
            return true;
    }
    return false;
}

/* A call's name starts with its library's, but for these. */
static bool belongs_to(const char *library, const char *call)
{
    static const char *const irregular[][2] = {
        {"libcuda.", "cu"}, {"libcudart.", "cuda"}, {"libnvidia-ml.", "nvml"}};
    const char *prefix = library + strlen("lib");
    for (size_t i = 0; i < ARRAY_SIZE(irregular); i++)
        if (strncmp(library, irregular[i][0], strlen(irregular[i][0])) == 0)
            prefix = irregular[i][1];
    size_t length = strcspn(prefix, ".");
    /* cublasLt, cusparseLt and cusolverMg are libraries of their own. */
    return strncmp(call, prefix, length) == 0 && isupper((unsigned char)call[length]) &&
           strncmp(call + length, "Lt", 2) != 0 && strncmp(call + length, "Mg", 2) != 0;
}

static bool defines_strongly(const struct elf_file *library, const char *wanted)
{
    struct elf_section table;
    Elf64_Sym symbol;
    const char *name;
    if (!elf_find_section(library, ".dynsym", &table))
        return false;
    for (size_t i = 0; elf_symbol(library, &table, i, &symbol, &name); i++)
        if (symbol.st_shndx != SHN_UNDEF && strcmp(name, wanted) == 0)
            return ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL;
    return false;
}

/*
 * A call that we do not serve is a weak symbol. So are those that only lead to another: each
 * per-thread-stream variant, and each older version.
 */
static bool is_served(const struct elf_file *library, const char *name)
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
    return defines_strongly(library, plain);
}

static void list_unserved(const struct program *library, const struct elf_file *file,
                          struct names *calls)
{
    struct elf_section table;
    Elf64_Sym symbol;
    const char *name;
    if (!library->has_sections || !elf_find_section(file, ".dynsym", &table))
        return;
    for (size_t i = 0; elf_symbol(file, &table, i, &symbol, &name); i++)
        if (symbol.st_shndx == SHN_UNDEF && belongs_to(basename(library->binary), name) &&
            !is_served(&library->elf, name))
            names_add(calls, name);
}

void stand_ins_list_unserved(enum device_kind kind, const struct elf_file *file,
                             struct names *calls)
{
    char path[PATH_MAX];
    struct program library;
    const char *name;
    for (size_t cursor = 0; (name = elf_next_dynamic(file, DT_NEEDED, &cursor));) {
        if (!stand_ins_find(kind, name, path) || program_open_file(&library, path) != 0)
            continue;
        list_unserved(&library, file, calls);
        program_close(&library);
    }
}
