"""Writes the exports of libcublas and libcublasLt from api/blas.txt, which describes its own form.

Usage: python -m kerfapi.blas TABLE OUTPUT_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kerfapi import output, table

_TYPES = {"S": "CUDA_R_32F", "D": "CUDA_R_64F", "H": "CUDA_R_16F"}
# Calls that compute nothing, and that callers use to find out what there is.
_NO_OPERATION = re.compile(
    "Get|Set|Create|Destroy|Init|Alloc|Free|Logger|Algo|Cache|Select|Disable|Shutdown|Xerbla"
)
_SERVED = re.compile(r"(.*?)\s*(cublas\w*)(?:\{([SDH]+)\}(\w*))?\((.*?)\)\s*=\s*(.+)")


def _definitions(row: re.Match[str]) -> Iterator[tuple[str, str]]:
    result, start, letters, end, parameters, body = row.groups("")
    sizes = {"": "int", "_64": "int64_t"} if "INDEX" in parameters else {"": "int"}
    for letter in letters or [""]:
        for suffix, index in sizes.items():
            name = start + letter + end + suffix
            kind = "EXPORT " + (result or "int")
            ending = f"return {body};" if result else f"SERVED({name}, {body});"
            text = f"{kind} {name}({parameters}) {{ {ending} }}"
            yield name, text.replace("INDEX", index).replace("TYPE", _TYPES.get(letter, "TYPE"))


def _refusal(name: str) -> str:
    return f"UNSERVED({name}, {'false' if _NO_OPERATION.search(name) else 'true'})"


def read(text: str) -> dict[int, dict[str, str]]:
    """The definition of each symbol, for each major version."""
    versions: dict[int, dict[str, str]] = {12: {}, 13: {}}
    for number, row in table.rows(text):
        majors, _, names = row.removeprefix("unserved ").partition(":")
        if served := _SERVED.fullmatch(row):
            for symbols in versions.values():
                symbols.update(_definitions(served))
        elif row.startswith("unserved ") and set(majors.split()) <= {"12", "13"}:
            for major in majors.split():
                for name in names.split():
                    versions[int(major)].setdefault(name, _refusal(name))
        else:
            raise table.TableError(f"line {number}: expected a call or a list, found {row[:60]!r}")
    return versions


def main(table_path: Path, folder: Path) -> None:
    for major, symbols in read(table_path.read_text()).items():
        for library in ("cublas", "cublasLt"):
            own = (
                text
                for name, text in symbols.items()
                if name.startswith("cublasLt") == (library == "cublasLt")
            )
            output.write(
                folder / f"{library}{major}.c", ['#include "libs/blas/front/exports.h"', *own]
            )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
