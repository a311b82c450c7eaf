"""Writes a table's rows as the data of libs/table/row.h."""

from collections.abc import Iterator

from kerfapi.library_row import MODES, Parameter, Row, words_of
from kerfapi.library_table import STATUSES, Table

_FLAGS = {
    "operation": "ROW_OPERATION",
    "waits": "ROW_WAITS",
    "always": "ROW_ALWAYS",
    "here": "ROW_HERE",
    "worker": "ROW_BY_HAND",
    "extra": "ROW_BY_HAND",
}
_DEFAULT_ROLES = {"HANDLE": "USES", "STREAM": "ROLE(ROLE_STREAM)", "EVENT": "ROLE(ROLE_EVENT)"}
_RESULTS = {"int": "RESULT_STATUS", "const char *": "RESULT_TEXT"}


class _Pool:
    """Definitions that many rows share, each written once."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def name_of(self, definition: str) -> str:
        """`definition` has an @ for its name."""
        return self.names.setdefault(definition, f"part_{len(self.names)}")

    def lines(self) -> Iterator[str]:
        return (text.replace("@", name, 1) for text, name in self.names.items())


def _with_views(row: Row, body: str) -> str:
    """Declares the arguments that `body` uses."""
    used, lines = words_of(body), []
    for at, parameter in enumerate(row.parameters):
        is_handle = parameter.form in ("HANDLE", "NEW")
        kind = f"struct notes_{parameter.kind} *" if is_handle else parameter.type
        if parameter.name in used:
            lines.append(f"{kind} {parameter.name} = *({kind} *)views_[{at}];")
    return " ".join(["{", *lines, body, "}"])


def _roles(row: Row) -> str:
    cases: dict[str, list[str]] = {}
    for at, parameter in enumerate(row.parameters):
        if role := parameter.role or _DEFAULT_ROLES.get(parameter.form):
            cases.setdefault(role, []).append(f"case {at}:")
    body = " ".join(
        " ".join(labels) + _with_views(row, f"return {role};") for role, labels in cases.items()
    )
    head = "static struct table_role @(unsigned index_, void *const *views_)"
    return f"{head} {{ switch (index_) {{ {body} }} return ROLE(ROLE_VALUE); }}"


def _mode(row: Row) -> str:
    body = "".join(
        f"({row.annotations[mode] or 1}) ? MODE_{mode.upper()} : "
        for mode in MODES
        if row.has(mode)
    )
    head = "static enum table_mode @(void *const *views_)"
    return head + _with_views(row, f"return {body}MODE_PROVEN;")


def _passed_as(parameter: Parameter) -> str:
    return "void *" if "*" in parameter.type else parameter.type


def _invoke(row: Row) -> str:
    types = [_passed_as(parameter) for parameter in row.parameters]
    arguments = ", ".join(f"*({kind} *)arguments[{at}]" for at, kind in enumerate(types))
    call = f"(({row.result} (*)({', '.join(types) or 'void'}))function)({arguments})"
    body = f"{call}; return 0;" if row.result == "void" else f"return (uint64_t){call};"
    head = "UNTYPED_CALL static uint64_t @(void (*function)(void), void *const *arguments)"
    return f"{head} {{ {body} }}"


def _describe(parameter: Parameter) -> str:
    kind = f"KIND_{parameter.kind}" if parameter.kind else "0"
    is_pointer = parameter.form in ("POINTER", "NEW")
    size = f"sizeof *({parameter.type})0" if is_pointer else f"sizeof({parameter.type})"
    return f"{{FORM_{parameter.form}, {kind}, {size}}}"


def _row(name: str, table: Table, row: Row, pool: _Pool) -> str:
    described = ", ".join(map(_describe, row.parameters)) or "{0}"
    order = ", ".join(map(str, row.order)) or "0"
    effect = row.annotations.get("here") or row.annotations.get("then")
    effect_head = "static void @(void *const *views_)"
    members = [
        f'"{row.name}"',
        f"{row.wire_id:#x}u",
        f"&table_{name}",
        str(table.libraries.index(table.library_of(row.name))),
        _RESULTS.get(row.result, "RESULT_NUMBER"),
        str(len(row.parameters)),
        " | ".join(flag for word, flag in _FLAGS.items() if row.has(word)) or "0",
        pool.name_of(f"static const struct table_parameter @[] = {{{described}}};"),
        pool.name_of(f"static const uint8_t @[] = {{{order}}};"),
        pool.name_of(_roles(row)),
        pool.name_of(_mode(row)) if row.has(*MODES) else "NULL",
        pool.name_of(effect_head + _with_views(row, f"{effect};")) if effect else "NULL",
        pool.name_of(_invoke(row)),
    ]
    return f"const struct table_row row_{row.name} = {{{', '.join(members)}}};"


def prelude(name: str, table: Table) -> Iterator[str]:
    """What a row's expressions can see."""
    kinds = table.kinds.values()
    yield f'#include <libs/{name}/calls.h>\n#include "libs/table/roles.h"'
    yield f"enum {{ {''.join(f'KIND_{kind.name}, ' for kind in kinds)} KINDS_ }};"
    for kind in kinds:
        notes = "".join(f" int64_t {note};" for note in kind.notes)
        yield f"struct notes_{kind.name} {{ CUstream stream_of_object;{notes} }};"
    yield from (f'#include "{header}"' for header in table.rules)


def _declarations(name: str, table: Table) -> Iterator[str]:
    kinds = table.kinds.values()
    yield "static const struct table_kind kinds_[] = {"
    for kind in kinds:
        stale = table.statuses["invalid"] if kind.stale is None else kind.stale
        yield f"{{{stale}, KIND_{kind.accepts}, sizeof({kind.type})}},"
    yield "{0}};\nstatic const struct table_library libraries_[] = {"
    for library in table.libraries:
        yield f'{{"{library.name}", {{{", ".join(map(str, library.majors))}}}}},'
    statuses = ", ".join(str(table.statuses[status]) for status in STATUSES)
    yield f'}};\nconst struct table table_{name} = {{"{name}", {statuses}, libraries_,'
    yield f"{len(table.libraries)}, kinds_}};"


def rows(name: str, table: Table) -> Iterator[str]:
    requests = [row for row in table.rows.values() if row.is_request]
    yield from prelude(name, table)
    yield '#define UNTYPED_CALL __attribute__((no_sanitize("undefined")))'
    yield f'_Static_assert(sizeof "{name}" <= TABLE_NAME_SIZE, "the name is too long");'
    yield from _declarations(name, table)
    for kind in sorted({p.type for row in requests for p in row.parameters if p.form == "VALUE"}):
        yield (
            f"_Static_assert(__builtin_classify_type(*({kind} *)0) != __builtin_classify_type("
            f'(void *)0) && sizeof({kind}) <= TABLE_VALUE_MAX, "{kind} is no plain value");'
        )
    pool = _Pool()
    definitions = [_row(name, table, row, pool) for row in requests]
    yield from pool.lines()
    yield from definitions
