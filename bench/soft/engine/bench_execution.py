"""The software device's engine against vectorised C and against PoCL, kernel by kernel."""

import os
import subprocess
from pathlib import Path
from statistics import geometric_mean

from report import BUILD, table

HERE = Path(__file__).parent
ENGINE = BUILD / "benchbin/bench_exec_engine"
OPENCL = BUILD / "benchbin/bench_exec_opencl"
NOT_INSTALLED = 77
# A neighbour on the same core can slow a shared machine for seconds on end.
PASSES = 4

# A kernel's name to the nanoseconds of its C version and of the contender.
Times = dict[str, tuple[int, int]]


def measure_once(program: Path, threads: int, source: str) -> Times | None:
    if not program.exists():
        return None
    result = subprocess.run(
        [program, str(threads)], input=source, stdout=subprocess.PIPE, text=True, check=False
    )
    if result.returncode == NOT_INSTALLED:
        return None
    result.check_returncode()
    rows = map(str.split, result.stdout.splitlines())
    return {name: (int(native), int(contender)) for name, native, contender in rows}


def measure(program: Path, threads: int, source: str) -> Times | None:
    passes = [times for _ in range(PASSES) if (times := measure_once(program, threads, source))]
    if not passes:
        return None
    return {
        name: (min(times[name][0] for times in passes), min(times[name][1] for times in passes))
        for name in passes[0]
    }


def main() -> None:
    ptx = (BUILD / "images/bench_exec.ptx").read_text()
    opencl = (HERE / "sizes.h").read_text() + (HERE / "kernels.cu").read_text()
    cores = len(os.sched_getaffinity(0))
    attempts = {
        "engine, 1 core": measure(ENGINE, 1, ptx),
        f"engine, all {cores}": measure(ENGINE, cores, ptx),
        "PoCL, 1 core": measure(OPENCL, 1, opencl),
    }
    runs = {title: times for title, times in attempts.items() if times}
    native = {
        name: min(times[name][0] for times in runs.values()) for name in runs["engine, 1 core"]
    }
    ratios = [{name: times[name][1] / native[name] for name in native} for times in runs.values()]
    rows = [
        [name, f"{native[name] / 1e6:.2f}", *(f"{ratio[name]:.1f}" for ratio in ratios)]
        for name in native
    ]
    rows.append(["geometric mean", "", *(f"{geometric_mean(r.values()):.1f}" for r in ratios)])
    table(
        "Kernels, as multiples of the time of one core's vectorised C (target for 1 core: 8)",
        ["kernel", "C, ms", *runs],
        rows,
    )
    if not attempts["PoCL, 1 core"]:
        print("\nPoCL is left out: install pocl-opencl-icd.")


if __name__ == "__main__":
    main()
