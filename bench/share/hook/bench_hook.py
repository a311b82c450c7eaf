"""What the hook adds to calls, memory and start-up, over a driver that does nothing."""

import subprocess
from dataclasses import dataclass, field

from report import BUILD, table

HOOK = str(BUILD / "lib/libcuda_hook.so")
RUNTIME = str(BUILD / "lib/kerf/runtime/libcudart.so.13")
CALLS = str(BUILD / "benchbin/bench_hook_calls")
RUNTIME_LAUNCH = str(BUILD / "benchbin/bench_hook_runtime_launch")
QUOTA = {"KERF_MEMORY": "64G", "KERF_LOG": "denials"}
UNREACHED_RATE = {"KERF_RATE": "1000000000"}
UNREACHED_SHARE = {"KERF_COMPUTE": "99"}
ROUNDS = 15


@dataclass
class Case:
    title: str
    command: list[str]
    target: str
    settings: dict[str, str] = field(default_factory=dict)
    preload: str = ""


CASES = [
    Case("launch, ns", [CALLS, "launch", "1"], "10"),
    Case("launch through the runtime, ns", [RUNTIME_LAUNCH], "10", preload=RUNTIME),
    Case("launch under a rate, ns", [CALLS, "launch", "1"], "10 + a clock read", UNREACHED_RATE),
    Case("launch under a compute limit, ns", [CALLS, "launch", "1"], "50", UNREACHED_SHARE),
    Case("a clock read, ns", [CALLS, "clock", "1"], ""),
    Case("allocate and free, 10 live, ns", [CALLS, "newest", "10"], "150"),
    Case("allocate and free, 100,000 live, ns", [CALLS, "newest", "100000"], "150"),
    Case("the same, freeing the oldest, ns", [CALLS, "oldest", "100000"], "150"),
    Case("a copy within the device, ns", [CALLS, "copy", "1"], ""),
    Case("a call that is not wrapped, ns", [CALLS, "unwrapped", "1"], "0"),
    Case("bytes a record, 1,000,000 live", [CALLS, "bytes", "1000000"], "128"),
]


def figure(command: list[str], variables: dict[str, str]) -> float:
    environment = {"LD_LIBRARY_PATH": str(BUILD / "testlib/null")} | variables
    return float(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )


def row(title: str, target: str, rounds: list[tuple[float, float]]) -> list[str]:
    bare, hooked = map(min, zip(*rounds, strict=True))
    ratio = f"{hooked / bare:.2f}" if bare >= 0.5 else ""
    return [title, f"{bare:.1f}", f"{hooked:.1f}", ratio, f"{hooked - bare:.1f}", target]


def measure(case: Case) -> list[str]:
    bare = {"LD_PRELOAD": case.preload}
    hooked = {"LD_PRELOAD": f"{HOOK} {case.preload}"} | QUOTA | case.settings
    rounds = [(figure(case.command, bare), figure(case.command, hooked)) for _ in range(ROUNDS)]
    return row(case.title, case.target, rounds)


def measure_start() -> list[str]:
    bare = [CALLS, "start", "/bin/true"]
    hooked = [*bare, f"LD_PRELOAD={HOOK}", "KERF_MEMORY=1G"]
    rounds = [(figure(bare, {}) / 1000, figure(hooked, {}) / 1000) for _ in range(ROUNDS)]
    return row("a program that never uses CUDA, µs", "300", rounds)


if __name__ == "__main__":
    table(
        "The hook under a quota, over a driver that does nothing",
        ["", "bare", "hooked", "ratio", "added", "target"],
        [*map(measure, CASES), measure_start()],
    )
