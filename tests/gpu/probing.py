"""Running the probe on the software device, for the tests beside this file."""

import sys

from harness import BUILD, ROOT, SOFT, run
from probe.record import parse

RECORDS = ROOT / "tests/gpu/records"


def probe(*words, capability="9.0", status=0, env=None):
    device = {"LD_LIBRARY_PATH": SOFT, "KERF_SOFT_CAPABILITY": capability, "KERF_SOFT_STRICT": 1}
    variables = device | {"TEST_BUILD_DIR": BUILD} | (env or {})
    return run(sys.executable, "-B", ROOT / "tests/gpu/probe", *words, env=variables, status=status)


def hold_software_device_to(path, *flags):
    """Fails with each line of the record that the software device does not match."""
    capability = parse(path.read_text()).device("capability")
    result = probe("check", path, *flags, capability=capability, status=None)
    assert result.returncode == 0, result.stdout or result.stderr
