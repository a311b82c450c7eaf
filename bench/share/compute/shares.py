"""Runs tenants side by side on one device, and gives the share of device time that each got."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from report import BUILD

SLICED = BUILD / "testlib/sliced"
SOFT = BUILD / "lib/kerf/soft"
SECONDS = 5
START_DELAY_NS = 400_000_000


@dataclass
class Tenant:
    """`settings` are KERF_* variables without the prefix; None runs it without the hook."""

    settings: dict[str, object] | None
    work: dict[str, int] = field(default_factory=dict)
    processes: int = 1


@contextmanager
def running(
    tenants: Sequence[Tenant], driver: object, start_ns: int
) -> Iterator[list[list[subprocess.Popen[bytes]]]]:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ExitStack() as stack:
        common = {
            "LD_LIBRARY_PATH": str(driver),
            "SLICED_DEVICE_FILE": f"{folder}/device",
            "MEETING_FILE": f"{folder}/steps",
            "KERF_SOFT_DEVICES": "4",
        }

        def start(number: int, tenant: Tenant) -> subprocess.Popen[bytes]:
            variables = dict(common)
            if tenant.settings is not None:
                named = {"TENANT": f"t{number}"} if tenant.settings else {}
                ours = {"STATE_DIR": folder, "LOG": "off"} | named | tenant.settings
                variables |= {f"KERF_{name}": str(value) for name, value in ours.items()}
                variables["LD_PRELOAD"] = str(BUILD / "lib/libcuda_hook.so")
            options = {"start_ns": start_ns, "ms": SECONDS * 1000} | tenant.work
            command = [str(BUILD / "testbin/limit_workload")]
            command += [f"{name}={value}" for name, value in options.items()]
            return stack.enter_context(
                subprocess.Popen(command, env=variables, stdout=subprocess.PIPE)
            )

        yield [[start(n, t) for _ in range(t.processes)] for n, t in enumerate(tenants)]


def series_of(processes: Sequence[subprocess.Popen[bytes]]) -> list[float]:
    outputs = [process.communicate(timeout=60)[0].split() for process in processes]
    if any(process.returncode for process in processes):
        raise RuntimeError("the workload failed")
    return [100 * sum(map(float, shares)) for shares in zip(*outputs, strict=True)]


def run(cases: Sequence[Sequence[Tenant]], driver: object = SLICED) -> list[list[list[float]]]:
    """Runs the cases at once, each on its own device. Gives per cents by case, tenant and bin."""
    start_ns = time.monotonic_ns() + START_DELAY_NS
    with ExitStack() as stack:
        started = [stack.enter_context(running(case, driver, start_ns)) for case in cases]
        return [[series_of(processes) for processes in case] for case in started]


def mean(series: Sequence[float]) -> float:
    return sum(series) / len(series)
