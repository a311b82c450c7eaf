/* One call of one of NVIDIA's libraries on its way to a server, as its row describes it. */
#ifndef KERF_REMOTE_CLIENT_LIBRARY_REQUEST_H
#define KERF_REMOTE_CLIENT_LIBRARY_REQUEST_H

#include "remote/client/library/descriptors.h"

/* Words on their way into a hash, which most calls never need. */
struct gathering {
    uint64_t hash;
    size_t count;
    uint64_t words[48];
};

struct library_request {
    const struct table_row *row;
    void *const *arguments;
    /* The library's status, where the client itself has refused the call. */
    int refusal;
    bool has_results, has_doubt, names_object, returns_addresses;
    /* How many objects it changes, and the digests of them all. */
    size_t changed_count;
    struct digest changed;
    /* The stream that it names, as the program gave it and as a handle. */
    bool has_stream;
    CUstream given_stream;
    uint64_t stream;
    /* Set where a handle has another thread's default stream, and must first get this one's. */
    const struct table_row *stream_setter;
    void *stream_owner;

    struct gathering shape, places;
    /* For a handle that is new, or null. */
    struct table_notes blank_notes;
    /* These by the index of the parameter. The role of a null pointer is ROLE_UNUSED. */
    struct table_role roles[TABLE_PARAMETERS_MAX];
    uint64_t ids[TABLE_PARAMETERS_MAX];
    struct table_notes *notes[TABLE_PARAMETERS_MAX];
    void *views[TABLE_PARAMETERS_MAX];
    struct call call;
};

/* The driver extension's call_library. */
uint64_t library_request_call(const struct table_row *row, unsigned major, void *const *arguments);

/* The rest with the client locked. */
void library_request_encode(struct library_request *request);
/* Of the call, without the objects that it changes. */
struct digest library_request_digest(const struct library_request *request);
/* Writes the host results, and returns the call's own. */
uint64_t library_request_decode(struct library_request *request, struct codec *answer);

#endif
