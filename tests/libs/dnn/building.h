/* Building graphs of the backend API as cudnn-frontend does, for tests and for the fuzzer. */
#ifndef KERF_TESTS_LIBS_DNN_BUILDING_H
#define KERF_TESTS_LIBS_DNN_BUILDING_H

#include <libs/dnn/calls.h>

#include "libs/dnn/backend_abi.h"

/* The first failure. */
extern int building_status;

struct setting {
    int name, type;
    int64_t count; /* 0 ends the list */
    const void *values;
};

/* A final descriptor, which lasts until `building_end`. */
void *building_make(int kind, const struct setting *settings);
/* Returns the status, and starts afresh. */
int building_end(void);

#define MAKE(kind, ...)                                                                            \
    building_make(DNN_BACKEND_##kind##_DESCRIPTOR, (struct setting[]){__VA_ARGS__, {0}})
#define LIST(name, type, count, values)                                                            \
    {                                                                                              \
        DNN_ATTR_##name, DNN_TYPE_##type, count, values                                            \
    }
#define ENUM(name, type, value) LIST(name, type, 1, &(int){value})
#define NUMBER(name, value) LIST(name, INT64, 1, &(int64_t){value})
#define CHILD(name, descriptor) LIST(name, BACKEND_DESCRIPTOR, 1, (void *[]){descriptor})

/* Of doubles, in 4 dimensions. `flag` is 0, or the attribute that says virtual or by value. */
void *building_tensor(int64_t id, const int64_t *dims, int flag);
/* `direction` counts from the forward operation's kind. Stride 1, and no padding. */
void *building_convolution(int direction, void *x, void *w, void *y);
void *building_convolution_by(void *settings, int direction, void *x, void *w, void *y);
void *building_pointwise(int mode, void *x, void *b, void *y);
/* NULL where no engine is offered. */
void *building_plan(void *handle, int count, void **operations, int64_t *workspace);
/* The ids count from 1. */
void *building_pack(int count, void **pointers, void *workspace);

#endif
