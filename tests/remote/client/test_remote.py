"""The remote driver against a real server with the software device."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from conditions import plain_only
from harness import BUILD, KERF, REMOTE, ROOT, environment, run
from serving import Server

SCENARIOS = BUILD / "testbin/client_scenarios"


@pytest.fixture(scope="module")
def server():
    with Server(env={"KERF_SOFT_DEVICES": 2}) as running:
        yield running


def through(address, *flags):
    return [KERF, "run", "--device", address, *flags, "--"]


@pytest.mark.parametrize("group", ["errors", "green", "launches", "threads"])
def test_scenarios_hold(server, group):
    run(*through(server.unix), SCENARIOS, group)


def test_clusters_and_tensor_maps_are_refused_where_the_servers_driver_lacks_them(server):
    run(*through(server.unix), SCENARIOS, "no_tensors")


# The stand-in's addresses lie where a sanitizer keeps its own memory.
@plain_only
def test_clusters_and_tensor_maps_are_served_where_the_servers_driver_has_them():
    stand_in = {"LD_LIBRARY_PATH": BUILD / "testlib/null", "NULL_HAS_EVERY_FEATURE": "1"}
    with Server(device="native", env=stand_in) as capable:
        run(*through(capable.unix), SCENARIOS, "tensors")


def test_two_servers_give_one_list_of_devices(server):
    with Server() as second:
        run(*through(f"{server.unix},{second.unix}"), SCENARIOS, "servers")


def test_a_loop_of_copy_launches_and_copy_takes_one_round_trip(server):
    def statistics(rounds):
        command = through(server.unix, "--stats")
        return run(*command, SCENARIOS, "costs", env={"ROUNDS": rounds}).stderr

    few, many = statistics(1), statistics(11)
    totals = [int(re.search(r": (\d+) round trips, \d+ requests in", t)[1]) for t in (few, many)]
    assert totals[1] - totals[0] == 10
    assert re.search(r"resumes\nkerf: stats: +11 round trips for copies to the host\n", many)


def test_only_the_first_of_many_waits_for_a_stream_takes_a_round_trip(server):
    said = run(*through(server.unix, "--stats"), SCENARIOS, "waits").stderr
    # Of 1,040 waits, 40 follow new work. Others go out only after a pause of the client.
    assert 40 <= int(re.search(r"(\d+) round trips for cuStreamSynchronize", said)[1]) < 500


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@plain_only
def test_gigabytes_queued_make_the_client_wait_and_no_memory_grow(server):
    with subprocess.Popen(
        [SCENARIOS, "pressure"],
        env=environment({"KERF_DEVICE": server.unix}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:
        assert "copied\n" in client.stdout
        # Each holds 4 MiB of data.
        assert peak_mib(client.pid) < 68
        assert peak_mib(server.workers()[-1]) < 140
        client.communicate()
    assert client.returncode == 0


def driver_script(body):
    library = REMOTE / "libcuda.so.1"
    return [sys.executable, "-c", f"from ctypes import *\ncuda = CDLL({str(library)!r})\n{body}"]


@plain_only
def test_visible_devices_choose_and_order_the_list(server):
    script = driver_script(
        "count, text = c_int(), create_string_buffer(32)\n"
        "cuda.cuInit(0), cuda.cuDeviceGetCount(byref(count))\n"
        "for device in range(count.value):\n"
        "    cuda.cuDeviceGetPCIBusId(text, 32, device), print(text.value)"
    )
    both = run(*script, env={"KERF_DEVICE": server.unix}).stdout.split()
    for visible, expected in (("1,0", both[::-1]), ("1,1", []), ("1,7,0", both[1:]), ("", [])):
        env = {"KERF_DEVICE": server.unix, "CUDA_VISIBLE_DEVICES": visible}
        assert run(*script, env=env).stdout.split() == expected
    assert len(set(both)) == 2


@plain_only
def test_a_server_that_is_not_there_is_named(tmp_path):
    result = run(*driver_script("print(cuda.cuInit(0))"), env={"KERF_DEVICE": f"unix:{tmp_path}/x"})
    assert result.stdout == "100\n"
    assert f"{tmp_path}/x" in result.stderr


@plain_only
def test_calls_fail_with_a_message_once_the_worker_is_gone(server):
    script = driver_script(
        "print(cuda.cuInit(0), flush=True), input()\n"
        "print(cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0))"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = environment({"KERF_DEVICE": server.unix})
    with subprocess.Popen(script, env=env, text=True, **pipes) as client:
        assert client.stdout.readline() == "0\n"
        os.kill(server.workers()[-1], signal.SIGKILL)
        output, errors = client.communicate("\n", timeout=120)
    assert output == "46\n"
    assert server.unix in errors and "unavailable" in errors


@plain_only
def test_nvml_shows_each_server_with_the_tenants_share_of_memory(server):
    script = (
        "from ctypes import *\n"
        "nvml, cuda = CDLL('libnvidia-ml.so.1'), CDLL('libcuda.so.1')\n"
        "count, handle, memory = c_uint(), c_void_p(), (c_uint64 * 3)()\n"
        "cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(handle), 0)\n"
        "cuda.cuCtxSetCurrent(handle), cuda.cuMemAlloc_v2(byref(handle), c_size_t(32 << 20))\n"
        "nvml.nvmlInit_v2(), nvml.nvmlDeviceGetCount_v2(byref(count))\n"
        "nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(handle))\n"
        "nvml.nvmlDeviceGetMemoryInfo(handle, memory)\n"
        "print(count.value, memory[0] >> 20, memory[2] >> 20, nvml.nvmlShutdown())"
    )
    key = server.keygen("bob", "--memory", "128M", "--count-overhead=off")
    command = through(f"{server.tcp},{server.unix}", "--key", key)
    assert run(*command, sys.executable, "-c", script).stdout == "4 128 32 0\n"


@plain_only
def test_a_monitor_sees_the_memory_that_another_client_of_its_tenant_holds(server):
    key = server.keygen("carol", "--memory", "128M", "--count-overhead=off")
    script = driver_script(
        "import os, subprocess, sys\n"
        "print(os.getpid(), flush=True)\n"
        "handle = c_void_p()\n"
        "cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(handle), 0)\n"
        "cuda.cuCtxSetCurrent(handle), cuda.cuMemAlloc_v2(byref(handle), c_size_t(32 << 20))\n"
        "subprocess.run(sys.argv[1:])"
    )
    monitor = [*through(server.tcp), sys.executable, ROOT / "tests/gpu/programs/nvml.py"]
    holder = {"KERF_DEVICE": server.tcp, "KERF_KEY": key}
    pid, shown = run(*script, *monitor, env=holder).stdout.splitlines()
    assert json.loads(shown)[0] == {"total": 128 << 20, "used": 32 << 20, "processes": [int(pid)]}


@plain_only
def test_a_clients_errors_reach_it_whole_and_the_log_marked_and_bounded(server):
    script = driver_script(
        "handle = c_void_p()\n"
        "cuda.cuInit(0), cuda.cuCtxCreate_v2(byref(handle), 0, 0)\n"
        "for _ in range(500):\n"
        "    cuda.cuModuleLoadData(byref(handle), b'.version 8.0 .target sm_80 .nonsense')"
    )
    before = len(server.log())
    assert run(*script, env={"KERF_DEVICE": server.unix}).stderr.count("nonsense") == 500
    logged = [line for line in server.log()[before:].splitlines() if "nonsense" in line]
    assert 0 < len(logged) < 200
    assert all(line.startswith("kerf: output of worker ") for line in logged)
