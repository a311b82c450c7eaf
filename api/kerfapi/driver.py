"""Writes what every libcuda.so.1 of ours shares: exports, the look-up table and error names.

Usage: python -m kerfapi.driver TABLE CUDA_INCLUDE OUTPUT_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kerfapi import cheader, output, table
from kerfapi.cheader import Header
from kerfapi.table import Entry


def _driver_words(error: str) -> str:
    return error.removeprefix("CUDA_").removeprefix("ERROR_").replace("_", " ").lower()


def _runtime_words(error: str) -> str:
    """cudaErrorInvalidPitchValue gives "invalid pitch value"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+", error.removeprefix("cudaError"))
    return " ".join(word if word.isupper() else word.lower() for word in words)


def errors_header(driver: Header, runtime: Header) -> Iterator[str]:
    yield "/* X(code, its name as words) */"
    rows = (f'X({name}, "{_driver_words(name)}")' for name in driver.enums["CUresult"])
    yield output.macro("DRIVER_ERRORS(X)", rows)
    rows = (f'X({name}, "{_runtime_words(name)}")' for name in runtime.enums["cudaError"])
    yield output.macro("RUNTIME_ERRORS(X)", rows)


def _definition(entry: Entry, header: Header) -> str:
    # The calls for OpenGL, EGL and VDPAU have no prototype here, since theirs need those systems'
    # headers. A function that ignores its arguments can do without.
    function = header.functions.get(entry.symbol)
    body = f'return api_unsupported("{entry.symbol}");'
    if function and entry.per_thread:
        body = f"PER_THREAD({entry.plain_symbol}({function.argument_list}));"
    parameters = function.parameter_list if function else "void"
    return f"FALLBACK CUresult {entry.symbol}({parameters}) {{ {body} }}"


def exports_source(entries: list[Entry], header: Header) -> Iterator[str]:
    yield '#include "cuda/exports/exports.h"'
    yield from (_definition(entry, header) for entry in entries)
    yield "const struct api_export api_exports[] = {"
    for e in sorted(entries, key=lambda e: (e.name, e.since)):
        yield f'    {{"{e.name}", (void *){e.symbol}, {e.since}, {e.per_thread:d}}},'
    yield "};"
    yield "const size_t api_export_count = ARRAY_SIZE(api_exports);"


def main(table_path: Path, include: Path, folder: Path) -> None:
    entries = table.load(table_path)
    header = cheader.read_driver(include)
    runtime = cheader.read(include, ["driver_types.h"])
    output.write(folder / "error_lists.h", errors_header(header, runtime))
    output.write(folder / "exports.c", exports_source(entries, header))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
