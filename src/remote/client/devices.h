/* The devices of all servers, as one list. */
#ifndef KERF_REMOTE_CLIENT_DEVICES_H
#define KERF_REMOTE_CLIENT_DEVICES_H

#include "remote/client/client.h"

struct device_attributes {
    int values[CU_DEVICE_ATTRIBUTE_MAX];
    CUresult results[CU_DEVICE_ATTRIBUTE_MAX];
};

/* Applies CUDA_VISIBLE_DEVICES to the list. For cuInit. */
CUresult devices_keep_visible(void);
/* Fetches all attributes of a device, the first time. Call unlocked. */
CUresult devices_fetch_attributes(CUdevice device);

#endif
