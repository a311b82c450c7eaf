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

/* Where programs are known to compare the text. */
static const char *const phrases[] = {
    [CUDA_SUCCESS] = "no error",
    [CUDA_ERROR_INVALID_VALUE] = "invalid argument",
    [CUDA_ERROR_INVALID_DEVICE] = "invalid device ordinal",
};

static const char *words_of(const struct error *error)
{
    return error->code < ARRAY_SIZE(phrases) && phrases[error->code] ? phrases[error->code]
                                                                     : error->words;
}

static CUresult describe(CUresult code, bool in_words, const char **text)
{
    if (!text)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
        if (errors[i].code == code) {
            *text = in_words ? words_of(&errors[i]) : errors[i].name;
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
