"""Our runtimes offer what NVIDIA's do, and the table that they come from is read strictly."""

import random
import re

import pytest

from harness import DEPS, ROOT, RUNTIME, TOOLKIT, run
from kerfapi import cheader, runtime_table
from kerfapi.table import TableError

TABLE = (ROOT / "api/runtime.txt").read_text()


def exports(library):
    """Each symbol with its version, and whether it is weak."""
    lines = run("nm", "-D", "--defined-only", library).stdout.splitlines()
    return {symbol: kind == "W" for _, kind, symbol in map(str.split, lines)}


def nvidia_runtime(major):
    name = f"libcudart.so.{major}"
    found = [*TOOLKIT.glob(f"lib*/{name}"), *DEPS.glob(f"venv/lib/*/*/nvidia/*/lib/{name}")]
    return found[0] if found else pytest.skip(f"NVIDIA's {name} is not installed")


@pytest.mark.parametrize("major", runtime_table.MAJORS)
def test_the_symbols_and_their_version_are_nvidias(major):
    assert set(exports(RUNTIME / f"libcudart.so.{major}")) == set(exports(nvidia_runtime(major)))


@pytest.mark.parametrize("major", runtime_table.MAJORS)
def test_just_the_unsupported_calls_are_weak(major):
    found = exports(RUNTIME / f"libcudart.so.{major}")
    calls = [call for call in runtime_table.parse(TABLE) if call.needs == "unsupported"]
    assert {symbol.partition("@")[0] for symbol, weak in found.items() if weak} == {
        symbol for call in calls for symbol in call.symbols(major)
    }


# Enumerations that the runtime hands to the driver as they are: the tag and prefix on each side.
SHARED_ENUMERATIONS = [
    ("cudaError", "cudaError", "CUresult", "CUDA_ERROR_"),
    ("cudaDeviceAttr", "cudaDevAttr", "CUdevice_attribute", "CU_DEVICE_ATTRIBUTE_"),
    ("cudaLimit", "cudaLimit", "CUlimit", "CU_LIMIT_"),
    ("cudaFuncAttribute", "cudaFuncAttribute", "CUfunction_attribute", "CU_FUNC_ATTRIBUTE_"),
    ("cudaGraphNodeType", "cudaGraphNodeType", "CUgraphNodeType", "CU_GRAPH_NODE_TYPE_"),
    ("cudaLaunchAttributeID", "cudaLaunchAttribute", "CUlaunchAttributeID", "CU_LAUNCH_ATTRIBUTE_"),
    ("cudaMemPoolAttr", "cudaMemPoolAttr", "CUmemPool_attribute", "CU_MEMPOOL_ATTR_"),
    ("cudaMemoryAdvise", "cudaMemAdvise", "CUmem_advise", "CU_MEM_ADVISE_"),
    ("cudaResourceType", "cudaResourceType", "CUresourcetype", "CU_RESOURCE_TYPE_"),
    ("cudaTextureAddressMode", "cudaAddressMode", "CUaddress_mode", "CU_TR_ADDRESS_MODE_"),
    ("cudaResourceViewFormat", "cudaResViewFormat", "CUresourceViewFormat", "CU_RES_VIEW_FORMAT_"),
]


def test_members_with_one_name_have_one_value_in_both_apis():
    enums = cheader.read(TOOLKIT / "include", ["cuda.h", "cuda_runtime_api.h"]).enums

    def by_word(tag, prefix):
        return {name.removeprefix(prefix).replace("_", "").lower(): name for name in enums[tag]}

    source = "#include <cuda.h>\n#include <cuda_runtime_api.h>\n"
    for runtime_tag, runtime_prefix, driver_tag, driver_prefix in SHARED_ENUMERATIONS:
        ours, theirs = by_word(runtime_tag, runtime_prefix), by_word(driver_tag, driver_prefix)
        common = ours.keys() & theirs.keys() - {"max"}
        assert common, runtime_tag
        for word in common:
            source += f'_Static_assert((int){ours[word]} == (int){theirs[word]}, "{word}");\n'
    run("cc", "-fsyntax-only", f"-I{TOOLKIT}/include", "-xc", "-", input=source)


def test_a_row_may_go_on_over_lines_and_differ_between_releases():
    (call,) = runtime_table.parse("cudaA context ptsz in12=cudaA_v2 # note\n  -> f(g(a, b),\n c)")
    assert (call.callee, call.arguments) == ("f", ("g(a, b)", "c"))
    assert call.symbols(12) == ["cudaA_v2", "cudaA_v2_ptsz"]
    assert call.symbols(13) == ["cudaA", "cudaA_ptsz"]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("cudaB sometimes -> f", "expected a name"),
        ("cudaB context only=14 -> f", "unknown option"),
        ("cudaB context", "has a body"),
        ("cudaB unsupported -> f", "has none"),
        ("cudaB context -> f(a))(b)", "parentheses"),
        ("cudaA driver only=12 -> f", "cudaA is exported twice"),
    ],
)
def test_a_bad_row_is_named_with_its_line(row, complaint):
    with pytest.raises(TableError, match=f"line 2: .*{complaint}"):
        runtime_table.parse(f"cudaA context -> f\n{row}\n")


def test_a_damaged_table_is_read_or_refused_by_line():
    generator = random.Random(1)
    for _ in range(500):
        start = TABLE.index("\ncuda", generator.randrange(len(TABLE) - 1000)) + 1
        text = list(TABLE[start : start + 300])
        for _ in range(3):
            text[generator.randrange(len(text))] = generator.choice("(),->=# \n\0xé")
        try:
            calls = runtime_table.parse("".join(text))
        except TableError as error:
            assert re.match(r"line \d+: ", str(error))
        else:
            assert all(bool(call.callee) == (call.needs != "unsupported") for call in calls)
