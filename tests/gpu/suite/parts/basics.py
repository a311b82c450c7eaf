"""One short program through each layer, and cuBLAS. If these fail, the other parts will too."""

import re
from pathlib import Path

from suite.host import CUBLAS, CUDART
from suite.rig import Rig
from suite.rows import MODES, expect, row

ROUTINES = "testbin/blas_routines"
STATIC = "NVIDIA's static runtime works only on NVIDIA's driver"


@row("vector_add/{mode}", mode=(*MODES, "tls"))
def adds(rig: Rig, mode: str) -> str:
    program = rig.run(*rig.under(mode), rig.build / "examples/vector_add")
    return f"on {program.says('pairs on (.*): 0 wrong')[1]}"


def limits_example(rig: Rig, runtime: str) -> Path:
    if runtime == "static":
        rig.needs_gpu(STATIC)
    return rig.build / "examples" / runtime.removeprefix("shared") / "limits"


@row("quota/{runtime}", runtime=("shared", "static"))
def quota(rig: Rig, runtime: str) -> None:
    program = rig.run(*rig.limited("--memory", "128M"), limits_example(rig, runtime))
    program.says("64 MiB: allowed\n.*100 MiB: denied\n.*\n.*100 MiB: allowed")


@row("rate/{runtime}", runtime=("shared", "static"))
def rate(rig: Rig, runtime: str) -> None:
    limits = rig.limited("--rate", 2, "--burst", 3, "--on-limit", "deny")
    rig.run(*limits, limits_example(rig, runtime)).says("launches: 3 allowed, 7 denied")


@row("quota/server")
def quota_of_a_key(rig: Rig) -> None:
    client = rig.client(rig.serve(), "alice", "--memory", "128M", "--count-overhead=off")
    rig.run(*client, limits_example(rig, "shared")).says("64 MiB: allowed\n.*100 MiB: denied")


@row("client-library")
def client_library(rig: Rig) -> None:
    rig.run(rig.build / "examples/client_square", rig.serve().unix).says("^1 4 9 16 25 36 49 64$")


def routines(rig: Rig) -> Path:
    rig.needs((rig.build / ROUTINES).exists(), f"{ROUTINES}, which takes cuBLAS's headers to build")
    rig.needs_cublas()
    return rig.build / ROUTINES


@row("nvidia-libraries")
def native_programs_get_nvidias_libraries(rig: Rig) -> str:
    """Otherwise the rows below would test our libraries twice. This takes no GPU."""
    rig.device = "native"
    trace = "env", "LD_TRACE_LOADED_OBJECTS=1", routines(rig)
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", rig.run(*rig.limited(), *trace).stdout))
    for name in CUDART, *CUBLAS:
        expect(name in found, f"the loader finds no {name}")
        path = Path(found[name]).resolve()
        # Any build of ours is small, and has the start of our messages.
        ours = path.stat().st_size < 16 << 20 and b"kerf: " in path.read_bytes()
        expect(not ours, f"{path} is ours, and stands in front of NVIDIA's")
    return f"cuBLAS from {Path(found[CUBLAS[0]]).resolve().parent}"


@row("cublas/nvidia/{mode}", 60, mode=("bare", "limited", "checked"))
def nvidias_cublas(rig: Rig, mode: str) -> None:
    rig.needs_gpu("NVIDIA's cuBLAS works only on NVIDIA's driver")
    rig.run(*rig.under(mode), routines(rig))


@row("cublas/requests", 60)
def requested_cublas(rig: Rig) -> None:
    """The worker makes the program's calls on the cuBLAS that it finds: on a GPU, NVIDIA's."""
    program = routines(rig)
    rig.run(*rig.under("server"), program)


@row("cublas/ours/{mode}", mode=("bare", "server"))
def our_cublas(rig: Rig, mode: str) -> None:
    """Ours computes only on the software device, so this uses that even beside a GPU."""
    rig.device = "soft"
    program = routines(rig)
    rig.run(*rig.under(mode), program, "all")
