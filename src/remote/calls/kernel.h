/* What a client must know of a kernel to launch it without asking. */
#ifndef KERF_REMOTE_CALLS_KERNEL_H
#define KERF_REMOTE_CALLS_KERNEL_H

#include "remote/calls/codec.h"

/* CUDA's limit on a kernel's arguments, rounded up. */
#define KERNEL_ARGUMENTS_MAX (32 * KIB)

struct kernel_parameter {
    uint32_t offset, size;
};

/* One block of memory, for free(). */
struct kernel {
    const char *name;
    /* Whether the rest is known. A module with many kernels lists most by name only. */
    uint8_t described;
    /* 0 where the driver would not say, as for a kernel that it cannot run. */
    uint32_t max_threads;
    uint32_t max_dynamic_shared;
    /* Up to the end of the last parameter. */
    uint32_t arguments_size;
    uint32_t parameter_count;
    struct kernel_parameter parameters[];
};

/* All zero but for the name and the count. NULL where memory is short. */
struct kernel *kernel_new(const char *name, uint32_t parameter_count);
struct kernel *kernel_copy(const struct kernel *kernel);

void kernel_write(struct codec *codec, struct kernel *kernel);
/* NULL after a failure. The parameters of the result lie within KERNEL_ARGUMENTS_MAX. */
struct kernel *kernel_read(struct codec *codec);

/* Packs arguments, given in either of CUDA's two ways, into `arguments_size` bytes. */
CUresult kernel_pack(const struct kernel *kernel, void **parameters, void **extra, uint8_t *packed);
/* The way back: fills in a pointer into `packed` for each parameter. */
void kernel_point_at(const struct kernel *kernel, const uint8_t *packed, void **parameters);

/* Whether a CUjit_option takes a number and not a pointer, so that it may travel. */
bool kernel_option_is_number(uint32_t option);

#endif
