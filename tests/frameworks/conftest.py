"""llama.cpp and PyTorch, unchanged, as scripts/setup-frameworks installs them."""

import os

import pytest

from conditions import only_if
from harness import KERF
from serving import Server

DEVICES = os.environ.get("TEST_DEVICES", "soft server").split()


def pytest_generate_tests(metafunc):
    """A test runs on each device, or on those of them that its `on` mark names."""
    mark = metafunc.definition.get_closest_marker("on")
    rows = [pytest.param(name, marks=only_if(not mark or name in mark.args)) for name in DEVICES]
    metafunc.parametrize("kerf_run", rows, indirect=True)


@pytest.fixture
def kerf_run(request):
    """The start of a command line that leads to the device."""
    command = KERF, "run"
    if request.param != "server":
        yield *command, "--device", request.param
        return
    with Server(env=getattr(request.module, "DEVICE_SETTINGS", None)) as server:
        yield *command, "--device", server.tcp, "--key", server.key
