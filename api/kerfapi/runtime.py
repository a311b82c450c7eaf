"""Writes the exported functions of libcudart, and the lists that src/libs/runtime/ expands.

Usage: python -m kerfapi.runtime TABLE ABI_HEADER CUDA_INCLUDE OUTPUT_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from kerfapi import cheader, output, runtime_table
from kerfapi.cheader import Function, Header, Parameter
from kerfapi.runtime_table import Call

_SET_UP = {
    "context": "context_bind()",
    "driver": "driver_init()",
    "loaded": "driver_load()",
    "nothing": "cudaSuccess",
}
_DRIVER_CALL = re.compile(r"cu[A-Z]")


def _driver_function(header: Header, name: str) -> Function:
    """The function that cuda.h means by `name`, which may be a macro for a later version."""
    versions = (symbol for symbol in header.functions if re.fullmatch(rf"{name}(_v\d)?", symbol))
    return header.functions[min(versions, default=name)]


def _is_structure(header: Header, type_name: str) -> bool:
    while type_name in header.typedefs:
        type_name = header.typedefs[type_name]
    return type_name.startswith("struct") and not type_name.endswith("*")


def _points_to_object(type_name: str) -> bool:
    return type_name.endswith("*") and not type_name.endswith("void *")


def _convert(header: Header, argument: str, given: Parameter | None, wanted: Parameter) -> str:
    """`argument` as the driver's type. `given` is the parameter that it names, if it names one."""
    if given is None or given.type == wanted.type:
        return argument
    if _is_structure(header, given.type):
        return f"SAME_BITS({wanted.type}, {argument})"
    if _points_to_object(given.type) and _points_to_object(wanted.type):
        return f"SAME_LAYOUT({wanted.type}, {argument})"
    return f"({wanted.type}){argument}"


def _body(header: Header, call: Call, function: Function) -> str:
    given = {parameter.name: parameter for parameter in function.parameters}
    arguments = call.arguments or tuple(given)
    if not _DRIVER_CALL.match(call.callee):
        return f"{call.callee}({', '.join(arguments)})"
    target = _driver_function(header, call.callee)
    if len(arguments) != len(target.parameters):
        raise SystemExit(f"line {call.line}: {target.name} takes {target.parameter_list}")
    converted = (
        _convert(header, argument, given.get(argument), wanted)
        for argument, wanted in zip(arguments, target.parameters, strict=True)
    )
    return f"DRIVER({target.name}, {', '.join(converted)})".replace(", )", ")")


def _statements(header: Header, call: Call, function: Function, per_thread: bool) -> Iterator[str]:
    body = _body(header, call, function).replace("PER_THREAD", str(per_thread).lower())
    if call.needs == "raw":
        yield f"{body};" if function.result == "void" else f"return {body};"
        return
    for parameter in function.parameters:
        if per_thread and parameter.type == "cudaStream_t":
            yield f"{parameter.name} = stream_or_default({parameter.name}, true);"
    for name in call.values("clear"):
        yield f"if (!{name}) return error_record(cudaErrorInvalidValue);"
        yield f"memset({name}, 0, sizeof *{name});"
    condition = " && ".join(["!error", *call.values("skip")])
    yield "cudaError_t error;"
    yield "do {"
    yield f"    error = {_SET_UP[call.needs]};"
    yield f"    if (LIKELY({condition})) error = {body};"
    yield "} while (UNLIKELY(error) && context_recover(error));"
    yield "return UNLIKELY(error) ? error_record(error) : cudaSuccess;"


def _export(header: Header, call: Call, symbol: str, per_thread: bool) -> Iterator[str]:
    """The C name differs from the symbol, which the headers may declare with other parameters."""
    if call.needs == "unsupported":
        # Weak, so that a look at the library's symbols tells which calls it serves.
        head = f"__attribute__((weak)) cudaError_t export_{symbol}(void)"
        statements = [
            f'DIAG_ONCE("{call.name} is not supported by kerf\'s CUDA runtime");',
            "return error_record(cudaErrorNotSupported);",
        ]
    else:
        function = header.functions[call.prototype]
        head = f"{function.result} export_{symbol}({function.parameter_list})"
        statements = list(_statements(header, call, function, per_thread))
    yield f'\nEXPORT {head} __asm__("{symbol}");'
    yield from (head, "{", *(f"    {statement}" for statement in statements), "}")


def _exports(header: Header, calls: list[Call], major: int) -> Iterator[str]:
    yield '#include "libs/runtime/exports.h"'
    yield f"const int runtime_release = RELEASE_{major};"
    for call in calls:
        for index, symbol in enumerate(call.symbols(major)):
            yield from _export(header, call, symbol, per_thread=index > 0)


def _lists(header: Header) -> Iterator[str]:
    driver_calls = filter(_DRIVER_CALL.match, header.functions)
    yield output.macro("RUNTIME_DRIVER_CALLS(X)", (f"X({name})" for name in driver_calls))


def main(table: Path, abi: Path, include: Path, folder: Path) -> None:
    calls = runtime_table.load(table)
    header = cheader.read(include, [str(abi.resolve())])
    output.write(folder / "lists.h", _lists(header))
    for major in runtime_table.MAJORS:
        output.write(folder / f"exports{major}.c", _exports(header, calls, major))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
