"""One row of a library's table: a signature, the role of each pointer, and annotations."""

import graphlib
import hashlib
import re
from dataclasses import dataclass

from kerfapi.table import TableError

_PLAIN = ("operation", "waits", "always", "local", "wrapped", "extra", "worker", "unsent")
_WITH_TEXT = ("then", "here", "only", "does")
MODES = ("ask", "cached", "queue")
_FORMS = {"CUstream": "STREAM", "CUevent": "EVENT"}
_PARAMETERS_MAX = 40


@dataclass(frozen=True)
class Kind:
    name: str
    type: str
    stale: int | None
    notes: tuple[str, ...]
    accepts: str


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    form: str  # as in enum table_form
    kind: str
    role: str

    @property
    def declaration(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True)
class Row:
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    annotations: dict[str, str]
    # Indices of the parameters, each after those that its role uses.
    order: tuple[int, ...]

    def has(self, *annotations: str) -> bool:
        return any(annotation in self.annotations for annotation in annotations)

    @property
    def is_request(self) -> bool:
        return not self.has("local", "unsent")

    @property
    def wire_id(self) -> int:
        return int.from_bytes(hashlib.sha256(self.name.encode()).digest()[:8], "little")

    def prototype(self, prefix: str = "") -> str:
        declarations = ", ".join(parameter.declaration for parameter in self.parameters)
        return f"{self.result} {prefix}{self.name}({declarations or 'void'})"


def words_of(expression: str) -> set[str]:
    """The names that a C expression uses, less those of members."""
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", expression))


def _split(text: str, separator: str) -> list[str]:
    """Splits only outside brackets."""
    parts, depth, start = [], 0, 0
    for at, letter in enumerate(text):
        depth += (letter in "({[") - (letter in ")}]")
        if depth < 0:
            break
        if letter == separator and not depth:
            parts.append(text[start:at])
            start = at + 1
    if depth:
        raise TableError("its brackets do not match")
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _parameter(text: str, kinds: dict[str, Kind]) -> Parameter:
    declaration, _, role = (part.strip() for part in text.partition(":"))
    if not (match := re.fullmatch(r"([\w *]*[ *])(\w+)", declaration)):
        raise TableError(f"expected TYPE NAME, found {declaration!r}")
    written = match[1].strip()
    bare = re.sub(r"\bconst\b| ", "", written)
    kind = bare.rstrip("*") if bare.rstrip("*") in kinds else ""
    form = _FORMS.get(bare, "POINTER" if "*" in bare else "VALUE")
    if kind and bare == kind:
        form = "HANDLE"
    elif kind and "NEW" in words_of(role):
        form = "NEW"
    if kind:
        written = re.sub(rf"\b{kind}\b", kinds[kind].type, written)
    return Parameter(match[2], written, form, kind, role)


def _annotations(words: list[str]) -> dict[str, str]:
    found = {}
    for word in words:
        name, bracket, rest = word.partition("(")
        if name not in (*MODES, *(_WITH_TEXT if bracket else _PLAIN)) or name in found:
            raise TableError(f"cannot take the annotation {word!r}")
        found[name] = rest.removesuffix(")")
    return found


def _order(parameters: tuple[Parameter, ...]) -> tuple[int, ...]:
    """Values and handles go first, since every role may use them."""
    pointers = {p.name: at for at, p in enumerate(parameters) if p.form == "POINTER"}
    others = [at for at, p in enumerate(parameters) if p.name not in pointers]
    others.sort(key=lambda at: parameters[at].form != "VALUE")
    needs = {
        at: sorted(pointers[word] for word in words_of(parameters[at].role) if word in pointers)
        for at in pointers.values()
    }
    values = {p.name for p in parameters if p.form == "VALUE"}
    names = {p.name for p in parameters}
    for at in others:
        if words_of(parameters[at].role) & (names - values):
            raise TableError(f"the role of {parameters[at].name} may use only plain values")
    try:
        return (*others, *graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:
        raise TableError("the roles of its pointers use each other in a circle") from None


def parse_row(text: str, kinds: dict[str, Kind]) -> Row:
    if not (match := re.match(r"([\w *]*?)(\w+)(?=\()", text)):
        raise TableError(f"expected a declaration or a call, found {text[:60]!r}")
    listed, *words = _split(text[match.end() :], " ")
    texts = [part for part in _split(listed[1:-1], ",") if part != "void"]
    parameters = tuple(_parameter(part, kinds) for part in texts)
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise TableError(f"{match[2]} has two parameters of one name")
    row = Row(
        match[2], match[1].strip() or "int", parameters, _annotations(words), _order(parameters)
    )
    if row.is_request:
        _check_request(row)
    return row


def _check_request(row: Row) -> None:
    if len(row.parameters) > _PARAMETERS_MAX:
        raise TableError(f"{row.name} has more than {_PARAMETERS_MAX} parameters")
    if "*" in row.result and row.result != "const char *":
        raise TableError(f"{row.name} returns a pointer")
    if sum(parameter.form == "NEW" for parameter in row.parameters) > 1:
        raise TableError(f"{row.name} makes more than one object")
    if len(row.parameters) > 1 and any("END" in words_of(p.role) for p in row.parameters):
        raise TableError(f"{row.name} ends a handle, and so may have no other parameter")
    for parameter in row.parameters:
        if parameter.form == "POINTER" and not parameter.role:
            raise TableError(f"{row.name}: the pointer {parameter.name} has no role")
