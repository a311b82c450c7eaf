#include "remote/wire/openssl.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

struct openssl openssl;
static struct wire_error load_error;

static void load(void)
{
    static const struct {
        const char *name;
        void *slot;
    } functions[] = {
#define ROW(name) {#name, &openssl.name},
        OPENSSL_FUNCTIONS(ROW)
#undef ROW
    };
    void *library = dlopen("libssl.so.3", RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        void *address = library ? dlsym(library, functions[i].name) : NULL;
        if (!address) {
            wire_fail(&load_error, 0, "keys need OpenSSL 3: %s", dlerror());
            return;
        }
        memcpy(functions[i].slot, &address, sizeof address);
    }
    /* Sessions are still in use while the program's exit handlers run. */
    if (!openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        wire_fail(&load_error, 0, "OpenSSL failed to start");
}

int openssl_load(struct wire_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_error.text[0] ? wire_fail(error, -ELIBACC, "%s", load_error.text) : 0;
}
