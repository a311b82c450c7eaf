"""The byte layout of each call, as the tables of docs/protocol-calls.md."""

from collections.abc import Iterator

from kerfapi.call_model import Argument, Call, Form, Model, Type


def _type(kind: Type) -> str:
    return kind.name.lower().replace("_", "-") if kind.form is Form.HANDLE else kind.name


def _value(argument: Argument) -> str:
    roles = argument.roles
    count = roles.get("list", "").replace("*", "")
    if count.startswith("layout_"):
        count = "4 or 8"
    kind = "address" if roles.keys() & {"span", "free"} else _type(argument.type)
    return f"{kind}{f'[{count}]' * bool(count)} {argument.name}"


def _request(call: Call) -> Iterator[str]:
    for argument in call.in_wire_order:
        if argument.has_presence:
            yield f"u8 has_{argument.name}"
        if "new" in argument.roles:
            yield f"new {_value(argument)}"
        elif argument.sent:
            yield _value(argument)


def _row(call: Call) -> str:
    answer = [_value(argument) for argument in call.in_wire_order if argument.returned]
    notes: list[str] = [f for f in ("waits", "syncs", "publishes", "always") if f in call.words]
    notes += [f"ends {a.name}" for a in call.arguments if a.roles.keys() & {"end", "free"}]
    cells = (", ".join(_request(call)), ", ".join(answer), ", ".join(notes))
    return f"| {call.wire_id} | {call.name.removeprefix('remote_')} | {' | '.join(cells)} |"


def listing(model: Model) -> Iterator[str]:
    yield from ("| structure | fields |", "|---|---|")
    for kind, fields in sorted(model.structures.items(), key=lambda item: item[0].name):
        members = (f"{_type(f.type)}{f'[{f.count}]' * bool(f.count)} {f.path}" for f in fields)
        yield f"| {kind.name} | {', '.join(members)} |"
    yield from ("", "| id | function | request | answer | notes |", "|---|---|---|---|---|")
    yield from map(_row, model.generated)
