/*
 * The device code of the program and its libraries, as nvcc's constructors announce it: binaries,
 * and in them kernels and variables, each known by a host address. Registering makes no driver
 * call. A binary is loaded at its first use, as a driver library, which serves every context and
 * outlives a reset. Any thread.
 */
#ifndef KERF_LIBS_RUNTIME_REGISTRY_H
#define KERF_LIBS_RUNTIME_REGISTRY_H

#include "libs/runtime/driver.h"

/* A kernel or a variable. It lives until its binary is removed. */
struct symbol;

/* These cannot fail in nvcc's code. Out of memory they say so, and the symbols stay unknown. */
void **registry_add_binary(const void *image);
void registry_end_binary(void **handle);
void registry_remove_binary(void **handle);
void registry_add_kernel(void **handle, const void *stub, const char *name);
void registry_add_variable(void **handle, const void *shadow, const char *name);
/* `*pointer` gets the variable's address when the binary is loaded. */
void registry_add_managed(void **handle, void **pointer, const char *name);
/* Called before the host first touches a managed variable. Returns whether that is now safe. */
char registry_load_managed(void **handle);

/* NULL where `stub` is no kernel's host function. */
struct symbol *registry_find_kernel(const void *stub);
/* The driver's handle for a kernel. Only the first call for each kernel reaches the driver. */
cudaError_t registry_kernel_handle(struct symbol *kernel, CUkernel *handle);
/* The host function of a kernel that has been used, given its function in the current context. */
const void *registry_find_stub(CUfunction function);

/* Where a variable lies in the current context. */
cudaError_t registry_variable(const void *shadow, CUdeviceptr *address, size_t *size);

#endif
