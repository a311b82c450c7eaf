/* A file as an image. */
#include "cuda/image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int image_map_file(const char *path, struct image *image)
{
    *image = (struct image){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -errno;
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED)
        return size > 0 ? -EIO : 0;
    /* A library's headers lie all over its gigabytes, which reading ahead would fetch whole. */
    madvise(bytes, size, MADV_RANDOM);
    *image = (struct image){bytes, size};
    return 0;
}

void image_unmap_file(struct image image)
{
    if (image.bytes)
        munmap((void *)image.bytes, image.size);
}
