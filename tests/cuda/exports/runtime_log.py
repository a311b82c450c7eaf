"""Prints what the runtime gives of the driver's log, in a callback and after a failed start."""

import ctypes

runtime = ctypes.CDLL("libcudart.so.13")


def show():
    dump, size = ctypes.create_string_buffer(25600), ctypes.c_size_t(25600)
    assert runtime.cudaLogsDumpToMemory(None, dump, ctypes.byref(size), 0) == 0
    print(dump.value.decode(), end="")


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
def hear(*_):
    show()


assert runtime.cudaLogsRegisterCallback(hear, None, None) == 0
assert runtime.cudaGetDeviceCount(ctypes.byref(ctypes.c_int())) != 0
show()
