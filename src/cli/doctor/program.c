/* kerf doctor PROGRAM: what a binary and its libraries need, against what the selected device has.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/obstacle.h"
#include "cli/doctor/stand_ins.h"
#include "cli/program.h"

#define PROBLEM(problems, ...) ((problems)++, doctor_row("problem", __VA_ARGS__))

/* It has no loader of its own, as a static program has none, but it is loaded by another's. */
static bool is_library(const struct program *program)
{
    bool is_named_so = strstr(basename(program->binary), ".so");
    if (bundle_is_cut(program))
        return is_named_so;
    return program->has_sections && program->elf.header.e_type == ET_DYN &&
           !elf_section_data(&program->elf, ".interp").size &&
           (elf_library(&program->elf, "") || is_named_so);
}

/* A library need not be executable. */
static int open_subject(struct program *program, const char *name)
{
    if (program_open_file(program, name) == 0 && is_library(program)) {
        snprintf(program->path, PATH_MAX, "%s", name);
        return 0;
    }
    program_close(program);
    return program_open(program, name);
}

static void describe_own(const struct program *program, const struct bundle *bundle)
{
    const struct contents *own =
        bundle->count && bundle->files->is_own ? &bundle->files->contents : &(struct contents){0};
    const char *runtime = program_library(program, "libcudart");
    if (!own->modules)
        doctor_row("kernels", "none in this file; it may load some when it runs");
    else if (bundle->target->is_software)
        doctor_row("kernels", "modules: %u, with PTX: %u", own->modules, own->with_ptx);
    else
        doctor_row("kernels", "modules: %u", own->modules);
    static const char *const runtimes[] = {[RUNTIME_NONE] = "none linked",
                                           [RUNTIME_SHARED] = "shared",
                                           [RUNTIME_STATIC] = "NVIDIA's, static"};
    doctor_row("runtime", "%s", runtime ? runtime : runtimes[own->runtime]);
    for (size_t i = 0; i < bundle->count; i++)
        if (!bundle->files[i].is_own && bundle->files[i].contents.modules)
            doctor_row("links", "%s, which has kernels", basename(bundle->files[i].path));
}

static unsigned report_files(const struct bundle *bundle, bool is_executable)
{
    unsigned problems = 0, need = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        struct obstacle obstacle = obstacle_find(file, bundle->target, NULL);
        if (*obstacle.cause)
            PROBLEM(problems, "%s %s%s%s", file->is_own ? "it" : basename(file->path),
                    obstacle.cause, *obstacle.remedy ? "; " : "", obstacle.remedy);
        /* A library offers many things, but a program links only what it means to call. */
        else if (is_executable && file->is_own && file->unreplaced.count)
            PROBLEM(problems,
                    "it links %s, which has NVIDIA's runtime inside and works only with "
                    "--device native",
                    names_join(&file->unreplaced, 12));
        need = max_u64(need, file->contents.need);
    }
    if (!problems) {
        obstacle_report_capability(bundle->target, need);
        obstacle_report_gaps(bundle);
        obstacle_report_unreplaced(bundle);
    }
    for (size_t i = 0; i < bundle->unserved.count; i++)
        doctor_row("not served", "%s, which fails if the program calls it",
                   bundle->unserved.items[i]);
    return problems;
}

static bool is_replaced(const struct program *library, const struct target *target)
{
    char real[PATH_MAX], ours[PATH_MAX];
    return realpath(library->path, real) && stand_ins_find(target->kind, real, ours);
}

int doctor_examine_program(const char *name, const struct target *target)
{
    struct program program;
    int status = open_subject(&program, name);
    if (status)
        return status;

    unsigned problems = 0;
    bool is_executable = !is_library(&program);
    putchar('\n');
    doctor_row(is_executable ? "program" : "library", "%s", program.path);
    if (!is_executable && is_replaced(&program, target)) {
        doctor_row("verdict", "a program that asks for it gets kerf's own in its place");
        program_close(&program);
        return 0;
    }
    if (strcmp(program.path, program.binary) != 0)
        doctor_row("", "a script: this is about %s, not what it loads or starts", program.binary);
    if (program.obstacle && is_executable)
        PROBLEM(problems, "it %s, so the loader would not put kerf into it", program.obstacle);

    struct bundle bundle = {.target = target};
    bundle_read(&bundle, &(struct names){.items = (char *[]){program.binary}, .count = 1});
    if (!bundle_is_cut(&program))
        describe_own(&program, &bundle);
    problems += report_files(&bundle, is_executable);
    doctor_row("verdict", "%s",
               problems ? "it would not run on the selected device"
                        : "nothing in this file stands in the way");
    bundle_free(&bundle);
    program_close(&program);
    return problems > 0;
}
