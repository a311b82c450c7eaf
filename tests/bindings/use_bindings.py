"""cuda.bindings.driver: a captured graph over stream-ordered memory."""

import ctypes

from cuda.bindings import driver

PTX = b"""
.version 8.0
.target sm_80
.address_size 64
.visible .entry count(.param .u64 to) {
    .reg .b64 %p;
    ld.param.u64 %p, [to];
    red.global.add.u32 [%p], 1;
    ret;
}
"""


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, (function, status)
    return results[0] if results else None


call(driver.cuInit, 0)
call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0)))
count = call(driver.cuModuleGetFunction, call(driver.cuModuleLoadData, PTX), b"count")
stream = call(driver.cuStreamCreate, 0)
word = call(driver.cuMemAllocAsync, 4, stream)
call(driver.cuMemsetD32Async, word, 0, 1, stream)

call(driver.cuStreamBeginCapture, stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
arguments = ((int(word),), (ctypes.c_void_p,))
call(driver.cuLaunchKernel, count, 3, 1, 1, 50, 1, 1, 0, stream, arguments, 0)
graph = call(driver.cuGraphInstantiate, call(driver.cuStreamEndCapture, stream), 0)
call(driver.cuGraphLaunch, graph, stream)
call(driver.cuGraphLaunch, graph, stream)

result = ctypes.c_uint32()
call(driver.cuMemcpyDtoH, ctypes.addressof(result), word, 4)
assert result.value == 300, result
print("right")
