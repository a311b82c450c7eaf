/*
 * The settings of a tenant. One table gives each its flag, its variables, its key in the settings
 * file and its help. Plain data: all zero is "nothing set". Calls that can fail return 0, or a
 * negative errno with a problem that names the setting.
 */
#ifndef KERF_SHARE_SETTINGS_SETTINGS_H
#define KERF_SHARE_SETTINGS_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "share/settings/problem.h"

#define SETTINGS_FILE "/etc/kerf/limits.conf"
#define SETTINGS_FILE_MAX (64 * KIB)
/* Devices that can have a value of their own, by the index that nvidia-smi shows. */
#define SETTINGS_DEVICES 32
/* A tenant's name is at most TENANT_WORD_MAX bytes, unless it is an absolute path. */
#define TENANT_NAME_MAX 512
#define TENANT_WORD_MAX 80
/* A tenant with no host-memory may have one of this many parts. */
#define HOST_MEMORY_PARTS 4
/* Room for any setting as text. */
#define SETTING_TEXT_MAX 1024

/* The order is part of the ledger's format. */
enum setting_id {
    SETTING_MEMORY,  /* see limits_memory() */
    SETTING_COMPUTE, /* per cent, in SETTING_ONE */
    SETTING_RATE,    /* launches a second, in SETTING_ONE */
    SETTING_BURST,   /* launches, in SETTING_ONE */
    SETTING_WEIGHT,  /* in SETTING_ONE */
    SETTING_ON_LIMIT,
    SETTING_DENY_CODE,
    SETTING_PREFILL_PASS,
    SETTING_COUNT_OVERHEAD,
    SETTING_LOG,
    SETTING_TENANT,
    SETTING_HOST_MEMORY, /* see settings_host_memory() */
    SETTING_SWAP,        /* see settings_swaps() */
    SETTING_IDLE,        /* seconds, in SETTING_ONE */
    SETTING_COUNT,
};

/* Settings below this may differ by device. */
#define SETTINGS_BY_DEVICE SETTING_RATE
/* Settings below this are amounts, which a ceiling lowers. */
#define SETTINGS_AMOUNTS SETTING_ON_LIMIT
/* Settings below this belong to the whole tenant, and `kerf set` changes them. */
#define SETTINGS_SHARED SETTING_LOG

/* Any value is 0 where it is not set. An amount that is set to "no limit" is UNLIMITED. */
#define UNLIMITED UINT64_MAX
#define SETTING_ONE UINT64_C(1000000)

enum on_limit {
    ON_LIMIT_WAIT = 1,
    ON_LIMIT_DENY
};
enum toggle {
    TOGGLE_OFF = 1,
    TOGGLE_ON
};
enum log_level {
    LOG_LEVEL_OFF = 1,
    LOG_LEVEL_DENIALS,
    LOG_LEVEL_CALLS
};

struct limits {
    uint64_t value[SETTINGS_SHARED];
    uint64_t by_device[SETTINGS_BY_DEVICE][SETTINGS_DEVICES];
};

struct settings {
    struct limits limits;
    uint64_t host_memory, swap, idle;
    enum log_level log;
    char tenant[TENANT_NAME_MAX];
    /* Where the values came from, which decides some defaults. */
    bool older_rate;
    bool hami_limits;
};

struct setting {
    const char *name;     /* the flag without its dashes, and the key in the file */
    const char *variable; /* KERF_... */
    const char *argument; /* for help; NULL for a switch, which takes no value or "=on" or "=off" */
    const char *help;
    const char *expected; /* what a good value looks like */
};

extern const struct setting setting_table[SETTING_COUNT];

/* The setting of that name, in either case and with "-" or "_", or -1. */
int setting_find(const char *name);

/* Sets one from a flag. `text` is NULL for a bare switch. */
int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
                      struct problem *problem);

/* Reads KERF_* over the compatible variables from `environment`, into zeroed settings. */
int settings_read_environment(struct settings *settings, char *const *environment,
                              struct problem *problem);

/* Reads a settings file over `settings`. -ENOENT where there is none. */
int settings_read_file(struct settings *settings, const char *path, struct problem *problem);
/* The same from memory; `origin` names the text in a problem. */
int settings_read_text(struct settings *settings, const char *text, size_t length,
                       const char *origin, struct problem *problem);

/* Lets all that `upper` sets replace what `settings` has. */
void settings_overlay(struct settings *settings, const struct settings *upper);

/* Writes a setting so that it reads back the same. False where it is not set. */
bool settings_format(const struct settings *settings, enum setting_id id,
                     char text[SETTING_TEXT_MAX]);

/* Receives a variable to set, or to remove where `value` is NULL. Returns 0 or a negative errno. */
typedef int variable_sink(void *context, const char *name, const char *value);

/*
 * Gives the KERF_* variable of each setting that is set, and removes those of `environment` that
 * would beat it. Stops at the sink's first failure, and returns it.
 */
int settings_export(const struct settings *settings, char *const *environment, variable_sink *sink,
                    void *context);

/* The value of a variable, or NULL. Unlike getenv, a program cannot replace it with its own. */
const char *environment_get(char *const *environment, const char *name);

/* Whether any amount is set to something other than "no limit". */
bool limits_any(const struct limits *limits);

/* Lowers each amount, and makes each switch stricter, to what `ceiling` allows. */
void limits_tighten(struct limits *limits, const struct limits *ceiling);

/* A device's limit, or UNLIMITED. Where `index` is -1 (unknown), the lowest of all devices. */
uint64_t limits_memory(const struct limits *limits, int index, uint64_t device_bytes);
uint64_t limits_compute(const struct limits *limits, int index);

/* The limit on the memory of the device's host, which has `host_bytes`; or UNLIMITED. */
uint64_t settings_host_memory(const struct settings *settings, uint64_t host_bytes);
/* Whether the tenant's memory may leave the device. An idle time implies that. */
bool settings_swaps(const struct settings *settings);
/* Holds these two and the idle time to `ceiling`, which may turn swapping on or off. */
void settings_tighten_host(struct settings *settings, const struct settings *ceiling);
/* The same without the limit on memory. */
void settings_tighten_swap(struct settings *settings, const struct settings *ceiling);

/* The bucket's size in SETTING_ONE, with its default; UNLIMITED where there is no rate. */
uint64_t limits_burst(const struct limits *limits);

static inline uint64_t amount_or_unlimited(uint64_t value)
{
    return value ? value : UNLIMITED;
}

#endif
