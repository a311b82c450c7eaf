/*
 * The handles and descriptors that a program holds, in libs/table/handles.h. Contents are copied in
 * and out under its lock, since kernels use them too. Any thread.
 */
#ifndef KERF_LIBS_SPARSE_OBJECTS_H
#define KERF_LIBS_SPARSE_OBJECTS_H

#include "libs/sparse/task.h"

enum object_kind {
    OBJECT_HANDLE,
    OBJECT_SETTINGS, /* cusparseMatDescr_t */
    OBJECT_SPARSE_VECTOR,
    OBJECT_DENSE_VECTOR,
    OBJECT_SPARSE_MATRIX,
    OBJECT_DENSE_MATRIX,
    OBJECT_SPGEMM,
    OBJECT_SPSV,
    OBJECT_SPSM,
    OBJECT_INFO
};

/* Each kind uses one member. A new one is all zero. */
struct object {
    struct matrix matrix;
    struct object_handle {
        CUstream stream;
        bool has_device_scalars;
    } handle;
    /* Of a product or a solve that takes several calls. */
    struct object_stages {
        struct matrix kept; /* in the program's buffer, once it has a batch */
        struct task_report report;
        bool is_counted;
    } stages;
    struct object_info {
        bool has_pivot, boosts_pivots;
        int pivot;
        struct task_scalar tolerance, boost;
    } info;
};

/* NULL where there is no memory. */
void *object_create(enum object_kind kind, const struct object *contents);

/* Each returns false if there is no such object. */
bool object_get(const void *name, enum object_kind kind, struct object *contents);
bool object_set(const void *name, enum object_kind kind, const struct object *contents);

/* For kernels, which leave the rest of the info to the program. Below 0 there is no pivot. */
void object_set_pivot(const void *name, int64_t pivot);

#endif
