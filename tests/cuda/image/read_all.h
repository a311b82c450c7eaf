/* Puts every reader to work on some bytes, for the property test and the fuzzer. */
#ifndef KERF_TESTS_CUDA_IMAGE_READ_ALL_H
#define KERF_TESTS_CUDA_IMAGE_READ_ALL_H

#include <stdlib.h>
#include <string.h>

#include "cuda/image/archive.h"
#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"
#include "cuda/image/needs.h"

static inline void require_inside(struct image whole, struct image part)
{
    if (part.bytes < whole.bytes || part.size > whole.size - (size_t)(part.bytes - whole.bytes))
        abort();
}

static inline void read_as_elf(struct image image)
{
    struct image_error error;
    struct elf_file file;
    struct elf_section section;
    Elf64_Sym symbol;
    const char *name;
    if (elf_open(image, &file, &error) != 0)
        return;
    for (size_t index = 0; elf_section(&file, index, &section); index++) {
        require_inside(image, section.data);
        if (elf_symbol(&file, &section, 1, &symbol, &name) && *name)
            require_inside(image, (struct image){(const uint8_t *)name, strlen(name) + 1});
    }
}

/* Aborts where a reader breaks a promise of its header. */
static inline void read_all(struct image image)
{
    struct image_error error = {""};
    struct image_ptx ptx;
    if (image_best_ptx(image, 80, &ptx, &error) == 0 ? strlen(ptx.text) != ptx.length
                                                     : !*error.text)
        abort();
    free(ptx.text);

    struct image rest = image, part;
    while (fatbin_next_container(&rest, &part, &error) > 0)
        require_inside(image, part);
    for (size_t offset = 0; archive_next_member(image, &offset, &part, &error) > 0;)
        require_inside(image, part);
    if (!chip_for(needs_of_sections(image, image)))
        abort();
    read_as_elf(image);
}

#endif
