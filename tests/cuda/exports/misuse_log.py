"""A log's callback does what the argument names, and the program prints what came of it."""

import ctypes
import os
import signal
import sys
import time

cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
TRAP = b".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry k() { trap; }"
case = sys.argv[1]


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
def hear(*_):
    if case == "call":
        print(cuda.cuCtxSynchronize(), cuda.cuLogsCurrent(ctypes.byref(ctypes.c_uint()), 0))
    elif case != "late":
        libc.exit(7)


context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuLogsRegisterCallback(hear, None, None) == 0
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
if case == "late":
    assert cuda.cuModuleLoadData(ctypes.byref(module), TRAP) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k") == 0
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0
    time.sleep(1)
elif case == "lost":
    os.kill(int(sys.argv[2]), signal.SIGTERM)
    time.sleep(60)
else:
    assert cuda.cuModuleLoadData(ctypes.byref(module), TRAP + b" nonsense") != 0
    assert cuda.cuCtxSynchronize() == 0
