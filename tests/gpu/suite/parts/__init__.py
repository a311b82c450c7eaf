"""The parts, each a module of rows."""

import importlib

from suite.rows import BY_PART, Row

# The most telling first, for whoever has time for only some.
ORDER = (
    "basics",
    "programs",
    "record",
    "torch",
    "tenants",
    "shares",
    "swap",
    "checker",
    "sm90",
    "suites",
)


def load(name: str) -> list[Row]:
    importlib.import_module(f"{__name__}.{name}")
    return BY_PART[name]
