/* kerf top: a snapshot of the running tenants, and the ways to show it. Single-threaded. */
#ifndef KERF_CLI_TOP_H
#define KERF_CLI_TOP_H

#include <stdio.h>

#include "share/ledger/ledger.h"

struct top_process {
    int pid;
    uint64_t client; /* its number on a server, or 0 */
    char command[sizeof((struct ledger_member *)0)->command + 1];
    uint64_t memory, busy_ns;
};

struct top_device {
    int index; /* or -1 */
    char uuid[48];
    uint64_t total, used, peak, memory_limit, denials;
    /* Parts of `used`, or UNLIMITED where the tenant does not swap. The fixed is resident too. */
    uint64_t resident, swapped, fixed;
    uint64_t compute_limit, busy_ns, waited_ns;
    double busy; /* from 0 to 1 */
    uint64_t process_count;
    size_t process_room;
    struct top_process *processes;
};

enum top_state {
    TOP_FIXED, /* the tenant does not swap */
    TOP_RUNNING,
    TOP_LEAVING,
    TOP_SWAPPED,
    TOP_WAITING,
    TOP_SUSPENDED,
    TOP_STATES,
};

/* NULL for the first. */
extern const char *const top_state_names[TOP_STATES];

struct top_tenant {
    char name[TENANT_NAME_MAX], enclosing[TENANT_NAME_MAX], user[40];
    struct settings settings; /* in force, under the ceiling */
    double tokens;            /* -1 with no rate */
    uint64_t rate;
    uint64_t launch_denials, launch_waited_ns;
    enum top_state state;
    uint64_t idle_ns, moving_ns; /* UNLIMITED where the tenant does not swap */
    size_t device_count;
    struct top_device devices[LEDGER_DEVICES];
};

struct top_snapshot {
    uint64_t window_ns; /* over which `busy` is taken */
    bool is_unknown;    /* a server did not answer, and a problem says why */
    size_t tenant_count, tenant_room;
    struct top_tenant *tenants; /* by name */
    size_t problem_count, problem_room;
    struct problem *problems; /* ledgers that cannot be read */
};

/* Unless `window_ns` is 0, tenants with no compute limit measure themselves for a while after. */
void top_take(struct top_snapshot *snapshot, uint64_t window_ns);
/* The same for this user's tenant of that name alone, unless that is NULL. */
void top_take_only(struct top_snapshot *snapshot, const char *tenant, uint64_t window_ns);
/* Takes half a second where there are processes, so that `busy` is known at the first look. */
void top_take_measured(struct top_snapshot *snapshot, const char *tenant);
/* Reads what top_print_json wrote, or any other bytes. False, with an empty snapshot, for those. */
bool top_read_json(struct top_snapshot *snapshot, const void *bytes, size_t size);
/* Leaves it empty. */
void top_free(struct top_snapshot *snapshot);
void top_free_tenant(struct top_tenant *tenant);

struct top_style {
    unsigned columns;
    bool colour, unicode;
};

/* No line is wider than the style's columns. */
void top_print(FILE *out, const struct top_snapshot *snapshot, const struct top_style *style);
/* One line. False without memory. */
bool top_print_json(FILE *out, const struct top_snapshot *snapshot);

/* Whether a snapshot holds that setting of its tenants. */
static inline bool top_has_setting(int id)
{
    return id < SETTINGS_SHARED || id >= SETTING_SWAP;
}

/* A JSON string for any bytes. */
struct json_t *top_json_text(const char *text);

/* Room for top_printable's result. */
#define TOP_PRINTABLE_MAX (4 * sizeof(struct problem) + 1)

/* Shows control characters, and bytes that are not UTF-8, as \xNN. Returns `shown`. */
char *top_printable(const char *text, char shown[TOP_PRINTABLE_MAX]);

#endif
