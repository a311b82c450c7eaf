/*
 * A library's handles and descriptors, as the client knows them: not by their contents, which only
 * the library understands, but by the calls that made and set them. Call with the client locked.
 */
#ifndef KERF_REMOTE_CLIENT_LIBRARY_DESCRIPTORS_H
#define KERF_REMOTE_CLIENT_LIBRARY_DESCRIPTORS_H

#include "libs/table/row.h"
#include "remote/client/call.h"

#define DESCRIPTOR_SETTINGS_MAX 24

/* Hashes of some calls: apart from their device addresses and streams, and of those alone. */
struct digest {
    uint64_t shape, places;
};

/* The `data` of an object of KIND_DESCRIPTOR. */
struct descriptor {
    const struct table *table;
    uint8_t kind;
    struct table_notes notes;
    /* The row that gave it a stream, or NULL, and the handle that the stream had then. */
    const struct table_row *stream_setter;
    uint64_t stream;
    /* Of all that follows. */
    struct digest digest;
    /* The call that made it, and settings that there was no room for. */
    struct digest origin;
    /* The last call for each slot, the oldest first, since two slots may overlap. */
    size_t setting_count;
    struct descriptor_setting {
        uint64_t slot;
        struct digest digest;
    } settings[DESCRIPTOR_SETTINGS_MAX];
};

/* The object behind the program's handle, if `row` may take it as a `kind`. */
struct object *descriptors_find(const struct table_row *row, struct table_role role, unsigned kind,
                                uint64_t handle);
/* Adds what `call` has made, and stores the program's handle. NULL after a failure. */
struct descriptor *descriptors_add(struct call *call, const struct table_row *row, unsigned kind,
                                   struct digest origin, void *handle);
void descriptors_set(struct descriptor *descriptor, uint64_t slot, struct digest digest);

#endif
