"""Prints each attribute that says yes, with those of its trials that are not supported."""

import ctypes
import json
import struct
import sys

NOT_SUPPORTED = 801
PINNED, MANAGED = 1, 2
DEVICE, HOST, NUMA = 1, 2, 3

cuda = ctypes.CDLL("libcuda.so.1")
out = ctypes.c_uint64()


def properties(kind, location):
    return struct.pack("iiii", kind, 0, location, 0) + bytes(128)


def pool(kind, location):
    return cuda.cuMemPoolCreate(ctypes.byref(out), properties(kind, location))


def physical(location):
    size, flags = ctypes.c_size_t(2 << 20), ctypes.c_uint64()
    return cuda.cuMemCreate(ctypes.byref(out), size, properties(PINNED, location), flags)


def registered_in_place():
    memory = ctypes.create_string_buffer(64)
    cuda.cuMemHostRegister_v2(memory, ctypes.c_size_t(64), 2)
    cuda.cuMemHostGetDevicePointer_v2(ctypes.byref(out), memory, 0)
    cuda.cuMemHostUnregister(memory)
    return 0 if out.value == ctypes.addressof(memory) else NOT_SUPPORTED


OWN = {
    "managed_pool": lambda: pool(MANAGED, DEVICE),
    "host_pool": lambda: pool(PINNED, HOST),
    "numa_pool": lambda: pool(PINNED, NUMA),
    "host_physical": lambda: physical(HOST),
    "numa_physical": lambda: physical(NUMA),
    "registered_in_place": registered_in_place,
    "nowhere": lambda: NOT_SUPPORTED,
}


def attempt(trial):
    """A call that is served finds fault with null arguments; any other is not supported."""
    return OWN[trial]() if trial in OWN else cuda[trial](*[None] * 16)


assert cuda.cuInit(0) == 0 == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(out), 0)
assert cuda.cuCtxSetCurrent(out) == 0
refused = {}
for name, number, trials in json.loads(sys.argv[1]):
    value = ctypes.c_int()
    assert cuda.cuDeviceGetAttribute(ctypes.byref(value), number, 0) == 0
    if value.value:
        refused[name] = [trial for trial in trials if attempt(trial) == NOT_SUPPORTED]
print(json.dumps(refused))
