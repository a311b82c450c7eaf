/* The keys folder. Files are read whenever they are needed, so a change takes no restart. */
#ifndef KERF_REMOTE_SERVER_TENANTS_H
#define KERF_REMOTE_SERVER_TENANTS_H

#include "remote/server/server.h"
#include "remote/wire/key.h"

/* `tenant` may be a stranger's word. -ENOENT or -EINVAL where there is no such key. */
int tenants_load_key(const char *folder, const char *tenant, struct key *key,
                     struct wire_error *error);

/* Logs each key in the folder that would be refused. 0, or why the folder cannot be read. */
int tenants_check(const char *folder);

/* What a client of `tenant` runs under. The tenant is empty on a Unix socket. */
int tenants_load_settings(const struct server_options *options, const char *tenant,
                          struct settings *settings, struct problem *problem);

#endif
