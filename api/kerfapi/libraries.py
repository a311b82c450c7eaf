"""Writes the headers, exports and version scripts of the stand-ins for one of NVIDIA's libraries.

Usage: python -m kerfapi.libraries TABLE [OUTPUT_FOLDER]

Without a folder it prints the shared objects as a CMake list, each as NAME:MAJOR:NEEDS.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from kerfapi import library_code, library_table, output
from kerfapi.library_row import Row
from kerfapi.library_table import Library, Table


def calls_header(table: Table) -> Iterator[str]:
    yield '#include <cuda.h>\n#include <stddef.h>\n#include <stdint.h>\n#include "base/macros.h"'
    yield from (f'#include "{header}"' for header in table.includes)
    prototypes = [row.prototype() for row in table.rows.values() if not row.has("extra")]
    types = " ".join([*prototypes, *(kind.type for kind in table.kinds.values())])
    yield from (f"{tag};" for tag in sorted(set(re.findall(r"\bstruct \w+", types))))
    yield "/* The major version of the shared object. */\nextern const int library_major;"
    yield from (f"EXPORT {prototype};" for prototype in prototypes)


def _requests_header(name: str, rows: list[Row]) -> Iterator[str]:
    yield f'#include <libs/{name}/calls.h>\n#include "libs/table/module.h"'
    yield from (row.prototype("send_") + ";" for row in rows if row.has("wrapped", "extra"))
    yield from (row.prototype("work_") + ";" for row in rows if row.has("worker", "extra"))


def _senders(name: str, rows: list[Row]) -> Iterator[str]:
    yield f'#include <libs/{name}/requests.h>\n#include "libs/table/sending.h"'
    for row in rows:
        arguments = ", ".join(f"(void *)&{parameter.name}" for parameter in row.parameters) or "0"
        call = f"sending_call(&row_{row.name}, library_major, (void *[]){{{arguments}}});"
        body = call if row.result == "void" else f"return ({row.result}){call}"
        yield f"extern const struct table_row row_{row.name};"
        yield f"{row.prototype('send_' if row.has('wrapped', 'extra') else '')} {{ {body} }}"


def _definitions(name: str, table: Table, rows: Iterable[Row]) -> Iterator[str]:
    yield from library_code.prelude(name, table)
    for row in rows:
        if row.has("does"):
            start = "" if row.result == "void" else "return "
            yield f"{row.prototype()} {{ {start}{row.annotations['does']}; }}"


def _module(name: str, rows: list[Row]) -> Iterator[str]:
    yield f"#include <libs/{name}/requests.h>\nextern const struct table table_{name};"
    rows = sorted((row for row in rows if not row.has("here")), key=lambda row: row.wire_id)
    yield from (f"extern const struct table_row row_{row.name};" for row in rows)
    yield "static const struct table_entry entries[] = {"
    for row in rows:
        work = f"(void (*)(void))work_{row.name}" if row.has("worker", "extra") else "NULL"
        yield f"{{&row_{row.name}, {work}}},"
    yield "{0}};\nstruct table_module kerf_table_module ="
    yield f"{{.table = &table_{name}, .entries = entries, .count = {len(rows)}}};"


def _refusals(table: Table, names: Iterable[str]) -> Iterator[str]:
    yield '#include "libs/table/refusal.h"'
    for name in names:
        is_operation = "false" if table.harmless.search(name) else "true"
        yield f"REFUSAL_EXPORT({name}, {table.statuses['unsupported']}, {is_operation})"


def _write_library(table: Table, library: Library, major: int, folder: Path) -> None:
    exports = table.exports(library, major)
    version = f"lib{library.name}.so.{major}" if library.is_versioned else ""
    script = [f"{version} {{ global:", *(f"{name};" for name in exports), "local: *; };"]
    output.write(folder / f"{library.name}{major}.map", script)
    output.write(folder / f"{library.name}{major}.c", [f"const int library_major = {major};"])


def main(path: Path, folder: Path) -> None:
    table, name = library_table.load(path), path.stem
    requests = [row for row in table.rows.values() if row.is_request]
    listed = {symbol for symbols in table.unserved.values() for symbol in symbols}
    unsent = [row.name for row in table.rows.values() if row.has("unsent")]
    output.write(folder / "calls.h", calls_header(table))
    output.write(folder / "requests.h", _requests_header(name, requests))
    output.write(folder / "unserved.c", _refusals(table, sorted(listed - set(table.rows))))
    output.write(folder / "unsent.c", _refusals(table, unsent))
    output.write(folder / "soft.c", _definitions(name, table, table.rows.values()))
    local = (row for row in table.rows.values() if row.has("local"))
    output.write(folder / "local.c", _definitions(name, table, local))
    output.write(folder / "rows.c", library_code.rows(name, table))
    output.write(folder / "senders.c", _senders(name, requests))
    output.write(folder / "module.c", _module(name, requests))
    for library in table.libraries:
        for major in library.majors:
            _write_library(table, library, major, folder)


def listing(table: Table) -> str:
    return ";".join(
        f"{library.name}:{major}:{library.needs}"
        for library in table.libraries
        for major in reversed(library.majors)
    )


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(listing(library_table.load(Path(sys.argv[1]))), end="")
    else:
        main(*map(Path, sys.argv[1:]))
