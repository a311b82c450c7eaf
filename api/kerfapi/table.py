"""Reads api/driver.txt."""

import re
from dataclasses import dataclass
from pathlib import Path

_ROW = re.compile(r"(\d{1,9})\s+(cu\w+)\s+(\d{4,5})((?:\s+\S+)*)", re.ASCII)
_MEANINGS = ("same", "older", "narrow", "early", "copies", "between", "fills", "touches", "takes")
_PER_THREAD = re.compile(r"_pt(sz|ds)$")


class TableError(ValueError):
    """A row that cannot be read, or that contradicts another. The message names its line."""


@dataclass(frozen=True)
class Entry:
    wire_id: int
    symbol: str
    since: int
    annotations: tuple[str, ...]
    line: int

    @property
    def plain_symbol(self) -> str:
        """The symbol that does the same with the legacy default stream."""
        return _PER_THREAD.sub("", self.symbol)

    @property
    def per_thread(self) -> bool:
        return self.symbol != self.plain_symbol

    @property
    def meaning(self) -> dict[str, str]:
        """The annotations that say what the call means, each with the text in its brackets."""
        parts = (annotation.partition("(") for annotation in self.annotations)
        return {word: rest[:-1] for word, _, rest in parts if word in _MEANINGS}

    @property
    def travel(self) -> tuple[str, ...]:
        """The annotations that say how the call travels to a server."""
        return tuple(text for text in self.annotations if text.partition("(")[0] not in _MEANINGS)

    @property
    def newer_symbol(self) -> str:
        """The symbol that this one is written in terms of, or nothing."""
        return self.meaning.get("same", self.meaning.get("older", "")).partition("(")[0]

    @property
    def name(self) -> str:
        """What cuGetProcAddress is asked for."""
        return re.sub(r"_v\d+$", "", self.plain_symbol)


def rows(text: str) -> list[tuple[int, str]]:
    """Rows with their line numbers. A line that starts with a blank continues the row above."""
    found: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        content = line.partition("#")[0].rstrip()
        if content[:1].isspace() and found:
            found[-1] = (found[-1][0], f"{found[-1][1]} {content.strip()}")
        elif content:
            found.append((number, content))
    return found


def parse(text: str) -> list[Entry]:
    entries: list[Entry] = []
    taken: set[int | str] = set()
    for number, row in rows(text):
        match = _ROW.fullmatch(row)
        if not match:
            raise TableError(f"line {number}: expected ID SYMBOL SINCE, found {row!r}")
        entry = Entry(int(match[1]), match[2], int(match[3]), tuple(match[4].split()), number)
        for key in (entry.wire_id, entry.symbol):
            if key in taken:
                raise TableError(f"line {number}: {key} is used twice")
            taken.add(key)
        entries.append(entry)
    for entry in entries:
        for needed in (entry.plain_symbol, entry.newer_symbol):
            if needed and needed not in taken:
                raise TableError(f"line {entry.line}: {needed} has no row")
    return entries


def load(path: Path) -> list[Entry]:
    try:
        return parse(path.read_text())
    except TableError as error:
        raise SystemExit(f"{path}: {error}") from None
