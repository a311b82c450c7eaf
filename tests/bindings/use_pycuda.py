"""PyCUDA: a kernel from source, which it compiles to a cubin with nvcc."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray
from pycuda.compiler import SourceModule

module = SourceModule("__global__ void triple(float *values) { values[threadIdx.x] *= 3; }")
numbers = np.arange(100, dtype=np.float32)
on_device = gpuarray.to_gpu(numbers)
module.get_function("triple")(on_device, block=(len(numbers), 1, 1))
assert (on_device.get() == 3 * numbers).all()
print("right")
