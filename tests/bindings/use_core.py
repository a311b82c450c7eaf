"""cuda.core: cubins from NVRTC and from nvJitLink, which keep their PTX only with kerf's help."""

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    Program,
    ProgramOptions,
    launch,
)

KERNEL = """
__device__ int square(int value);
extern "C" __global__ void squares(int *out) { out[threadIdx.x] = square(threadIdx.x); }
"""
FUNCTION = "__device__ int square(int value) { return value * value; }"
COUNT = 100

device = Device()
device.set_current()
stream = device.create_stream()
arch = f"sm_{device.arch}"


def build(source, kind, **options):
    return Program(source, "c++", ProgramOptions(arch=arch, **options)).compile(kind)


whole = build(KERNEL + FUNCTION, "cubin")
parts = [build(source, "ptx", relocatable_device_code=True) for source in (KERNEL, FUNCTION)]
linked = Linker(*parts, options=LinkerOptions(arch=arch)).link("cubin")

for code in (whole, linked):
    on_device = device.allocate(4 * COUNT, stream=stream)
    on_host = LegacyPinnedMemoryResource().allocate(4 * COUNT)
    launch(stream, LaunchConfig(grid=1, block=COUNT), code.get_kernel("squares"), on_device)
    on_device.copy_to(on_host, stream=stream)
    stream.sync()
    assert (np.from_dlpack(on_host).view(np.int32) == np.arange(COUNT) ** 2).all()
print("right")
