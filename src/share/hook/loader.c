#include "share/hook/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

const char *loader_path_of(const void *address)
{
    const struct link_map *object = object_at(address);
    return object ? object->l_name : "";
}

void loader_origin_of(const void *address, char origin[PATH_MAX])
{
    const char *path = loader_path_of(address);
    memset(origin, 0, PATH_MAX);
    if (*path)
        snprintf(origin, PATH_MAX, "%s", path);
    else if (readlink("/proc/self/exe", origin, PATH_MAX - 1) < 0)
        return;
    char *slash = strrchr(origin, '/');
    if (slash)
        *slash = '\0';
    else
        snprintf(origin, PATH_MAX, ".");
}

static const ElfW(Dyn) * find_tag(const struct link_map *object, int64_t wanted)
{
    const ElfW(Dyn) *tag = object->l_ld;
    while (tag->d_tag != DT_NULL && tag->d_tag != wanted)
        tag++;
    return tag->d_tag == DT_NULL ? NULL : tag;
}

const char *loader_text_of(const void *address, int64_t tag)
{
    const struct link_map *object = object_at(address);
    const ElfW(Dyn) *text = object ? find_tag(object, tag) : NULL;
    if (!text)
        return NULL;
    /* The loader has added the object's base already, unless the section is read-only. */
    uintptr_t table = find_tag(object, DT_STRTAB)->d_un.d_ptr;
    return (const char *)(table < object->l_addr ? table + object->l_addr : table) +
           text->d_un.d_val;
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
    const ElfW(Dyn) *flags = find_tag(object, DT_FLAGS);
    return find_tag(object, DT_SYMBOLIC) || (flags && flags->d_un.d_val & DF_SYMBOLIC);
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
