"""Loads bad PTX as often as its argument says, and prints what the driver's log has of that."""

import ctypes
import json
import sys

cuda = ctypes.CDLL("libcuda.so.1")
heard = []


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
def hear(_data, _level, message, length):
    heard.append(ctypes.string_at(message, length).decode())


callback, context, module = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuLogsRegisterCallback(hear, None, ctypes.byref(callback)) == 0
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
for line in range(int(sys.argv[1])):
    text = b".version 7.0\n.target sm_50\n.address_size 64\n" + b"\n" * line + b"nonsense"
    assert cuda.cuModuleLoadData(ctypes.byref(module), text) != 0
dump, size = ctypes.create_string_buffer(25600), ctypes.c_size_t(25600)
assert cuda.cuLogsDumpToMemory(None, dump, ctypes.byref(size), 0) == 0
print(json.dumps([heard, dump.value.decode()]))
