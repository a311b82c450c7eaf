"""A client that ill-treats the pages that it shares with its worker. It says what it has done."""

import ctypes
import mmap
import os
import random
from pathlib import Path

SIZE = 1 << 20
cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context, pinned, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(SIZE)

assert cuda.cuInit(0) == 0 == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
assert cuda.cuCtxSetCurrent(context) == 0 == cuda.cuMemAllocHost_v2(ctypes.byref(pinned), size)
assert cuda.cuMemsetD8_v2(pinned, 7, size) == 0 and ctypes.string_at(pinned, 1) == b"\7"
links = (link for link in Path("/proc/self/fd").iterdir() if link.is_symlink())
file = next(int(link.name) for link in links if "kerf-rings" in os.readlink(link))

try:
    os.ftruncate(file, 0)
except PermissionError:
    print("not shrunk", flush=True)

assert libc.munmap(pinned, size) == 0
assert cuda.cuMemsetD8_v2(pinned, 8, size) == 0
print("unmapped", flush=True)

with mmap.mmap(file, 4 * SIZE) as rings:
    rings.write(random.Random(1).randbytes(4 * SIZE))
print("scribbled", flush=True)
os._exit(0)
