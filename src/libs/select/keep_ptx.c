/*
 * The other half of the audit library. Numba, cuda.core and their like turn PTX into machine code
 * with nvJitLink or NVRTC, and load only that. With the documented option -lineinfo the result
 * keeps its PTX, which the software device can run; these tools have no setting for it, so it is
 * added to their calls here. Like select.c, this calls no C library function.
 */
#include <link.h>
#include <stdbool.h>

#include "base/macros.h"
#include "libs/select/text.h"

/* A longer list of options is passed on as it is. */
#define OPTIONS_MAX 1024

/* nvJitLinkCreate and nvrtcCompileProgram: a handle, the number of options, and the options. */
typedef int compile_function(void *handle, unsigned count, const char *const *options);

/* A process may hold several versions of each. The loader's lock covers filling a slot. */
static compile_function *_Atomic originals[4];

/* Machine code is wanted, and nothing keeps its PTX yet. */
static bool loses_ptx(unsigned count, const char *const *options)
{
    static const char *const harmless[] = {
        "-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g", "-ptx",
        "-dlto",     "--dlink-time-opt",
    };
    bool for_chip = false;
    for (unsigned i = 0; i < count; i++) {
        if (!options[i])
            return false;
        for (size_t k = 0; k < ARRAY_SIZE(harmless); k++)
            if (after(options[i], harmless[k]) && after(harmless[k], options[i]))
                return false;
        for_chip |=
            after(options[i], "sm_") || find(options[i], "=sm_") || find(options[i], " sm_");
    }
    return for_chip;
}

static int compile(size_t slot, void *handle, unsigned count, const char *const *options)
{
    if (!options || count >= OPTIONS_MAX || !loses_ptx(count, options))
        return originals[slot](handle, count, options);
    /* Volatile, or the compiler would call memcpy. */
    const char *volatile longer[OPTIONS_MAX];
    for (unsigned i = 0; i < count; i++)
        longer[i] = options[i];
    longer[count] = "-lineinfo";
    return originals[slot](handle, count + 1, (const char *const *)longer);
}

#define WRAPPER(slot)                                                                              \
    static int wrapper_##slot(void *handle, unsigned count, const char *const *options)            \
    {                                                                                              \
        return compile(slot, handle, count, options);                                              \
    }
WRAPPER(0)
WRAPPER(1)
WRAPPER(2)
WRAPPER(3)

EXPORT unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie)
{
    bool compiles = find(map->l_name, "libnvJitLink") || find(map->l_name, "libnvrtc");
    return LA_FLG_BINDFROM | (compiles ? LA_FLG_BINDTO : 0);
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *user_cookie,
                              uintptr_t *owner_cookie, unsigned *flags, const char *name)
{
    static compile_function *const wrappers[ARRAY_SIZE(originals)] = {wrapper_0, wrapper_1,
                                                                      wrapper_2, wrapper_3};
    if (!after(name, "nvJitLinkCreate") && !after(name, "__nvJitLinkCreate_") &&
        !after(name, "nvrtcCompileProgram"))
        return symbol->st_value;
    for (size_t slot = 0; slot < ARRAY_SIZE(originals); slot++) {
        if (!originals[slot])
            originals[slot] = (compile_function *)symbol->st_value;
        if ((uintptr_t)originals[slot] == symbol->st_value)
            return (uintptr_t)wrappers[slot];
    }
    return symbol->st_value;
}
