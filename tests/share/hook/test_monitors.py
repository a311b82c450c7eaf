"""NVML shows the tenant's view to the real nvidia-ml-py, gpustat and nvitop."""

import json
import re
import sys
from pathlib import Path

import pytest

from conditions import lacks
from harness import BUILD, SOFT, run
from hooked import ACTOR, MIB, holding, hooked

TOOLS = Path(sys.executable).parent
REPORT = """
import json
from pynvml import *
nvmlInit()
device = nvmlDeviceGetHandleByIndex(0)
old, new = nvmlDeviceGetMemoryInfo(device), nvmlDeviceGetMemoryInfo(device, nvmlMemory_v2)
running = nvmlDeviceGetComputeRunningProcesses(device)
print(json.dumps({
    "memory": [old.total, old.used, old.free],
    "memory_v2": [new.total, new.used, new.free],
    "compute": sorted([p.pid, p.usedGpuMemory] for p in running),
    "graphics": len(nvmlDeviceGetGraphicsRunningProcesses(device)),
    "utilisation": nvmlDeviceGetUtilizationRates(device).gpu,
}))
"""
# Ends once both the device and a process show work.
WATCH = """
import time
working = []
while not (nvmlDeviceGetUtilizationRates(device).gpu and working):
    time.sleep(0.05)
    working = [sample.pid for sample in nvmlDeviceGetProcessUtilization(device, 0) if sample.smUtil]
print(working)
"""


@pytest.fixture(scope="module")
def tenant(tmp_path_factory):
    """Two processes of one tenant, beside one of another. Gives its variables and its pids."""
    common = {"driver": SOFT, "KERF_STATE_DIR": tmp_path_factory.mktemp("state"), "KERF_LOG": "off"}
    ours = common | {"KERF_TENANT": "ours", "KERF_MEMORY": "128M"}
    with (
        holding(f"device alloc:{64 * MIB}", **ours) as first,
        holding(f"device alloc:{16 * MIB}", **ours) as second,
        holding(f"device alloc:{7 * MIB}", KERF_TENANT="theirs", **common) as neighbour,
    ):
        yield hooked(**ours), first.pid, second.pid, neighbour.pid


def report(env):
    return json.loads(run(sys.executable, "-c", REPORT, env=env).stdout)


def test_nvidia_ml_py_shows_the_quota_the_use_and_only_the_tenants_processes(tenant):
    env, first, second, _ = tenant
    assert report(env) == {
        "memory": [128 * MIB, 80 * MIB, 48 * MIB],
        "memory_v2": [128 * MIB, 80 * MIB, 48 * MIB],
        "compute": sorted([[first, 64 * MIB], [second, 16 * MIB]]),
        "graphics": 0,
        "utilisation": 0,
    }


def test_every_version_of_each_list_shows_only_the_tenant(tenant):
    env, first, second, _ = tenant
    ours = {first, second}
    lines = run(BUILD / "testbin/hook_lists", env=env).stdout.splitlines()
    assert [set(map(int, line.split())) for line in lines] == [ours] * 6 + [set()] * 3


def test_gpustat_shows_the_quota_and_the_use(tenant):
    env, first, second, _ = tenant
    gpu = json.loads(run(TOOLS / "gpustat", "--json", env=env).stdout)["gpus"][0]
    assert (gpu["memory.used"], gpu["memory.total"]) == (80, 128)
    assert {p["pid"]: p["gpu_memory_usage"] for p in gpu["processes"]} == {first: 64, second: 16}


def test_nvitop_shows_the_quota_and_the_use(tenant):
    env, first, second, neighbour = tenant
    screen = run(TOOLS / "nvitop", "--once", "--ascii", env=env).stdout
    assert re.search(r"80(\.0+)?MiB */ *128(\.0+)?MiB", screen)
    assert {int(pid) for pid in re.findall(r"(\d+) +C ", screen)} == {first, second}
    assert f" {neighbour} " not in screen


def test_utilisation_is_the_tenants_own(tenant):
    idle = tenant[0]
    busy = {"driver": SOFT, "KERF_STATE_DIR": idle["KERF_STATE_DIR"], "KERF_TENANT": "busy"}
    with holding("device load:2", then="work", KERF_LOG="off", **busy) as worker:
        watched = run(sys.executable, "-c", REPORT + WATCH, env=hooked(**busy))
        assert watched.stdout.splitlines()[-1] == str([worker.pid])
        assert report(idle)["utilisation"] == 0


def test_outside_a_tenant_nvml_is_unchanged():
    total = report({"LD_LIBRARY_PATH": SOFT})["memory"][0]
    assert report(hooked(driver=SOFT))["memory"][0] == total > 128 * MIB


def test_an_unreadable_limit_fails_the_query():
    env = hooked(driver=SOFT, KERF_MEMORY="lots")
    assert "KERF_MEMORY" in run(sys.executable, "-c", REPORT, env=env, status=1).stderr


def test_in_a_container_processes_have_the_containers_ids(tenant):
    container = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
    if run(*container, "true", status=None).returncode:
        lacks("permission for pid namespaces")
    program = f"""
import subprocess as s
with s.Popen(["{ACTOR}", "device", "alloc:{MIB}", "hold"], stdin=s.PIPE, stdout=s.PIPE) as actor:
    actor.stdout.readline(), actor.stdout.readline()
    exec({REPORT!r})
    print(actor.pid)
"""
    variables = [f"{name}={value}" for name, value in (tenant[0] | {"KERF_TENANT": "box"}).items()]
    result = run(*container, "env", *variables, sys.executable, "-c", program)
    seen, pid = result.stdout.splitlines()
    assert json.loads(seen)["compute"] == [[int(pid), MIB]]
    assert int(pid) < 10
