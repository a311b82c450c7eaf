/* The calls that put statuses into words. */
#include <libs/dnn/calls.h>

#include "libs/dnn/common/status.h"

void cudnnGetLastErrorString(char *message, size_t size)
{
    status_take(message, size);
}

/* A server's cuDNN may have more statuses. Those get the name of their category. */
const char *cudnnGetErrorString(int status)
{
    static const struct {
        int status;
        const char *name;
    } names[] = {
#define ROW(name, number) {number, "CUDNN_STATUS_" #name},
        DNN_STATUSES(ROW)
#undef ROW
    };
    const char *name = "CUDNN_UNKNOWN_STATUS";
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i].status == status ||
            (status >= 1000 && names[i].status == status / 1000 * 1000))
            name = names[i].name;
    return name;
}
