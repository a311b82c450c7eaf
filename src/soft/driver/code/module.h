/*
 * Device code. A library is an image, apart from any context, and has kernels. A module is a
 * library's copy in one context, with its own variables, and has functions. cuModuleLoad makes a
 * library that has no handle, and one module of it.
 */
#ifndef KERF_SOFT_DRIVER_CODE_MODULE_H
#define KERF_SOFT_DRIVER_CODE_MODULE_H

#include "cuda/native.h"
#include "soft/driver/code/source.h"
#include "soft/driver/memory/allocation.h"

/* The variables of one segment of a module, and the memory that they lie in. */
struct segment {
    struct store *store;
    struct heap_block *block;
    struct allocation *variables;
    size_t variable_count;
};

/* What cuFuncSetAttribute has set. All zero holds the defaults. */
struct function_settings {
    bool has_dynamic_shared_max, has_carveout;
    int dynamic_shared_max, carveout;
};

struct kernel {
    struct object object;
    struct library *library;
    size_t index;
    struct function_settings settings[HARDWARE_DEVICES_MAX];
};

struct library {
    struct object object;
    unsigned references; /* its handle and its modules */
    struct image *images;
    size_t image_count;
    bool owns_images;
    /* Scanned on first use. It names the kernels, and the first module also runs it. */
    struct exec_module *program;
    bool program_is_placed;
    CUresult failure;        /* of the scan, so that it is reported once */
    struct map kernels;      /* by index plus 1; made when first asked for */
    struct map positions;    /* exec_kernel to its index plus 1 */
    struct segment managed;  /* one copy for all contexts */
    struct list modules;     /* the loaded ones */
    native_function *native; /* runs in place of its kernels */
};

struct function {
    struct object object; /* published when first asked for */
    struct module *module;
    struct exec_kernel *code;
    struct kernel *kernel; /* where it was reached through one */
    bool prepared;
    struct preset *preset; /* for cuLaunchGrid; from malloc */
    CUresult failure;
    struct exec_resources resources;
    struct function_settings settings;
};

struct module {
    struct object object;
    unsigned references;     /* its handle, and work that launches its functions */
    struct context *context; /* NULL once that has ended */
    struct object owned;     /* how the context holds it, even after it is unloaded */
    struct library *library;
    struct list library_link;
    struct exec_module *program;
    struct segment globals;
    uint64_t code_bytes; /* that its context counts */
    struct function *functions;
};

/* From a bare pointer, or from `size` bytes where that is not 0. Checks, but unpacks nothing. */
CUresult library_create(const void *code, size_t size, bool copy, const struct jit_log *log,
                        struct library **library);
void library_release(struct library *library);
/* Whether CUDA_MODULE_LOADING asks for code to be loaded at once. */
bool library_loading_is_eager(void);
CUresult library_scan(struct library *library, const struct jit_log *log);
/* The position of the scanned library's kernel with this name. */
CUresult library_find_index(const struct library *library, const char *name, size_t *index);
/* Loads the kernel's library into the context where it is not there yet. */
CUresult kernel_function(struct kernel *kernel, struct context *context,
                         struct function **function);

CUresult module_create(struct library *library, struct context *context, const struct jit_log *log,
                       struct module **module);
/* Ends the handles. Work that is queued still runs. */
void module_unload(struct module *module);
void module_release(struct module *module);
CUresult module_function(struct module *module, size_t index, struct function **function);
CUresult module_variable(const struct module *module, const char *name, CUdeviceptr *address,
                         size_t *size);

/* Makes room for a segment. Its variables become allocations once the program is placed. */
CUresult segment_allocate(struct segment *segment, struct store *store, uint64_t size);
CUresult segment_publish(struct segment *segment, const struct exec_module *program,
                         struct context *context);
/* Doing it twice is harmless. */
void segment_free(struct segment *segment);

/* Translates its body, the first time. */
CUresult function_prepare(struct function *function);
/* Takes a function's handle, or a kernel's, which stands for its function in `context`. */
CUresult function_find(const void *handle, struct context *context, struct function **function);
int function_attribute(const struct function *function, CUfunction_attribute attribute);
/* What its static shared memory leaves of `limit`. */
unsigned function_shared_left(const struct function *function, unsigned limit);
/* The most dynamic shared memory that a launch of a prepared function may ask for. */
unsigned function_dynamic_shared_max(const struct function *function);
/* How many of its blocks a multiprocessor holds. */
unsigned function_occupancy(const struct function *function, unsigned threads, uint64_t shared);

#endif
