/* Functions that kernels call and that the driver supplies as C code, such as the device runtime.
 */
#ifndef KERF_SOFT_ENGINE_SUPPLIED_H
#define KERF_SOFT_ENGINE_SUPPLIED_H

#include "soft/engine/exec.h"

#define EXEC_MAX_ARGUMENTS 12

/* One thread's call. Many run at once, on the engine's threads. */
struct exec_call {
    const struct exec_launch *launch;
    /* Each scalar, zero-extended. A structure gives one for each of its members. */
    uint64_t arguments[EXEC_MAX_ARGUMENTS];
    /* The calling thread's own, and 0 when it starts. */
    uint32_t *thread_word;
};

struct exec_supplied {
    const char *name;
    /*
     * A letter for each parameter: 'n' has 32 bits and 'w' has 64. 'd' is a structure of three
     * narrow members, and 'e' and 'p' are structures of three and four wide ones.
     */
    const char *params;
    uint64_t (*run)(struct exec_call *call);
};

/* NULL for a name that is not supplied. */
typedef const struct exec_supplied *exec_supplier(const char *name);

/* Before any kernel is prepared. What is supplied overrides the module's own definition. */
void exec_module_supply(struct exec_module *module, exec_supplier *supplier);

/*
 * These access generic memory as the calling thread would, in aligned words of 4 bytes. False
 * after a fault, which ends the launch when the function returns.
 */
bool exec_call_read(struct exec_call *call, uint64_t address, void *bytes, size_t size);
bool exec_call_write(struct exec_call *call, uint64_t address, const void *bytes, size_t size);

/* As malloc() and free() in a kernel, except that a wrong address only gives false. */
uint64_t exec_call_malloc(struct exec_call *call, uint64_t size);
bool exec_call_free(struct exec_call *call, uint64_t address);

#endif
