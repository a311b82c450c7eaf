"""llama.cpp's time on the software device: local, over TCP, and over a slow network."""

import asyncio
import re
import subprocess
import tempfile
import time

from report import BUILD, table

HOME = BUILD / "deps/frameworks"
KERF = str(BUILD / "bin/kerf")
PROGRAM = [str(HOME / "llama/bin/llama-completion"), "-m", str(HOME / "distilgpt2.gguf")]
PROGRAM += ["-ngl", "99", "-p", "The", "-n", "32", "--temp", "0", "-no-cnv", "-c", "256"]
ROUNDS = 4
ROUND_TRIP_DELAY = 0.001


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """The whole delay goes on the answers, since the event loop has no timer finer than 1 ms."""
    loop = asyncio.get_running_loop()
    while data := await reader.read(1 << 20):
        loop.call_later(ROUND_TRIP_DELAY, writer.write, data)
    loop.call_later(ROUND_TRIP_DELAY, writer.close)


async def start_slow_link(port: int) -> asyncio.Server:
    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        answers = asyncio.create_task(forward(far_reader, writer))
        while data := await reader.read(1 << 20):
            far_writer.write(data)
            await far_writer.drain()
        far_writer.close()
        await answers

    return await asyncio.start_server(join, "127.0.0.1", 0)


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
    slow_port = (await start_slow_link(port)).sockets[0].getsockname()[1]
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
    with tempfile.TemporaryDirectory() as keys:
        key = subprocess.check_output([KERF, "keygen", "bench", "--keys", keys], text=True).strip()
        command = [
            KERF,
            "serve",
            "--allow-unconfined",
            "--device",
            "soft",
            "--listen",
            "tcp://127.0.0.1:0",
            "--keys",
            keys,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                ports = (re.search(r"tcp://\S+:(\d+)", line) for line in server.stderr or ())
                asyncio.run(measure(int(next(filter(None, ports))[1]), key))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
