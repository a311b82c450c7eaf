/*
 * Which tenants a process belongs to. A run inside another run belongs to both, and is charged to
 * both, so they form a chain. Children inherit it in one variable. Plain data, for one thread.
 *
 * A launcher calls tenancy_resolve, tenancy_open and tenancy_export, and then starts the program.
 */
#ifndef KERF_SHARE_SETTINGS_TENANCY_H
#define KERF_SHARE_SETTINGS_TENANCY_H

#include "share/settings/settings.h"

#define TENANCY_VARIABLE "KERF_TENANCY"
/* Names a second settings file, from a scheduler or a server. It is a ceiling like the first. */
#define CEILING_VARIABLE "KERF_CEILING"
#define TENANCY_DEPTH 8
#define HOLD_VARIABLE "KERF_HOLD"

/* The descriptor that tenancy_open leaves to the program. There is none where `inode` is 0. */
struct hold {
    int descriptor;
    uint64_t inode;
};

struct tenancy {
    unsigned depth;
    struct settings levels[TENANCY_DEPTH]; /* the outermost first; each has a name */
    struct settings own;                   /* this process's flags and variables */
    struct limits ceiling;                 /* from the settings files */
    uint64_t swap_ceiling, idle_ceiling;   /* the same, or 0 */
    bool extended;                         /* the chain is longer than the inherited one */
    bool follows_changes; /* its limits are the tenant's, which tenancy_impose may also raise */
    struct hold hold;
};

/*
 * Reads and checks the settings files and `environment`, with `flags` on top. A launcher passes
 * flags, even empty ones: it always gets a tenant, and logs denials by default. The hook passes
 * NULL.
 */
int tenancy_resolve(struct tenancy *tenancy, const struct settings *flags, char *const *environment,
                    struct problem *problem);

/*
 * Checks that every ledger can be used, and leaves one descriptor open across exec. That keeps the
 * innermost tenant in being, for `kerf top` and `kerf set`, while no process of it uses CUDA.
 */
int tenancy_open(struct tenancy *tenancy, struct problem *problem);

/* Makes the limits of the innermost level, which has a name, those of its running tenant. */
int tenancy_impose(const struct tenancy *tenancy, struct problem *problem);

/* Gives the variables that put a child into this tenancy. */
int tenancy_export(const struct tenancy *tenancy, char *const *environment, variable_sink *sink,
                   void *context);
/* Gives only the chain, for a child that inherits the other variables anyway. */
int tenancy_export_chain(const struct tenancy *tenancy, variable_sink *sink, void *context);

/* Where a child finds the hold, and how it lets go. */
struct hold hold_inherited(char *const *environment);
bool hold_release(struct hold *hold);

bool tenancy_includes(const struct tenancy *tenancy, const char *name);
/* Whether a name is one that a run without --tenant is given, and so will not come again. */
bool tenancy_made_up(const char *name);

#endif
