/* What one program or library holds of CUDA. The file's bytes are untrusted. */
#ifndef KERF_CLI_DOCTOR_CONTENTS_H
#define KERF_CLI_DOCTOR_CONTENTS_H

#include "cuda/image/elf.h"

enum contents_runtime {
    RUNTIME_NONE,
    RUNTIME_SHARED,
    RUNTIME_STATIC,
};

struct contents {
    /* Modules that hold code or data: all, those with PTX for a chip of ours, those for the GPU. */
    unsigned modules, with_ptx, fitting;
    /* Those without such PTX that are for one chip alone, and so unused on any other. */
    unsigned fast_paths;
    /* The architecture that its PTX needs of a software device. */
    unsigned need;
    enum contents_runtime runtime;
    bool uses_driver;
    bool is_damaged;
    struct image_error damage;
};

/* `gpu` is an architecture such as 80, or 0 for a software device. */
struct contents contents_read(const struct elf_file *file, unsigned gpu);

/* The modules that a program may ask of a software device, and that it cannot run. */
static inline unsigned contents_without_ptx(const struct contents *contents)
{
    return contents->modules - contents->with_ptx - (contents->with_ptx ? contents->fast_paths : 0);
}

static inline bool contents_use_cuda(const struct contents *contents)
{
    return contents->modules || contents->runtime || contents->uses_driver || contents->is_damaged;
}

#endif
