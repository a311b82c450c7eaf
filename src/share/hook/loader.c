#include "share/hook/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "base/macros.h"

/* Tells one copy of the hook from other libraries, as where `kerf run` meets a libvgpu.so. */
EXPORT void kerf_hook_marker(void)
{
}

/* Our own failures are not the program's to find. */
static void *quietly(void *result)
{
    if (!result)
        dlerror();
    return result;
}

void *loader_find(void *handle, const char *symbol, const char *version)
{
    return quietly(version ? dlvsym(handle, symbol, version) : loader_dlsym(handle, symbol));
}

void *loader_open_name(const char *name)
{
    return quietly(dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
}

static struct link_map *object_at(const void *address)
{
    Dl_info info;
    void *object = NULL;
    return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

void *loader_open_address(const void *address)
{
    const struct link_map *object = object_at(address);
    return object ? loader_open_name(*object->l_name ? object->l_name : NULL) : NULL;
}

struct nth_search {
    size_t to_skip;
    char name[PATH_MAX];
};

static int copy_nth_name(struct dl_phdr_info *object, size_t size, void *data)
{
    struct nth_search *search = data;
    if (search->to_skip--)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", object->dlpi_name);
    return 1;
}

bool loader_open_nth(size_t position, void **handle)
{
    struct nth_search search = {.to_skip = position};
    if (!dl_iterate_phdr(copy_nth_name, &search))
        return false;
    *handle = *search.name ? loader_open_name(search.name) : NULL;
    return true;
}

bool loader_defines(const void *address, const char *symbol)
{
    void *handle = loader_open_address(address);
    if (!handle)
        return false;
    const void *definition = loader_find(handle, symbol, NULL);
    dlclose(handle);
    return definition && object_at(definition) == object_at(address);
}

bool loader_is_hook(const void *address)
{
    return loader_defines(address, "kerf_hook_marker");
}

bool loader_hook_is_first(void)
{
    return loader_find(RTLD_DEFAULT, "kerf_hook_marker", NULL) == kerf_hook_marker;
}

bool loader_precedes_hook(const void *address)
{
    const struct link_map *wanted = object_at(address);
    /* Only what was loaded at start lies in this direction, and none of that is ever unloaded. */
    const struct link_map *object = object_at(kerf_hook_marker);
    while (object && object != wanted)
        object = object->l_prev;
    return object != NULL;
}

bool loader_is_symbolic(void *handle)
{
    const struct link_map *object;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &object))
        return false;
    for (const ElfW(Dyn) *tag = object->l_ld; tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == DT_SYMBOLIC || (tag->d_tag == DT_FLAGS && tag->d_un.d_val & DF_SYMBOLIC))
            return true;
    return false;
}

static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *data)
{
    struct code_range *range = data;
    for (size_t index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && range->start - start < segment->p_memsz) {
            *range = (struct code_range){start, segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

struct code_range loader_segment(const void *address)
{
    struct code_range range = {(uintptr_t)address, 1};
    dl_iterate_phdr(widen_to_segment, &range);
    return range;
}
