"""Reads api/runtime.txt, whose head explains the format."""

import re
from dataclasses import dataclass
from pathlib import Path

from kerfapi.table import TableError, rows

NEEDS = ("context", "driver", "loaded", "nothing", "raw", "unsupported")
MAJORS = (12, 13)

_OPTION = re.compile(r"pt(sz|ds)|(clear|skip|in12|like)=\w+|only=1[23]", re.ASCII)
_BODY = re.compile(r"(\w+)(?:\((.*)\))?", re.ASCII)


@dataclass(frozen=True)
class Call:
    name: str
    needs: str
    options: tuple[str, ...]
    callee: str
    # None where the callee gets the call's own arguments.
    arguments: tuple[str, ...] | None
    line: int

    def values(self, option: str) -> list[str]:
        return [word.partition("=")[2] for word in self.options if word.startswith(f"{option}=")]

    @property
    def prototype(self) -> str:
        return next(iter(self.values("like")), self.name)

    def symbols(self, major: int) -> list[str]:
        """What libcudart.so.MAJOR exports for it: the plain symbol, then any per-thread one."""
        if self.values("only") not in ([], [str(major)]):
            return []
        name = next(iter(self.values(f"in{major}")), self.name)
        return [name, *(f"{name}_{word}" for word in self.options if word in ("ptsz", "ptds"))]


def _split_arguments(text: str) -> tuple[str, ...]:
    """Splits at the commas that are outside parentheses."""
    arguments, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    if depth:
        raise TableError("the parentheses do not match")
    return tuple(argument.strip() for argument in arguments)


def _parse_row(row: str, line: int) -> Call:
    head, _, body = row.partition("->")
    words = head.split()
    if len(words) < 2 or words[1] not in NEEDS:
        raise TableError(f"expected a name and one of {', '.join(NEEDS)}")
    name, needs, *options = words
    for option in options:
        if not _OPTION.fullmatch(option):
            raise TableError(f"unknown option {option!r}")
    if needs == "unsupported" and not body:
        return Call(name, needs, tuple(options), "", None, line)
    match = _BODY.fullmatch(body.strip())
    if not match or needs == "unsupported":
        raise TableError("a served call has a body, and an unsupported one has none")
    arguments = None if match[2] is None else _split_arguments(match[2])
    return Call(name, needs, tuple(options), match[1], arguments, line)


def parse(text: str) -> list[Call]:
    calls: list[Call] = []
    taken: set[tuple[int, str]] = set()
    for number, row in rows(text):
        try:
            calls.append(_parse_row(row, number))
        except TableError as error:
            raise TableError(f"line {number}: {error}") from None
        exported = {(major, symbol) for major in MAJORS for symbol in calls[-1].symbols(major)}
        if exported & taken:
            raise TableError(f"line {number}: {min(exported & taken)[1]} is exported twice")
        taken |= exported
    return calls


def load(path: Path) -> list[Call]:
    try:
        return parse(path.read_text())
    except TableError as error:
        raise SystemExit(f"{path}: {error}") from None
