"""The time in which many processes of one tenant join, allocate and launch, all at once."""

import subprocess
import tempfile
import time
from contextlib import ExitStack

from report import BUILD, table

ACTOR = [str(BUILD / "testbin/hook_actor"), "hold", "device:0", "alloc:4096", "launch:1", "hold"]
COUNTS = (30, 100, 300)
ROUNDS = 3
HOOKED = {
    "LD_PRELOAD": str(BUILD / "lib/libcuda_hook.so"),
    "KERF_TENANT": "crowd",
    "KERF_LOG": "off",
}
CASES = {
    "no hook": {},
    "--memory": HOOKED | {"KERF_MEMORY": "1G"},
    "--memory --compute": HOOKED | {"KERF_MEMORY": "1G", "KERF_COMPUTE": "90"},
}


def microseconds_each(count: int, variables: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ExitStack() as stack:
        common = {"LD_LIBRARY_PATH": str(BUILD / "testlib/null"), "KERF_STATE_DIR": folder}
        start = time.perf_counter()
        pipes = []
        for _ in range(count):
            process = subprocess.Popen(
                ACTOR, env=common | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            stack.enter_context(process)
            assert process.stdin and process.stdout
            pipes.append((process.stdin, process.stdout))
        for gate, _ in pipes:
            gate.write(b"\n")
            gate.flush()
        for _, results in pipes:
            if [results.readline() for _ in range(4)] != [b"0\n"] * 4:
                raise RuntimeError("a process failed")
        elapsed = time.perf_counter() - start
        for gate, _ in pipes:
            gate.close()
        return elapsed / count * 1e6


def row(count: int) -> list[object]:
    bare, *hooked = (
        min(microseconds_each(count, variables) for _ in range(ROUNDS))
        for variables in CASES.values()
    )
    return [count, f"{bare:.0f}", *(f"{each:.0f} ({each / bare:.2f}x)" for each in hooked)]


if __name__ == "__main__":
    table("Start of one tenant's processes, µs each", ["processes", *CASES], map(row, COUNTS))
