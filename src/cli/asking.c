#include "cli/asking.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "cli/libraries.h"

struct cli_flags asking_flags(struct asking *asking)
{
    const struct cli_flag flags[] = {
        {"server", "ADDRESS",
         "unix:PATH, for all of that server's clients, or tcp://HOST:PORT, for one tenant's",
         .text = &asking->server},
        {"key", "FILE", "the tenant's key for a TCP server", .text = &asking->key},
        {"no-tls", NULL, "prove the key, but do not encrypt", .on = &asking->no_tls},
    };
    static struct cli_flag kept[ARRAY_SIZE(flags)];
    memcpy(kept, flags, sizeof flags);
    return (struct cli_flags){.title = "Server", .flags = kept, .count = ARRAY_SIZE(kept)};
}

int asking_ask(const struct asking *asking, struct question question, struct inquiry_answer *answer,
               struct wire_error *error)
{
    static __typeof__(inquiry_ask) *ask;
    *answer = (struct inquiry_answer){0};
    if (!ask) {
        char path[PATH_MAX];
        if (libraries_find("kerf/libkerf_inquiry.so", path))
            return wire_fail(error, -ENOENT, "cannot ask %s", asking->server);
        void *module = dlopen(path, RTLD_NOW);
        if (!module || !(ask = dlsym(module, "kerf_inquiry_ask")))
            return wire_fail(error, -ELIBACC, "cannot ask %s: %s", asking->server, dlerror());
    }
    struct session_options options = {.address = asking->server};
    int status = session_options_from_environment(&options, error);
    options.no_tls |= asking->no_tls;
    if (asking->key)
        options.key_file = asking->key;
    return status ? status : ask(&options, question, answer, error);
}

int asking_check_servers(void)
{
    const char *setting = getenv("KERF_DEVICE");
    char *list = strdup(setting ? setting : "");
    struct wire_error error = {"out of memory"};
    int status = list ? 0 : -ENOMEM;
    for (char *rest = list; rest && !status;) {
        struct inquiry_answer none;
        status = asking_ask(&(struct asking){.server = strsep(&rest, ",")},
                            (struct question){.kind = WIRE_ASK_ADMISSION}, &none, &error);
    }
    free(list);
    if (status)
        diag("%s", error.text);
    return status ? CLI_FAILURE : 0;
}
