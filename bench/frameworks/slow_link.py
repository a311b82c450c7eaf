"""A server on the software device, and a relay in front of it that lengthens each round trip."""

import asyncio
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Coroutine

from report import BUILD

DELAY = 0.001


class SlowLink:
    """Holds each of the server's answers back for `delay` seconds, which may change at any time."""

    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.delay = DELAY

    async def start(self) -> int:
        """Returns the port for clients."""
        self.listener = await asyncio.start_server(self.join, "127.0.0.1", 0)
        return int(self.listener.sockets[0].getsockname()[1])

    async def join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.server_port)
        held: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def pass_requests() -> None:
            while data := await reader.read(1 << 20):
                far_writer.write(data)
                await far_writer.drain()
            far_writer.close()

        async def hold_answers() -> None:
            while data := await far_reader.read(1 << 20):
                held.put_nowait((time.monotonic() + self.delay, data))
            held.put_nowait((0, b""))

        async def pass_answers() -> None:
            while (answer := await held.get())[1]:
                await asyncio.sleep(answer[0] - time.monotonic())
                writer.write(answer[1])
            writer.close()

        await asyncio.gather(pass_requests(), hold_answers(), pass_answers())


def with_server(measure: Callable[[int, str], Coroutine[None, None, None]]) -> None:
    """Runs `measure` with the server's port and a key."""
    kerf = str(BUILD / "bin/kerf")
    # The timers of the usual loop are rounded up to whole milliseconds.
    asyncio.set_event_loop(loop := asyncio.SelectorEventLoop(selectors.SelectSelector()))
    with tempfile.TemporaryDirectory() as keys:
        key = subprocess.check_output([kerf, "keygen", "bench", "--keys", keys], text=True).strip()
        command = [kerf, "serve", "--allow-unconfined", "--device", "soft", "--keys", keys]
        command += ["--listen", "tcp://127.0.0.1:0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                ports = (re.search(r"tcp://\S+:(\d+)", line) for line in server.stderr or ())
                loop.run_until_complete(measure(int(next(filter(None, ports))[1]), key))
                if relays := asyncio.all_tasks(loop):
                    loop.run_until_complete(asyncio.wait(relays, timeout=5))
            finally:
                server.terminate()
                loop.close()
