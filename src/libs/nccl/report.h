/* How a call of NCCL fails: with a message, which ncclGetLastError gives too. Any thread. */
#ifndef KERF_LIBS_NCCL_REPORT_H
#define KERF_LIBS_NCCL_REPORT_H

#include "base/macros.h"
#include "libs/nccl/abi.h"

void report_text(const char *format, ...) PRINTF_LIKE(1);
/* Any thread's latest. It lasts until the caller asks again. */
const char *report_last(void);

/* Says it, and has the value `result`. */
#define REPORT(result, ...) (report_text(__VA_ARGS__), result)

/* These pass success through in silence. `doing` is such as "cannot make an id". */
ncclResult_t report_errno(int status, const char *doing);
ncclResult_t report_cuda(CUresult status, const char *doing);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        ncclResult_t tried = (call);                                                               \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

/* For an argument. */
#define REQUIRE(condition, ...)                                                                    \
    TRY((condition) ? ncclSuccess : REPORT(ncclInvalidArgument, __VA_ARGS__))

#define OUT_OF_MEMORY REPORT(ncclSystemError, "out of host memory")

#endif
