/* Kernels, which are translated on first use. */
#include <errno.h>

#include "soft/engine/module.h"
#include "soft/engine/translate/translate.h"

/* PTX has no limit on registers. With this many, a multiprocessor's 64 K hold 2,048 threads. */
#define REPORTED_REGISTERS 32

const struct exec_signature *exec_kernel_signature(const struct exec_kernel *kernel)
{
    return &kernel->signature;
}

int kernel_program(struct exec_kernel *kernel, bool observed, const struct program **program,
                   struct exec_error *error)
{
    struct exec_module *module = kernel->module;
    *program = atomic_load_explicit(&kernel->programs[observed], memory_order_acquire);
    if (*program)
        return 0;
    if (!module->placed && module->variable_count)
        return module_fail(error, -EINVAL, "the module's variables have no memory yet");

    pthread_mutex_lock(&module->translation_lock);
    struct program *translated = kernel->programs[observed];
    int status = translated ? 0 : program_translate(kernel, observed, &translated, error);
    atomic_store_explicit(&kernel->programs[observed], translated, memory_order_release);
    pthread_mutex_unlock(&module->translation_lock);
    *program = translated;
    return status;
}

int exec_kernel_prepare(struct exec_kernel *kernel, struct exec_resources *resources,
                        struct exec_error *error)
{
    const struct program *program;
    int status = kernel_program(kernel, false, &program, error);
    if (status || !resources)
        return status;
    uint32_t most = kernel->symbol->function->max_registers;
    *resources = (struct exec_resources){
        .shared_bytes = program->shared_bytes,
        .local_bytes = program->kernel->declared_local_bytes,
        .stack_bytes = min_u64(program->kernel->declared_local_bytes + program->callee_bytes,
                               EXEC_MAX_LOCAL_BYTES),
        .const_bytes = min_u64(kernel->module->const_bytes, UINT32_MAX),
        .registers = most ? min_u64(most, REPORTED_REGISTERS) : REPORTED_REGISTERS,
        .services = program->services,
        .calls_supplied = program->calls_supplied,
    };
    return 0;
}
