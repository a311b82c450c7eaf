/*
 * A SPANK plug-in that holds a job to its shards. Root writes the job's share to a settings file,
 * which each task gets as a ceiling along with the hook. A failure fails the task: a job with
 * shards never runs without its limits.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(kerf, 1)
#pragma GCC visibility pop

#include "base/whole_file.h"
#include "cuda/visible.h"
#include "share/settings/settings_write.h"
#include "share/settings/tenancy.h"

enum {
    VALUE_MAX = 8192,
    SHARDS_MAX = 100000
};

struct options {
    unsigned long shards_per_gpu;
    const char *folder;
    bool soft;
    struct settings settings; /* for every job */
};

/* 0 for text that is not a count. */
static unsigned long read_count(const char *text)
{
    char *end;
    unsigned long count = strtoul(text, &end, 10);
    return *end || count > SHARDS_MAX ? 0 : count;
}

static int read_option(struct options *options, const char *word, struct problem *problem)
{
    char name[32];
    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    int id = setting_find(name);
    if (value && strcmp(name, "shards") == 0 && read_count(value))
        options->shards_per_gpu = read_count(value);
    else if (value && strcmp(name, "folder") == 0 && value[0] == '/')
        options->folder = value;
    else if (strcmp(word, "device=soft") == 0)
        options->soft = true;
    else if (id >= SETTING_RATE && id != SETTING_TENANT)
        return settings_set_flag(&options->settings, id, value, problem);
    else
        return problem_set(problem, -EINVAL,
                           "plugstack.conf: cannot read '%s'; the options are "
                           "shards=N, folder=PATH, device=soft and limits such as rate=N",
                           word);
    return 0;
}

static int read_options(struct options *options, int count, char **words, struct problem *problem)
{
    *options = (struct options){.folder = "/run/kerf/slurm", .settings.log = LOG_LEVEL_DENIALS};
    options->settings.limits.value[SETTING_COUNT_OVERHEAD] = TOGGLE_ON;
    int error = 0;
    for (int i = 0; i < count && !error; i++)
        error = read_option(options, words[i], problem);
    if (!error && !options->shards_per_gpu)
        return problem_set(problem, -EINVAL,
                           "plugstack.conf needs shards=N, the shards of one GPU "
                           "in gres.conf: Slurm does not pass that number");
    return error;
}

static uint32_t job_of(spank_t spank)
{
    uint32_t job = 0;
    spank_get_item(spank, S_JOB_ID, &job);
    return job;
}

static void name_file(spank_t spank, const struct options *options, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/job-%u.conf", options->folder, job_of(spank));
}

/* Newer versions of Slurm can spread a job's shards over several GPUs. */
static unsigned count_devices(spank_t spank)
{
    char list[VALUE_MAX] = "";
    spank_getenv(spank, VISIBLE_VARIABLE, list, sizeof list);
    return visible_word_count(list);
}

static int set_share(spank_t spank, struct options *options, unsigned long shards,
                     struct problem *problem)
{
    char percent[32];
    unsigned long whole = max_u64(options->shards_per_gpu * count_devices(spank), shards);
    unsigned long parts = shards * 1000000 / whole;
    snprintf(percent, sizeof percent, "%lu.%04lu%%", parts / 10000, parts % 10000);
    snprintf(options->settings.tenant, sizeof options->settings.tenant, "slurm-%u", job_of(spank));
    int error = settings_set_flag(&options->settings, SETTING_MEMORY, percent, problem);
    return error ? error : settings_set_flag(&options->settings, SETTING_COMPUTE, percent, problem);
}

/* A step knows only its own shards, so the job's share is the most that any of its steps had. */
static int record_share(const struct options *options, const char *path, struct problem *problem)
{
    int error = folder_make(options->folder, 0755);
    int folder = error ? -1 : open(options->folder, O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return problem_set(problem, -EIO, "cannot use %s: %s", options->folder,
                           strerror(error ? -error : errno));
    flock(folder, LOCK_EX);
    struct settings known = {0};
    if (settings_read_file(&known, path, problem) != 0 ||
        limits_memory(&known.limits, -1, GIB) < limits_memory(&options->settings.limits, -1, GIB))
        error = settings_write_file(&options->settings, path, 0644, problem);
    close(folder);
    return error;
}

static int set_variable(spank_t spank, const char *name, const char *value, struct problem *problem)
{
    spank_err_t error = spank_setenv(spank, name, value, 1);
    return error ? problem_set(problem, -EIO, "cannot set %s: %s", name, spank_strerror(error)) : 0;
}

/* Puts a library that lies at `relative` from this plug-in at the front of a loader's list. */
static int add_library(spank_t spank, const char *variable, const char *relative,
                       struct problem *problem)
{
    Dl_info self = {.dli_fname = ""};
    char path[PATH_MAX + VALUE_MAX], library[PATH_MAX], old[VALUE_MAX] = "";
    dladdr((void *)add_library, &self);
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(self.dli_fname) - self.dli_fname),
             self.dli_fname, relative);
    if (!realpath(path, library) || strpbrk(library, " :$"))
        return problem_set(problem, -ENOENT,
                           "%s is missing, or its path has a space or a colon; "
                           "name the plug-in where kerf is installed",
                           path);

    spank_getenv(spank, variable, old, sizeof old);
    if (strstr(old, library))
        return 0;
    snprintf(path, sizeof path, "%s%s%s", library, *old ? ":" : "", old);
    return set_variable(spank, variable, path, problem);
}

static int limit_task(spank_t spank, struct options *options, unsigned long shards,
                      struct problem *problem)
{
    char path[PATH_MAX];
    name_file(spank, options, path);
    int error = set_share(spank, options, shards, problem);
    if (!error)
        error = record_share(options, path, problem);
    if (!error)
        error = set_variable(spank, CEILING_VARIABLE, path, problem);
    if (!error)
        error = add_library(spank, "LD_PRELOAD", "../libcuda_hook.so", problem);
    if (!error && options->soft)
        error = add_library(spank, "LD_AUDIT", "soft/libkerf_select.so", problem);
    if (!error && options->soft)
        error = add_library(spank, "LD_LIBRARY_PATH", "soft/", problem);
    return error;
}

/* A job inherits the submitter's variables, and the submitter may be a job or a run of kerf. */
static void forget_submitter(spank_t spank)
{
    spank_unsetenv(spank, TENANCY_VARIABLE);
    spank_unsetenv(spank, HOLD_VARIABLE);
    spank_unsetenv(spank, CEILING_VARIABLE);
}

int slurm_spank_task_init_privileged(spank_t spank, int count, char **words)
{
    char text[32] = "";
    spank_getenv(spank, "SLURM_SHARDS_ON_NODE", text, sizeof text);
    unsigned long shards = read_count(text);
    forget_submitter(spank);
    if (!shards)
        return ESPANK_SUCCESS;

    struct options options;
    struct problem problem;
    if (read_options(&options, count, words, &problem) == 0 &&
        limit_task(spank, &options, shards, &problem) == 0)
        return ESPANK_SUCCESS;
    slurm_error("kerf: %s", problem.text);
    return -1;
}

int slurm_spank_job_epilog(spank_t spank, int count, char **words)
{
    struct options options;
    struct problem problem;
    char path[PATH_MAX];
    if (read_options(&options, count, words, &problem) == 0) {
        name_file(spank, &options, path);
        unlink(path);
    }
    return ESPANK_SUCCESS;
}
