/* Reads 64-bit little-endian ELF files: cubins and host programs. The rules of image.h hold. */
#ifndef KERF_CUDA_IMAGE_ELF_H
#define KERF_CUDA_IMAGE_ELF_H

#include <elf.h>

#include "cuda/image/image.h"

struct elf_file {
    struct image image;
    Elf64_Ehdr header;
    size_t section_count;
    struct image section_names;
};

struct elf_section {
    const char *name; /* points into the image; never NULL */
    Elf64_Shdr header;
    struct image data; /* empty for a section that takes no room in the file */
};

/* Checks the header, and that every section lies inside the image. 0 or -EINVAL. */
int elf_open(struct image image, struct elf_file *file, struct image_error *error);

/* False where there is no such section. */
bool elf_section(const struct elf_file *file, size_t index, struct elf_section *section);
bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section);
/* Empty where there is no such section. */
struct image elf_section_data(const struct elf_file *file, const char *name);

/* Entry `index` of a symbol table, and its name. False past the end. */
bool elf_symbol(const struct elf_file *file, const struct elf_section *table, size_t index,
                Elf64_Sym *symbol, const char **name);

/* Whether a host file leaves this symbol for the loader to find. */
bool elf_imports(const struct elf_file *file, const char *wanted);

/* The text of its next dynamic entry with this tag, such as DT_NEEDED, or NULL. Start at 0. */
const char *elf_next_dynamic(const struct elf_file *file, int64_t tag, size_t *cursor);

/* The first library that it links whose name starts with `prefix`, or NULL. */
const char *elf_library(const struct elf_file *file, const char *prefix);

/* The string at `offset` of a string table, or "" where it does not end inside the table. */
const char *elf_string(struct image table, uint64_t offset);

/* Whether a section's bytes are in the file. A cubin has kinds of its own whose bytes are not. */
bool elf_has_bytes(const Elf64_Ehdr *file, const Elf64_Shdr *section);

#endif
