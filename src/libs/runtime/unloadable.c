#include "libs/runtime/unloadable.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "cuda/advice.h"
#include "cuda/chip.h"
#include "cuda/image/image.h"

static bool lacks_ptx(const void *registered)
{
    const void *const *parts = image_linked_parts(registered);
    struct image_error unused;
    struct image image;
    struct image_ptx ptx = {0};
    bool lacks = image_measure(parts ? parts[0] : registered, &image, &unused) == 0 &&
                 image_best_ptx(image, CHIP_DEFAULT, &ptx, &unused) == -ENOEXEC;
    free(ptx.text);
    return lacks;
}

cudaError_t unloadable_explain(const void *registered, cudaError_t error)
{
    /* A file has hundreds of images, and a program may try each many times. */
    static _Atomic(void *) last_file;
    Dl_info file;
    if (error == cudaErrorNoKernelImageForDevice && dladdr(registered, &file) &&
        atomic_exchange(&last_file, file.dli_fbase) != file.dli_fbase && lacks_ptx(registered))
        diag("%s holds no PTX, only machine code that this device cannot run; %s",
             basename(file.dli_fname), advice_for(ADVICE_NO_PTX, file.dli_fname).text);
    return error;
}
