"""Writes both ends of every remote call, and the listing of their layouts.

Usage: python -m kerfapi.calls PROJECT_ROOT CUDA_INCLUDE OUTPUT_FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from kerfapi import call_code, call_listing, call_model, output
from kerfapi.call_model import Model

_COMMON = ("<remote/calls/structures.h>", '"cuda/box.h"', '"remote/calls/layouts.h"')


def _includes(*names: str) -> Iterator[str]:
    return (f"#include {name}" for name in names)


def structures_header(model: Model) -> Iterator[str]:
    yield from _includes('"remote/calls/codec.h"')
    yield from (f"{call_code.structure_head(kind)};" for kind in model.structures)
    yield "enum remote_id {"
    yield from (f"    ID_{c.name} = {c.wire_id}," for c in model.calls)
    yield f"    ID_END = {max(call.wire_id for call in model.calls) + 1}"
    yield "};"


def structures_source(model: Model) -> Iterator[str]:
    yield from _includes(*_COMMON)
    for kind, fields in model.structures.items():
        yield from call_code.structure(kind, fields)


def send_header(model: Model) -> Iterator[str]:
    yield from _includes("<remote/calls/structures.h>")
    yield "struct route;"
    yield from (f"{call_code.send_head(c)};" for c in model.generated)
    yield "extern const char *const call_names[ID_END];"


def send_source(model: Model) -> Iterator[str]:
    yield from _includes(*_COMMON, "<remote/calls/send.h>", '"remote/client/launch.h"')
    yield '#pragma GCC diagnostic ignored "-Wunused-variable"'
    for call in model.generated:
        yield from call_code.send(call)
    yield "const char *const call_names[ID_END] = {"
    yield from (f'    [{c.wire_id}] = "{c.name.removeprefix("remote_")}",' for c in model.calls)
    yield "};"


def serve_header(model: Model) -> Iterator[str]:
    yield from _includes("<remote/calls/structures.h>", '"remote/wire/service.h"')
    yield output.macro("DRIVER_SYMBOLS(X)", (f"X({symbol})" for symbol in model.driver_symbols))
    yield "struct job;"
    yield from (f"{call_code.work_head(c)};" for c in model.generated if "worker" in c.words)
    for call in model.calls:
        if "by_hand" in call.words:
            yield f"void serve_{call.name}(const struct service_request *request);"
    yield "extern void (*const serve_functions[ID_END])(const struct service_request *request);"


def serve_source(model: Model) -> Iterator[str]:
    yield from _includes(*_COMMON, '"remote/worker/job.h"')
    yield '#pragma GCC diagnostic ignored "-Wunused-variable"'
    for call in model.generated:
        yield from call_code.serve(call)
    yield "void (*const serve_functions[ID_END])(const struct service_request *request) = {"
    yield from (f"    [{call.wire_id}] = serve_{call.name}," for call in model.calls)
    yield "};"


def main(root: Path, include: Path, folder: Path) -> None:
    model = call_model.load(root, include)
    output.write(folder / "structures.h", structures_header(model))
    output.write(folder / "structures.c", structures_source(model))
    output.write(folder / "send.h", send_header(model))
    output.write(folder / "send.c", send_source(model))
    output.write(folder / "serve.h", serve_header(model))
    output.write(folder / "serve.c", serve_source(model))
    (folder / "layouts.md").write_text("\n".join([*call_listing.listing(model), ""]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
