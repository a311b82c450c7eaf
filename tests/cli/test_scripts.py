import re

from harness import ROOT, run


def test_the_demo_shows_what_was_allowed_and_denied():
    shown = run(ROOT / "scripts/demo").stdout
    assert "allocate 64 MiB: allowed" in shown
    assert "[HOOK] cudaMalloc(104857600) DENIED" in shown
    assert re.search(r"cudaLaunchKernel\(grid=4,1,1 block=256,1,1\) DENIED", shown)
