"""llama.cpp and PyTorch, unchanged, as scripts/setup-frameworks installs them."""

import os

import pytest

from harness import KERF
from serving import Server


@pytest.fixture(params=os.environ.get("TEST_DEVICES", "soft server").split())
def kerf_run(request):
    """The start of a command line, for each way to a device."""
    capability = {"KERF_SOFT_CAPABILITY": request.module.CAPABILITY}
    command = "env", *(f"{name}={value}" for name, value in capability.items()), KERF, "run"
    if request.param != "server":
        yield *command, "--device", request.param
        return
    with Server(env=capability) as server:
        yield *command, "--device", server.tcp, "--key", server.key
