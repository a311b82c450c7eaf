/* The hook's use of the environment. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "share/tenant/tenant_state.h"

/* A set-user-ID program must not take paths from its caller. The settings file still binds it. */
static char *const *trusted_environment(void)
{
    return getauxval(AT_SECURE) ? NULL : environ;
}

/* Not setenv: shells define their own, which is not ready before main. */
static int set_variable(void *unused, const char *name, const char *value)
{
    size_t count = 0, length = strlen(name), size = length + strlen(value) + 2;
    while (environ && environ[count])
        count++;
    /* One block holds the list and the new entry. It lives as long as the process. */
    char **list = malloc((count + 2) * sizeof *list + size);
    if (!list)
        return -ENOMEM;
    char **end = list;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], name, length) != 0 || environ[i][length] != '=')
            *end++ = environ[i];
    end[0] = (char *)(list + count + 2);
    end[1] = NULL;
    snprintf(end[0], size, "%s=%s", name, value);
    /* Keeps the block reachable after the program has replaced the list. */
    static char **volatile owned;
    environ = owned = list;
    return 0;
}

static void note_places(struct tenant *tenant, char *const *environment)
{
    snprintf(tenant->root, sizeof tenant->root, "%s", place_root(environment));
    place_activity(environment, tenant->tenancy.own.hami_limits, &tenant->activity);
}

struct tenant *tenant_announce(void)
{
    int saved = errno;
    char *const *environment = trusted_environment();
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (tenant) {
        pthread_mutex_init(&tenant->lock, NULL);
        tenant->hold = hold_inherited(environment);
        if (tenancy_resolve(&tenant->tenancy, NULL, environment, &tenant->problem))
            tenant->tenancy.depth = 0;
        if (tenant->tenancy.depth)
            note_places(tenant, environment);
        if (tenant->tenancy.depth && tenant->tenancy.extended)
            tenancy_export_chain(&tenant->tenancy, set_variable, NULL);
    }
    errno = saved;
    return tenant;
}

bool tenant_may_be_limited(void)
{
    int saved = errno;
    struct problem problem;
    struct tenancy *tenancy = malloc(sizeof *tenancy);
    bool may = !tenancy || tenancy_resolve(tenancy, NULL, trusted_environment(), &problem) ||
               limits_any(&tenancy->ceiling);
    for (unsigned level = 0; !may && level < tenancy->depth; level++)
        may = limits_any(&tenancy->levels[level].limits) ||
              settings_swaps(&tenancy->levels[level]) ||
              !tenancy_made_up(tenancy->levels[level].tenant);
    free(tenancy);
    errno = saved;
    return may;
}

int tenant_read_settings(struct tenant *tenant, struct problem *problem)
{
    char *const *environment = trusted_environment();
    /* A program that has cleared its environment stays where it was. */
    if (tenant->tenancy.depth && !environment_get(environment, TENANCY_VARIABLE))
        return 0;
    bool placed = tenant->tenancy.depth;
    int error = tenancy_resolve(&tenant->tenancy, NULL, environment, problem);
    if (!placed)
        note_places(tenant, environment);
    return error;
}
