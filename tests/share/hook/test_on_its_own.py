"""The hook with no command in front of it: variables, the log, devices and children."""

import re
import shutil
import sys

import pytest

from conditions import lacks, plain_only
from harness import BUILD, HOOK, RUNTIME, SOFT, STRICT, run
from hooked import ACTOR, MIB, NULL, OUT_OF_MEMORY, act, holding, hooked

LAUNCH_FAILED = 719
NEVER = "0.001"  # a rate at which no token comes back during a test


def run_scenario():
    env = hooked(
        driver=SOFT,
        preload=(HOOK, RUNTIME / "libcudart.so.13"),
        CUDA_MEM_QUOTA_MB=128,
        CUDA_CORE_RATE=5,
        CUDA_CORE_CAPACITY=3,
    )
    result = run(BUILD / "testbin/hook_scenario", env=env)
    return result.stdout.splitlines(), re.sub(r"0x[0-9a-f]+", "P", result.stderr).splitlines()


def test_a_quota_and_a_bucket_hold_and_are_logged():
    # A stall of 0.2 s among the ten quick launches earns a fourth token, so it gets further tries.
    for _ in range(5):
        said, log = run_scenario()
        if said[4].split().count("0") == 3:
            break
    assert said == [
        "64 MiB 0",
        "100 MiB 2, last error 2",
        "free 0",
        "100 MiB 0",
        "launches 0 0 0" + " 719" * 7,
        "launches 0 0",
        "ran 5, copy 0",
    ]
    launch = "[HOOK] cudaLaunchKernel(grid=4,1,1 block=256,1,1)"
    assert log[:5] == [
        "[HOOK] cudaMalloc(67108864) -> P | total: 64.0 MB",
        "[HOOK] cudaMalloc(104857600) DENIED | total: 64.0 / 128.0 MB",
        "[HOOK] cudaFree(P) freed 67108864 | total: 0.0 MB",
        "[HOOK] cudaMalloc(104857600) -> P | total: 100.0 MB",
        f"{launch} -> 0 | tokens=2.0",
    ]
    assert re.fullmatch(re.escape(launch) + r" DENIED \| tokens=0\.\d", log[7])
    assert len(log) == 16


def test_with_no_limit_it_only_logs_and_shows_the_true_total():
    results, log = act(f"device total alloc:{MIB} launch:8 free:0 free-address:0x40")
    assert results == [0, 80 << 30, 0, 0, 0, 0]
    assert log == [
        "[HOOK] cuMemAlloc(1048576) -> 0x100000000000 | total: 1.0 MB",
        "[HOOK] cuLaunchKernel(grid=2,1,1 block=8,1,1) -> 0",
        "[HOOK] cuMemFree(0x100000000000) freed 1048576 | total: 0.0 MB",
        "[HOOK] cuMemFree(0x40) -> 0 | not counted",
    ]


def test_the_total_and_the_free_memory_show_the_quota():
    results, _ = act(f"device total alloc:{MIB} room", CUDA_MEM_QUOTA_MB="1.5")
    assert results == [0, 3 * MIB // 2, 0, MIB // 2]


def test_a_quota_above_the_device_shows_the_device():
    assert act("device total room", KERF_MEMORY="1T")[0] == [0, 80 << 30, 80 << 30]


@pytest.mark.parametrize(("level", "lines"), [("off", 0), ("denials", 2), ("calls", 4)])
def test_the_log_level_chooses_the_lines(level, lines):
    limits = {"KERF_MEMORY": 1, "CUDA_CORE_RATE": NEVER, "KERF_LOG": level}
    assert len(act("device alloc:1 alloc:1 launch:1 launch:1", **limits)[1]) == lines


@pytest.mark.parametrize("form", range(7))
def test_each_launch_form_takes_a_token(form):
    results, _ = act(f"device form:{form} form:{form}", CUDA_CORE_RATE=NEVER)
    assert results == [0, 0, LAUNCH_FAILED]


def test_captured_launches_take_no_token_and_their_graph_takes_one():
    steps = "device load:0 capture:5 replay replay"
    assert act(steps, driver=SOFT, CUDA_CORE_RATE=NEVER)[0] == [0, 0, 0, 0, LAUNCH_FAILED]


def test_the_deny_code_and_the_prefill_pass_apply():
    options = {"CUDA_CORE_RATE": NEVER, "KERF_DENY_CODE": 4, "KERF_PREFILL_PASS": "on"}
    assert act("device launch:8 launch:8 launch:512", **options)[0] == [0, 0, 4, 0]


def test_a_waiting_launch_is_never_denied():
    assert act("device" + " launch:1" * 4, KERF_RATE=100, KERF_BURST=1)[0] == [0] * 5


def test_an_unreadable_limit_is_named_once_and_nothing_runs():
    results, log = act("init init alloc:1 launch:1", CUDA_MEM_QUOTA_MB="lots")
    assert 0 not in results
    assert len(log) == 1
    assert "CUDA_MEM_QUOTA_MB" in log[0]


def test_errno_is_left_alone():
    assert act(f"errno:{2 * MIB}", CUDA_MEM_QUOTA_MB=1, CUDA_CORE_RATE=5)[0] == [0]


def test_a_forked_child_shares_the_budget_and_frees_nothing_of_its_parents():
    steps = f"device alloc:{100 * MIB} fork:{29 * MIB} fork:{28 * MIB} room"
    assert act(steps, CUDA_MEM_QUOTA_MB=128)[0] == [0, 0, OUT_OF_MEMORY, 0, 28 * MIB]


@plain_only
def test_four_programs_of_one_shell_script_share_one_budget():
    # Each holds its memory until all four have answered, which is when the reader closes the pipe.
    script = """
        gate=$(mktemp -u) && mkfifo "$gate" && exec 3<>"$gate" && rm "$gate"
        { for i in 1 2 3 4; do "$0" alloc:41943040 hold <&3 & done; wait; } |
            { head -n 4; printf '\\n%.0s' $(seq 20000) >&3; }
    """
    result = run("sh", "-c", script, ACTOR, env=hooked(CUDA_MEM_QUOTA_MB=128))
    assert sorted(result.stdout.split()) == ["0", "0", "0", "2"]


@plain_only
def test_allocating_and_freeing_make_no_system_call():
    steps = "device alloc:4096 alloc:4096 free:1 sealed:10000"
    results, _ = act(steps, KERF_MEMORY="1G", KERF_LOG="denials")
    if results[-1] == -1:
        lacks("permission for seccomp filters")
    assert results == [0] * 4


# Python cannot load an instrumented NVML.
@pytest.mark.parametrize("by_uuid", [False, pytest.param(True, marks=plain_only)])
def test_limits_follow_the_device_when_the_visible_ones_are_reordered(by_uuid):
    devices = {"KERF_SOFT_DEVICES": 2}
    order = ["1", "0"]
    if by_uuid:
        script = (
            "from pynvml import *; nvmlInit();"
            "print(*(nvmlDeviceGetUUID(nvmlDeviceGetHandleByIndex(i)) for i in (1, 0)))"
        )
        env = {"LD_LIBRARY_PATH": SOFT} | devices
        order = run(sys.executable, "-c", script, env=env).stdout.split()
    results, _ = act(
        "init total:0 total:1",
        driver=SOFT,
        CUDA_VISIBLE_DEVICES=",".join(order),
        CUDA_DEVICE_MEMORY_LIMIT_0="100m",
        CUDA_DEVICE_MEMORY_LIMIT_1="200m",
        **devices,
    )
    assert results == [0, 200 * MIB, 100 * MIB]


def test_hamis_variables_count_overhead_and_log_no_calls():
    limit = {"CUDA_DEVICE_MEMORY_LIMIT_0": "128m", "NULL_CONTEXT_BYTES": 28 * MIB}
    assert act("device alloc:1 room", **limit) == ([0, 0, 100 * MIB - 1], [])


def test_memory_that_another_process_opens_is_counted_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tenant = {"driver": SOFT, "KERF_STATE_DIR": tmp_path, "KERF_TENANT": "t", "KERF_MEMORY": "128M"}
    with holding(f"device alloc:{100 * MIB} share:0", **tenant):
        assert act("device open room close room", **tenant)[0] == [0, 0, 28 * MIB, 0, 28 * MIB]


def with_overhead(steps, quota="1G", context=0):
    """The null driver's stacks take 216 MiB, and its heap and printf buffer 1 MiB each."""
    options = {"KERF_COUNT_OVERHEAD": "on", "NULL_CONTEXT_BYTES": context}
    return act(steps, KERF_MEMORY=quota, **options)[0]


def test_an_allocation_of_exactly_an_odd_quota_fits():
    for size in 1, MIB + 1, 3 * MIB:
        steps = f"device alloc:{size} alloc:{MIB + 1}"
        assert act(steps, KERF_MEMORY=size)[0] == [0, 0, OUT_OF_MEMORY]


def test_overhead_counts_a_context_once_and_again_after_a_reset():
    steps = f"device device room reset room alloc:{2 * MIB} room"
    rooms = [result // MIB for result in with_overhead(steps, context=300 * MIB) if result]
    assert rooms == [724, 1024, 722]
    assert with_overhead("device", "128M", context=300 * MIB) == [OUT_OF_MEMORY]
    assert act("device room", KERF_MEMORY="1M", NULL_CONTEXT_BYTES=300 * MIB)[0] == [0, MIB]


def test_a_neighbours_memory_inflates_a_context_only_so_far():
    assert with_overhead("device room", context=40 << 30) == [0, (1024 - 2 * 218) * MIB]


def test_with_nvml_a_neighbours_memory_is_not_taken_for_a_context(tmp_path):
    device = {"driver": SOFT, "KERF_SOFT_STATE": tmp_path, "KERF_LOG": "off"}
    with holding(f"device alloc:{64 * MIB}", **device):
        room = act("device room", CUDA_DEVICE_MEMORY_LIMIT="128m", **device)[0]
    assert room == [0, (128 - 26 * STRICT) * MIB]


def test_overhead_counts_code_and_raised_limits():
    results = with_overhead(f"device heap:{101 * MIB} room stack:8192 heap:{2 << 30} load:0 room")
    assert results[:6] == [0, 0, 924 * MIB, OUT_OF_MEMORY, OUT_OF_MEMORY, 0]
    assert 923 * MIB < results[6] < 924 * MIB


@pytest.fixture
def system_wide(tmp_path):
    """Runs a command in a private mount namespace whose /etc preloads the hook as libvgpu.so."""
    etc = tmp_path / "etc"
    (etc / "kerf").mkdir(parents=True)
    (etc / "ld.so.preload").write_text(f"{shutil.copy(HOOK, tmp_path / 'libvgpu.so')}\n")
    enter = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    enter += ('mount --bind "$0" /etc && exec "$@"', etc)
    if run(*enter, "true", status=None).returncode:
        lacks("permission for mount namespaces")
    return etc, lambda *command, **options: run(*enter, *command, **options)


@plain_only
def test_a_child_with_an_empty_environment_is_limited_from_the_settings_file(system_wide):
    etc, run_inside = system_wide
    (etc / "kerf/limits.conf").write_text("memory = 128M\n")
    steps = ("device", "total", f"alloc:{129 * MIB}")
    result = run_inside("env", "-i", f"LD_LIBRARY_PATH={NULL}", ACTOR, *steps)
    assert result.stdout.split() == ["0", str(128 * MIB), "2"]


@plain_only
@pytest.mark.parametrize("limit", ["128m", "lots"])
def test_a_system_wide_preload_is_harmless_to_other_programs(system_wide, limit, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    script = (
        "umask; grep -E '^(Sig(Blk|Ign|Cgt)|Threads)' /proc/self/status; ls /proc/self/fd;"
        f"ls {state}; seq 3 | sort -r;"
        f"{sys.executable} -c 'import ctypes; print(hasattr(ctypes.CDLL(None), \"cuInit\"))'"
    )
    env = {"CUDA_DEVICE_MEMORY_LIMIT_0": limit, "KERF_STATE_DIR": state}
    result = system_wide[1]("sh", "-c", script, env=env)
    assert (result.stdout, result.stderr) == (run("sh", "-c", script, env=env).stdout, "")
    assert "libvgpu.so" in system_wide[1]("cat", "/proc/self/maps").stdout


def test_each_device_gets_back_the_block_that_it_paid_for():
    # This driver gives both devices addresses in one block, as any may when threads race.
    both = "device:0 alloc:1024 device:1 alloc:1024 free:0 free:1"
    results, _ = act(f"{both} device:0 alloc:{MIB + 1} room", KERF_MEMORY="128M")
    assert results == [0] * 8 + [127 * MIB - 1]
