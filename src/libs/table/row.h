/*
 * A library's table as data, which the generator writes and both ends of a request follow. All of
 * it is constant, and its functions have no effect beyond their arguments.
 */
#ifndef KERF_LIBS_TABLE_ROW_H
#define KERF_LIBS_TABLE_ROW_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TABLE_NAME_SIZE = 12,
    TABLE_NOTES_MAX = 8,
    TABLE_PARAMETERS_MAX = 40,
    TABLE_MAJORS_MAX = 4,
    /* The most bytes in an argument that is passed by value. */
    TABLE_VALUE_MAX = 128,
};

/* These numbers are on the wire. */
enum table_role_name {
    ROLE_VALUE,
    ROLE_UNKEYED,
    ROLE_STREAM,
    ROLE_EVENT,
    ROLE_USES,
    ROLE_NEW,
    ROLE_END,
    ROLE_SETS,
    ROLE_DEVICE,
    ROLE_IN,
    ROLE_OUT,
    ROLE_INOUT,
    ROLE_SCALAR,
    ROLE_STRING,
    ROLE_SCRATCH,
    ROLE_ADDRESSES,
    ROLE_ADDRESSES_OR_SCALARS,
    ROLE_OUT_ADDRESSES,
    ROLE_HANDLES,
    ROLE_FILLS,
    ROLE_UNUSED,
    ROLE_INVALID,
    ROLE_REFUSED,
    ROLE_COUNT,
};

struct table_role {
    uint8_t name;
    bool is_optional;
    /* Of the handles in an array. */
    uint8_t kind;
    uint16_t sealed;
    /* For ROLE_SETS, the key. */
    int64_t count;
};

enum table_form {
    FORM_VALUE,
    FORM_STREAM,
    FORM_EVENT,
    FORM_HANDLE,
    /* Where a new handle goes. */
    FORM_NEW,
    FORM_POINTER,
};

struct table_parameter {
    uint8_t form;
    /* Of a handle. */
    uint8_t kind;
    /* Of a value, of a handle, or of what a pointer points to. */
    uint16_t size;
};

/* What both ends keep with an object, and a row's expressions see in the place of its handle. */
struct table_notes {
    CUstream stream;
    int64_t values[TABLE_NOTES_MAX];
};

enum table_mode {
    /* Asks until an equal call has succeeded, and always where there are results. */
    MODE_PROVEN,
    MODE_QUEUE,
    MODE_CACHED,
    MODE_ASK,
};

enum table_result {
    RESULT_STATUS,
    RESULT_NUMBER,
    RESULT_TEXT,
};

enum table_flag {
    ROW_OPERATION = 1 << 0,
    ROW_WAITS = 1 << 1,
    ROW_ALWAYS = 1 << 2,
    /* `effect` is the whole call. */
    ROW_HERE = 1 << 3,
    /* The worker's function is written by hand, and the library need not have the name. */
    ROW_BY_HAND = 1 << 4,
};

/*
 * `arguments` points to each argument. `views` is the same, but for a handle, old or new, it points
 * to a pointer to the notes.
 */
struct table_row {
    const char *name;
    uint64_t id;
    const struct table *table;
    uint8_t library, result, count, flags;
    const struct table_parameter *parameters;
    /* The order of the arguments on the wire, in which each comes after those that its role uses.
     */
    const uint8_t *order;
    struct table_role (*role)(unsigned index, void *const *views);
    /* This and the next may be NULL. */
    enum table_mode (*mode)(void *const *views);
    void (*effect)(void *const *views);
    uint64_t (*invoke)(void (*function)(void), void *const *arguments);
};

struct table_library {
    const char *name;
    /* Ended by 0. */
    uint8_t majors[TABLE_MAJORS_MAX + 1];
};

struct table_kind {
    int stale;
    /* Another kind that may stand for this one, or this one again. */
    uint8_t accepts;
    uint8_t size;
};

struct table {
    char name[TABLE_NAME_SIZE];
    int unsupported, invalid, memory, absent, failed;
    const struct table_library *libraries;
    size_t library_count;
    const struct table_kind *kinds;
};

#endif
