/* Failing with a reason, which cudnnGetLastErrorString gives to the same thread. */
#ifndef KERF_LIBS_DNN_COMMON_STATUS_H
#define KERF_LIBS_DNN_COMMON_STATUS_H

#include "base/macros.h"
#include "libs/dnn/abi.h"

void status_explain(const char *format, ...) PRINTF_LIKE(1);
/* Gives the reason, and forgets it. */
void status_take(char *message, size_t size);

#define DNN_FAIL(status, ...) (status_explain(__VA_ARGS__), DNN_STATUS_##status)
#define DNN_BAD(...) DNN_FAIL(BAD_PARAM, __VA_ARGS__)
#define DNN_NULL() DNN_BAD("%s was given a null pointer", __func__)
#define DNN_NO_MEMORY()                                                                            \
    DNN_FAIL(INTERNAL_ERROR_HOST_ALLOCATION_FAILED, "the host has no memory left")

/* For outputs that the caller may leave out. */
#define DNN_GIVE(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

#endif
