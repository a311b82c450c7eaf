#include "cluster/cdi/offer.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/installed.h"
#include "base/whole_file.h"
#include "share/settings/settings_write.h"

/* The newest that Debian 12's podman reads. */
#define CDI_VERSION "0.5.0"
#define CDI_KIND "kerf.io/gpu"
#define INSIDE "/opt/kerf/lib"
#define INSIDE_ACTIVITY "/run/kerf/activity"

#define SHARE_NAME_MAX 63
#define FOLDER_MAX (PATH_MAX - 2 * SHARE_NAME_MAX)

/* CDI's rule for a device's name. */
static bool is_share_name(const char *name)
{
    size_t length = strlen(name);
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !at[1] || !strchr("_-.", *at)))
            return false;
    return length && length <= SHARE_NAME_MAX;
}

int cdi_add_share(struct cdi_offer *offer, const char *name)
{
    const char *fault = !is_share_name(name) ? "is no name: use up to 63 letters and digits, with "
                                               "'_', '-' or '.' between them"
                        : offer->count == CDI_SHARES_MAX ? "is one too many: there may be 64"
                                                         : NULL;
    for (size_t i = 0; i < offer->count; i++)
        if (strcmp(offer->shares[i].name, name) == 0)
            fault = "is given twice";
    if (fault) {
        diag("--share '%s' %s", name, fault);
        return -EINVAL;
    }
    offer->shares[offer->count++].name = name;
    return 0;
}

static int report(int error, const char *path)
{
    if (error)
        diag("cannot write %s: %s", path, strerror(-error));
    return error;
}

static const char *file_of(const struct cdi_offer *offer, const char *name, const char *ending)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s%s", FOLDER_MAX, offer->files, name, ending);
    return path;
}

static int write_share(const struct cdi_offer *offer, struct cdi_share *share)
{
    struct problem problem;
    struct settings *settings = &share->settings;
    /* Ledgers lie in the container's own /dev/shm, so one name is one budget for each container. */
    if (!settings->tenant[0])
        snprintf(settings->tenant, sizeof settings->tenant, "%s", share->name);
    if (!settings->log)
        settings->log = LOG_LEVEL_DENIALS;
    if (!settings->limits.value[SETTING_COUNT_OVERHEAD])
        settings->limits.value[SETTING_COUNT_OVERHEAD] = TOGGLE_ON;
    int error = settings_write_file(settings, file_of(offer, share->name, ".conf"), 0644, &problem);
    if (error)
        diag("%s", problem.text);
    return error;
}

static int write_mounted_files(struct cdi_offer *offer)
{
    static const char preload[] = INSIDE "/" HOOK_LIBRARY "\n";
    int error = folder_make(offer->folder, 0755);
    if (!error)
        error = !realpath(offer->folder, offer->files) ? -errno
                : strlen(offer->files) > FOLDER_MAX    ? -ENAMETOOLONG
                                                       : 0;
    if (report(error, offer->folder))
        return error;

    const char *path = file_of(offer, "activity", "");
    error = report(folder_make(path, 01777), path);
    path = file_of(offer, "ld.so.preload", "");
    if (!error)
        error = report(whole_file_write(path, preload, strlen(preload), 0644, true), path);
    for (size_t i = 0; i < offer->count && !error; i++)
        error = write_share(offer, &offer->shares[i]);
    return error;
}

static json_t *mount_of(const char *outside, const char *inside, const char *access)
{
    return json_pack("{s:s, s:s, s:[ssss]}", "hostPath", outside, "containerPath", inside,
                     "options", "bind", access, "nosuid", "nodev");
}

/* NULL where a path is not UTF-8. */
static json_t *describe(const struct cdi_offer *offer, const char *libraries)
{
    json_t *devices = json_array();
    for (const struct cdi_share *share = offer->shares; share < offer->shares + offer->count;
         share++)
        json_array_append_new(
            devices,
            json_pack("{s:s, s:{s:[o]}}", "name", share->name, "containerEdits", "mounts",
                      mount_of(file_of(offer, share->name, ".conf"), SETTINGS_FILE, "ro")));

    json_t *preload = mount_of(file_of(offer, "ld.so.preload", ""), "/etc/ld.so.preload", "ro");
    json_t *activity = mount_of(file_of(offer, "activity", ""), INSIDE_ACTIVITY, "rw");
    json_t *variables = offer->soft ? json_pack("[ss]", "KERF_DEVICE=soft",
                                                "LD_AUDIT=" INSIDE "/kerf/soft/" SELECT_LIBRARY)
                                    : NULL;
    return json_pack("{s:s, s:s, s:o, s:{s:[ooo], s:o*}}", "cdiVersion", CDI_VERSION, "kind",
                     CDI_KIND, "devices", devices, "containerEdits", "mounts",
                     mount_of(libraries, INSIDE, "ro"), preload, activity, "env", variables);
}

static int write_spec(const struct cdi_offer *offer, const char *libraries)
{
    json_t *spec = describe(offer, libraries);
    char *text = spec ? json_dumps(spec, JSON_INDENT(2)) : NULL;
    json_decref(spec);
    if (!text)
        return report(-EILSEQ, offer->output);

    int error = 0;
    if (strcmp(offer->output, "-") == 0) {
        puts(text);
    } else {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(basename(offer->output) - offer->output),
                 offer->output);
        error = folder_make(folder, 0755);
        error = error ? error : whole_file_write(offer->output, text, strlen(text), 0644, true);
        for (size_t i = 0; i < offer->count && !error; i++)
            printf(CDI_KIND "=%s\n", offer->shares[i].name);
    }
    free(text);
    return report(error, offer->output);
}

int cdi_write(struct cdi_offer *offer, const char *libraries)
{
    int error = write_mounted_files(offer);
    return error ? error : write_spec(offer, libraries);
}
