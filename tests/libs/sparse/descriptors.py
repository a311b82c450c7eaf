"""Prints what a cuSPARSE library says to descriptors that each have one argument changed."""

import ctypes
import sys

LIBRARY = ctypes.CDLL(sys.argv[1])
AT = 4096
OTHERS = [-1, 0, 1, 2, 3, 4, 6, 14, 100, AT + 2, 2**31]
CSR = (4, 6, 5, AT, 2 * AT, 3 * AT, 2, 2, 0, 0)
# The arguments of each kind, and the number of its getter's results. NVIDIA's checks the ELL
# formats less than ours must.
KINDS = {
    "DnVec": ((4, AT, 0), 3),
    "DnMat": ((4, 6, 6, AT, 0, 1), 6),
    "SpVec": ((4, 3, AT, 2 * AT, 2, 0, 0), 7),
    "Coo": ((4, 6, 5, AT, 2 * AT, 3 * AT, 2, 0, 0), 9),
    "Csr": (CSR, 10),
    "Csc": (CSR, 10),
    "Bsr": ((4, 6, 5, 2, 2, *CSR[3:], 1), 0),
}
BATCHES = {"DnMat": (2, 36), "Coo": (2, 5), "Csr": (2, 5, 5), "Bsr": (2, 5, 5, 20)}


def call(name, descriptor, *arguments):
    return getattr(LIBRARY, f"cusparse{name}")(descriptor, *map(ctypes.c_int64, arguments))


def ask(name, descriptor, count):
    results = [ctypes.c_int64() for _ in range(count)]
    return call(name, descriptor, *map(ctypes.addressof, results)), [r.value for r in results]


def changes(arguments):
    for at in range(len(arguments)):
        yield from ((*arguments[:at], other, *arguments[at + 1 :]) for other in OTHERS)


for kind, (good, results) in KINDS.items():
    for arguments in *changes(good), good:
        made = ctypes.c_void_p()
        said = [call(f"Create{kind}", ctypes.byref(made), *arguments)]
        if said == [0] and results:
            said.append(ask(f"{kind}Get", made, results))
        if said[0] == 0 and not kind.startswith(("Dn", "Sp")):
            said += ask("SpMatGetSize", made, 3), ask("SpMatGetFormat", made, 1)
        print(kind, arguments, said)
    for arguments in changes(BATCHES.get(kind, ())):
        print(kind, "batch", arguments, call(f"{kind}SetStridedBatch", made, *arguments))
