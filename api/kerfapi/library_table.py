"""Reads the table of one of NVIDIA's libraries, which docs/library-tables.md describes."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

from kerfapi import table
from kerfapi.library_row import Kind, Row, parse_row
from kerfapi.table import TableError

STATUSES = ("unsupported", "invalid", "memory", "absent", "failed")
_HARMLESS = (
    "Get|Set|Create|create|Destroy|destroy|Init|Alloc|Free|Logger|Algo|Cache|Select|Disable"
    "|Shutdown|Xerbla"
)
_NOTES_MAX, _MAJORS_MAX, _VARIANTS_MAX = 8, 4, 256
_CHOICE = re.compile(r"\{([\w,]*)\}")


@dataclass(frozen=True)
class Library:
    name: str
    majors: tuple[int, ...]
    needs: str
    is_versioned: bool


@dataclass
class Table:
    libraries: list[Library] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    statuses: dict[str, int] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)
    unserved: dict[int, list[str]] = field(default_factory=dict)
    harmless: re.Pattern[str] = field(default=re.compile(_HARMLESS))

    def library_of(self, symbol: str) -> Library:
        fitting = [library for library in self.libraries if symbol.startswith(library.name)]
        return max(fitting, key=lambda library: len(library.name), default=self.libraries[0])

    def exports(self, library: Library, major: int) -> dict[str, Row | None]:
        """Each symbol of one shared object, with its row unless it is not served."""
        found: dict[str, Row | None] = dict.fromkeys(self.unserved.get(major, ()))
        for row in self.rows.values():
            if not row.has("extra") and row.annotations.get("only", str(major)) == str(major):
                found[row.name] = row
        return {name: row for name, row in found.items() if self.library_of(name) is library}


def _options(words: list[str], known: tuple[str, ...]) -> dict[str, str]:
    options = dict(word.partition("=")[::2] for word in words)
    if unknown := set(options) - set(known):
        raise TableError(f"{min(unknown)!r} is none of {', '.join(known)}")
    return options


def _number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise TableError(f"expected a number, found {text!r}")
    return int(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, text.split(",")))


def _spaced(word: str) -> str:
    return word if "(" in word else word.replace(",", " ")


def _replace(text: str, words: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


class _Reader:
    def __init__(self) -> None:
        self.table = Table()
        self.defines: dict[str, str] = {}
        self.variants: dict[str, dict[str, str]] = {}

    def read_library(self, text: str) -> None:
        if not (match := re.fullmatch(r"(\w+)((?: +[0-9]{1,2}\b)+)(.*)", text)):
            raise TableError("expected library NAME MAJOR...")
        options = _options(match[3].split(), ("needs", "unversioned"))
        majors = tuple(sorted(map(int, match[2].split())))
        if len(majors) > _MAJORS_MAX or 0 in majors:
            raise TableError(f"a library has up to {_MAJORS_MAX} versions, from 1 on")
        needs, is_versioned = options.get("needs", ""), "unversioned" not in options
        self.table.libraries.append(Library(match[1], majors, needs, is_versioned))

    def read_include(self, text: str) -> None:
        self.table.includes.append(text)

    def read_rules(self, text: str) -> None:
        self.table.rules.append(text)

    def read_status(self, text: str) -> None:
        for name, value in _options(text.split(), STATUSES).items():
            self.table.statuses[name] = _number(value)

    def read_handle(self, text: str) -> None:
        if not (match := re.fullmatch(r"(\w+) *= *([\w *]+?) *(?:;(.*))?", text)):
            raise TableError("expected handle NAME = TYPE; OPTIONS")
        options = _options((match[3] or "").split(), ("stale", "notes", "accepts"))
        notes, accepts = _names(options.get("notes", "")), options.get("accepts", match[1])
        if len(notes) > _NOTES_MAX:
            raise TableError(f"a handle has up to {_NOTES_MAX} notes")
        if accepts not in (*self.table.kinds, match[1]):
            raise TableError(f"{accepts} is no handle that is declared above")
        stale = _number(options["stale"]) if "stale" in options else None
        self.table.kinds[match[1]] = Kind(match[1], match[2], stale, notes, accepts)

    def read_variant(self, text: str) -> None:
        name, *words = text.split() or [""]
        pairs = (_spaced(word).partition("=")[::2] for word in words)
        self.variants["" if name == "-" else name] = dict(pairs)

    def read_define(self, text: str) -> None:
        word, _, meaning = text.partition("=")
        self.defines[word.strip()] = _replace(meaning.strip(), self.defines)

    def read_harmless(self, text: str) -> None:
        try:
            self.table.harmless = re.compile(text)
        except (re.error, OverflowError, RecursionError) as error:
            raise TableError(f"harmless: {error}") from None

    def read_unserved(self, text: str) -> None:
        majors, _, names = text.partition(":")
        for major in majors.split():
            self.table.unserved.setdefault(_number(major), []).extend(names.split())

    def add_rows(self, text: str) -> None:
        head, bracket, rest = text.partition("(")
        choices = [choice.split(",") for choice in _CHOICE.findall(head)]
        combinations = list(itertools.islice(itertools.product(*choices), _VARIANTS_MAX + 1))
        if len(combinations) > _VARIANTS_MAX:
            raise TableError(f"a row has up to {_VARIANTS_MAX} variants")
        for chosen in combinations:
            name = head
            words: dict[str, str] = {}
            for variant in chosen:
                name = _CHOICE.sub(variant, name, count=1)
                words.update(self.variants.get(variant, {"CHOICE": variant.upper()}))
            plain = _replace(_replace(name + bracket + rest, self.defines), words)
            row = parse_row(plain, self.table.kinds)
            if self.table.rows.setdefault(row.name, row) is not row:
                raise TableError(f"{row.name} has two rows")


def parse(text: str) -> Table:
    reader = _Reader()
    for number, row in table.rows(text):
        word, _, rest = row.partition(" ")
        try:
            if read := getattr(reader, f"read_{word}", None):
                read(rest.strip())
            else:
                reader.add_rows(row)
        except TableError as error:
            raise TableError(f"line {number}: {error}") from None
    if not reader.table.libraries or set(STATUSES) - set(reader.table.statuses):
        raise TableError(f"line 1: a table needs a library and the statuses {', '.join(STATUSES)}")
    return reader.table


def load(path: Path) -> Table:
    try:
        return parse(path.read_text())
    except TableError as error:
        raise SystemExit(f"{path}: {error}") from None
