#include "cli/doctor/obstacle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/advice.h"
#include "cuda/chip.h"

#define SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

/* A large library may have a few odd modules with PTX, or a few without. */
static bool lacks_ptx(const struct contents *contents)
{
    return contents->modules && contents_without_ptx(contents) >= contents->with_ptx;
}

static void check_capability(const struct target *target, unsigned need, struct obstacle *obstacle)
{
    unsigned device = target->architecture, able = chip_for(need)->architecture;
    if (target->adapts || !device || need <= device)
        return;
    SAY(obstacle->cause, "has PTX for compute capability %u.%u, and the device is fixed at %u.%u",
        need / 10, need % 10, device / 10, device % 10);
    if (target->kind == DEVICE_SOFT)
        SAY(obstacle->remedy, "unset " CHIP_VARIABLE ", and the device takes what the code needs");
    else
        SAY(obstacle->remedy,
            "unset " CHIP_VARIABLE " here and for the server; an older server needs " CHIP_VARIABLE
            "=%u.%u",
            able / 10, able % 10);
}

static void check_kernels(const struct bundle_file *file, const struct target *target,
                          const char *package, struct obstacle *obstacle)
{
    const struct contents *contents = &file->contents;
    unsigned gpu = target->architecture;
    if (target->is_software && lacks_ptx(contents)) {
        SAY(obstacle->cause, "has no PTX%s, which the software device needs",
            contents->with_ptx ? " for many of its kernels" : "");
        SAY(obstacle->remedy, "%s", advice_for_package(ADVICE_NO_PTX, file->path, package).text);
    } else if (target->is_software) {
        check_capability(target, contents->need, obstacle);
    } else if (gpu && contents->modules && !contents->fitting) {
        SAY(obstacle->cause, "has no code for a GPU of compute capability %u.%u", gpu / 10,
            gpu % 10);
        SAY(obstacle->remedy, "use a build for sm_%u, or one with PTX that is no newer", gpu);
    }
}

struct obstacle obstacle_find(const struct bundle_file *file, const struct target *target,
                              const char *package)
{
    struct obstacle obstacle = {"", ""};
    bool is_ours = target->kind != DEVICE_NATIVE, lacks_runtime = false;
    for (size_t i = 0; i < file->unreplaced.count; i++)
        lacks_runtime |= strstr(file->unreplaced.items[i], "libcudart") != NULL;

    if (file->unreadable) {
        SAY(obstacle.cause, "cannot be read: %s", file->unreadable);
        SAY(obstacle.remedy, "install or copy it again");
    } else if (file->contents.is_damaged) {
        SAY(obstacle.cause, "cannot be read: %s", file->contents.damage.text);
    } else if (is_ours && file->contents.runtime == RUNTIME_STATIC) {
        SAY(obstacle.cause,
            "has NVIDIA's static runtime inside, which runs only on NVIDIA's driver");
        SAY(obstacle.remedy, "%s",
            advice_for_package(ADVICE_STATIC_RUNTIME, file->path, package).text);
    } else if (lacks_runtime ||
               (!is_ours && target->cuda_major && file->cuda_major > target->cuda_major)) {
        SAY(obstacle.cause, "needs CUDA %u, which this driver does not offer", file->cuda_major);
        SAY(obstacle.remedy, "use a build for CUDA %u", target->cuda_major);
    } else {
        check_kernels(file, target, package, &obstacle);
    }
    if (!*obstacle.cause && file->missing.count) {
        SAY(obstacle.cause, "links %.200s, which the loader would not find",
            names_join(&file->missing, 6));
        SAY(obstacle.remedy,
            "install it again with its dependencies, or add their folder to LD_LIBRARY_PATH");
    }
    return obstacle;
}

void obstacle_report_capability(const struct target *target, unsigned need)
{
    unsigned taken = chip_for(need)->architecture;
    if (target->adapts && taken > CHIP_DEFAULT)
        doctor_row("", "the device takes on compute capability %u.%u for it", taken / 10,
                   taken % 10);
}

void obstacle_report_gaps(const struct bundle *bundle)
{
    for (size_t i = 0; bundle->target->is_software && i < bundle->count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        unsigned lacking = contents_without_ptx(&file->contents);
        if (lacking && !*obstacle_find(file, bundle->target, NULL).cause)
            doctor_row("", "%s has no PTX for %u of its %u modules, whose kernels fail if launched",
                       basename(file->path), lacking, file->contents.modules);
    }
}

void obstacle_report_unreplaced(const struct bundle *bundle)
{
    struct names all = {0};
    for (size_t i = 0; i < bundle->count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        bool runs = !*obstacle_find(file, bundle->target, NULL).cause;
        for (size_t k = 0; runs && k < file->unreplaced.count; k++)
            names_add(&all, file->unreplaced.items[k]);
    }
    if (all.count)
        doctor_row("", "libraries that are not served, and fail when called: %s",
                   names_join(&all, 12));
    names_free(&all);
}
