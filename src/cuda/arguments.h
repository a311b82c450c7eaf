/* A kernel's arguments as one buffer, which the `extra` list of a launch names. Any thread. */
#ifndef KERF_CUDA_ARGUMENTS_H
#define KERF_CUDA_ARGUMENTS_H

#include <cuda.h>
#include <stdbool.h>

struct packed_arguments {
    const char *bytes;
    size_t size; /* 0 where the list lacks the buffer or its size */
};

/* False where the list has a key that CUDA does not know. NULL is an empty list. */
bool arguments_in_extra(void **extra, struct packed_arguments *packed);

/*
 * Copies the `size` bytes up to the end of a kernel's last parameter. The program's buffer may have
 * padding after them, but must hold them all.
 */
CUresult arguments_copy_extra(void **extra, void *arguments, size_t size);

#endif
