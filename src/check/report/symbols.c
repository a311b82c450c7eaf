#include "check/report/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "check/report/members.h"
#include "cuda/image/elf.h"

#define FRAMES_MAX 64
#define KEY_MAX (PATH_MAX + 32)

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

/* Opened only when there is a name to demangle, so that other commands start no slower. */
static demangler *find_demangler(void)
{
    static void *library;
    if (!library)
        library = dlopen("libstdc++.so.6", RTLD_LAZY);
    return library ? dlsym(library, "__cxa_demangle") : NULL;
}

void symbols_demangle(json_t *object, const char *key, const char *original_key)
{
    const char *name = member_text(object, key);
    if (name && original_key)
        json_object_set(object, original_key, json_object_get(object, key));
    demangler *demangle = name && !strncmp(name, "_Z", 2) ? find_demangler() : NULL;
    int status;
    char *plain = demangle ? demangle(name, NULL, NULL, &status) : NULL;
    if (plain)
        json_object_set_new(object, key, json_string(plain));
    free(plain);
}

void symbols_tidy_path(json_t *object, const char *key)
{
    const char *path = member_text(object, key);
    char *direct = path && *path == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;
    if (direct)
        json_object_set_new(object, key, json_string(direct));
    free(direct);
}

static const char *module_of(const json_t *frame)
{
    return member_text_or(frame, "module", "");
}

static bool is_in(const json_t *frame, const char *library)
{
    return !strncmp(basename(module_of(frame)), library, strlen(library));
}

static void make_key(char key[KEY_MAX], const char *module, unsigned long long offset)
{
    snprintf(key, KEY_MAX, "%llx %s", offset, module);
}

/* Where `place` is "FILE:LINE", perhaps with a remark after it. */
static json_t *parse_place(const char *function, char *place)
{
    json_t *found = json_object();
    if (strcmp(function, "??") != 0)
        json_object_set_new(found, "function", json_string(function));
    char *colon = strrchr(place, ':');
    long line = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (line > 0) {
        *colon = '\0';
        json_object_set_new(found, "file", json_string(place));
        json_object_set_new(found, "line", json_integer(line));
        symbols_tidy_path(found, "file");
    }
    return found;
}

static bool read_line(FILE *stream, char **line, size_t *capacity)
{
    ssize_t length = getline(line, capacity, stream);
    if (length > 0 && (*line)[length - 1] == '\n')
        (*line)[length - 1] = '\0';
    return length > 0;
}

/* Each address is echoed, and followed by two lines for each function that is inlined there. */
static void read_answers(json_t *cache, const char *module, FILE *stream)
{
    char *first = NULL, *second = NULL, key[KEY_MAX];
    size_t first_capacity = 0, second_capacity = 0;
    json_t *places = NULL;
    while (read_line(stream, &first, &first_capacity)) {
        if (!strncmp(first, "0x", 2)) {
            make_key(key, module, strtoull(first, NULL, 16));
            places = json_object_get(cache, key);
        } else if (read_line(stream, &second, &second_capacity)) {
            json_array_append_new(places, parse_place(first, second));
        }
    }
    free(first);
    free(second);
}

/* Returns whether it started. */
static bool run_addr2line(json_t *cache, const char *module, char **argv)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* Our own environment would put the checker into it. */
    char *no_variables[] = {NULL};
    pid_t child;
    bool started = !posix_spawnp(&child, argv[0], &actions, NULL, argv, no_variables);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    if (stream) {
        read_answers(cache, module, stream);
        fclose(stream);
    } else {
        close(ends[0]);
    }
    if (started)
        waitpid(child, NULL, 0);
    return started;
}

static const char *function_at(const struct elf_file *file, const struct elf_section *table,
                               uint64_t offset)
{
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; elf_symbol(file, table, i, &symbol, &name); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && offset - symbol.st_value < symbol.st_size)
            return name;
    return NULL;
}

static void name_functions(json_t *cache, const char *module, char **offsets, struct image image)
{
    struct elf_file file;
    struct elf_section table;
    if (elf_open(image, &file, &(struct image_error){0}) ||
        !(elf_find_section(&file, ".symtab", &table) || elf_find_section(&file, ".dynsym", &table)))
        return;
    for (char key[KEY_MAX]; *offsets; offsets++) {
        uint64_t offset = strtoull(*offsets, NULL, 16);
        const char *name = function_at(&file, &table, offset);
        json_t *place = name ? json_pack("{ss}", "function", name) : NULL;
        if (!place)
            continue;
        symbols_demangle(place, "function", NULL);
        make_key(key, module, offset);
        json_array_append_new(json_object_get(cache, key), place);
    }
}

/* Suppressions match functions, so a machine without addr2line needs their names too. */
static void read_symbol_table(json_t *cache, const char *module, char **offsets)
{
    struct stat status;
    int fd = open(module, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    void *bytes =
        fstat(fd, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return;
    name_functions(cache, module, offsets, (struct image){bytes, status.st_size});
    munmap(bytes, status.st_size);
}

/* Looks up, in one run, all frames from `first` on that are in its module and not in the cache. */
static void look_up(json_t *cache, const json_t *stack, size_t first)
{
    const char *module = module_of(json_array_get(stack, first));
    char offsets[FRAMES_MAX][24], key[KEY_MAX];
    char *argv[FRAMES_MAX + 5] = {"addr2line", "-afiC", "-e", (char *)module};
    size_t count = 0;
    for (size_t i = first; i < json_array_size(stack) && count < FRAMES_MAX; i++) {
        const json_t *frame = json_array_get(stack, i);
        make_key(key, module, member_number(frame, "offset"));
        if (strcmp(module_of(frame), module) != 0 || json_object_get(cache, key))
            continue;
        json_object_set_new(cache, key, json_array());
        snprintf(offsets[count], sizeof offsets[count], "0x%llx", member_number(frame, "offset"));
        argv[4 + count] = offsets[count];
        count++;
    }
    if (count && *module == '/' && !run_addr2line(cache, module, argv))
        read_symbol_table(cache, module, &argv[4]);
}

/* Past kerf's frames and the driver's, and the runtime's but for the one that was called. */
static size_t first_of_interest(const json_t *stack)
{
    size_t first = 0;
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        if (is_in(frame, "libkerf_check.") || is_in(frame, "libcuda_hook.") ||
            is_in(frame, "libcuda.so"))
            first = i + 1;
        else if (is_in(frame, "libcudart."))
            first = i;
    }
    return first;
}

/* Returns whether the frame is in main, below which there is nothing to learn. */
static bool append_frames(json_t *resolved, json_t *frame, const json_t *places)
{
    bool in_main = false;
    if (!json_array_size(places))
        json_array_append(resolved, frame);
    for (size_t i = 0; i < json_array_size(places); i++) {
        json_t *place = json_copy(json_array_get(places, i));
        in_main |= member_is(place, "function", "main");
        json_object_update(place, frame);
        json_array_append_new(resolved, place);
    }
    return in_main;
}

void symbols_resolve_stack(json_t *cache, json_t *object, const char *key)
{
    json_t *stack = json_object_get(object, key);
    if (!stack)
        return;
    json_t *resolved = json_array();
    for (size_t i = first_of_interest(stack); i < min_u64(json_array_size(stack), FRAMES_MAX);
         i++) {
        json_t *frame = json_array_get(stack, i);
        char cache_key[KEY_MAX];
        make_key(cache_key, module_of(frame), member_number(frame, "offset"));
        if (!json_object_get(cache, cache_key))
            look_up(cache, stack, i);
        if (append_frames(resolved, frame, json_object_get(cache, cache_key)))
            break;
    }
    json_object_set_new(object, key, resolved);
}

void symbols_lift_runtime_call(json_t *object, const char *stack_key, const char *call_key)
{
    json_t *stack = json_object_get(object, stack_key);
    for (json_t *frame; is_in(frame = json_array_get(stack, 0), "libcudart.");
         json_array_remove(stack, 0))
        if (call_key && !strncmp(member_text_or(frame, "function", ""), "cuda", strlen("cuda")))
            json_object_set(object, call_key, json_object_get(frame, "function"));
}
