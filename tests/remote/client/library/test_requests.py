"""Calls of the toy library in tests/libs/table/, through real servers."""

import re
import sys

import pytest

from conditions import lacks, plain_only
from harness import BUILD, DEPS, KERF, TOOLKIT, run
from serving import Server

SCENARIOS = BUILD / "testbin/library_scenarios"
MODULES = BUILD / "testlib"


def serving(libraries=MODULES / "soft", *flags):
    return Server(*flags, env={"LD_LIBRARY_PATH": f"{MODULES}:{libraries}"})


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def scenarios(address, *words, flags=(), env=None):
    return run(KERF, "run", "--device", address, *flags, "--", SCENARIOS, *words, env=env)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_every_role_holds(server, transport):
    said = scenarios(getattr(server, transport), flags=["--key", server.key]).stderr
    assert "toyShapeSet has failed with status 7 after it had returned" in said
    assert "toyShapeSetAttribute with these arguments is not supported" in said
    assert "toyAtHome is not supported" in said


def test_a_step_with_new_descriptors_and_sizes_takes_only_its_own_wait(server):
    def statistics(rounds):
        return scenarios(server.unix, "steps", flags=["--stats"], env={"ROUNDS": rounds}).stderr

    few, many = statistics(2), statistics(22)
    totals = [int(re.search(r": (\d+) round trips, \d+ requests in", t)[1]) for t in (few, many)]
    assert totals[1] - totals[0] == 20
    assert re.search(r" 22 round trips for toySum\n", many)


def test_a_handle_belongs_to_one_server(server):
    with serving() as second:
        assert "on two servers" in scenarios(f"{server.unix},{second.unix}", "apart").stderr


def test_a_server_without_the_library_fails_the_create_call_with_its_name(tmp_path):
    with serving(tmp_path) as lacking:
        ran = scenarios(lacking.unix, "create")
    assert ran.stdout == "1 0\n"
    assert "the server lacks libtoy.so.2" in ran.stderr


def test_a_server_with_another_version_uses_that():
    with Server(start=False) as older:
        (folder := older.folder / "libraries").mkdir()
        (folder / "libtoy.so.1").symlink_to(MODULES / "soft/libtoy.so.1")
        older.env["LD_LIBRARY_PATH"] = f"{MODULES}:{folder}"
        assert scenarios(older.start().unix, "create").stdout == "0 1\n"


DESCRIBE = """
from ctypes import *
cudnn = CDLL("libcudnn.so.9")
tensor, size = c_void_p(), c_size_t()
print(cudnn.cudnnGetVersion(), cudnn.cudnnCreateTensorDescriptor(byref(tensor)))
for rows in 5, -5, 6:
    status = cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, 2, 3, rows, 7)
    print(status, cudnn.cudnnGetTensorSizeInBytes(tensor, byref(size)), size.value)
print(cudnn.cudnnDestroyTensorDescriptor(tensor))
"""


# The null driver's addresses lie where a sanitizer keeps its own memory.
@plain_only
def test_a_worker_gives_the_answers_of_nvidias_own_library():
    found = [*TOOLKIT.glob("lib*/libcudnn.so.9"), *DEPS.glob("frameworks/torch/lib/libcudnn.so.9")]
    if not found:
        lacks("NVIDIA's cuDNN, whose descriptors need no GPU")
    program, folder = [sys.executable, "-c", DESCRIBE], found[0].parent.resolve()
    direct = run(*program, env={"LD_LIBRARY_PATH": folder}).stdout
    assert "0 0 840\n" in direct
    with Server(device="native", env={"LD_LIBRARY_PATH": f"{MODULES}/null:{folder}"}) as server:
        assert run(KERF, "run", "--device", server.unix, "--", *program).stdout == direct
