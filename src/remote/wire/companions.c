#include "remote/wire/companions.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

bool companion_find(const char *name, char path[PATH_MAX])
{
    /* From lib/kerf/, from lib/kerf/remote/, from lib/, and from a folder of programs. */
    static const char *const steps[] = {"", "../", "kerf/", "../lib/kerf/"};
    Dl_info self;
    const char *slash = dladdr(steps, &self) ? strrchr(self.dli_fname, '/') : NULL;
    for (size_t i = 0; slash && i < ARRAY_SIZE(steps); i++) {
        snprintf(path, PATH_MAX, "%.*s/%s%s", (int)(slash - self.dli_fname), self.dli_fname,
                 steps[i], name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}
