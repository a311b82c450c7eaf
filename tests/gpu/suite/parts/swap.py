"""Memory that leaves the device and returns, and jobs that take turns in it."""

import time
from pathlib import Path

from suite.parts.programs import PROGRAMS
from suite.process import Process
from suite.rig import Rig, Word
from suite.rows import expect, row

KINDS = ("plain 40", "pitched 4", "ordered 6", "pooled 2", "virtual 8", "zeros 4", "links 5000")
MOVED_MIBS = 1024


class Job:
    """A running swap_job: see tests/share/swap/job.cu."""

    def __init__(self, rig: Rig, start: list[Word]) -> None:
        self.process: Process = rig.start(*start, rig.build / "gpubin/swap_job")
        self.sent = 0

    def send(self, *commands: str) -> None:
        assert self.process.child.stdin
        self.process.child.stdin.write("".join(f"{line}\n" for line in commands).encode())
        self.process.child.stdin.flush()
        self.sent += len(commands)

    def has_answered(self) -> bool:
        has_ended = self.process.has_ended()
        is_done = self.process.stdout.count("\n") == self.sent
        expect(is_done or not has_ended, self.process.last_words())
        return is_done

    def do(self, *commands: str) -> list[float]:
        """Waits for all answers so far, and returns the details of the last."""
        self.send(*commands)
        while not self.has_answered():
            self.process.pause()
        lines = self.process.stdout.splitlines()
        expect(all(line.split()[0] == "0" for line in lines), f"a command has failed: {lines}")
        return list(map(float, lines[-1].split()[1:]))


def swapping(rig: Rig, tenant: str = "job") -> list[Word]:
    return rig.limited("--swap", "--tenant", tenant)


def timed(rig: Rig, command: str) -> float:
    start = time.monotonic()
    rig.run(rig.kerf, command, "job")
    return time.monotonic() - start


@row("every-kind")
def every_kind_of_memory_leaves_and_returns(rig: Rig) -> str:
    job, watcher = Job(rig, swapping(rig)), Job(rig, rig.limited())
    job.do(*KINDS, "capture", "instantiate", "check")
    before = watcher.do("room")[0]
    timed(rig, "suspend")
    freed = watcher.do("room")[0] - before
    timed(rig, "resume")
    job.do("step", "check")
    expect(freed >= 64, f"only {freed:.0f} MiB were freed")
    return f"{freed:.0f} MiB freed"


@row("addresses/{kind}", kind=("plain", "ordered"))
def addresses_answer_as_without_swapping(rig: Rig, kind: str) -> None:
    ours, theirs = (
        Job(rig, start).do(f"{kind} 3", "describe") for start in (swapping(rig), rig.limited())
    )
    expect(ours == theirs, f"the answers are {ours}, and not {theirs}")


@row("ipc")
def another_process_opens_a_handle(rig: Rig) -> None:
    owner, guest = Job(rig, swapping(rig)), Job(rig, rig.limited())
    handle = " ".join(str(int(word)) for word in owner.do("plain 40", "export"))
    guest.do(f"open {handle}", "step", "check", "close")
    owner.do("bumped", "check")


@row("random-moments", 60)
def suspensions_fall_into_captures_and_copies(rig: Rig) -> None:
    job = Job(rig, swapping(rig))
    job.do("plain 4")
    job.send("churn 3")
    for _ in range(100):
        timed(rig, "suspend")
        timed(rig, "resume")
    job.do("nothing")


@row("{program.name}", 40, program=PROGRAMS)
def a_program_passes_while_it_is_suspended_again_and_again(rig: Rig, program: Path) -> None:
    process = rig.start(*swapping(rig), rig.build / program)
    for _ in range(50):
        for command in "suspend", "resume":
            if not process.has_ended():
                rig.run(rig.kerf, command, "job", status=None)
    process.finish()


@row("rates", 60)
def memory_moves_beside_a_pinned_copy(rig: Rig) -> str:
    job = Job(rig, swapping(rig))
    pinned = job.do(f"plain {MOVED_MIBS}", "pinned")
    trips = [(timed(rig, "suspend"), timed(rig, "resume")) for _ in range(3)]
    job.do("check")
    out, back = (copy / min(times) for copy, *times in zip(pinned, *trips, strict=True))
    return f"{out:.0%} of a pinned copy's rate out, {back:.0%} back"


@row("calls")
def what_swapping_adds_to_calls(rig: Rig) -> str:
    ours, theirs = (
        Job(rig, start).do("links 10", "calls") for start in (swapping(rig), rig.limited())
    )
    launch, pair = ((mine - other) * 1e9 for mine, other in zip(ours, theirs, strict=True))
    return f"{launch:+.0f} ns a launch, {pair:+.0f} ns an allocation with its free"


@row("three-jobs/{place}", 150, place=("local", "server"))
def three_jobs_take_turns(rig: Rig, place: str) -> str:
    """A job that does not swap fills a GPU, so that the others share little."""
    rig.env["KERF_SOFT_MEMORY"] = "512M"
    room = 512
    if rig.device != "soft":
        ballast = Job(rig, rig.limited())
        ballast.do(f"hold {ballast.do('room')[0] - 8192:.0f}")
        room = 6144
    server = rig.serve() if place == "server" else None
    starts = [
        rig.client(server, name, "--swap") if server else swapping(rig, name) for name in "abc"
    ]
    work = f"plain {room * 7 // 10}", "work 1000 10"
    began = time.monotonic()
    alone = Job(rig, starts[0])
    alone.do(*work)
    alone.process.finish()
    in_a_row, began = 3 * (time.monotonic() - began), time.monotonic()
    jobs = [Job(rig, start) for start in starts]
    for job in jobs:
        job.send(*work)
    while jobs:
        jobs[0].process.pause()
        for job in list(filter(Job.has_answered, jobs)):
            job.do()
            job.process.finish()
            jobs.remove(job)
    return f"{(time.monotonic() - began) / in_a_row:.2f} times their time in a row"
