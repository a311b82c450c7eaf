"""Descriptors need no GPU, so the software device's are held against NVIDIA's own."""

import sys

from conditions import lacks
from harness import DEPS, KERF, TOOLKIT, run

DESCRIBE = """
from ctypes import *
dnn = CDLL("libcudnn.so.9")
def ints(*values, kind=c_int):
    return (kind * len(values))(*values)
def tensor():
    made = c_void_p()
    assert not dnn.cudnnCreateTensorDescriptor(byref(made))
    return made
def show(status, of):
    head, dims, strides, size = ints(7, 7), ints(*[7] * 6), ints(*[7] * 6), c_size_t(7)
    assert not dnn.cudnnGetTensorNdDescriptor(of, 6, head, byref(head, 4), dims, strides)
    print(status, dnn.cudnnGetTensorSizeInBytes(of, byref(size)), size, *head, *dims, *strides)

show(0, tensor())
for dims, strides in ((2, 3, 4), (20, 5, 1)), ((2, 3, 4, 1), (12, 4, 1, 0)):
    x = tensor()
    show(dnn.cudnnSetTensorNdDescriptor(x, 0, len(dims), ints(*dims), ints(*strides)), x)
print(dnn.cudnnSetTensorNdDescriptor(x, 0, 4, ints(2, 3, 4, 5), ints(0, 20, 5, 1)))
for kind in 0, 1, 2, 9:
    for rank in 3, 4, 5:
        for choice in 0, 1:
            x, derived = tensor(), tensor()
            show(dnn.cudnnSetTensorNdDescriptorEx(x, choice, kind, rank, ints(2, 3, 4, 5, 6)), x)
            show(dnn.cudnnDeriveBNTensorDescriptor(derived, x, choice), derived)

node = c_void_p()
assert not dnn.cudnnBackendCreateDescriptor(17, byref(node))
assert not dnn.cudnnBackendSetAttribute(node, 901, 1, c_int64(1), ints(0))
for name, *values in (902, 2, 3, 4), (903, 12, 4, 1), (906, 1), (900, 16):
    dnn.cudnnBackendSetAttribute(node, name, 3, c_int64(len(values)), ints(*values, kind=c_int64))
print(dnn.cudnnBackendFinalize(node), dnn.cudnnBackendFinalize(node))
questions = (902, 3, 2), (902, 3, 4), (904, 3, 1), (905, 3, 1), (907, 2, 1), (908, 2, 1)
for name, kind, room in questions:
    count, values = c_int64(), ints(7, 7, 7, 7, kind=c_int64)
    status = dnn.cudnnBackendGetAttribute(node, name, kind, c_int64(room), byref(count), values)
    print(status, count, *values)
"""


def test_descriptors_say_what_nvidias_do():
    found = [*TOOLKIT.glob("lib*/libcudnn.so.9"), *DEPS.glob("frameworks/torch/lib/libcudnn.so.9")]
    if not found:
        lacks("NVIDIA's cuDNN")
    program = sys.executable, "-c", DESCRIBE
    theirs = run(*program, env={"LD_LIBRARY_PATH": found[0].parent.resolve()}).stdout
    assert run(KERF, "run", "--device", "soft", "--", *program).stdout == theirs
