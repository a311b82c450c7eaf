"""How fast memory leaves the software device and returns, and what taking turns costs."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from report import BUILD, table
from share.swap.timeline import draw

KERF = str(BUILD / "bin/kerf")
MOVED_MIBS = 1024
DEVICE_MIBS, JOB_MIBS, STEPS = 512, 358, 1500


class Job:
    """A running swap_job: see tests/share/swap/job.cu."""

    def __init__(self, tenant: str) -> None:
        flags = "--device", "soft", "--swap", "--tenant", tenant
        self.process = subprocess.Popen(
            [KERF, "run", *flags, BUILD / "gpubin/swap_job"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def do(self, command: str) -> list[float]:
        assert self.process.stdin and self.process.stdout
        print(command, file=self.process.stdin, flush=True)
        error, *figures = self.process.stdout.readline().split()
        if error != "0":
            raise SystemExit(f"{command} has failed with error {error}")
        return list(map(float, figures))

    def finish(self, *commands: str) -> list[float]:
        """Its last commands. Returns the details of the very last."""
        details = [self.do(command) for command in commands]
        self.process.communicate()
        return details[-1]


@contextlib.contextmanager
def device(mibs: int) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as state:
        os.environ.update(KERF_STATE_DIR=state, KERF_SOFT_STATE=state, KERF_SOFT_MEMORY=f"{mibs}M")
        yield


def timed(command: str) -> float:
    start = time.monotonic()
    subprocess.run([KERF, command, "job"], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def round_trip() -> list[float]:
    """The seconds out and back, each the best of five."""
    trips = [(timed("suspend"), timed("resume")) for _ in range(5)]
    return list(map(min, zip(*trips, strict=True)))


def rates() -> Iterator[list[str]]:
    with device(8192):
        job = Job("job")
        job.do(f"plain {MOVED_MIBS}")
        figures = zip(("leaving", "returning"), job.do("pinned"), round_trip(), strict=True)
        job.finish("check")
    for way, *times in figures:
        speeds = [f"{MOVED_MIBS * 2**20 / seconds / 1e9:.1f}" for seconds in times]
        yield [way, *speeds, f"{100 * times[0] / times[1]:.0f}%", "80%"]


def growth(count: int) -> list[str]:
    with device(8192):
        job = Job("job")
        job.do(f"links {count}")
        out, back = round_trip()
        job.finish("nothing")
    return [f"{count:,}", f"{out * 1e3:.0f}", f"{back * 1e3:.0f}", f"{out / count * 1e9:.0f}"]


def together(names: list[str]) -> tuple[float, dict[str, list[float]]]:
    """The time until all have ended, and when each step of each has."""

    def work(name: str) -> list[float]:
        return Job(name).finish(f"plain {JOB_MIBS}", f"work {STEPS} 10")

    with device(DEVICE_MIBS), ThreadPoolExecutor(len(names)) as threads:
        start = time.monotonic()
        steps = dict(zip(names, threads.map(work, names), strict=True))
        taken = time.monotonic() - start
    return taken, {name: [at - start for at in times] for name, times in steps.items()}


def turns() -> list[str]:
    in_a_row = 3 * together(["alone"])[0]
    taken, steps = together(["job 1", "job 2", "job 3"])
    title = "Three jobs that each need 70% of the device's memory"
    (BUILD / "swap-turns.svg").write_text(draw(title, steps))
    return [f"{in_a_row:.1f}", f"{taken:.1f}", f"{taken / in_a_row:.2f}", "1.25"]


if __name__ == "__main__":
    header = ["", "pinned copy, GB/s", "swapping, GB/s", "ratio", "target"]
    table(f"Moving {MOVED_MIBS} MiB", header, rates())
    header = ["small allocations", "suspend, ms", "resume, ms", "suspend, ns each"]
    table("Many allocations", header, map(growth, (10_000, 100_000, 1_000_000)))
    table("Three jobs at 70%", ["in a row, s", "together, s", "ratio", "target"], [turns()])
