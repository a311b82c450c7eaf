#include "cuda/image/elf.h"

#include <errno.h>
#include <string.h>

/* Uninitialised global, local and shared memory of a relocatable cubin. */
enum {
    SECTION_CUDA_GLOBAL = SHT_LOPROC + 7,
    SECTION_CUDA_LOCAL = SHT_LOPROC + 9,
    SECTION_CUDA_SHARED = SHT_LOPROC + 10,
    SECTION_CUDA_RESERVED_SHARED = SHT_LOPROC + 21,
};

bool elf_has_bytes(const Elf64_Ehdr *file, const Elf64_Shdr *section)
{
    uint32_t type = section->sh_type;
    if (type == SHT_NULL || type == SHT_NOBITS)
        return false;
    return file->e_machine != EM_CUDA ||
           (type != SECTION_CUDA_GLOBAL && type != SECTION_CUDA_LOCAL &&
            type != SECTION_CUDA_SHARED && type != SECTION_CUDA_RESERVED_SHARED);
}

const char *elf_string(struct image table, uint64_t offset)
{
    if (offset >= table.size || !memchr(table.bytes + offset, 0, table.size - offset))
        return "";
    return (const char *)table.bytes + offset;
}

static bool read_section(const struct elf_file *file, size_t index, struct elf_section *section)
{
    Elf64_Shdr *header = &section->header;
    struct image table;
    if (!image_slice(file->image, file->header.e_shoff, (index + 1) * sizeof *header, &table))
        return false;
    memcpy(header, table.bytes + index * sizeof *header, sizeof *header);
    section->name = "";
    section->data = (struct image){file->image.bytes, 0};
    return !elf_has_bytes(&file->header, header) ||
           image_slice(file->image, header->sh_offset, header->sh_size, &section->data);
}

static int damaged(struct image_error *error, const char *why)
{
    return image_fail(error, -EINVAL, "the ELF image is damaged: %s; build or copy it again", why);
}

int elf_open(struct image image, struct elf_file *file, struct image_error *error)
{
    *file = (struct elf_file){.image = image};
    const Elf64_Ehdr *header = &file->header;
    if (image.size < sizeof *header || memcmp(image.bytes, ELFMAG, SELFMAG) != 0)
        return damaged(error, "it has no header");
    memcpy(&file->header, image.bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return image_fail(error, -EINVAL, "the ELF image is not 64-bit; build it with -m64");
    if (!header->e_shoff)
        return 0;

    /* Numbers that do not fit the header are kept in section 0. */
    struct elf_section section;
    if (header->e_shentsize != sizeof section.header || !read_section(file, 0, &section))
        return damaged(error, "its section table is missing");
    uint64_t count = header->e_shnum ? header->e_shnum : section.header.sh_size;
    uint64_t names = header->e_shstrndx == SHN_XINDEX ? section.header.sh_link : header->e_shstrndx;
    if (names >= count)
        return damaged(error, "its section names are missing");
    for (size_t index = 0; index < count; index++) {
        if (!read_section(file, index, &section))
            return damaged(error, "a section lies past its end");
        if (index == names)
            file->section_names = section.data;
    }
    file->section_count = count;
    return 0;
}

bool elf_section(const struct elf_file *file, size_t index, struct elf_section *section)
{
    if (index >= file->section_count || !read_section(file, index, section))
        return false;
    section->name = elf_string(file->section_names, section->header.sh_name);
    return true;
}

bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section)
{
    for (size_t index = 0; elf_section(file, index, section); index++)
        if (strcmp(section->name, name) == 0)
            return true;
    return false;
}

struct image elf_section_data(const struct elf_file *file, const char *name)
{
    struct elf_section section;
    return elf_find_section(file, name, &section) ? section.data : (struct image){0};
}

bool elf_symbol(const struct elf_file *file, const struct elf_section *table, size_t index,
                Elf64_Sym *symbol, const char **name)
{
    struct elf_section names;
    if (index >= table->data.size / sizeof *symbol ||
        !elf_section(file, table->header.sh_link, &names))
        return false;
    memcpy(symbol, table->data.bytes + index * sizeof *symbol, sizeof *symbol);
    *name = elf_string(names.data, symbol->st_name);
    return true;
}

bool elf_imports(const struct elf_file *file, const char *wanted)
{
    struct elf_section table;
    Elf64_Sym symbol;
    const char *name;
    if (!elf_find_section(file, ".dynsym", &table))
        return false;
    for (size_t i = 0; elf_symbol(file, &table, i, &symbol, &name); i++)
        if (symbol.st_shndx == SHN_UNDEF && strcmp(name, wanted) == 0)
            return true;
    return false;
}

const char *elf_next_dynamic(const struct elf_file *file, int64_t tag, size_t *cursor)
{
    struct elf_section dynamic, strings;
    if (!elf_find_section(file, ".dynamic", &dynamic) ||
        !elf_section(file, dynamic.header.sh_link, &strings))
        return NULL;

    Elf64_Dyn entry;
    while (*cursor < dynamic.data.size / sizeof entry) {
        memcpy(&entry, dynamic.data.bytes + (*cursor)++ * sizeof entry, sizeof entry);
        if (entry.d_tag == tag)
            return elf_string(strings.data, entry.d_un.d_val);
    }
    return NULL;
}

const char *elf_library(const struct elf_file *file, const char *prefix)
{
    const char *name;
    for (size_t cursor = 0; (name = elf_next_dynamic(file, DT_NEEDED, &cursor));)
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            return name;
    return NULL;
}
