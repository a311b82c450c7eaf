"""The readers of the API tables. Each must read a text, or refuse it with a line."""

import sys

import atheris

with atheris.instrument_imports():
    from kerfapi import library_table, runtime_table, table


def read_all(data: bytes) -> None:
    for read in (table.parse, runtime_table.parse, library_table.parse):
        try:
            read(data.decode(errors="replace"))
        except table.TableError as error:
            if not str(error).startswith("line "):
                raise


atheris.Setup(sys.argv, read_all)
atheris.Fuzz()
