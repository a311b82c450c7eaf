"""What 1 ms more for each round trip adds to a training step of resnet18 through a server.

One process takes its steps in pairs, with the delay and without, so both meet the same noise.
"""

import asyncio
import random
import subprocess
from pathlib import Path
from statistics import median

from frameworks.slow_link import DELAY, SlowLink, with_server
from report import BUILD, table

PYTHON = BUILD / "deps/frameworks/torch/bin/python"
# Each case's name in training_steps.py, and its number of pairs.
CASES = {
    "reading one number": ("read", 300),
    "4 channels wide": ("narrow", 300),
    "the same, uploading pictures and labels": ("uploading", 300),
    "64 channels wide, as published": ("whole", 800),
}


async def compare(link: SlowLink, command: list[str], pairs: int) -> list[str]:
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert process.stdin and process.stdout
    waits = int(await process.stdout.readline())
    times: dict[float, list[float]] = {0: [], DELAY: []}
    for _ in range(pairs):
        # A fixed order could fall in with a rhythm of the steps' own.
        for link.delay in random.sample(list(times), 2):
            process.stdin.write(b"\n")
            times[link.delay].append(1e3 * float(await process.stdout.readline()))
    process.stdin.close()
    await process.wait()
    near, far = median(times[0]), median(times[DELAY])
    added = sorted((b - a) / waits for a, b in zip(times[0], times[DELAY], strict=True))
    # The sign test's interval of 95% for a median.
    outside = int(pairs / 2 - 0.98 * pairs**0.5)
    each = f"{median(added):.2f} ({added[outside]:.2f} to {added[-1 - outside]:.2f})"
    return [str(waits), f"{near:.2f}", f"{far:.2f}", f"{far / near:.2f}", each]


async def measure(port: int, key: str) -> None:
    link = SlowLink(port)
    command = [str(BUILD / "bin/kerf"), "run", "--device", f"tcp://127.0.0.1:{await link.start()}"]
    command += ["--key", key, str(PYTHON), str(Path(__file__).with_name("training_steps.py"))]
    rows = [
        [name, *await compare(link, [*command, case], pairs)]
        for name, (case, pairs) in CASES.items()
    ]
    titles = ["step", "waits", "ms", "with 1 ms added", "ratio", "ms more for each wait (95%)"]
    table("Training resnet18 on 2 pictures of 32 pixels through a server (medians)", titles, rows)


def main() -> None:
    if not PYTHON.exists():
        print("\nskipped training through a server: make test-frameworks installs PyTorch")
        return
    with_server(measure)


if __name__ == "__main__":
    main()
