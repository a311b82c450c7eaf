#include "cuda/open.h"

#include <dlfcn.h>
#include <string.h>

void *cuda_open(const char *path, const char *const *names, void *calls, void *stand_in)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        return NULL;
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function && !(function = stand_in))
            return NULL;
        memcpy((char *)calls + i * sizeof function, &function, sizeof function);
    }
    /* A call that the driver lacks must not show in the program's next dlerror. */
    dlerror();
    return library;
}
