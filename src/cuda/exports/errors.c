/* The names of error codes, and their names as words. */
#include "base/macros.h"
#include "cuda/error_lists.h"
#include "cuda/exports/driver.h"

static const struct error {
    CUresult code;
    const char *name, *words;
} errors[] = {
#define ROW(code, words) {code, #code, words},
    DRIVER_ERRORS(ROW)
#undef ROW
};

static CUresult describe(CUresult code, bool in_words, const char **text)
{
    if (!text)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
        if (errors[i].code == code) {
            *text = in_words ? errors[i].words : errors[i].name;
            return CUDA_SUCCESS;
        }
    }
    *text = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return describe(error, false, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return describe(error, true, pStr);
}
