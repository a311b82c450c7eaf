/* Finds the RDMA plug-in when an address asks for it. The transport itself is in rdma/. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "remote/wire/companions.h"
#include "remote/wire/transport/rdma/plugin.h"

#define PLUGIN_FILE "libkerf_rdma.so"

static const struct rdma_plugin *plugin;
static struct wire_error load_error = {"kerf was built or installed without " PLUGIN_FILE};

static void load(void)
{
    char path[PATH_MAX];
    if (!companion_find(PLUGIN_FILE, path))
        return;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    plugin = library ? dlsym(library, "kerf_rdma_plugin_1") : NULL;
    if (!plugin)
        wire_fail(&load_error, 0, "%s", dlerror());
}

static int require_plugin(struct wire_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return plugin ? 0 : wire_fail(error, -ELIBACC, "no RDMA: %s; use tcp://", load_error.text);
}

int rdma_check(bool no_tls, struct wire_error *error)
{
    int status = require_plugin(error);
    if (status)
        return status;
    if (!plugin->has_device())
        return wire_fail(error, -ENODEV, "this machine has no RDMA device; use tcp://");
    return no_tls ? 0 : wire_fail(error, -EINVAL, "RDMA is not encrypted, so it needs --no-tls");
}

int rdma_upgrade(struct transport **transport, bool is_server, const struct patience *patience,
                 struct wire_error *error)
{
    int status = require_plugin(error);
    return status ? status : plugin->upgrade(transport, is_server, patience, error);
}
