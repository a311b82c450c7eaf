"""Writes what our drivers and layers share: exports, look-ups, error names and lists of calls.

Usage: python -m kerfapi.driver TABLE CUDA_INCLUDE OUTPUT_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kerfapi import cheader, output, table
from kerfapi.cheader import Function, Header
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


def _refusal(entry: Entry) -> str:
    return "unsupported" if "early" in entry.meaning else "unserved"


def _body(entry: Entry, function: Function) -> str:
    meaning, arguments = entry.meaning, function.argument_list
    if entry.per_thread:
        return f"PER_THREAD({entry.plain_symbol}({arguments}));"
    if "same" in meaning:
        return f"return {meaning['same']}{f'({arguments})' * ('(' not in meaning['same'])};"
    if "older" in meaning:
        return f"return older_{entry.symbol}({arguments});"
    return f'return api_{"narrow" if "narrow" in meaning else _refusal(entry)}("{entry.symbol}");'


def _definition(entry: Entry, header: Header) -> str:
    # The calls for OpenGL, EGL and VDPAU have no prototype here, since theirs need those systems'
    # headers. A function that ignores its arguments can do without.
    function = header.functions.get(entry.symbol)
    body = _body(entry, function) if function else f'return api_unserved("{entry.symbol}");'
    parameters = function.parameter_list if function else "void"
    return f"FALLBACK CUresult {entry.symbol}({parameters}) {{ {body} }}"


def older_header(entries: list[Entry]) -> Iterator[str]:
    yield "/* X(symbol, the symbol that it is written in terms of) */"
    rows = (f'X("{e.symbol}", "{e.newer_symbol}")' for e in entries if e.newer_symbol)
    yield output.macro("CUDA_OLDER_CALLS(X)", rows)
    yield "/* X(symbol), for those that are written by hand */"
    rows = (f"X({e.symbol})" for e in entries if "older" in e.meaning)
    yield output.macro("CUDA_OLDER_BY_HAND(X)", rows)


def _transfer(entry: Entry, function: Function) -> str:
    """The expression for a struct copy or a struct fill."""
    if "fills" in entry.meaning:
        address, pitch, value, width, height = entry.meaning["fills"].split(",")
        return f"((struct fill){{{address}, {pitch}, {value}, sizeof {value}, {width}, {height}}})"
    given = entry.meaning["copies"]
    for parameter in function.parameters:
        if parameter.name == given:
            form = re.findall(r"2D|3D|PEER", parameter.type)[-1].lower()
            return f"copy_of_{form}({given})"
    copy = "copy_of_row(" + re.sub(r"(\w+)\(", r"place_\1(", given) + ")"
    return (
        f"copy_between({copy}, {entry.meaning['between']})" if "between" in entry.meaning else copy
    )


def transfers_header(entries: list[Entry], header: Header) -> Iterator[str]:
    def row(entry: Entry) -> str:
        function = header.functions[entry.symbol]
        stream = next((p.name for p in function.parameters if p.type == "CUstream"), "")
        return (
            f'X({entry.symbol}, {"_ptsz" if stream else "_ptds"}, "{entry.name}", '
            f"({function.parameter_list}), ({function.argument_list}), "
            f"{_transfer(entry, function)}, {bool(stream):d}, {stream or 'NULL'})"
        )

    for word in ("copies", "fills"):
        rows = (row(entry) for entry in entries if word in entry.meaning)
        yield output.macro(f"CUDA_{word.upper()}(X)", rows)


def _inherited(entry: Entry, by_symbol: dict[str, Entry]) -> dict[str, str]:
    """What a call means, with what it has from the calls that it is written in terms of."""
    parent = entry.plain_symbol if entry.per_thread else entry.newer_symbol
    return (_inherited(by_symbol[parent], by_symbol) if parent else {}) | entry.meaning


def residency_header(entries: list[Entry], header: Header) -> Iterator[str]:
    by_symbol = {entry.symbol: entry for entry in entries}
    rows: dict[str, list[str]] = {"TRANSFERRING": [], "TOUCHING": [], "TAKING": []}
    for entry in entries:
        meaning = _inherited(entry, by_symbol)
        if not meaning.keys() & {"copies", "fills", "touches", "takes"}:
            continue
        function = header.functions[entry.symbol]
        call = f"{entry.symbol}, ({function.parameter_list}), ({function.argument_list})"
        if "takes" in meaning:
            size, *where = re.split(r",(?![^(]*\))", meaning["takes"] or "0")
            device = f"DEVICE_OF({where[0]})" if where else "CURRENT"
            rows["TAKING"].append(f"X({call}, {size}, {device}, {'touches' in meaning:d})")
        else:
            rows["TOUCHING" if "touches" in meaning else "TRANSFERRING"].append(f"X({call})")
    yield "/* X(symbol, (parameters), (arguments)); TAKING adds bytes, device and touches */"
    yield from (output.macro(f"CUDA_{name}(X)", lines) for name, lines in rows.items())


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
    output.write(folder / "older.h", older_header(entries))
    output.write(folder / "transfers.h", transfers_header(entries, header))
    output.write(folder / "residency.h", residency_header(entries, header))
    output.write(folder / "exports.c", exports_source(entries, header))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
