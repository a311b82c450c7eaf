"""The rdma:// transport: on soft-RoCE in an emulated guest, and where there is no device."""

from pathlib import Path

import pytest

from conditions import only_if
from harness import BUILD, DEPS, KERF, ROOT, run


@pytest.mark.skipif(
    not (DEPS / "guest/vmlinuz").exists(), reason="set-up could not get a kernel for the guest"
)
def test_sessions_and_the_examples_run_over_rdma():
    command = ROOT / "scripts/rdma-guest", ROOT / "tests/remote/wire/rdma_guest.sh", BUILD
    output = run(*command, env={"GUEST_SECONDS": 370}, timeout=380).stdout
    assert "[  PASSED  ] 4 test(s)" in output
    assert "1 4 9 16 25 36 49 64" in output
    assert output.count("ended: the client has finished") == 2


@only_if(not any(Path("/sys/class/infiniband").glob("*")))
def test_without_a_device_both_sides_suggest_tcp(tmp_path):
    address = "rdma://127.0.0.1:0"
    serve = [KERF, "serve", "--device=soft", "--listen", address, "--keys", tmp_path, "--no-tls"]
    for command, status in [(serve, 125), ([BUILD / "examples/client_square", address], 1)]:
        message = run(*command, status=status).stderr
        assert f"{address}: this machine has no RDMA device; use tcp://" in message
