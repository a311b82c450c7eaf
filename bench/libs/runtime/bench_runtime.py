"""What our CUDA runtime adds to a call, and how long a library of many modules takes to start."""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from report import BUILD, table

MODULES = 400


def over(driver: str) -> dict[str, str]:
    return os.environ | {"LD_LIBRARY_PATH": str(BUILD / driver)}


def calls() -> None:
    program = BUILD / "benchbin/runtime_calls"
    text = subprocess.check_output(program, env=over("testlib/null"), text=True)
    times = [line.split("\t") for line in text.splitlines()]
    table(
        "Our runtime over a driver that does nothing",
        ["call", "runtime, ns", "driver alone, ns", "ratio"],
        [
            (name, f"{float(ours):.1f}", f"{float(bare):.1f}", f"{float(ours) / float(bare):.1f}")
            for name, ours, bare in times
        ],
    )


def children_busy() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start_ms(folder: Path, modules: int, used: int) -> tuple[float, float]:
    """The best of three runs: time on the clock, and time on the processors."""
    library = folder / f"{modules}.so"
    if not library.exists():
        objects = [BUILD / "images/runtime_module.o"] * modules
        subprocess.run(["cc", "-shared", "-o", library, *objects, "-lstdc++"], check=True)
    command = [str(BUILD / "benchbin/runtime_modules"), str(library), str(used)]
    times = []
    for _ in range(3):
        start, busy = time.perf_counter(), children_busy()
        subprocess.run(command, env=over("lib/kerf/soft"), check=True)
        times.append(((time.perf_counter() - start) * 1000, (children_busy() - busy) * 1000))
    return min(times)


def modules() -> None:
    cases = [(1, 1), (MODULES, 1), (MODULES, MODULES)]
    with tempfile.TemporaryDirectory() as folder:
        times = {case: start_ms(Path(folder), *case) for case in cases}
    table(
        "From start to exit on the software device, with 32 kernels to a module",
        ["modules", "modules used", "ms", "processor ms", "ratio"],
        [
            (*case, f"{ms:.0f}", f"{busy:.0f}", f"{busy / times[cases[0]][1]:.1f}")
            for case, (ms, busy) in times.items()
        ],
    )


if __name__ == "__main__":
    calls()
    modules()
