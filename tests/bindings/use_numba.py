"""Numba: shared memory, a barrier and an atomic, in a kernel that has no options."""

import numpy as np
from numba import cuda, float64

THREADS = 64


@cuda.jit
def total(values, result):
    tile = cuda.shared.array(THREADS, float64)
    tile[cuda.threadIdx.x] = values[cuda.grid(1)]
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        for value in tile:
            cuda.atomic.add(result, 0, value)


numbers = np.arange(200 * THREADS, dtype=np.float64)
answer = cuda.to_device(np.zeros(1))
total[200, THREADS](cuda.to_device(numbers), answer)
assert answer.copy_to_host()[0] == numbers.sum()
print("right")
