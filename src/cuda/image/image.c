/* What an image is, and where it ends. */
#include "cuda/image/image.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/diag.h"
#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"

/* What nvcc registers in place of a fatbin: see fatbinary_section.h. */
struct wrapper {
    uint32_t magic;
    uint32_t version;
    const void *fatbin;
    const void *const *linked_parts;
};

#define WRAPPER_LINKED 2
#define LTO_IR_MAGIC 0x7f4e43ed

int image_fail(struct image_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return code;
}

/* Stops at the first difference, so it never reads past the end of a short text. */
static bool starts_with(const void *pointer, uint32_t magic)
{
    return strncmp(pointer, (const char *)&magic, sizeof magic) == 0;
}

enum image_kind image_kind(struct image image)
{
    if (image.size < SELFMAG)
        return IMAGE_UNKNOWN;
    if (starts_with(image.bytes, FATBIN_MAGIC))
        return IMAGE_FATBIN;
    if (memcmp(image.bytes, ELFMAG, SELFMAG) == 0)
        return IMAGE_ELF;
    size_t length = strnlen((const char *)image.bytes, image.size);
    return memmem(image.bytes, length, ".version", strlen(".version")) ? IMAGE_PTX : IMAGE_UNKNOWN;
}

static int unknown_image(struct image_error *error)
{
    return image_fail(error, -EINVAL,
                      "the image is not PTX (it has no .version), a fatbin or a cubin; "
                      "pass the output of nvcc -ptx or nvcc -fatbin");
}

/* Whether a size that the image claims can be read. msync fails on a hole and does nothing else. */
static bool is_mapped(const void *pointer, uint64_t size)
{
    if (size > IMAGE_SIZE_MAX)
        return false;
    int saved = errno;
    uintptr_t into_page = (uintptr_t)pointer & ((uintptr_t)getpagesize() - 1);
    bool mapped =
        msync((char *)pointer - into_page, size + into_page, MS_ASYNC) == 0 || errno != ENOMEM;
    errno = saved;
    return mapped;
}

static uint64_t end_of(uint64_t offset, uint64_t count, uint64_t item_size)
{
    if (offset > IMAGE_SIZE_MAX || count > IMAGE_SIZE_MAX)
        return UINT64_MAX;
    return offset + count * item_size;
}

static uint64_t fatbin_size(const uint8_t *bytes)
{
    struct fatbin_header header;
    memcpy(&header, bytes, sizeof header);
    return max_u64(sizeof header, end_of(header.header_size, header.entries_size, 1));
}

static uint64_t elf_size(const uint8_t *bytes)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, bytes, sizeof header);
    if (!header.e_shoff || !is_mapped(bytes, end_of(header.e_shoff, 1, sizeof section)))
        return UINT64_MAX;
    memcpy(&section, bytes + header.e_shoff, sizeof section);
    uint64_t count = header.e_shnum ? header.e_shnum : section.sh_size;
    uint64_t size = max_u64(end_of(header.e_shoff, count, sizeof section),
                            end_of(header.e_phoff, header.e_phnum, header.e_phentsize));
    if (!is_mapped(bytes, size))
        return UINT64_MAX;
    for (size_t index = 0; index < count; index++) {
        memcpy(&section, bytes + header.e_shoff + index * sizeof section, sizeof section);
        if (elf_has_bytes(&header, &section))
            size = max_u64(size, end_of(section.sh_offset, section.sh_size, 1));
    }
    return max_u64(size, sizeof header);
}

int image_measure(const void *pointer, struct image *image, struct image_error *error)
{
    if (pointer && starts_with(pointer, FATBIN_WRAPPER_MAGIC))
        pointer = ((const struct wrapper *)pointer)->fatbin;
    if (!pointer)
        return unknown_image(error);

    bool fatbin = starts_with(pointer, FATBIN_MAGIC);
    if (!fatbin && strncmp(pointer, ELFMAG, SELFMAG) != 0) {
        *image = (struct image){pointer, strlen(pointer) + 1};
        return image_kind(*image) == IMAGE_PTX ? 0 : unknown_image(error);
    }
    *image = (struct image){pointer, fatbin ? fatbin_size(pointer) : elf_size(pointer)};
    if (!is_mapped(pointer, image->size))
        return image_fail(error, -EINVAL,
                          "the %s is damaged: it claims more bytes than there are; "
                          "build or copy it again",
                          fatbin ? "fatbin" : "ELF image");
    return 0;
}

const void *const *image_linked_parts(const void *pointer)
{
    const struct wrapper *wrapper = pointer;
    if (!pointer || !starts_with(pointer, FATBIN_WRAPPER_MAGIC))
        return NULL;
    return wrapper->version == WRAPPER_LINKED ? wrapper->linked_parts : NULL;
}

bool image_replace_unlinked(const void **pointer)
{
    if (starts_with(*pointer, LTO_IR_MAGIC))
        diag("a library of LTO-IR has no kernels; link it with nvJitLink, and load the result");
    else if (!*(const char *)*pointer)
        diag("a library's image is empty, so it has no kernels");
    else
        return false;
    *pointer = ".version 7.0\n.target sm_70\n.address_size 64\n";
    return true;
}

int image_validate(struct image image, struct image_error *error)
{
    enum image_kind kind = image_kind(image);
    if (kind == IMAGE_ELF) {
        struct elf_file file;
        return elf_open(image, &file, error);
    }
    if (kind != IMAGE_FATBIN)
        return kind == IMAGE_PTX ? 0 : unknown_image(error);

    struct image entries;
    struct fatbin_entry entry;
    int status = fatbin_entries(image, &entries, error);
    if (status)
        return status;
    do
        status = fatbin_next_entry(&entries, &entry, error);
    while (status > 0);
    return status;
}
