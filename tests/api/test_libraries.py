"""The libraries' tables: their reader, and how they compare with NVIDIA's headers and files."""

import random
import re

import pytest

from conditions import lacks
from harness import BUILD, ROOT, TOOLKIT, run
from kerfapi import libraries, library_table
from kerfapi.table import TableError

# By the first library of each table.
HEADERS = {
    "cublas": ["cublas_v2.h", "cublasLt.h"],
    "cudnn": ["cudnn.h"],
    "cufft": ["cufft.h", "cufftXt.h"],
    "cusolver": ["cusolverDn.h", "cusolverSp.h"],
    "cusparse": ["cusparse.h"],
    "nccl": ["nccl.h"],
}
INSTALLED = [TOOLKIT, ROOT / "build/deps/cublas/nvidia/cu13", ROOT / "build/deps/frameworks/torch"]
TABLES = {
    path.stem: library_table.parse(text)
    for path in sorted((ROOT / "api").glob("*.txt"))
    if re.search(r"^library ", text := path.read_text(), re.MULTILINE)
}
TOY = (ROOT / "tests/libs/table/toy.txt").read_text()
HEAD = "library a 1\nstatus unsupported=1 invalid=2 memory=3 absent=4 failed=5\n"

# Each type as its class, its size and, for a pointer, the size of what it points to.
THEIR_TYPES = r"""
#include <cstdio>
#include <type_traits>
template <class T, class = void> constexpr size_t size = 0;
template <class T> constexpr size_t size<T, std::enable_if_t<std::is_object_v<T> && sizeof(T)>>
    = sizeof(T);
template <class T> void type() {
    printf(" %c%zu/%zu", std::is_pointer_v<T> ? 'p' : std::is_floating_point_v<T> ? 'f'
           : std::is_class_v<T> ? 's' : 'i', size<T>, size<std::remove_pointer_t<T>>);
}
template <class R, class... P> void show(const char *name, R (*)(P...)) {
    printf("%s", name); type<R>(); (type<P>(), ...); puts("");
}
"""
OUR_TYPES = r"""
#include <stdio.h>
#define CLASS(T) __builtin_classify_type(*(T *)0)
#define TYPE(T, unit) printf(" %c%zu/%zu", CLASS(T) == 5 ? 'p' : CLASS(T) == 8 ? 'f' \
    : CLASS(T) == 12 ? 's' : 'i', sizeof(T), (size_t)(unit));
"""


def output_of(folder, name, source, *compiler):
    (folder / name).write_text(source)
    run(*compiler, "-w", folder / name, "-o", folder / "shows")
    lines = map(str.split, run(folder / "shows").stdout.splitlines())
    return {words[0]: [word.split("/") for word in words[1:]] for words in lines}


def our_line(row):
    def carried(parameter):
        is_array = re.search(r"\b(IN|OUT|INOUT)\(", parameter.role)
        return f"sizeof *({parameter.type})0" if is_array else "0"

    result = 'printf(" i0/0");' if row.result == "void" else f"TYPE({row.result}, 0)"
    types = "".join(f"TYPE({p.type}, {carried(p)})" for p in row.parameters)
    return f'printf("{row.name}"); {result} {types} puts("");'


def fits(ours, theirs):
    """Elements are compared where both sides say what they are."""
    return len(ours) == len(theirs) and all(
        a[0] == b[0] and (a[1] == b[1] or a[1] in "01" or b[1] == "0")
        for a, b in zip(ours, theirs, strict=True)
    )


@pytest.mark.parametrize("name", TABLES)
def test_each_row_has_the_signature_in_nvidias_header(name, tmp_path):
    table = TABLES[name]
    headers = HEADERS[table.libraries[0].name]
    folders = [top / "include" for top in INSTALLED if (top / "include" / headers[-1]).exists()]
    if not folders:
        lacks(f"NVIDIA's {headers[-1]}")
    includes = "".join(f"#include <{header}>\n" for header in headers)
    paths = [f"-I{folders[0]}", f"-I{TOOLKIT}/include", f"-I{ROOT}/src"]
    (tmp_path / "headers.cc").write_text(includes)
    text = run("c++", "-E", "-P", *paths, tmp_path / "headers.cc").stdout
    declared = set(re.findall(r"(\w+)\s*\(", text))
    # C++ overloads some names, and a header of one version lacks the calls of another.
    overloaded = set(re.findall(r"\binline\s[^(;]*?(\w+)\s*\(", text))
    rows = [row for row in table.rows.values() if row.name in declared - overloaded]
    assert len(rows) > 0.7 * sum(not row.has("extra") for row in table.rows.values())

    shows = "".join(f'show("{row.name}", (decltype(&{row.name}))0);\n' for row in rows)
    source = f"{includes}{THEIR_TYPES}int main() {{ {shows} }}"
    theirs = output_of(tmp_path, "theirs.cc", source, "c++", "-std=c++17", *paths)
    head = "\n".join(libraries.calls_header(table))
    source = head + OUR_TYPES + "int main(void) {" + "\n".join(map(our_line, rows)) + "}"
    ours = output_of(tmp_path, "ours.c", source, "cc", *paths[1:])
    assert not {
        name: (types, theirs[name]) for name, types in ours.items() if not fits(types, theirs[name])
    }


def exports_of(path):
    lines = map(str.split, run("nm", "-D", "--defined-only", path).stdout.splitlines())
    return {name for _, kind, name in lines if kind in "TW" and not name.startswith("_")}


@pytest.mark.parametrize(
    "file",
    [
        f"lib{library.name}.so.{major}"
        for table in TABLES.values()
        for library in table.libraries
        for major in library.majors
    ],
)
def test_both_stand_ins_have_every_symbol_of_nvidias_under_its_version(file):
    found = [path for top in INSTALLED for path in top.glob(f"lib*/{file}")]
    if not found:
        lacks(f"NVIDIA's {file}")
    for side in ("soft", "remote"):
        ours = BUILD / "lib/kerf" / side / file
        assert f"soname: [{file}]" in run("readelf", "-d", ours).stdout
        assert not set().union(*map(exports_of, found)) - exports_of(ours)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f(int *p)", "line 3: f: the pointer p has no role"),
        ("handle H = void *\nf(H *h)", "line 4: f: the pointer h has no role"),
        ("f(int *p: IN(*q), int *q: IN(*p))", "use each other in a circle"),
        ("f(int n) quue", "cannot take the annotation 'quue'"),
        ("f(int n)\nf(int m)", "line 4: f has two rows"),
        ("void *f(int n)", "f returns a pointer"),
        ("f(int *p: IN(1)", "brackets do not match"),
    ],
)
def test_a_bad_row_is_named_by_its_line(text, message):
    with pytest.raises(TableError, match=message):
        library_table.parse(HEAD + text)


def test_a_pointer_travels_after_those_that_its_role_uses():
    table = library_table.parse(HEAD + "f(int *a: IN(b[0]), int *b: IN(n), int n)")
    assert table.rows["f"].order == (2, 1, 0)


def test_a_damaged_table_is_read_or_refused_with_a_line():
    generator = random.Random(1)
    for _ in range(300):
        letters = list(TOY)
        for _ in range(generator.randrange(1, 4)):
            letters[generator.randrange(len(letters))] = generator.choice("1 \n#_A\t\0²{()=:,*;")
        try:
            table = library_table.parse("".join(letters))
        except TableError as error:
            assert str(error).startswith("line ")
        else:
            requests = [row for row in table.rows.values() if row.is_request]
            assert all(p.role for row in requests for p in row.parameters if p.form == "POINTER")
