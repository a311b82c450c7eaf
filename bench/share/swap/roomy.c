/* What the swap layer needs beyond the driver that does nothing. */
#include "support/null/null.h"

ANSWER(cuMemGetAllocationGranularity, 2 * MIB, size_t *out, const CUmemAllocationProp *properties,
       CUmemAllocationGranularity_flags option)
NOTHING(cuMemMap, CUdeviceptr address, size_t size, size_t offset,
        CUmemGenericAllocationHandle handle, unsigned long long flags)
NOTHING(cuMemUnmap, CUdeviceptr address, size_t size)
NOTHING(cuMemRelease, CUmemGenericAllocationHandle handle)
NOTHING(cuCtxRecordEvent, CUcontext context, CUevent event)
