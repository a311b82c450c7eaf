#include "share/hook/rebind.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/map.h"
#include "share/hook/loader.h"
#include "share/hook/lookup.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

#define RECENT_MAX 61

atomic_bool rebind_needed;

static uintptr_t dynamic_value(const struct link_map *object, Elf64_Sxword wanted)
{
    for (const Elf64_Dyn *tag = object->l_ld; tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == wanted)
            return tag->d_un.d_val;
    return 0;
}

/* The loader has added the object's base already, unless the section is read-only. */
static const void *dynamic_table(const struct link_map *object, Elf64_Sxword wanted)
{
    uintptr_t address = dynamic_value(object, wanted);
    return (const void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

struct patch {
    void **slot;
    void *function;
    bool done;
};

static bool holds(const struct dl_phdr_info *object, const Elf64_Phdr *segment, const void *address)
{
    return (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

/* The loader's lock is held here, so two threads never change one page's protection at once. */
static int patch_in(struct dl_phdr_info *object, size_t size, void *data)
{
    struct patch *patch = data;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)patch->slot & -page_bytes;
    bool is_data = false, sealed = false;
    for (size_t index = 0; index < object->dlpi_phnum; index++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[index];
        if (!holds(object, segment, patch->slot))
            continue;
        is_data |= segment->p_type == PT_LOAD && segment->p_flags & PF_W;
        /* The loader seals only the pages that end within this segment. */
        sealed |= segment->p_type == PT_GNU_RELRO &&
                  holds(object, segment, (void *)(page + page_bytes - 1));
    }
    if (!is_data || (sealed && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE)))
        return is_data;
    __atomic_store_n(patch->slot, patch->function, __ATOMIC_RELEASE);
    if (sealed)
        mprotect((void *)page, page_bytes, PROT_READ);
    patch->done = true;
    return 1;
}

/* What a library that was loaded in the usual way gets, where that leads to the hook; or NULL. */
static void *usual_binding(void *root, const char *symbol)
{
    bool is_cuda = !strncmp(symbol, "cu", 2) || !strncmp(symbol, "nvml", 4);
    bool wanted = is_cuda ? (entry_named(symbol) || layer_wraps(symbol)) &&
                                lookup_symbol(root, symbol, NULL).address
                          : !strcmp(symbol, "dlsym");
    return wanted ? loader_find(RTLD_DEFAULT, symbol, NULL) : NULL;
}

static void rebind_table(void *root, const struct link_map *object, Elf64_Sxword table,
                         Elf64_Sxword table_size)
{
    const Elf64_Rela *relocations = dynamic_table(object, table);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = relocations ? dynamic_value(object, table_size) / sizeof *relocations : 0;
    for (const Elf64_Rela *at = relocations; count--; at++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(at->r_info)];
        if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF || at->r_addend)
            continue;
        struct patch patch = {.slot = (void **)(object->l_addr + at->r_offset),
                              .function = usual_binding(root, names + symbol->st_name)};
        if (!patch.function || *patch.slot == patch.function)
            continue;
        dl_iterate_phdr(patch_in, &patch);
        if (!patch.done)
            DIAG_ONCE("the calls of %s to %s cannot be redirected, so they are not limited; load "
                      "it without RTLD_DEEPBIND",
                      object->l_name, names + symbol->st_name);
    }
}

static void rebind_tree(void *root, void *handle, struct map *seen)
{
    struct link_map *object;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &object) || map_get(seen, (uintptr_t)object) ||
        map_put(seen, (uintptr_t)object, object) || loader_precedes_hook(object->l_ld))
        return;
    rebind_table(root, object, DT_RELA, DT_RELASZ);
    rebind_table(root, object, DT_JMPREL, DT_PLTRELSZ);

    const char *names = dynamic_table(object, DT_STRTAB);
    for (const Elf64_Dyn *tag = object->l_ld; tag->d_tag != DT_NULL; tag++) {
        void *needed = tag->d_tag == DT_NEEDED ? loader_open_name(names + tag->d_un.d_val) : NULL;
        if (needed) {
            rebind_tree(root, needed, seen);
            dlclose(needed);
        }
    }
}

/* Constructors run before anything can be redirected, and may keep what they have looked up. */
static void report_early_use(void)
{
    void *handle = hook.governor ? NULL : loader_open_name(driver_library.soname);
    if (!handle)
        return;
    __typeof__(cuCtxGetCurrent) *get_context = loader_find(handle, "cuCtxGetCurrent", NULL);
    CUcontext context = NULL;
    if (get_context && !get_context(&context) && context && !hook.governor)
        DIAG_ONCE("a library that was loaded with RTLD_DEEPBIND began to use CUDA in a "
                  "constructor, so its calls may not be limited; load it without that flag");
    dlclose(handle);
}

static void rebind_now(void *handle)
{
    Lmid_t space;
    if (!loader_hook_is_first() || dlinfo(handle, RTLD_DI_LMID, &space))
        return;
    if (space == LM_ID_BASE) {
        struct map seen = {0};
        rebind_tree(handle, handle, &seen);
        map_clear(&seen);
        report_early_use();
    } else if (loader_find(handle, driver_library.landmark, NULL) ||
               loader_find(handle, "cudaRuntimeGetVersion", NULL)) {
        DIAG_ONCE("a library that was loaded with dlmopen has a CUDA driver of its own, so its "
                  "calls are not limited; load it with dlopen");
    }
}

static int read_unloads(struct dl_phdr_info *object, size_t size, void *unloads)
{
    *(uint64_t *)unloads = object->dlpi_subs;
    return 1;
}

void rebind_library(void *handle)
{
    /* After an unload a handle may stand for another library. Addresses leave the top bits free. */
    static _Atomic uint64_t recent[RECENT_MAX];
    uint64_t unloads = 0;
    dl_iterate_phdr(read_unloads, &unloads);
    uint64_t stamp = (uintptr_t)handle ^ unloads << 48;
    _Atomic uint64_t *done = &recent[(uintptr_t)handle % RECENT_MAX];
    if (*done == stamp)
        return;
    int saved = errno;
    rebind_now(handle);
    *done = stamp;
    errno = saved;
}
