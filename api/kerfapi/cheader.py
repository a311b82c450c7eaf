"""Prototypes, typedefs and enumerations of an installed C header, through pycparser."""

import copy
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pycparser import CParser, c_ast, c_generator

# glibc's headers use extensions that pycparser lacks, and only these types of theirs matter.
_SYSTEM_HEADERS = ("stdlib.h", "stdint.h", "stddef.h", "limits.h", "stdio.h", "string.h")
_SYSTEM_TYPES = "typedef unsigned long size_t, uintptr_t;" + "".join(
    f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;"
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
)
_SOURCES = Path(__file__).resolve().parents[2] / "src"
_EXTENSIONS = ("__attribute__(x)=", "__inline__=inline", "__restrict__=", "__extension__=")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # "const void *"
    declaration: str  # "const void *srcHost"


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: tuple[Parameter, ...]

    @property
    def parameter_list(self) -> str:
        return ", ".join(parameter.declaration for parameter in self.parameters) or "void"

    @property
    def argument_list(self) -> str:
        return ", ".join(parameter.name for parameter in self.parameters)


@dataclass
class Header:
    functions: dict[str, Function] = field(default_factory=dict)
    # What each typedef stands for: "struct CUctx_st *". Bodies of structures are included.
    typedefs: dict[str, str] = field(default_factory=dict)
    # The members of each enumeration, by its tag and by its typedef.
    enums: dict[str, list[str]] = field(default_factory=dict)


def _source(node: Any) -> str:
    return str(c_generator.CGenerator().visit(node))


def _type_name(node: Any) -> str:
    """The type of a declarator, without the name that it declares."""
    root = inner = copy.deepcopy(node)
    while not isinstance(inner, c_ast.TypeDecl):
        inner = inner.type
    inner.declname = None
    return _source(c_ast.Typename(None, [], None, root))


def _function(node: Any) -> Function:
    declared = node.type.args.params if node.type.args else []
    parameters = tuple(
        Parameter(item.name, _type_name(item.type), _source(item))
        for item in declared
        if getattr(item, "name", None)
    )
    return Function(node.name, _type_name(node.type.type), parameters)


def _preprocess(include: Path, names: Sequence[str], defines: Sequence[str]) -> str:
    with tempfile.TemporaryDirectory() as stand_ins:
        for name in _SYSTEM_HEADERS:
            Path(stand_ins, name).touch()
        command = [os.environ.get("CC", "cc"), "-E", "-P", "-nostdinc", "-xc", "-"]
        command += [f"-I{stand_ins}", f"-I{include}", f"-I{_SOURCES}"]
        command += [f"-D{define}" for define in (*_EXTENSIONS, *defines)]
        source = _SYSTEM_TYPES + "".join(f"\n#include <{name}>" for name in names)
        return subprocess.check_output(command, input=source, text=True)


def read(include: Path, names: Sequence[str], defines: Sequence[str] = ()) -> Header:
    """Reads the headers `names` from the folder `include`."""
    header = Header()
    for node in CParser().parse(_preprocess(include, names, defines)).ext:
        if isinstance(node, c_ast.Typedef):
            header.typedefs[node.name] = _type_name(node.type)
        elif not isinstance(node, c_ast.Decl):
            continue
        elif isinstance(node.type, c_ast.FuncDecl):
            header.functions[node.name] = _function(node)
        named = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
        if isinstance(named, c_ast.Enum) and named.values:
            members = [member.name for member in named.values.enumerators]
            header.enums.update({name: members for name in (named.name, node.name) if name})
    return header


def read_driver(include: Path) -> Header:
    """cuda.h with every version of every call declared under its exported symbol."""
    return read(include, ["cuda.h"], ["__CUDA_API_VERSION_INTERNAL"])
