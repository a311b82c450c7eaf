"""Who shares a budget, `kerf set`, and limits from above."""

import os
import shutil
import subprocess

import pytest

from conditions import lacks, plain_only
from harness import HOOK, KERF, run
from hooked import ACTOR, MIB, NULL, OUT_OF_MEMORY

DENIED = 719
TEAM = ["--tenant", "team"]


def need_namespaces(*options):
    if subprocess.run(["unshare", "-Ur", *options, "true"], capture_output=True).returncode:
        lacks("permission for namespaces")


def test_runs_under_one_name_share_a_budget_and_others_do_not(machine):
    holder = machine.actor([*TEAM, "--memory", "100M"], f"device:0 alloc:{60 * MIB} hold")
    assert holder.results() == [0, 0]
    steps = f"device:0 room alloc:{41 * MIB} alloc:{40 * MIB} device:1 room"
    assert machine.act(TEAM, steps) == [0, 40 * MIB, OUT_OF_MEMORY, 0, 0, 100 * MIB]
    assert machine.act(["--memory", "100M"], "device:0 room") == [0, 100 * MIB]


def test_programs_that_follow_each_other_share_one_bucket(machine):
    twice = ["sh", "-c", '"$@"; "$@"', "sh"]
    flags = ["--rate", "0.001", "--burst", "3", "--on-limit", "deny"]
    assert machine.act(flags, "device:0 launch:1 launch:1", twice) == [0, 0, 0, 0, 0, DENIED]


def test_prefill_launches_pass_only_where_asked(machine):
    flags = ["--rate", "0.001", "--on-limit", "deny", "--deny-code", "4"]
    steps = "device:0 launch:512 launch:511 launch:511 launch:512"
    assert machine.act([*flags, "--prefill-pass"], steps) == [0, 0, 0, 4, 0]
    assert machine.act(flags, steps) == [0, 0, 4, 4, 4]


def test_a_run_that_joins_with_other_limits_can_only_lower_them(machine):
    assert machine.actor([*TEAM, "--memory", "100M"], "init hold").results() == [0]
    assert machine.act([*TEAM, "--memory", "10M"], "total:0") == [10 * MIB]
    result = run(*machine.under([*TEAM, "--memory", "1G"]), ACTOR, "total:0", env=machine.variables)
    assert int(result.stdout) == 100 * MIB
    assert "running with --memory 100M" in result.stderr


def test_a_finished_tenant_leaves_nothing_and_a_killed_one_needs_no_clean_up(machine):
    assert machine.act([*TEAM, "--memory", "10M"], "total:0") == [10 * MIB]
    assert list(machine.state.glob("kerf-*/*")) == []
    for name in ("team", "other"):
        killed = machine.actor(["--tenant", name, "--memory", "10M"], f"device:0 alloc:{MIB} hold")
        assert killed.results() == [0, 0]
        killed.process.kill()
        killed.process.wait()
    assert machine.act([*TEAM, "--memory", "20M"], "device:0 room") == [0, 20 * MIB]
    assert list(machine.state.glob("kerf-*/*")) == []


def test_set_changes_a_running_program_and_lowering_ends_nothing(machine):
    grow = f"alloc:{60 * MIB}"
    steps = f"device:0 {grow} {grow} hold {grow} hold alloc:1 room free:0 hold total:0"
    actor = machine.actor([*TEAM, "--memory", "100M"], steps)
    assert actor.results() == [0, 0, OUT_OF_MEMORY]
    assert machine.kerf("set", "team", "--memory", "120M").stdout == "memory = 120M\n"
    assert actor.go_on() == [0]
    machine.kerf("set", str(actor.process.pid), "--memory", "10M")
    assert actor.go_on() == [OUT_OF_MEMORY, 0, 0]
    machine.kerf("set", "--memory", "0", "team")
    assert actor.go_on() == [80 << 30]


def test_set_can_limit_a_run_that_began_with_no_limit(machine):
    actor = machine.actor([], "device:0 launch:1 hold launch:1 launch:1")
    assert actor.results() == [0, 0]
    machine.kerf("set", str(actor.process.pid), "--rate", "0.001", "--on-limit", "deny")
    assert actor.go_on() == [0, DENIED]


def test_set_says_what_is_wrong(machine):
    assert 'no tenant "nobody"' in machine.kerf("set", "nobody", "--rate=1", status=125).stderr
    assert "--memory" in machine.kerf("set", "team", "--memory", "lots", status=125).stderr
    assert "name one tenant" in machine.kerf("set", status=125).stderr


@pytest.mark.parametrize(
    "escape",
    [
        [KERF, "run", "--memory", "1G", "--"],
        [KERF, "run", "--memory", "0", "--tenant", "elsewhere", "--"],
        ["env", "KERF_MEMORY=1G"],
        ["env", "-u", "KERF_MEMORY", "-u", "KERF_TENANT"],
    ],
    ids=["inner run", "inner tenant", "variable", "no variable"],
)
def test_nothing_inside_a_run_escapes_its_budget(machine, escape):
    flags = [*TEAM, "--memory", "100M"]
    assert machine.actor(flags, f"device:0 alloc:{60 * MIB} hold").results() == [0, 0]
    steps = f"device:0 total:0 alloc:{41 * MIB} alloc:{40 * MIB}"
    assert machine.act(flags, steps, escape) == [0, 100 * MIB, OUT_OF_MEMORY, 0]


def test_an_inner_run_has_its_own_lower_limit_and_is_charged_to_both(machine):
    inner = machine.under(["--tenant", "inner", "--memory", "30M"])
    steps = f"device:0 alloc:{31 * MIB} alloc:{30 * MIB} hold"
    assert machine.actor([*TEAM, "--memory", "100M"], steps, inner).results() == [0, 2, 0]
    assert machine.act(TEAM, "device:0 room") == [0, 70 * MIB]
    assert machine.tenants()["inner"]["inside"] == "team"


@pytest.mark.parametrize("size", ["1G", "0", "50%", "1=1G"])
def test_a_tenant_cannot_raise_itself(machine, size):
    command = ["run", "--device=native", *TEAM, "--memory=100M", KERF, "set", "team", "--memory"]
    assert "from inside" in machine.kerf(*command, size, status=125).stderr
    machine.kerf(*command, "50M")


def test_a_settings_file_is_a_ceiling_for_flags_and_for_set(machine):
    file = machine.folder / "limits.conf"
    file.write_text("memory = 100M\nmemory_1 = 50M\n")
    env = {"KERF_CEILING": file}
    assert machine.act(["--memory", "1G"], "total:0 total:1", env=env) == [100 * MIB, 50 * MIB]
    assert machine.act(["--memory", "70M"], "total:0 total:1", env=env) == [70 * MIB, 50 * MIB]
    actor = machine.actor([*TEAM, "--memory", "10M"], "init hold total:0", env=env)
    assert actor.results() == [0]
    assert "ceiling" in machine.kerf("set", "team", "--memory", "1G", status=125).stderr
    assert actor.go_on() == [10 * MIB]
    file.write_text("memory = 100M\nmemroy = 1G\n")
    result = machine.kerf("run", "--device=native", "true", env=env, status=125)
    assert f'{file}, line 2: unknown key "memroy"' in result.stderr


@plain_only  # a sanitizer needs its variables
def test_the_settings_file_reaches_a_child_with_an_empty_environment(machine):
    need_namespaces("-m")
    etc = machine.folder / "etc"
    (etc / "kerf").mkdir(parents=True)
    (etc / "kerf/limits.conf").write_text("memory = 100M\ntenant = everybody\nlog = off\n")
    (etc / "ld.so.preload").write_text(f"{shutil.copy(HOOK, etc / 'libvgpu.so')}\n")
    script = f"""mount -t tmpfs none /dev/shm && mount --bind "$0" /etc &&
        act() {{ env -i LD_LIBRARY_PATH="$library" "$actor" "$@"; }} && library=$1 actor=$2 &&
        mkfifo /dev/shm/end && exec 3<>/dev/shm/end &&
        act device:0 alloc:{60 * MIB} hold <&3 |
        {{ read -r _; read -r _; act device:0 room; echo >&3; cat >/dev/null; }}"""
    result = run("unshare", "-Urm", "sh", "-c", script, etc, NULL, ACTOR)
    assert result.stdout.split() == ["0", str(40 * MIB)]


def test_a_process_in_another_pid_namespace_shares_the_budget_and_shows_its_id_here(machine):
    need_namespaces("-pf")
    mapping = [f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    contained = ["unshare", "-Upf", "--kill-child", *mapping]
    actor = machine.actor([*TEAM, "--memory=100M"], f"device:0 alloc:{60 * MIB} hold", contained)
    assert actor.results() == [0, 0]
    assert machine.act(
        TEAM, "device:0 room", contained, env={"LSAN_OPTIONS": "detect_leaks=0"}
    ) == [
        0,
        40 * MIB,
    ]
    [process] = machine.tenants()["team"]["devices"][0]["processes"]
    with open(f"/proc/{process['pid']}/status") as status:
        assert f"NSpid:\t{process['pid']}\t1\n" in status.read()


def test_a_tenant_named_by_a_path_leaves_that_file_to_hami(machine):
    cache = machine.folder / "shared.cache"
    env = {"CUDA_DEVICE_MEMORY_SHARED_CACHE": cache}
    assert machine.actor(["--memory=9M"], f"device:0 alloc:{MIB} hold", env=env).results() == [0, 0]
    elsewhere = env | {"KERF_STATE_DIR": machine.folder / "other"}
    assert machine.act([], "device:0 room", env=elsewhere) == [0, 8 * MIB]
    assert list(machine.tenants()) == [str(cache)]
    assert not cache.exists()
