"""A row of the table, and the decorator that adds rows to a part."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from suite.rig import Rig

# The ways to run a program: see Rig.under.
MODES = ("bare", "limited", "server", "checked")

Function = TypeVar("Function", bound=Callable[..., str | None])


class Skipped(Exception):
    """The row cannot run here. Its text says why."""


class Failed(Exception):
    """The row found a fault. Its first line goes into the table."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


@dataclass
class Row:
    name: str
    # For all that the row does.
    seconds: float
    function: Callable[..., str | None]
    arguments: dict[str, Any]

    def run(self, rig: "Rig") -> str:
        return self.function(rig, **self.arguments) or ""


BY_PART: dict[str, list[Row]] = {}


def row(
    name: str, seconds: float = 30, /, **choices: Iterable[Any]
) -> Callable[[Function], Function]:
    """Adds a row to the module's part for each combination of `choices`.

    The function gets a Rig and one combination, which also fills the braces in `name`. It passes
    by returning, with figures for the table if it has any.
    """

    def add(function: Function) -> Function:
        part = function.__module__.rpartition(".")[2]
        for values in itertools.product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            added = Row(f"{part}/{name.format(**chosen)}", seconds, function, chosen)
            BY_PART.setdefault(part, []).append(added)
        return function

    return add
