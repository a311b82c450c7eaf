/* The sections of a loaded ELF image, as records of the runtime. */
#include <errno.h>
#include <stdlib.h>

#include "check/ranges/registry.h"
#include "cuda/image/elf.h"

struct loaded_image {
    size_t count;
    struct kerf_range sections[];
};

static int by_address(const void *left, const void *right)
{
    const struct kerf_range *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* A cubin has every section at address 0. Each byte goes to the first section that holds it. */
static void trim_overlaps(struct loaded_image *image)
{
    qsort(image->sections, image->count, sizeof *image->sections, by_address);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < image->count; i++) {
        struct kerf_range section = image->sections[i];
        uint64_t end = section.address + section.size;
        if (end <= covered)
            continue;
        section.address = max_u64(section.address, covered);
        section.size = end - section.address;
        image->sections[kept++] = section;
        covered = end;
    }
    image->count = kept;
}

static int read_sections(const struct elf_file *file, uint64_t base, struct loaded_image *image)
{
    struct elf_section section;
    for (size_t i = 0; elf_section(file, i, &section); i++) {
        const Elf64_Shdr *header = &section.header;
        if (!(header->sh_flags & SHF_ALLOC) || !header->sh_size)
            continue;
        if (header->sh_addr > UINT64_MAX - base ||
            header->sh_size > UINT64_MAX - base - header->sh_addr)
            return registry_fail(-ENOEXEC,
                                 "section %zu of the ELF image at 0x%" PRIx64
                                 " wraps around the address space",
                                 i, base);
        image->sections[image->count++] = (struct kerf_range){
            .address = base + header->sh_addr,
            .size = header->sh_size,
            .source = KERF_SOURCE_RUNTIME,
            .description = KERF_RANGE_MODULE_SECTION,
        };
    }
    trim_overlaps(image);
    return 0;
}

/* Takes over `image`. */
static int add_sections(struct kerf_ranges *ranges, uint64_t base, struct loaded_image *image)
{
    bool is_taken = map_get(&ranges->images, base + 1);
    if (is_taken || map_put(&ranges->images, base + 1, image)) {
        free(image);
        return is_taken ? registry_fail(-EEXIST, "an image is already loaded at 0x%" PRIx64, base)
                        : registry_out_of_memory();
    }
    struct picture draft = picture_copy(&ranges->picture);
    int error = 0;
    for (size_t i = 0; i < image->count && !error; i++) {
        error = registry_admit(&draft, KERF_SOURCE_RUNTIME, &image->sections[i]);
        if (!error)
            picture_add(&draft, KERF_SOURCE_RUNTIME, &image->sections[i]);
    }
    error = registry_commit(ranges, &draft, error);
    if (error)
        free(map_remove(&ranges->images, base + 1));
    for (size_t i = 0; !error && i < image->count; i++)
        registry_emit(ranges, KERF_EVENT_ALLOCATE, &image->sections[i]);
    return error;
}

int kerf_ranges_load_image(struct kerf_ranges *ranges, const void *bytes, size_t size,
                           uint64_t base)
{
    struct elf_file file;
    struct image_error cause;
    if (base == UINT64_MAX)
        return registry_fail(-EINVAL, "no image fits at 0x%" PRIx64, base);
    if (elf_open((struct image){bytes, bytes ? size : 0}, &file, &cause))
        return registry_fail(-ENOEXEC, "the ELF image at 0x%" PRIx64 " cannot be read: %s", base,
                             cause.text);
    struct loaded_image *image =
        calloc(1, sizeof *image + file.section_count * sizeof *image->sections);
    if (!image)
        return registry_out_of_memory();
    int error = read_sections(&file, base, image);
    if (error) {
        free(image);
        return error;
    }
    pthread_mutex_lock(&ranges->lock);
    error = add_sections(ranges, base, image);
    pthread_mutex_unlock(&ranges->lock);
    return error;
}

/* The caller may have freed a section by its address, and put something else there. */
static bool still_there(const struct picture *picture, const struct kerf_range *section)
{
    const struct span *span =
        spans_at(&picture->layers[KERF_SOURCE_RUNTIME].records, section->address);
    if (!span)
        return false;
    struct kerf_range record = picture_record(KERF_SOURCE_RUNTIME, span);
    return record.address == section->address && record.size == section->size &&
           record.description == KERF_RANGE_MODULE_SECTION;
}

static int remove_sections(struct kerf_ranges *ranges, struct loaded_image *image)
{
    struct picture draft = picture_copy(&ranges->picture);
    size_t kept = 0;
    for (size_t i = 0; i < image->count; i++) {
        if (!still_there(&ranges->picture, &image->sections[i]))
            continue;
        picture_remove(&draft, KERF_SOURCE_RUNTIME, &image->sections[i]);
        image->sections[kept++] = image->sections[i];
    }
    image->count = kept;
    int error = registry_commit(ranges, &draft, 0);
    for (size_t i = 0; i < image->count && !error; i++)
        registry_emit(ranges, KERF_EVENT_FREE, &image->sections[i]);
    return error;
}

int kerf_ranges_unload_image(struct kerf_ranges *ranges, uint64_t base)
{
    pthread_mutex_lock(&ranges->lock);
    struct loaded_image *image = map_get(&ranges->images, base + 1);
    int error = image ? remove_sections(ranges, image)
                      : registry_fail(-ENOENT, "no image is loaded at 0x%" PRIx64, base);
    if (!error)
        free(map_remove(&ranges->images, base + 1));
    pthread_mutex_unlock(&ranges->lock);
    return error;
}
