/* From images to the engine's modules, with CUDA's error codes and logs. */
#ifndef KERF_SOFT_DRIVER_CODE_SOURCE_H
#define KERF_SOFT_DRIVER_CODE_SOURCE_H

#include "cuda/image/image.h"
#include "cuda/options.h"
#include "soft/driver/core/driver.h"
#include "soft/engine/exec.h"

/* As jit_log_open, with a message for what is not supported. */
CUresult source_read_options(enum jit_use use, unsigned count, const CUjit_option *options,
                             void **values, struct jit_log *log);
/* Says on stderr and in the log, which may be NULL, why code cannot be loaded. Returns `result`. */
CUresult jit_log_fail(const struct jit_log *log, CUresult result, const char *why);
/* The same for a failure of the image readers or of the engine, with the code that fits it. */
CUresult jit_log_image(const struct jit_log *log, int status, const struct image_error *error);
CUresult jit_log_engine(const struct jit_log *log, int status, const struct exec_error *error);

/* Links the best PTX of each image. Where there are several, those without PTX are left out. */
CUresult source_compile(const struct image *images, size_t count, const struct jit_log *log,
                        struct exec_module **program);

/* A whole file and a NUL, for the caller to free. */
CUresult source_read_file(const char *path, char **bytes, size_t *size);

#endif
