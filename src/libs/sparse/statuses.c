/* The names of statuses, for both stand-ins. */
#include <libs/sparse/calls.h>

#include "base/macros.h"

static const char *text_of(int status, int column)
{
    static const char *const texts[][2] = {
        {"CUSPARSE_STATUS_SUCCESS", "success"},
        {"CUSPARSE_STATUS_NOT_INITIALIZED", "no device, or no library on the server"},
        {"CUSPARSE_STATUS_ALLOC_FAILED", "out of memory"},
        {"CUSPARSE_STATUS_INVALID_VALUE", "an argument is wrong"},
        {"CUSPARSE_STATUS_ARCH_MISMATCH", "the device lacks a feature"},
        {"CUSPARSE_STATUS_MAPPING_ERROR", "memory could not be mapped"},
        {"CUSPARSE_STATUS_EXECUTION_FAILED", "a launch failed"},
        {"CUSPARSE_STATUS_INTERNAL_ERROR", "an internal failure"},
        {"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", "the matrix must be a general one"},
        {"CUSPARSE_STATUS_ZERO_PIVOT", "a pivot is zero"},
        {"CUSPARSE_STATUS_NOT_SUPPORTED", "not supported"},
        {"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", "a workspace or the index type is too small"},
    };
    return (unsigned)status < ARRAY_SIZE(texts) ? texts[status][column] : "unknown status";
}

const char *cusparseGetErrorName(int status)
{
    return text_of(status, 0);
}

const char *cusparseGetErrorString(int status)
{
    return text_of(status, 1);
}
