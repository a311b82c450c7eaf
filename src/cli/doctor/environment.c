/* kerf doctor PYTHON: whether each GPU package of an environment would run on the selected device.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "cli/doctor/python.h"
#include "cli/doctor/verdict.h"

struct tally {
    unsigned packages, failing;
    bool has_records;
};

static void report_exceptions(const struct bundle *bundle, const char *name)
{
    struct names files = {0};
    struct obstacle first;
    for (size_t i = 0; i < bundle->count; i++) {
        struct obstacle obstacle = obstacle_find(&bundle->files[i], bundle->target, name);
        if (*obstacle.cause && !files.count)
            first = obstacle;
        if (*obstacle.cause)
            names_add(&files, basename(bundle->files[i].path));
    }
    if (files.count)
        doctor_row("", "but not %s: %s %s", names_join(&files, 3),
                   files.count > 1 ? "the first" : "it", first.cause);
    names_free(&files);
    obstacle_report_gaps(bundle);
    obstacle_report_unreplaced(bundle);
    if (bundle->unserved.count)
        doctor_row("", "calls that are not served, and fail: %s", names_join(&bundle->unserved, 6));
}

static void report_package(const struct verdict *verdict, struct tally *tally)
{
    const struct package *package = verdict->package;
    const struct obstacle *obstacle = &verdict->obstacle;
    tally->packages++;
    tally->failing += *obstacle->cause != '\0';
    doctor_row("package", "%s%s%s would %s", package->name, *package->version ? " " : "",
               package->version, *obstacle->cause ? "not run" : "run");
    if (*obstacle->cause) {
        doctor_row("", "%s %s", verdict->culprit ? verdict->culprit : "it", obstacle->cause);
        if (*obstacle->remedy)
            doctor_row("remedy", "%s", obstacle->remedy);
    } else if (verdict->core) {
        obstacle_report_capability(verdict->bundle.target, verdict->core->contents.need);
        report_exceptions(&verdict->bundle, package->name);
    }
}

static bool is_wanted(const struct python *python, const struct package *package)
{
    size_t length = strlen(python->path);
    for (size_t i = 0; i < package->files.count; i++)
        if (strncmp(package->files.items[i], python->path, length) == 0 &&
            package->files.items[i][length] == '/')
            return true;
    return !*python->only || strcmp(package->name, python->only) == 0;
}

static struct tally report_packages(const struct python *python, struct packages *packages,
                                    const struct target *target)
{
    struct tally tally = {0};
    struct verdict *verdicts = calloc(packages->count + 1, sizeof *verdicts);
    names_require_memory(verdicts);
    for (size_t i = 0; i < packages->count; i++) {
        tally.has_records |= *packages->items[i].version;
        if (is_wanted(python, &packages->items[i]))
            verdict_reach(&verdicts[i], &packages->items[i], packages, target);
    }
    for (size_t i = 0; i < packages->count; i++) {
        for (size_t k = 0; k < packages->count; k++)
            verdict_inherit(&verdicts[i], &verdicts[k]);
        if (verdicts[i].uses_gpu)
            report_package(&verdicts[i], &tally);
    }
    for (size_t i = 0; i < packages->count; i++)
        bundle_free(&verdicts[i].bundle);
    free(verdicts);
    return tally;
}

int doctor_examine_python(const struct python *python, const struct target *target)
{
    struct packages packages = {0};
    putchar('\n');
    doctor_row("python", "%s", python->path);
    for (size_t i = 0; i < python->folders.count; i++)
        packages_read(&packages, python->folders.items[i]);
    struct tally tally = report_packages(python, &packages, target);
    packages_free(&packages);

    if (python->is_guess && !tally.has_records && !tally.packages) {
        diag("%s holds no Python packages; name a program, a python, a script, or an environment's "
             "folder",
             python->path);
        return CLI_CANNOT_RUN;
    }
    if (tally.failing)
        doctor_row("verdict", "%u of %u GPU packages would not run on the selected device",
                   tally.failing, tally.packages);
    else
        doctor_row("verdict", tally.packages ? "nothing in these packages stands in the way"
                                             : "it has no GPU package");
    return tally.failing > 0;
}
