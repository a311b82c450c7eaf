"""Calls of the toy library in tests/libs/table/, through real servers."""

import re

import pytest

from harness import BUILD, KERF, run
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
