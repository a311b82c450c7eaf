/*
 * The compute capability that the PTX in a host program or library needs of a software device.
 * Only headers are read, but for the rare module that is machine code for newer chips alone.
 */
#ifndef KERF_CUDA_IMAGE_NEEDS_H
#define KERF_CUDA_IMAGE_NEEDS_H

#include "cuda/chip.h"
#include "cuda/image/elf.h"

/* nvcc's code imports this where the CUDA runtime is a shared library, and so can be ours. */
#define NEEDS_REGISTRATION "__cudaRegisterFatBinary"

/* The oldest architecture that can use the PTX of all its modules. 0 without PTX. */
unsigned needs_of_file(const struct elf_file *file);
/* The same from its two sections, either of which may be empty. */
unsigned needs_of_sections(struct image modules, struct image parts);

/*
 * The chip that the setting names, or else the oldest that suits every file in this process which
 * registers kernels with a shared runtime. False after a message.
 */
bool needs_choose_chip(struct chip_choice *choice);

#endif
