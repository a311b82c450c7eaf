#include "cuda/image/needs.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/image/fatbin.h"

#define NONE UINT_MAX

/* The oldest architectures in one module, or NONE. */
struct oldest {
    unsigned ptx, machine_code;
    bool is_specific; /* that PTX is for one chip or family alone */
};

static struct oldest find_oldest(struct image container)
{
    struct oldest oldest = {NONE, NONE, false};
    struct image_error unused;
    struct image entries = {0};
    struct fatbin_entry entry;
    fatbin_entries(container, &entries, &unused);
    while (fatbin_next_entry(&entries, &entry, &unused) > 0) {
        if (entry.kind == FATBIN_ELF) {
            oldest.machine_code = min_u64(oldest.machine_code, entry.architecture);
        } else if (entry.kind == FATBIN_PTX && entry.architecture < oldest.ptx) {
            oldest.ptx = entry.architecture;
            oldest.is_specific = entry.is_specific;
        }
    }
    return oldest;
}

/* Machine code may have kept its PTX. It takes unpacking to tell, so ask only where it matters. */
static unsigned find_kept_ptx(struct image container, unsigned machine_code)
{
    struct image_error unused;
    struct image_ptx ptx;
    if (machine_code <= CHIP_DEFAULT || image_best_ptx(container, CHIP_DEFAULT, &ptx, &unused))
        return NONE;
    free(ptx.text);
    return ptx.architecture;
}

/*
 * A module for one chip alone, beside others, is a fast path that the program takes only on that
 * chip. It does not count then, and neither does one that no chip of ours could run.
 */
static unsigned need_of_modules(struct image modules)
{
    unsigned general = 0, specific = 0;
    struct image_error unused;
    for (struct image container; fatbin_next_container(&modules, &container, &unused) > 0;) {
        struct oldest oldest = find_oldest(container);
        if (oldest.ptx == NONE)
            oldest.ptx = find_kept_ptx(container, oldest.machine_code);
        unsigned *need = oldest.is_specific ? &specific : &general;
        if (chip_for(oldest.ptx))
            *need = max_u64(*need, oldest.ptx);
    }
    return general ? general : specific;
}

/* Among the parts of a separately compiled program is NVIDIA's device runtime, which is newest. */
static unsigned need_of_parts(struct image parts)
{
    unsigned need = NONE;
    struct image_error unused;
    for (struct image container; fatbin_next_container(&parts, &container, &unused) > 0;) {
        struct oldest oldest = find_oldest(container);
        need = min_u64(need, oldest.ptx == NONE ? oldest.machine_code : oldest.ptx);
    }
    return chip_for(need) ? need : 0;
}

unsigned needs_of_sections(struct image modules, struct image parts)
{
    return max_u64(need_of_modules(modules), need_of_parts(parts));
}

unsigned needs_of_file(const struct elf_file *file)
{
    return needs_of_sections(elf_section_data(file, FATBIN_SECTION),
                             elf_section_data(file, FATBIN_PARTS_SECTION));
}

/* Sections are not in memory, so this reads the file. */
static int add_object(struct dl_phdr_info *object, size_t size, void *context)
{
    unsigned *need = context;
    const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
    struct image mapping;
    if (!strchr(path, '/') || image_map_file(path, &mapping) != 0)
        return 0;
    struct image_error unused;
    struct elf_file file;
    if (elf_open(mapping, &file, &unused) == 0 && elf_section_data(&file, FATBIN_SECTION).size &&
        elf_imports(&file, NEEDS_REGISTRATION))
        *need = max_u64(*need, needs_of_file(&file));
    image_unmap_file(mapping);
    return 0;
}

bool needs_choose_chip(struct chip_choice *choice)
{
    if (!chip_read_setting(choice))
        return false;
    if (choice->is_set)
        return true;
    int saved = errno;
    unsigned need = CHIP_DEFAULT;
    dl_iterate_phdr(add_object, &need);
    errno = saved;
    choice->chip = chip_for(need);
    return true;
}
