/* The compute capabilities that a software device can have, for it and for a server's clients. */
#ifndef KERF_CUDA_CHIP_H
#define KERF_CUDA_CHIP_H

#include <stdbool.h>

#define CHIP_VARIABLE "KERF_SOFT_CAPABILITY"
#define CHIP_DEFAULT 80
/* The name by which a client can tell that its server has no GPU. */
#define CHIP_DEVICE_NAME "kerf software device"

/* The limits that depend on the compute capability. */
struct chip {
    unsigned architecture; /* 80 for 8.0 */
    unsigned shared_kib;   /* this and the next two: of a multiprocessor */
    unsigned threads;
    unsigned blocks;
};

struct chip_choice {
    const struct chip *chip;
    /* A person named it. Otherwise it follows from the program's code. */
    bool is_set;
};

/* The oldest chip that runs PTX for this architecture, or NULL. */
const struct chip *chip_for(unsigned architecture);

/* Reads CHIP_VARIABLE; the chip is NULL where it is not set. False after a message. */
bool chip_read_setting(struct chip_choice *choice);

/*
 * Whether a device takes PTX for `architecture`. One whose capability nobody set also takes that
 * of a later chip which differs in nothing but its number. A program may load such code after the
 * choice was made: conda-forge's PyTorch has PTX for 12.0, and the MAGMA that it opens for 12.1.
 */
bool chip_runs(struct chip_choice choice, unsigned architecture);

#endif
