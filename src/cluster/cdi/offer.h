/*
 * A Container Device Interface spec whose devices are shares. A share mounts the hook, a
 * system-wide preload and a settings file, so it binds every process of an unchanged image. Calls
 * that fail have said why, and return a negative errno.
 */
#ifndef KERF_CLUSTER_CDI_OFFER_H
#define KERF_CLUSTER_CDI_OFFER_H

#include <limits.h>

#include "share/settings/settings.h"

#define CDI_SHARES_MAX 64

struct cdi_share {
    const char *name;
    struct settings settings;
};

struct cdi_offer {
    /* Where the spec goes ("-" is stdout), and the folder for the files that containers mount. */
    const char *output, *folder;
    char files[PATH_MAX]; /* `folder`, absolute */
    bool soft;
    size_t count;
    struct cdi_share shares[CDI_SHARES_MAX];
};

/* Adds a share with no limits yet. The offer keeps the pointer. */
int cdi_add_share(struct cdi_offer *offer, const char *name);
/* Writes the mounted files and the spec. `libraries` is kerf's lib/ folder. */
int cdi_write(struct cdi_offer *offer, const char *libraries);

#endif
