"""llama.cpp's time on the software device: local, over TCP, and over a slow network."""

import asyncio
import re
import subprocess
import time

from frameworks.slow_link import SlowLink, with_server
from report import BUILD, table

HOME = BUILD / "deps/frameworks"
KERF = str(BUILD / "bin/kerf")
PROGRAM = [str(HOME / "llama/bin/llama-completion"), "-m", str(HOME / "distilgpt2.gguf")]
PROGRAM += ["-ngl", "99", "-p", "The", "-n", "32", "--temp", "0", "-no-cnv", "-c", "256"]
ROUNDS = 4


async def run_once(*options: str) -> tuple[float, float]:
    """The seconds of the whole run, and the milliseconds of a token."""
    start = time.monotonic()
    command = KERF, "run", *options, "--", *PROGRAM
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    said = (await process.communicate())[1].decode()
    found = re.search(r" eval time =.* runs +\( *([\d.]+) ms per token", said)
    if not found:
        raise SystemExit(said)
    return time.monotonic() - start, float(found[1])


async def measure(port: int, key: str) -> None:
    slow_port = await SlowLink(port).start()
    ways = {
        "local": ["--device", "soft"],
        "loopback, TLS": ["--device", f"tcp://127.0.0.1:{port}", "--key", key],
        "the same, 1 ms added": ["--device", f"tcp://127.0.0.1:{slow_port}", "--key", key],
    }
    rounds = [[await run_once(*options) for options in ways.values()] for _ in range(ROUNDS)]
    best = [min(column) for column in zip(*rounds, strict=True)]
    rows = [
        (way, f"{ms:.0f}", f"{seconds:.1f}", f"{seconds / best[0][0]:.2f}")
        for way, (seconds, ms) in zip(ways, best, strict=True)
    ]
    titles = ["device", "ms a token", "whole run, s", "ratio"]
    table(f"llama.cpp, 32 tokens of distilgpt2 (best of {ROUNDS})", titles, rows)


def main() -> None:
    if not (HOME / "distilgpt2.gguf").exists():
        print("\nskipped llama.cpp: make test-frameworks installs it")
        return
    with_server(measure)


if __name__ == "__main__":
    main()
