"""NVML on the software device, through the tools that people really use."""

import json
import subprocess
import sys

import pytest

from harness import SOFT, environment, run

MIB = 1 << 20

# Holds 64 MiB on the second device and runs a kernel that never ends.
WORKER = r"""
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
context, module, spin, memory = (ctypes.c_void_p() for _ in range(4))
ptx = b".version 8.0\n.target sm_80\n.address_size 64\n.entry spin() { again: bra again; }"
assert not any([
    cuda.cuInit(0),
    cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0),
    cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(64 << 20)),
    cuda.cuModuleLoadData(ctypes.byref(module), ptx),
    cuda.cuModuleGetFunction(ctypes.byref(spin), module, b"spin"),
    cuda.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, None, None, None),
])
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture(name="machine")
def fixture_machine(tmp_path):
    return {
        "LD_LIBRARY_PATH": SOFT,
        "KERF_SOFT_STATE": tmp_path,
        "KERF_SOFT_DEVICES": 2,
        "KERF_SOFT_MEMORY": "1G",
        # The driver honours this, and NVML must not.
        "CUDA_VISIBLE_DEVICES": "1",
    }


@pytest.fixture(name="worker")
def fixture_worker(machine):
    with subprocess.Popen(
        [sys.executable, "-c", WORKER],
        env=environment(machine),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        assert process.stdout.readline() == b"ready\n"
        yield process


def ask(machine, program):
    """Runs Python with nvidia-ml-py started, and returns the JSON of its `answer`."""
    start = "import json, time\nfrom pynvml import *\nnvmlInit()\n"
    start += "idle, busy = map(nvmlDeviceGetHandleByIndex, (0, 1))\n"
    end = "\nnvmlShutdown()\nprint(json.dumps(answer))"
    return json.loads(run(sys.executable, "-c", start + program + end, env=machine).stdout)


def test_another_process_shows_with_its_memory_and_load(machine, worker):
    answer = ask(
        machine,
        """
while nvmlDeviceGetUtilizationRates(busy).gpu < 20:
    time.sleep(0.01)
answer = {
    "used": [nvmlDeviceGetMemoryInfo(d, nvmlMemory_v2).used for d in (idle, busy)],
    "processes": [(p.pid, p.usedGpuMemory) for p in nvmlDeviceGetComputeRunningProcesses(busy)],
    "loaded": [p.pid for p in nvmlDeviceGetProcessUtilization(busy, 0) if p.smUtil >= 20],
    "idle": nvmlDeviceGetUtilizationRates(idle).gpu,
}""",
    )
    assert answer == {
        "used": [0, 64 * MIB],
        "processes": [[worker.pid, 64 * MIB]],
        "loaded": [worker.pid],
        "idle": 0,
    }


def test_a_killed_process_is_gone(machine, worker):
    worker.kill()
    worker.wait()
    program = "answer = nvmlDeviceGetMemoryInfo(busy).used, nvmlDeviceGetUtilizationRates(busy).gpu"
    assert ask(machine, program) == [0, 0]


def test_a_device_is_found_by_its_uuid_and_bus_id(machine):
    program = """
answer = [nvmlDeviceGetIndex(nvmlDeviceGetHandleByUUID(nvmlDeviceGetUUID(busy))),
          nvmlDeviceGetIndex(nvmlDeviceGetHandleByPciBusId(nvmlDeviceGetPciInfo(busy).busId))]"""
    assert ask(machine, program) == [1, 1]


def test_what_the_device_lacks_is_not_supported(machine):
    program = """
try:
    answer = nvmlDeviceGetFanSpeed(busy)
except NVMLError_NotSupported:
    answer = "not supported" """
    assert ask(machine, program) == "not supported"


def test_gpustat_and_nvitop_show_the_process(machine, worker):
    gpus = json.loads(run(sys.executable, "-m", "gpustat", "--json", env=machine).stdout)["gpus"]
    assert [(gpu["memory.used"], gpu["memory.total"]) for gpu in gpus] == [(0, 1024), (64, 1024)]
    assert [process["pid"] for process in gpus[1]["processes"]] == [worker.pid]
    screen = run(sys.executable, "-m", "nvitop", "--once", env=machine).stdout
    assert str(worker.pid) in screen
    assert "64.00MiB / 1024MiB" in screen


def test_an_unusable_state_folder_is_named_and_the_device_still_works(machine, tmp_path):
    machine["KERF_SOFT_STATE"] = tmp_path / "absent"
    result = run(sys.executable, "-c", WORKER, env=machine, input="")
    assert result.stdout == "ready\n"
    assert "absent" in result.stderr
    assert "KERF_SOFT_STATE" in result.stderr
