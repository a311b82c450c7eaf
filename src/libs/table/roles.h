/*
 * What a row of a library's table can say about an argument: docs/library-tables.md. Its short
 * names are for the rows and their `rules` headers, and nothing else should include this.
 */
#ifndef KERF_LIBS_TABLE_ROLES_H
#define KERF_LIBS_TABLE_ROLES_H

#include "libs/table/row.h"

#define ROLE(...) ((struct table_role){.name = __VA_ARGS__})

#define UNKEYED ROLE(ROLE_UNKEYED)
#define USES ROLE(ROLE_USES)
#define NEW ROLE(ROLE_NEW)
#define END ROLE(ROLE_END)
#define SETS(key) ROLE(ROLE_SETS, .count = (key))
#define DEVICE ROLE(ROLE_DEVICE)
#define IN(n) ROLE(ROLE_IN, .count = (n))
#define OUT(n) ROLE(ROLE_OUT, .count = (n))
#define INOUT(n) ROLE(ROLE_INOUT, .count = (n))
#define SCALAR(bytes) ROLE(ROLE_SCALAR, .count = (bytes))
#define STRING ROLE(ROLE_STRING)
#define SCRATCH(n) ROLE(ROLE_SCRATCH, .count = (n))
#define ADDRESSES(n) ROLE(ROLE_ADDRESSES, .count = (n))
#define ADDRESSES_OR_SCALARS(n) ROLE(ROLE_ADDRESSES_OR_SCALARS, .count = (n))
#define OUT_ADDRESSES(n) ROLE(ROLE_OUT_ADDRESSES, .count = (n))
#define HANDLES(of, n) ROLE(ROLE_HANDLES, .kind = (of), .count = (n))
#define FILLS(of, n) ROLE(ROLE_FILLS, .kind = (of), .count = (n))
#define UNUSED ROLE(ROLE_UNUSED)
#define INVALID ROLE(ROLE_INVALID)
#define REFUSED ROLE(ROLE_REFUSED)
#define OPTIONAL(role) role_optional(role)
#define SEALED(role, bytes) role_sealed(role, bytes)

#define STREAM_OF(handle) ((handle)->stream_of_object)

static inline struct table_role role_optional(struct table_role role)
{
    role.is_optional = true;
    return role;
}

static inline struct table_role role_sealed(struct table_role role, uint16_t bytes)
{
    role.sealed = bytes;
    return role;
}

#endif
