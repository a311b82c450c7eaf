"""The public client library."""

import re

import pytest

from harness import BUILD, ROOT, run
from serving import Server


@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_requests_in_both_forms(transport):
    with Server("--memory", "64M") as server:
        env = {"KERF_KEY": server.key, "KERF_LINK_TIMEOUT": 3}
        address = getattr(server, transport)
        run(BUILD / "testbin/public_client", address, server.process.pid, env=env)


def test_it_exports_its_header_and_the_manual_names_it_all():
    declared = set(
        re.findall(r"(kerf_\w+)\(.*[,;]\n", (ROOT / "include/kerf/client.h").read_text())
    )
    symbols = run("nm", "-D", "--defined-only", BUILD / "lib/libkerf_client.so").stdout
    assert set(re.findall(r" T (\S+)", symbols)) == {f"{n}@@KERF_CLIENT_1.0" for n in declared}
    manual = (ROOT / "docs/man/kerf_client.3.scd").read_text()
    assert all(name.removesuffix("_async") in manual for name in declared)
