"""What the manual promises: public symbols, flags, supported calls and the numbers on the wire.

`make record` runs it, to add what is new to tests/interface/released.txt, and to write
docs/support.md. It never takes anything off the list: what was released must go on working.
"""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kerfapi import runtime_table, table

ROOT = Path(__file__).resolve().parents[1]
RELEASED = ROOT / "tests/interface/released.txt"
SUPPORT = ROOT / "docs/support.md"
DRIVERS = ("kerf/soft/libcuda.so.1", "kerf/remote/libcuda.so.1")
SUPPORT_HEAD = """# Supported calls

`make record` writes this page from the built libraries. Over NVIDIA's driver, no call is missing.
A call with "yes" may still refuse some of its options, and then names them on stderr. Older
versions of a call, and its per-thread-stream forms, are not listed. `kerf doctor PROGRAM` lists
what one program lacks.
"""


@cache
def served(library: Path) -> frozenset[str]:
    """A call that only says "not supported" is a weak symbol."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return frozenset(re.findall(r" [TDRB] (\S+)", listing))


def symbols(build: Path) -> Iterator[str]:
    """What the public libraries export. The hook's symbols are CUDA's, and not ours to keep."""
    for package in (build / "lib/pkgconfig").glob("*.pc"):
        library = build / "lib" / f"lib{package.stem}.so"
        yield from (f"symbol {library.name} {symbol}" for symbol in served(library))


def supported_calls(build: Path) -> Iterator[str]:
    for name, *answers in re.findall(r"^\| `(\w+)` \| (\w+) \| (\w+) ", support_page(build), re.M):
        devices = zip(("soft", "server"), answers, strict=True)
        yield from (f"served {name} {device}" for device, answer in devices if answer == "yes")


def flags(build: Path) -> Iterator[str]:
    def help_of(*words: str) -> str:
        return subprocess.check_output([build / "bin/kerf", *words, "--help"], text=True)

    for command in re.findall(r"^  (\w+) {2,}\w", help_of(), re.MULTILINE):
        for flag in re.findall(r"^  (--[\w-]+)", help_of(command), re.MULTILINE):
            yield f"flag {command} {flag}"


def wire_ids() -> Iterator[str]:
    page = (ROOT / "docs/protocol-calls.md").read_text()
    for number, name in re.findall(r"^\| (\d+) \| (\w+) \|", page, re.MULTILINE):
        yield f"call {number} {name}"
    header = (ROOT / "src/remote/wire/protocol.h").read_text()
    for name, value in re.findall(r"^    (WIRE_\w+) = (-?\d+),", header, re.MULTILINE):
        yield f"wire {name} {value}"


def offered(build: Path) -> set[str]:
    return {*symbols(build), *supported_calls(build), *flags(build), *wire_ids()}


def support_page(build: Path) -> str:
    drivers = [served(build / "lib" / name) for name in DRIVERS]
    entries = sorted(table.load(ROOT / "api/driver.txt"), key=lambda entry: entry.since)
    newest = {entry.name: entry.symbol for entry in entries if not entry.per_thread}
    known = {entry.symbol for entry in entries}

    newer = {entry.symbol: entry.newer_symbol for entry in entries if entry.newer_symbol}

    def driver_has(name: str) -> list[bool]:
        symbol = newest.get(name, name)
        while symbol in newer:
            symbol = newer[symbol]
        return [symbol in driver for driver in drivers]

    def runtime_has(call: runtime_table.Call) -> list[bool]:
        if call.callee in newest or call.callee in known:
            return driver_has(call.callee)
        return [call.needs != "unsupported"] * len(drivers)

    def section(title: str, rows: dict[str, list[bool]]) -> str:
        lines = [f"\n## {title}\n", "| call | software device | server |", "|---|---|---|"]
        for name, answers in sorted(rows.items()):
            lines.append(f"| `{name}` | {' | '.join('yes' if yes else 'no' for yes in answers)} |")
        return "\n".join(lines) + "\n"

    calls = runtime_table.parse((ROOT / "api/runtime.txt").read_text())
    return (
        SUPPORT_HEAD
        + section("Runtime", {c.name: runtime_has(c) for c in calls if c.name.startswith("cuda")})
        + section("Driver", {name: driver_has(name) for name in newest})
    )


def main() -> None:
    build = ROOT / "build"
    released = set(RELEASED.read_text().splitlines())
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released | offered(build))))
    SUPPORT.write_text(support_page(build))


if __name__ == "__main__":
    main()
