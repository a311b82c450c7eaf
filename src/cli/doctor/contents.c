#include "cli/doctor/contents.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/image/fatbin.h"
#include "cuda/image/needs.h"

/* A module without code or data is smaller than this by far. */
#define EMPTY_MODULE_MAX (16 * KIB)

/* Machine code runs on the later chips of its major version, and general PTX on all later ones. */
static bool fits(const struct fatbin_entry *entry, unsigned gpu)
{
    bool is_portable = entry->kind == FATBIN_PTX && !entry->is_specific;
    return (entry->kind == FATBIN_PTX || entry->kind == FATBIN_ELF) && entry->architecture <= gpu &&
           (is_portable || entry->architecture / 10 == gpu / 10);
}

static bool has_kept_ptx(const struct fatbin_entry *entry)
{
    struct image_error unused;
    struct image_ptx ptx = {0};
    char *cubin;
    if (fatbin_unpack(entry, &cubin, &unused) != 0)
        return false;
    struct image image = {(uint8_t *)cubin, entry->unpacked_size};
    bool has = image_best_ptx(image, entry->architecture, &ptx, &unused) == 0;
    free(ptx.text);
    free(cubin);
    return has;
}

/* nvcc's link step adds such a module, also to a program that has no kernels. */
static bool is_empty(const struct fatbin_entry *entry)
{
    struct image_error unused;
    char *cubin;
    if (entry->unpacked_size > EMPTY_MODULE_MAX || fatbin_unpack(entry, &cubin, &unused) != 0)
        return false;
    struct elf_file file;
    struct elf_section section;
    bool holds = elf_open((struct image){(uint8_t *)cubin, entry->unpacked_size}, &file, &unused);
    for (size_t i = 0; !holds && elf_section(&file, i, &section); i++)
        holds = section.header.sh_flags & SHF_ALLOC && section.header.sh_size &&
                !strstr(section.name, "reserved");
    free(cubin);
    return !holds;
}

/* One compilation made all of a module's machine code, so it is enough to unpack one piece. */
static int count_module(struct image container, unsigned gpu, struct contents *contents)
{
    struct image entries;
    struct fatbin_entry entry, machine_code = {0};
    bool has_ptx = false, is_fitting = false, is_specific = true;
    int status = fatbin_entries(container, &entries, &contents->damage);
    while (status >= 0 && (status = fatbin_next_entry(&entries, &entry, &contents->damage)) > 0) {
        has_ptx |= entry.kind == FATBIN_PTX && chip_for(entry.architecture);
        is_fitting |= fits(&entry, gpu);
        is_specific &= entry.is_specific;
        if (entry.kind == FATBIN_ELF)
            machine_code = entry;
    }
    if (machine_code.kind && is_empty(&machine_code))
        return status;
    has_ptx = has_ptx || (!gpu && machine_code.kind && has_kept_ptx(&machine_code));
    contents->modules++;
    contents->with_ptx += has_ptx;
    contents->fast_paths += !has_ptx && is_specific;
    contents->fitting += is_fitting;
    return status;
}

static void count_modules(struct image section, unsigned gpu, struct contents *contents)
{
    struct image container;
    int status;
    do
        status = fatbin_next_container(&section, &container, &contents->damage);
    while (status > 0 && (status = count_module(container, gpu, contents)) == 0);
    contents->is_damaged |= status < 0;
}

static bool has_text(const struct elf_file *file, const char *text)
{
    struct image texts = elf_section_data(file, ".rodata");
    if (!texts.size)
        return false;
    size_t into_page = (uintptr_t)texts.bytes % (uintptr_t)getpagesize();
    madvise((void *)(texts.bytes - into_page), texts.size + into_page, MADV_SEQUENTIAL);
    return memmem(texts.bytes, texts.size, text, strlen(text));
}

static enum contents_runtime find_runtime(const struct elf_file *file, bool has_kernels)
{
    if (elf_imports(file, NEEDS_REGISTRATION) || elf_library(file, "libcudart"))
        return RUNTIME_SHARED;
    /* Only a runtime has the words for its errors. */
    if (has_text(file, "insufficient for CUDA runtime"))
        return RUNTIME_STATIC;
    /* Kernels register with some runtime. If the file does not look it up by name, it is inside. */
    if (has_kernels)
        return has_text(file, NEEDS_REGISTRATION) ? RUNTIME_SHARED : RUNTIME_STATIC;
    return RUNTIME_NONE;
}

struct contents contents_read(const struct elf_file *file, unsigned gpu)
{
    struct contents contents = {.need = needs_of_file(file)};
    /* A separately compiled program keeps its PTX only in the parts that it was linked from. */
    if (!gpu)
        count_modules(elf_section_data(file, FATBIN_PARTS_SECTION), gpu, &contents);
    if (!contents.modules)
        count_modules(elf_section_data(file, FATBIN_SECTION), gpu, &contents);
    contents.runtime = find_runtime(file, contents.modules > 0);
    contents.uses_driver =
        !contents.runtime && (elf_library(file, "libcuda.so") || has_text(file, "libcuda.so") ||
                              has_text(file, "cuGetProcAddress"));
    return contents;
}
