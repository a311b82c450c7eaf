#include "cuda/image/archive.h"

#include <ar.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"

int archive_next_member(struct image archive, size_t *offset, struct image *member,
                        struct image_error *error)
{
    if (archive.size < SARMAG || memcmp(archive.bytes, ARMAG, SARMAG) != 0)
        return image_fail(error, -EINVAL, "the library is not an ar file; make it with nvcc -lib");
    *offset = max_u64(*offset, SARMAG);
    if (*offset >= archive.size)
        return 0;

    struct image bytes;
    if (image_slice(archive, *offset, sizeof(struct ar_hdr), &bytes)) {
        const struct ar_hdr *header = (const void *)bytes.bytes;
        char digits[sizeof header->ar_size + 1] = "";
        memcpy(digits, header->ar_size, sizeof header->ar_size);
        if (memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) == 0 &&
            image_slice(archive, *offset + bytes.size, strtoull(digits, NULL, 10), member)) {
            *offset = align_up(*offset + bytes.size + member->size, 2);
            return 1;
        }
    }
    return image_fail(error, -EINVAL,
                      "the library is damaged: a member lies past its end; build or copy it again");
}

int object_each_fatbin(struct image object, fatbin_visitor *visit, void *user,
                       struct image_error *error)
{
    struct elf_file file;
    struct elf_section section;
    struct image fatbin;
    int status = elf_open(object, &file, error);
    if (status || (!elf_find_section(&file, FATBIN_PARTS_SECTION, &section) &&
                   !elf_find_section(&file, FATBIN_SECTION, &section)))
        return status;
    while ((status = fatbin_next_container(&section.data, &fatbin, error)) > 0)
        if ((status = visit(user, fatbin, error)))
            break;
    return status;
}

int archive_each_fatbin(struct image archive, fatbin_visitor *visit, void *user,
                        struct image_error *error)
{
    struct image member = {0};
    size_t offset = 0;
    int status;
    while ((status = archive_next_member(archive, &offset, &member, error)) > 0)
        if (image_kind(member) == IMAGE_ELF &&
            (status = object_each_fatbin(member, visit, user, error)))
            break;
    return status;
}
