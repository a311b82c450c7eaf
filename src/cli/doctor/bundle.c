#include "cli/doctor/bundle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/hash.h"
#include "cli/doctor/stand_ins.h"
#include "cuda/advice.h"

/* These have no runtime inside and work on any device, but a toolkit's parts are often absent. */
static bool is_nvidias_tool(const char *name)
{
    return strstr(name, "libnvrtc") == name || strstr(name, "libnvJitLink") == name;
}

/* NVIDIA's libraries are judged by whether we replace them, and not by what they hold. */
static void follow_links(struct bundle *bundle, const struct program *program,
                         struct bundle_file *file, struct names *queue)
{
    char path[PATH_MAX];
    const char *name;
    for (size_t cursor = 0; (name = elf_next_dynamic(&program->elf, DT_NEEDED, &cursor));) {
        const char *own_name = basename(name), *version = strstr(own_name, ".so.");
        names_add(&file->links, own_name);
        if (strstr(own_name, "libcudart") && version)
            file->cuda_major = strtoul(version + strlen(".so."), NULL, 10);
        if (stand_ins_find(bundle->target->kind, name, path) || strstr(name, "libcuda.so") ||
            strstr(name, "libnvidia-"))
            continue;
        bool is_found = search_library(&bundle->search, program, name, path);
        if (!advice_is_nvidias(own_name) && !is_nvidias_tool(own_name)) {
            if (is_found)
                names_add(queue, path);
            continue;
        }
        if (bundle->target->kind != DEVICE_NATIVE && advice_is_nvidias(own_name))
            names_add(&file->unreplaced, own_name);
        /* The loader takes a library that it has already, wherever this file would look. */
        if (is_found)
            names_add(&bundle->loaded, name);
        else if (!names_has(&bundle->loaded, name) &&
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

static void keep_file(struct bundle *bundle, const char *path, struct bundle_file file)
{
    names_require_memory((file.path = strdup(path)) &&
                         ARRAY_RESERVE(bundle->files, bundle->capacity, bundle->count + 1) == 0);
    bundle->files[bundle->count++] = file;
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
    if (contents_use_cuda(&file.contents) || file.unreplaced.count || file.missing.count)
        keep_file(bundle, program->binary, file);
    else
        names_free(&file.links);
}

bool bundle_is_cut(const struct program *program)
{
    static const char start[] = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB};
    size_t size = min_u64(program->mapping.size, sizeof start);
    return !program->has_sections && (!size || memcmp(program->mapping.bytes, start, size) == 0);
}

void bundle_read(struct bundle *bundle, const struct names *paths)
{
    struct names linked = {0};
    struct program program;
    for (size_t i = 0; i < paths->count + linked.count; i++) {
        bool is_own = i < paths->count;
        const char *path = is_own ? paths->items[i] : linked.items[i - paths->count];
        if (!is_new_file(bundle, path))
            continue;
        int error = program_open_file(&program, path);
        const char *why = error ? strerror(-error) : "the file is cut short or damaged";
        if (bundle_is_cut(&program))
            keep_file(bundle, path, (struct bundle_file){.is_own = is_own, .unreadable = why});
        else if (program.has_sections)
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
    names_free(&bundle->loaded);
    search_free(&bundle->search);
    map_clear(&bundle->seen);
}
