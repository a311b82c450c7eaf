#include "cli/doctor/verdict.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/program.h"
#include "cuda/advice.h"

/* What a package's libraries cannot show, since it lies in its Python code or in their absence. */
static const struct trait {
    const char *pattern;
    enum {
        /* Its users take it for a GPU package, so a build without kernels is worth a word. */
        TRAIT_HAS_CPU_BUILD,
        /* It compiles its kernels when it runs, and the second with a program that must be there.
         */
        TRAIT_COMPILES,
        TRAIT_RUNS_PTXAS,
        TRAIT_WANTS_DEVICE_FILE,
    } kind;
} traits[] = {
    {"torch", TRAIT_HAS_CPU_BUILD},         {"numba-cuda", TRAIT_COMPILES},
    {"tinygrad", TRAIT_COMPILES},           {"triton", TRAIT_RUNS_PTXAS},
    {"jax-cuda*", TRAIT_WANTS_DEVICE_FILE},
};

static const struct trait *find_trait(const struct package *package)
{
    for (size_t i = 0; i < ARRAY_SIZE(traits); i++)
        if (fnmatch(traits[i].pattern, package->name, 0) == 0)
            return &traits[i];
    return NULL;
}

/* From site-packages, this is the prefix of a conda environment. */
#define PREFIX "../../.."

static bool has_ptxas(const struct package *package)
{
    static const char *const places[] = {"triton/backends/nvidia/bin", PREFIX "/bin"};
    char path[PATH_MAX], found[PATH_MAX];
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        snprintf(path, sizeof path, "%s/%s/ptxas", package->folder, places[i]);
        if (program_search(path, found) == 0)
            return true;
    }
    return program_search("ptxas", found) == 0;
}

static struct obstacle judge_trait(const struct trait *trait, const struct package *package,
                                   const struct target *target, bool has_kernels)
{
    struct obstacle obstacle = {"", ""};
    if (trait->kind == TRAIT_HAS_CPU_BUILD && !has_kernels) {
        obstacle = (struct obstacle){"is a build without CUDA", "install a CUDA build"};
        if (target->is_software)
            snprintf(obstacle.remedy, sizeof obstacle.remedy, "%s",
                     advice_other_build(package->name));
    } else if (trait->kind == TRAIT_RUNS_PTXAS && !has_ptxas(package)) {
        obstacle = (struct obstacle){"needs ptxas, and would find none",
                                     "install conda-forge's cuda-nvcc-tools, or a CUDA toolkit"};
    } else if (trait->kind == TRAIT_WANTS_DEVICE_FILE && target->kind != DEVICE_NATIVE) {
        obstacle = (struct obstacle){"takes a GPU only where there is a /dev/nvidia0",
                                     "use a GPU with --device native"};
    }
    return obstacle;
}

/*
 * The file with which the package stands or falls: of its own, or else of those that it links, the
 * one with the most kernels. Some bring a build for each CUDA version, and open one that works. So
 * one with half as many will do, and where none has kernels, any that reaches the device.
 */
static const struct bundle_file *find_core(const struct bundle *bundle, const char *name)
{
    unsigned most[2] = {0, 0};
    for (size_t i = 0; i < bundle->count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        /* Nothing tells what it held, and the package would fail where it loads it. */
        if (file->unreadable)
            return file;
        most[file->is_own] = max_u64(most[file->is_own], file->contents.modules);
    }
    const struct bundle_file *core = NULL;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct bundle_file *file = &bundle->files[i];
        if ((most[true] && !file->is_own) || 2 * file->contents.modules < most[most[true] > 0])
            continue;
        if (!*obstacle_find(file, bundle->target, name).cause)
            return file;
        core = core ? core : file;
    }
    return core;
}

void verdict_reach(struct verdict *verdict, struct package *package, const struct packages *all,
                   const struct target *target)
{
    /* conda keeps a package's library in the prefix, and the package opens it from there. */
    char library[PATH_MAX];
    snprintf(library, sizeof library, "%s/" PREFIX "/lib/lib%s.so", package->folder, package->name);
    if (*package->version && !advice_is_nvidias(basename(library)))
        names_add(&package->files, library);

    *verdict =
        (struct verdict){.package = package, .bundle = {.target = target, .nearby = &all->nvidias}};
    /* conda's python has the prefix's libraries in its RPATH. */
    snprintf(library, sizeof library, "%s/" PREFIX "/conda-meta", package->folder);
    if (access(library, F_OK) == 0) {
        snprintf(library, sizeof library, "%s/" PREFIX "/lib", package->folder);
        names_add(&verdict->bundle.search.inherited, library);
    }
    bundle_read(&verdict->bundle, &package->files);
    const struct trait *trait = package->has_code ? find_trait(package) : NULL;
    const struct bundle_file *core = verdict->core = find_core(&verdict->bundle, package->name);
    verdict->uses_gpu = core || trait;
    if (trait)
        verdict->obstacle = judge_trait(
            trait, package, target,
            core && (core->contents.modules || core->contents.is_damaged || core->unreadable));
    if (*verdict->obstacle.cause || !core)
        return;
    verdict->obstacle = obstacle_find(core, target, package->name);
    if (*verdict->obstacle.cause)
        verdict->culprit = basename(core->path);
}

void verdict_inherit(struct verdict *verdict, const struct verdict *other)
{
    if (*verdict->obstacle.cause || !verdict->core || !other->culprit ||
        !names_has(&verdict->core->links, other->culprit))
        return;
    snprintf(verdict->obstacle.cause, sizeof verdict->obstacle.cause,
             "is built on %.64s, which would not run", other->package->name);
    snprintf(verdict->obstacle.remedy, sizeof verdict->obstacle.remedy,
             "replace both together, with builds from one source");
}
