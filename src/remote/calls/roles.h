/* What both ends of a library's call need to know of its arguments' roles. */
#ifndef KERF_REMOTE_CALLS_ROLES_H
#define KERF_REMOTE_CALLS_ROLES_H

#include "cuda/box.h"
#include "libs/table/row.h"
#include "remote/calls/codec.h"

/* What is carried of a host scalar whose size nobody tells. */
#define ROLE_SCALAR_SIZE 16

static inline bool role_is_result(struct table_role role)
{
    return role.name == ROLE_OUT || role.name == ROLE_INOUT || role.name == ROLE_OUT_ADDRESSES;
}

/* Whether an array's bytes go to the worker as they are. */
static inline bool role_sends_bytes(const struct table_row *row, struct table_role role)
{
    return role.name == ROLE_IN || role.name == ROLE_INOUT || role.name == ROLE_SCALAR ||
           (role.name == ROLE_OUT && (row->flags & ROW_ALWAYS));
}

/* The bytes behind a pointer. A negative count gives more than any limit. */
static inline uint64_t role_size(struct table_parameter parameter, struct table_role role)
{
    bool counts_elements = role.name == ROLE_IN || role.name == ROLE_OUT ||
                           role.name == ROLE_INOUT || role.name == ROLE_SCRATCH;
    uint64_t unit = counts_elements            ? parameter.size
                    : role.name == ROLE_SCALAR ? 1
                                               : sizeof(void *);
    return size_multiply(role.count, unit);
}

/* What a call with `role` replaces in the object that it changes. */
static inline uint64_t role_slot(const struct table_row *row, struct table_role role)
{
    return row->id + (role.name == ROLE_SETS ? (uint64_t)role.count : 0);
}

/* Whether an object of `table` and `kind` may stand where `row` wants the kind `wanted`. */
static inline bool role_accepts(const struct table_row *row, struct table_role role,
                                unsigned wanted, const struct table *table, unsigned kind)
{
    return memcmp(row->table->name, table->name, TABLE_NAME_SIZE) == 0 &&
           (kind == wanted || (kind == table->kinds[wanted].accepts && role.name != ROLE_END));
}

#endif
