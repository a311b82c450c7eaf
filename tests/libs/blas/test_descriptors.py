"""NVIDIA's cuBLASLt makes descriptors without a GPU, so ours are held against them."""

import ctypes

import pytest

from conditions import lacks
from harness import DEPS, SOFT, TOOLKIT

FLOATS, COMPUTE_FLOATS = 0, 68
SHAPE = FLOATS, ctypes.c_uint64(5), ctypes.c_uint64(3), ctypes.c_int64(8)
# What each kind is made from, and how many attributes we know.
KINDS = {
    "MatmulDesc": ((COMPUTE_FLOATS, FLOATS), 32),
    "MatrixLayout": (SHAPE, 9),
    "MatmulPreference": ((), 9),
    "MatrixTransformDesc": ((FLOATS,), 4),
}


def initial_values(path, kind):
    library, descriptor, values = ctypes.CDLL(path), ctypes.c_void_p(), {}
    assert not library[f"cublasLt{kind}Create"](ctypes.byref(descriptor), *KINDS[kind][0])
    get, size = library[f"cublasLt{kind}GetAttribute"], ctypes.c_size_t()
    for number in range(40):
        if not get(descriptor, number, None, ctypes.c_size_t(0), ctypes.byref(size)):
            value = ctypes.create_string_buffer(size.value)
            assert not get(descriptor, number, value, size, ctypes.byref(size))
            values[number] = value.raw
    return values


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("file", ["libcublasLt.so.12", "libcublasLt.so.13"])
def test_each_attribute_has_nvidias_size_and_initial_value(file, kind):
    """A worker sets only the attributes that the program has changed."""
    homes = TOOLKIT, DEPS / "cublas/nvidia/cu13", DEPS / "frameworks/torch"
    found = [path for home in homes for path in home.glob(f"lib*/{file}")]
    if not found:
        lacks(f"NVIDIA's {file}")
    ours, theirs = initial_values(SOFT / file, kind), initial_values(found[0], kind)
    assert len(ours) == KINDS[kind][1]
    assert ours == {number: theirs.get(number) for number in ours}
