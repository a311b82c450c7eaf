import ctypes
import faulthandler
import os

import pytest

from conditions import plain_only
from harness import BUILD, NVIDIA_DRIVER, REMOTE, ROOT, SOFT, needs_nvidia_driver
from kerfapi import table

ENTRIES = table.load(ROOT / "api/driver.txt")
NOT_INITIALIZED = 3


@pytest.fixture(scope="module")
def ours():
    return ctypes.CDLL(str(BUILD / "testlib/bare/libcuda.so.1"))


def answers(driver):
    """What both forms of cuGetProcAddress say, around each version at which an answer changes."""
    symbol_at = {ctypes.cast(driver[e.symbol], ctypes.c_void_p).value: e.symbol for e in ENTRIES}
    questions = {(e.name, v) for e in ENTRIES for v in (e.since - 1, e.since, 13000)}
    questions |= {("cuNothing", 13000), ("cuMemAlloc_v2", 13000), ("", 0), ("cuInit", 99000)}
    found = {}
    for form in ("cuGetProcAddress", "cuGetProcAddress_v2"):
        look_up = driver[form]
        for name, version in questions:
            for flags in range(5):
                address, status = ctypes.c_void_p(), ctypes.c_int(-1)
                arguments = name.encode(), ctypes.byref(address), version, ctypes.c_uint64(flags)
                result = look_up(*arguments, ctypes.byref(status))
                symbol = symbol_at.get(address.value, address.value)
                found[form, name, version, flags] = result, status.value, symbol
    return found


@needs_nvidia_driver
def test_look_ups_are_answered_as_by_nvidias_driver(ours):
    expected = answers(ctypes.CDLL(str(NVIDIA_DRIVER)))
    different = {
        key: (got, expected[key]) for key, got in answers(ours).items() if got != expected[key]
    }
    assert not different


def test_a_call_that_is_not_served_fails_and_names_itself_once(ours, capfd):
    assert [ours.cuMemcpyHtoD_v2_ptds(0, 0, 0), ours.cuMemcpyHtoD_v2(0, 0, 0)] == [801, 801]
    assert capfd.readouterr().err.count("cuMemcpyHtoD_v2 is not supported") == 1


def test_nvidias_private_tables_are_refused_with_the_remedy(ours, capfd):
    found = ctypes.c_void_p(1)
    assert ours.cuGetExportTable(ctypes.byref(found), bytes(16)) == 801
    assert found.value is None
    assert "-cudart shared" in capfd.readouterr().err


def test_a_call_with_32_bit_addresses_fails_as_on_a_gpu_and_names_its_successor(ours, capfd):
    assert ours.cuMemAlloc(ctypes.byref(ctypes.c_uint()), 16) == 201
    assert "call cuMemAlloc_v2" in capfd.readouterr().err


def answer_before_init(driver, symbol, with_pointers):
    """The result of a call with null arguments, or with pointers to zeros. None for a crash."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        faulthandler.disable()
        blocks = [ctypes.create_string_buffer(4096) if with_pointers else None for _ in range(16)]
        os.write(writer, b"%d" % driver[symbol](*blocks))
        os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return int(text) if text else None


@plain_only
@needs_nvidia_driver
@pytest.mark.parametrize("folder", [SOFT, REMOTE], ids=["soft", "remote"])
def test_before_init_every_call_fails_as_on_nvidias_driver(folder):
    """NVIDIA's looks at some arguments first, so there it is enough that ours fails as well."""
    nvidias, own = ctypes.CDLL(str(NVIDIA_DRIVER)), ctypes.CDLL(str(folder / "libcuda.so.1"))
    different, uninitialized = {}, set()
    for symbol in {e.symbol for e in ENTRIES} - {"cuInit"}:
        for with_pointers in False, True:
            expected = answer_before_init(nvidias, symbol, with_pointers)
            got = answer_before_init(own, symbol, with_pointers)
            if expected == NOT_INITIALIZED:
                uninitialized.add(symbol)
            is_exact = expected == NOT_INITIALIZED or got == 0
            if got is None or (is_exact and got != expected):
                different[symbol, with_pointers] = got, expected
    assert len(uninitialized) > 500
    assert not different
