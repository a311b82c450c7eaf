/*
 * A deeply bound library looks its imports up among the dependencies of what was opened, breadth
 * first. So what is opened is a *parent*: a library made on the spot, with no code, that needs the
 * program's library and then the hook.
 *
 * All that is loaded into a namespace looks its imports up among the dependencies of the first
 * library there. So that is a parent too, which needs the hook first, as if it were preloaded.
 */
#include "share/hook/apart.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/diag.h"
#include "share/hook/loader.h"
#include "share/hook/wrap.h"

#define TAGS_MAX 12
#define STRINGS_MAX (4 * PATH_MAX)

/* The whole file. Each address in it is an offset. */
struct parent {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn tags[TAGS_MAX];
    Elf64_Sym no_symbol;
    Elf32_Word hash[4];
    char strings[STRINGS_MAX];
    size_t tag_count, strings_size;
};

/* The linker's name for the start of our own file. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static void add_tag(struct parent *parent, Elf64_Sxword tag, uint64_t value)
{
    parent->tags[parent->tag_count++] = (Elf64_Dyn){tag, {value}};
}

static void start_parent(struct parent *parent)
{
    parent->header = __ehdr_start;
    parent->header.e_entry = parent->header.e_shoff = 0;
    parent->header.e_shnum = parent->header.e_shstrndx = 0;
    parent->header.e_phoff = offsetof(struct parent, segments);
    parent->header.e_phnum = ARRAY_SIZE(parent->segments);
    const uint64_t tags = offsetof(struct parent, tags), all = sizeof *parent;
    parent->segments[0] = (Elf64_Phdr){.p_type = PT_LOAD,
                                       .p_flags = PF_R | PF_W,
                                       .p_filesz = all,
                                       .p_memsz = all,
                                       .p_align = (uint64_t)getpagesize()};
    parent->segments[1] = (Elf64_Phdr){.p_type = PT_DYNAMIC,
                                       .p_flags = PF_R | PF_W,
                                       .p_offset = tags,
                                       .p_vaddr = tags,
                                       .p_filesz = sizeof parent->tags,
                                       .p_memsz = sizeof parent->tags};
    /* Without this the loader would make the stacks executable. */
    parent->segments[2] = (Elf64_Phdr){.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W};
    parent->hash[0] = parent->hash[1] = 1;
    parent->strings_size = 1;
    add_tag(parent, DT_STRTAB, offsetof(struct parent, strings));
    add_tag(parent, DT_STRSZ, sizeof parent->strings);
    add_tag(parent, DT_SYMTAB, offsetof(struct parent, no_symbol));
    add_tag(parent, DT_SYMENT, sizeof parent->no_symbol);
    add_tag(parent, DT_HASH, offsetof(struct parent, hash));
}

static size_t origin_at(const char *text)
{
    return !strncmp(text, "$ORIGIN", 7) ? 7 : !strncmp(text, "${ORIGIN}", 9) ? 9 : 0;
}

/* $ORIGIN must stay the caller's folder. Returns the stored text, or NULL where it is too long. */
static const char *add_text(struct parent *parent, Elf64_Sxword tag, const char *text,
                            const char *origin)
{
    char *start = parent->strings + parent->strings_size, *at = start;
    for (; *text; text += max_u64(origin_at(text), 1)) {
        size_t length = origin_at(text) ? strlen(origin) : 1;
        if (length >= (size_t)(parent->strings + STRINGS_MAX - 1 - at))
            return NULL;
        at = mempcpy(at, origin_at(text) ? origin : text, length);
    }
    add_tag(parent, tag, parent->strings_size);
    parent->strings_size += (size_t)(at - start) + (at - parent->strings < STRINGS_MAX - 2);
    return start;
}

/* The name that the parent gives the program's library, or NULL. */
static const char *fill_parent(struct parent *parent, const char *name, const void *caller,
                               bool starts_namespace)
{
    char origin[PATH_MAX];
    loader_origin_of(caller, origin);
    start_parent(parent);
    const char *hook_path = loader_path_of(&__ehdr_start);
    if (starts_namespace)
        add_text(parent, DT_NEEDED, hook_path, "");
    const char *needed = add_text(parent, DT_NEEDED, name, origin);
    bool fits = needed && (starts_namespace || add_text(parent, DT_NEEDED, hook_path, ""));
    if (fits && !starts_namespace && layer_address())
        fits = add_text(parent, DT_NEEDED, loader_path_of(layer_address()), "");
    static const Elf64_Sxword paths[] = {DT_RPATH, DT_RUNPATH};
    for (size_t i = 0; fits && i < ARRAY_SIZE(paths); i++) {
        const char *path = loader_text_of(caller, paths[i]);
        fits = !path || add_text(parent, paths[i], path, origin);
    }
    return fits ? needed : NULL;
}

static int store(const struct parent *parent)
{
    int file = memfd_create("kerf-deep-binding", MFD_CLOEXEC);
    if (file < 0 || write(file, parent, sizeof *parent) == sizeof *parent)
        return file;
    close(file);
    return -1;
}

/* A parent's file. */
struct stored {
    struct parent *parent; /* to be freed */
    const char *needed;
    int file;
    char path[32];
};

/* False after a message. The path then names no file, so that dlerror has a reason too. */
static bool make_parent(struct stored *stored, const char *name, const void *caller,
                        bool starts_namespace)
{
    struct parent *parent = stored->parent = calloc(1, sizeof *parent);
    stored->needed = parent ? fill_parent(parent, name, caller, starts_namespace) : NULL;
    stored->file = stored->needed ? store(parent) : -1;
    if (stored->file < 0)
        diag("cannot load %s with %s so that the limits hold: %s", name,
             starts_namespace ? "dlmopen" : "RTLD_DEEPBIND",
             strerror(parent && !stored->needed ? ENAMETOOLONG : errno));
    snprintf(stored->path, sizeof stored->path, "/proc/self/fd/%d", stored->file);
    return stored->file >= 0;
}

/*
 * Once all imports are bound the parent can go, so that the library can be unloaded as usual. Where
 * some can only be bound lazily, it stays, and so does the descriptor that is its name.
 */
static void *open_through(__typeof__(dlopen) *open, const struct stored *stored, int flags)
{
    const char *path = stored->path;
    void *parent = open(path, RTLD_NOW | RTLD_DEEPBIND);
    bool stays = !parent && flags & RTLD_LAZY && (parent = open(path, RTLD_LAZY | RTLD_DEEPBIND));
    void *library = parent ? open(stored->needed, flags | RTLD_NOLOAD) : NULL;
    if (parent && !stays)
        dlclose(parent);
    /* The loader puts an unload off while it is in the middle of another call. */
    void *left = parent && !stays ? loader_open_name(path) : NULL;
    if (left)
        dlclose(left);
    if (!stays && !left)
        close(stored->file);
    return library;
}

void *apart_open_deeply(__typeof__(dlopen) *open, const char *name, int flags, const void *caller)
{
    int saved = errno;
    struct stored stored;
    void *library = make_parent(&stored, name, caller, false) ? open_through(open, &stored, flags)
                                                              : open(stored.path, RTLD_NOW);
    free(stored.parent);
    errno = saved;
    return library;
}

/* The parent stays for good, and so does the descriptor that is its name. */
void *apart_open_anew(__typeof__(dlmopen) *open, const char *name, int flags, const void *caller)
{
    int saved = errno;
    struct stored stored;
    Lmid_t space;
    bool is_made = make_parent(&stored, name, caller, true);
    void *parent = open(LM_ID_NEWLM, stored.path, flags), *library = NULL;
    if (parent && !dlinfo(parent, RTLD_DI_LMID, &space))
        library = open(space, stored.needed, flags | RTLD_NOLOAD);
    if (is_made && !parent)
        close(stored.file);
    free(stored.parent);
    errno = saved;
    return library;
}

/* The loader's own handle for an object is its link map. */
static bool is_in_our_namespace(Lmid_t space)
{
    Dl_info info;
    void *own = NULL;
    Lmid_t ours;
    return !dladdr1(&__ehdr_start, &info, &own, RTLD_DL_LINKMAP) ||
           dlinfo(own, RTLD_DI_LMID, &ours) || ours == space;
}

void *apart_find(void *handle, const char *symbol)
{
    Lmid_t space;
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || dlinfo(handle, RTLD_DI_LMID, &space) ||
        is_in_our_namespace(space))
        return NULL;
    void *copy = dlmopen(space, loader_path_of(&__ehdr_start), RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(dlsym) *its_dlsym = copy ? loader_find(copy, "dlsym", NULL) : NULL;
    void *address = its_dlsym ? its_dlsym(handle, symbol) : NULL;
    if (copy)
        dlclose(copy);
    return address;
}
