#include "cli/doctor/bundle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "cli/doctor/stand_ins.h"
#include "cli/libraries.h"
#include "cli/program.h"
#include "cuda/advice.h"

#define ORIGIN "$ORIGIN"

/* Looks in one of the loader's lists of folders. `user` is the file that links the library. */
static bool search_list(const char *list, const char *user, const char *name, char path[PATH_MAX])
{
    while (list && *list) {
        int length = (int)strcspn(list, ":");
        if (strncmp(list, ORIGIN, strlen(ORIGIN)) == 0)
            snprintf(path, PATH_MAX, "%.*s./%.*s/%s", (int)(basename(user) - user), user,
                     length - (int)strlen(ORIGIN), list + strlen(ORIGIN), name);
        else
            snprintf(path, PATH_MAX, "%.*s/%s", length, list, name);
        if (access(path, R_OK) == 0)
            return true;
        list += length + (list[length] == ':');
    }
    return false;
}

/* The system's own folders are left out: there is nothing for us to read in libc. */
static bool search(const struct program *user, const char *name, char path[PATH_MAX])
{
    char real[PATH_MAX];
    const char *own = elf_next_dynamic(&user->elf, DT_RUNPATH, &(size_t){0});
    own = own ? own : elf_next_dynamic(&user->elf, DT_RPATH, &(size_t){0});
    return (realpath(user->binary, real) && search_list(own, real, name, path)) ||
           search_list(own, user->binary, name, path) ||
           search_list(getenv(LIBRARY_PATH), user->binary, name, path);
}

static bool is_in_system(const char *name)
{
    struct image cache;
    image_map_file("/etc/ld.so.cache", &cache);
    bool is_there = cache.size && memmem(cache.bytes, cache.size, name, strlen(name) + 1);
    image_unmap_file(cache);
    return is_there;
}

/* NVIDIA's libraries are judged by whether we replace them, and not by what they hold. */
static void follow_links(const struct bundle *bundle, const struct program *program,
                         struct bundle_file *file, struct names *queue)
{
    char path[PATH_MAX];
    const char *name;
    for (size_t cursor = 0; (name = elf_next_dynamic(&program->elf, DT_NEEDED, &cursor));) {
        names_add(&file->links, name);
        const char *version = strstr(name, ".so.");
        if (strstr(name, "libcudart") && version)
            file->cuda_major = strtoul(version + strlen(".so."), NULL, 10);
        if (stand_ins_find(bundle->target->kind, name, path))
            continue;
        bool is_found = search(program, name, path);
        if (is_found && !advice_is_nvidias(name) && strcmp(name, "libcuda.so.1") != 0)
            names_add(queue, path);
        if (!advice_is_nvidias(name))
            continue;
        if (bundle->target->kind != DEVICE_NATIVE)
            names_add(&file->unreplaced, name);
        if (!is_found && !is_in_system(name) &&
            !(bundle->nearby && names_has(bundle->nearby, name)))
            names_add(&file->missing, name);
    }
}

static bool is_new_file(struct bundle *bundle, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    uint64_t key = hash_bytes(status.st_dev, &status.st_ino, sizeof status.st_ino) | 1;
    if (map_get(&bundle->seen, key))
        return false;
    names_require_memory(map_put(&bundle->seen, key, bundle) == 0);
    return true;
}

static void add_file(struct bundle *bundle, const struct program *program, bool is_own,
                     struct names *queue)
{
    const struct target *target = bundle->target;
    /* Without a device any GPU will do, and no module is held against it. */
    unsigned gpu = target->is_software ? 0 : max_u64(target->architecture, 1);
    struct bundle_file file = {.is_own = is_own, .contents = contents_read(&program->elf, gpu)};
    follow_links(bundle, program, &file, queue);
    stand_ins_list_unserved(target->kind, &program->elf, &bundle->unserved);
    if (!contents_use_cuda(&file.contents) && !file.unreplaced.count && !file.missing.count) {
        names_free(&file.links);
        return;
    }
    names_require_memory((file.path = strdup(program->binary)) &&
                         ARRAY_RESERVE(bundle->files, bundle->capacity, bundle->count + 1) == 0);
    bundle->files[bundle->count++] = file;
}

void bundle_read(struct bundle *bundle, const struct names *paths)
{
    struct names linked = {0};
    struct program program;
    for (size_t i = 0; i < paths->count + linked.count; i++) {
        bool is_own = i < paths->count;
        const char *path = is_own ? paths->items[i] : linked.items[i - paths->count];
        if (!is_new_file(bundle, path) || program_open_file(&program, path) != 0)
            continue;
        if (program.has_sections)
            add_file(bundle, &program, is_own, &linked);
        program_close(&program);
    }
    names_free(&linked);
}

void bundle_free(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++) {
        free(bundle->files[i].path);
        names_free(&bundle->files[i].links);
        names_free(&bundle->files[i].unreplaced);
        names_free(&bundle->files[i].missing);
    }
    free(bundle->files);
    names_free(&bundle->unserved);
    map_clear(&bundle->seen);
}
