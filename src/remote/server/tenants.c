#include "remote/server/tenants.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/diag.h"

int tenants_load_key(const char *folder, const char *tenant, struct key *key,
                     struct wire_error *error)
{
    if (!key_tenant_is_valid(tenant))
        return wire_fail(error, -EINVAL, "not a tenant's name");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s" KEY_FILE_ENDING, folder, tenant);
    int status = key_load(path, key, error);
    if (status == -ENOENT)
        return wire_fail(error, status, "unknown tenant");
    if (!status && strcmp(key->tenant, tenant) != 0)
        return wire_fail(error, -EINVAL, "%s holds the key of %s", path, key->tenant);
    return status;
}

int tenants_check(const char *folder)
{
    DIR *files = opendir(folder);
    if (!files)
        return -errno;
    for (struct dirent *file; (file = readdir(files));) {
        char *ending = strrchr(file->d_name, '.');
        if (!ending || strcmp(ending, KEY_FILE_ENDING) != 0)
            continue;
        *ending = '\0';
        struct wire_error error;
        if (tenants_load_key(folder, file->d_name, &(struct key){0}, &error))
            diag("tenant '%s' cannot connect: %s", file->d_name, error.text);
    }
    closedir(files);
    return 0;
}

int tenants_load_settings(const struct server_options *options, const char *tenant,
                          struct settings *settings, struct problem *problem)
{
    *settings = options->settings;
    if (!*tenant)
        return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s" LIMITS_FILE_ENDING, options->keys, tenant);
    int status = settings_read_file(settings, path, problem);
    limits_tighten(&settings->limits, &options->settings.limits);
    settings_tighten_swap(settings, &options->settings);
    snprintf(settings->tenant, sizeof settings->tenant, "%s", tenant);
    return status == -ENOENT ? 0 : status;
}
