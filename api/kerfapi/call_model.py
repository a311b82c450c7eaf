"""Joins the annotations in api/driver.txt and api/remote.txt with the types in the C headers."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from kerfapi import cheader, table
from kerfapi.cheader import Function, Header, Parameter
from kerfapi.table import TableError

HANDLES = {
    "CUcontext": "CONTEXT",
    "CUstream": "STREAM",
    "CUevent": "EVENT",
    "CUmodule": "MODULE",
    "CUfunction": "FUNCTION",
    "CUlibrary": "LIBRARY",
    "CUkernel": "KERNEL",
    "CUlinkState": "LINK",
    "CUarray": "ARRAY",
    "CUmipmappedArray": "MIPMAP",
    "CUtexObject": "TEXTURE",
    "CUsurfObject": "SURFACE",
    "CUmemoryPool": "POOL",
    "CUmemGenericAllocationHandle": "ALLOCATION",
    "CUgraph": "GRAPH",
    "CUgraphNode": "NODE",
    "CUgraphExec": "EXEC",
    "CUgraphConditionalHandle": "CONDITION",
    "CUuserObject": "USER_OBJECT",
    "CUgreenCtx": "GREEN",
    "CUdevResourceDesc": "PARTITION",
    "Mirror": "MIRROR",
}
MODES = ("ask", "cached", "queue", "local")
FLAGS: tuple[str, ...] = ("waits", "syncs", "publishes", "starts", "forgets", "always")
FLAGS += ("capturable", "holds", "replays", "relimits", "drains", "reclaims", "opens")
_WORDS = {*MODES, *FLAGS, "hot", "by_hand", "client", "worker", "in", "beside"}
_ROLES = {"in", "inout", "opt", "list", "by", "new", "end", "retain", "span", "alloc", "free"}
_ROLES |= {"number", "bulk", "unsent", "sink"}
_SYNONYMS = dict.fromkeys(("CUkernelNodeAttrValue", "CUstreamAttrValue"), "CUlaunchAttributeValue")
_NUMBERS = {"char": 8, "short": 16, "int": 32, "long": 64}
_FIELD = re.compile(r"(.+?[ *])(\w+)(?:\[(\d+)\])?;")

# A word, with the text in its brackets.
Words = dict[str, str]


class Form(Enum):
    NUMBER = auto()
    HANDLE = auto()
    DEVICE = auto()
    STRING = auto()
    BLOB = auto()
    STRUCTURE = auto()


@dataclass(frozen=True)
class Type:
    c: str  # "struct extent"
    form: Form
    name: str  # in the listing: "u32", "STREAM", "extent"


@dataclass(frozen=True)
class Field:
    path: str  # "allocFlags.usage"
    type: Type
    count: int | None


@dataclass(frozen=True)
class Argument:
    name: str
    type: Type
    pointer: bool
    const: bool
    roles: Words

    @property
    def sent(self) -> bool:
        if self.roles.keys() & {"unsent", "sink"}:
            return False
        return not self.pointer or self.const or bool(self.roles.keys() & {"in", "inout"})

    @property
    def returned(self) -> bool:
        return self.pointer and "new" not in self.roles and ("inout" in self.roles or not self.sent)

    @property
    def has_presence(self) -> bool:
        """Whether the request says if the pointer is null."""
        return self.pointer and "opt" in self.roles and (self.sent or "list" in self.roles)

    @property
    def rank(self) -> int:
        """What depends on other arguments comes after them, and bulk data last."""
        return 2 if "bulk" in self.roles else int(bool(self.roles.keys() & {"list", "by", "span"}))


@dataclass(frozen=True)
class Call:
    wire_id: int
    function: Function
    words: Words
    arguments: tuple[Argument, ...]

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def in_wire_order(self) -> list[Argument]:
        return sorted(self.arguments, key=lambda argument: argument.rank)


@dataclass
class Model:
    calls: list[Call] = field(default_factory=list)
    # Every entry point that the worker may call.
    driver_symbols: list[str] = field(default_factory=list)
    # The structures whose codec is generated, each after those that it holds.
    structures: dict[Type, list[Field]] = field(default_factory=dict)

    @property
    def generated(self) -> list[Call]:
        return [call for call in self.calls if "by_hand" not in call.words]


def _words(texts: Sequence[str], known: set[str]) -> Words:
    words = {}
    for text in texts:
        word, _, rest = text.partition("(")
        if word not in known or (rest and not rest.endswith(")")):
            raise TableError(f"cannot read {text!r}")
        words[word] = rest[:-1]
    return words


def _split_roles(text: str) -> list[str]:
    """Only the last role may have brackets, within which commas stay."""
    head, bracket, rest = text.partition("(")
    *others, last = head.split(",")
    return [*others, last + bracket + rest]


class _Builder:
    def __init__(self, header: Header, own_source: str) -> None:
        self.header = header
        self.own_source = re.sub(r"/\*.*?\*/", "", own_source, flags=re.DOTALL)
        self.model = Model()

    def _definition(self, name: str) -> str:
        own = re.search(rf"^{name} (\{{.*?^\}});", self.own_source, re.DOTALL | re.MULTILINE)
        if own:
            return f"{name}\n{own[1]}"
        while name in self.header.typedefs:
            name = self.header.typedefs[name]
        return name

    def type(self, c: str) -> Type:
        name = _SYNONYMS.get(c, c.removeprefix("struct "))
        if c in HANDLES:
            return Type(c, Form.HANDLE, HANDLES[c])
        if c == "CUdevice":
            return Type(c, Form.DEVICE, "device")
        if name in ("blob", "sink"):
            return Type(c, Form.BLOB, name)
        if c == "void":
            return Type("char", Form.NUMBER, "u8")
        definition = self._definition(c)
        if not definition.startswith(("struct", "union")):
            return Type(c, Form.NUMBER, self._number(definition))
        structure = Type(c, Form.STRUCTURE, name)
        if f"codec_{name}" not in self.header.functions and structure not in self.model.structures:
            self.model.structures[structure] = list(self._fields(c, definition))
        return structure

    def _number(self, definition: str) -> str:
        words = definition.split()
        if words[0] == "enum" or words == ["unsigned"]:
            return "u32"
        if words == ["float"]:
            return "f32"
        bits = next((_NUMBERS[word] for word in words if word in _NUMBERS), None)
        if bits is None or "*" in definition:
            raise TableError(f"{definition} cannot travel")
        return f"{'u' if 'unsigned' in words or bits == 8 else 'i'}{bits}"

    def _fields(self, name: str, definition: str) -> Iterator[Field]:
        if "union" in definition or "CUdeviceptr" in definition:
            raise TableError(f"{name} needs a codec in src/remote/calls/layouts.h")
        lines = [line.strip() for line in definition.splitlines()[2:-1]]
        inner = ""
        for index, line in enumerate(lines):
            if line == "{":
                inner = next(later for later in lines[index:] if later[:1] == "}")[2:-1] + "."
            elif line.startswith("}"):
                inner = ""
            elif match := _FIELD.fullmatch(line):
                c, member, count = match[1].strip(), match[2], match[3]
                if not member.startswith(("reserved", "win32")):
                    yield Field(inner + member, self.type(c), int(count) if count else None)

    def _argument(self, parameter: Parameter, roles: Words) -> Argument:
        if "unsent" in roles:
            return Argument(
                parameter.name, Type(parameter.type, Form.BLOB, ""), False, False, roles
            )
        if parameter.type == "const char *":
            return Argument(
                parameter.name, Type(parameter.type, Form.STRING, "string"), False, False, roles
            )
        const, pointer = parameter.type.startswith("const "), parameter.type.endswith("*")
        c = parameter.type.removeprefix("const ").removesuffix("*").strip()
        if c == "void" and "list" not in roles:
            raise TableError(f"{parameter.name} needs a length")
        if parameter.type == "CUdeviceptr" and not roles.keys() & {"span", "free", "number"}:
            raise TableError(f"{parameter.name} needs span, free or number")
        return Argument(parameter.name, self.type(c), pointer, const, roles)

    def add(self, wire_id: int, symbol: str, annotations: Sequence[str]) -> None:
        given = [re.fullmatch(r"(\w+)=(.*)", text) or text for text in annotations]
        words = _words([text for text in given if isinstance(text, str)], _WORDS)
        roles = {m[1]: _words(_split_roles(m[2]), _ROLES) for m in given if not isinstance(m, str)}
        if len(words.keys() & MODES) != 1:
            raise TableError(f"needs exactly one of {', '.join(MODES)}")
        if "local" in words:
            return
        function = self.header.functions[symbol]
        named = {*roles, *(words[word] for word in ("in", "beside") if word in words)}
        if unknown := named - {parameter.name for parameter in function.parameters}:
            raise TableError(f"has no parameter {min(unknown)}")
        arguments = tuple(self._argument(p, roles.get(p.name, {})) for p in function.parameters)
        if "queue" in words and any(argument.returned for argument in arguments):
            raise TableError("has a result, so it cannot be queued")
        self.model.calls.append(Call(wire_id, function, words, arguments))


def _own_rows(path: Path) -> Iterator[tuple[int, str, Sequence[str]]]:
    text = re.sub(r"\n[ \t]+", " ", re.sub(r"#.*", "", path.read_text()))
    for number, name, *annotations in (line.split() for line in text.splitlines() if line):
        yield int(number), f"remote_{name}", ["client", "worker", *annotations]


@functools.cache
def _read_headers(folder: Path, include: Path) -> Header:
    header = cheader.read(include, [str(folder / "requests.h")])
    declared = re.findall(r"void (codec_\w+)\(", (folder / "layouts.h").read_text())
    header.functions.update({name: Function(name, "void", ()) for name in declared})
    return header


def load(root: Path, include: Path, driver_table: Path | None = None) -> Model:
    folder = root / "src/remote/calls"
    header = _read_headers(folder, include)
    builder = _Builder(
        header, (folder / "requests.h").read_text() + (root / "src/cuda/place.h").read_text()
    )

    entries = [e for e in table.load(driver_table or root / "api/driver.txt") if e.annotations]
    builder.model.driver_symbols = [e.symbol for e in entries if e.symbol in header.functions]
    rows = [*_own_rows(root / "api/remote.txt")]
    rows += [(entry.wire_id, entry.symbol, entry.travel) for entry in entries if entry.travel]
    for wire_id, symbol, annotations in rows:
        try:
            builder.add(wire_id, symbol, annotations)
        except TableError as error:
            raise SystemExit(f"api/: {symbol}: {error}") from None
    return builder.model
