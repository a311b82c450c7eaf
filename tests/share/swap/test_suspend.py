"""`kerf suspend`, `kerf resume` and --idle, and what a program finds afterwards."""

import signal

import pytest

from conditions import plain_only
from harness import HOOK, KERF, STRICT, run
from serving import eventually
from swapping import JOB

KINDS = "plain 40", "pitched 4", "ordered 6", "pooled 2", "virtual 8", "zeros 4"
TWO_DEVICES = {"KERF_SOFT_DEVICES": 2}
INVALID_HANDLE = 400


def test_every_kind_of_memory_leaves_and_is_found_again(device):
    empty = device.room()
    job = device.job("a", *KINDS, "links 5000", "capture", "instantiate", "check")
    full = device.room()
    for _ in range(2):
        assert "swapped" in device.kerf("suspend", "a").stdout
        assert device.room() == full + 68
        assert STRICT or device.room() >= empty - 2
        job.send("step")
        assert not job.has_answer(0.2)
        assert device.tenant("a")["swap"]["state"] == "suspended"
        device.kerf("resume", "a")
        assert job.answer() == [0]
        job.do("check")
        assert device.room() == full
    job.finish()


def test_all_of_a_tenants_processes_go_together_and_a_newcomer_waits(device):
    first = device.job("a", "plain 20")
    second = device.start("--tenant", "a")
    nested = device.start("--memory", "1G", through=[KERF, "run", "--tenant", "a", "--"])
    second.do("plain 30")
    nested.do("plain 10")
    device.kerf("suspend", str(second.process.pid))
    assert device.mibs("a", "swapped") == 60
    late = device.start("--tenant", "a")
    late.send("plain 2")
    assert not late.has_answer(0.5)
    device.kerf("resume", "a")
    assert late.answer() == [0]
    for job in first, second, nested, late:
        job.do("check")


def test_an_idle_tenant_leaves_by_itself_and_its_next_call_brings_it_back(device):
    job = device.start("--tenant", "a", "--idle", "0.3")
    job.do("plain 50")
    for _ in range(2):
        assert device.reaches("a", "swapped")
        assert eventually(lambda: device.mibs("a", "swapped") == 50)
        job.do("step", "check")
    figures = device.tenant("a")
    assert figures["swap"]["moving_seconds"] > 0 and figures["settings"]["idle"] == "0.3"
    assert "idle = 0\n" in device.kerf("set", "a", "--idle", "0").stdout
    job.do("check")
    assert eventually(lambda: device.tenant("a")["swap"]["idle_seconds"] > 1)
    assert device.mibs("a", "swapped") == 0


def test_a_tenant_that_is_resumed_past_its_idle_time_comes_back(device):
    jobs = [device.job("a", "plain 40", flags=["--idle", "0.01"]) for _ in range(2)]
    device.kerf("suspend", "a")
    device.kerf("resume", "a")
    for job in jobs:
        job.do("check")


def test_the_first_process_of_a_suspended_tenant_waits(device):
    device.job("a")
    device.kerf("suspend", "a", "--timeout", "0.1")
    late = device.job("a")
    late.send("plain 2")
    assert not late.has_answer(0.5)
    assert device.reaches("a", "suspended") and device.mibs("a", "used") == 0
    device.kerf("resume", "a")
    assert late.answer() == [0]


def test_a_tenant_whose_kernel_runs_is_not_idle(device):
    job = device.job("a", "spin", "plain 10", flags=["--idle", "0.1"])
    for _ in range(3):
        assert device.mibs("a", "swapped") == 0
    job.do("unspin")
    assert device.reaches("a", "swapped")


@pytest.mark.parametrize(
    ("begin", "end", "reason"),
    [
        ("spin", "unspin", "queued work did not end"),
        ("capture", "instantiate", "capture did not end"),
    ],
)
def test_suspend_gives_up_on_what_does_not_end_and_the_tenant_goes_on(device, begin, end, reason):
    job = device.job("a", "plain 10", begin)
    assert reason in device.kerf("suspend", "a", "--timeout", "0.5", status=125).stderr
    job.do(end, "check")
    device.kerf("suspend", "a")
    assert device.mibs("a", "swapped") == 10


def test_ranks_that_wait_for_each_other_are_suspended_at_the_same_collective(device):
    marks = device.folder / "marks"
    marks.write_bytes(bytes(4096))
    ranks = [device.job("a", "plain 4") for _ in range(2)]
    for number, rank in enumerate(ranks):
        rank.send(f"rank {number} {marks}")
    for _ in range(5):
        before = marks.read_bytes()
        assert eventually(lambda before=before: marks.read_bytes() != before)
        device.kerf("suspend", "a")
        device.kerf("resume", "a")
    ranks[0].stop()
    assert ranks[1].answer() == [0]


def test_a_stopped_process_is_named_and_holds_up_nobody(device):
    stopped, other = device.job("a", "plain 10"), device.job("a", "plain 10")
    stopped.process.send_signal(signal.SIGSTOP)
    refusal = device.kerf("suspend", "a", "--timeout", "0.1", status=125).stderr
    assert f"process {stopped.process.pid} does not answer" in refusal
    other.do("check")
    stopped.process.send_signal(signal.SIGCONT)
    stopped.do("check")


def test_what_cannot_leave_stays_and_is_shown(device):
    job = device.job("a", "plain 20", "array 4", "shareable 8", "plain 6", "register")
    assert "20.0 MiB swapped, 18.0 MiB stays" in device.kerf("suspend", "a").stdout
    memory = device.tenant("a")["devices"][0]["memory"]
    assert memory["fixed"] == memory["resident"] == memory["used"] - memory["swapped"]
    shown = device.kerf("top", "--once").stdout
    assert "suspended" in shown and "cannot leave 18.0 MiB" in shown
    device.kerf("resume", "a")
    job.do("check")


@pytest.mark.parametrize("kind", ["plain 1", "plain 3", "plain 70", "ordered 1", "pooled 5"])
def test_addresses_answer_as_they_do_without_swapping(device, kind):
    job = device.job("a", kind)
    device.kerf("suspend", "a")
    device.kerf("resume", "a")
    assert job.do("describe") == device.start().do(kind, "describe")


def test_another_device_copies_plain_memory_and_its_peer_access_outlasts_a_move(device):
    job = device.job("a", "plain 40", "peer 0", "check", "peer 1", env=TWO_DEVICES)
    device.kerf("suspend", "a")
    assert device.mibs("a", "swapped") == 80
    device.kerf("resume", "a")
    job.do("step", "check")


@pytest.mark.parametrize("flags", [[], ["--swap"]])
@pytest.mark.parametrize("mibs", [1, 40])
def test_ipc_handles_work_and_their_memory_stays(device, flags, mibs):
    owner = device.job("a", "plain 10", "links 3", f"plain {mibs}")
    opening = "open " + " ".join(map(str, owner.do("export")))
    guest = device.start(*flags)
    guest.do(opening, "check")
    device.kerf("suspend", "a")
    assert device.mibs("a", "swapped") == (10 if mibs == 1 else 12)
    guest.do("step", "check", "close")
    device.kerf("resume", "a")
    owner.do("bumped", "check", "free")
    assert guest.attempt(opening) == INVALID_HANDLE


def test_a_peer_reaches_the_memory_that_a_context_has_opened(device):
    owner = device.job("a", "plain 4", env=TWO_DEVICES)
    opening = "open " + " ".join(map(str, owner.do("export")))
    device.job("b", opening, "peer 1", "step", "check", env=TWO_DEVICES)


def test_a_reset_frees_what_was_away_and_the_process_swaps_on(device):
    job = device.job("a", "plain 30", flags=["--idle", "0.1"])
    assert device.reaches("a", "swapped")
    job.do("reset", "plain 8")
    device.kerf("suspend", "a")
    assert device.mibs("a", "swapped") == 8


@plain_only
def test_the_child_of_a_fork_leaves_its_parent_alone(device):
    job = device.job("a", "plain 10", flags=["--idle", "0.1", "--host-memory", "2M"])
    assert eventually(lambda: device.mibs("a", "swapped") == 10)
    job.do("fork", "check")


def test_the_quota_holds_while_memory_is_away(device):
    device.job("a", "plain 60", flags=["--memory", "100M", "--idle", "0.1"])
    assert device.reaches("a", "swapped")
    second = device.start("--tenant", "a")
    assert [second.attempt("plain 42"), second.attempt("plain 40")] == [2, 0]


@pytest.mark.parametrize("kind", ["plain", "ordered"])
def test_what_is_freed_during_a_capture_counts_until_it_is_gone(device, kind):
    job = device.job("a", flags=["--memory", "100M"])
    assert job.do("recycle 6 30") == [3]
    job.do(f"{kind} 90")


def test_a_suspension_lets_go_of_what_was_freed_during_a_capture(device):
    job = device.job("a", "plain 10", "recycle 2 40")
    device.kerf("suspend", "a")
    assert device.mibs("a", "swapped") == 10
    device.kerf("resume", "a")
    job.do("check")


def test_an_inner_run_cannot_turn_it_off(device):
    outer = [KERF, "run", "--tenant", "a", "--swap", "--"]
    device.start("--swap=off", through=outer).do("plain 4")
    assert "4.0 MiB swapped" in device.kerf("suspend", "a").stdout


def test_a_settings_file_turns_it_on_or_forbids_it(device):
    ceiling = device.folder / "limits.conf"
    ceiling.write_text("tenant = share\nidle = 0.1\n")
    device.start("--swap=off", env={"KERF_CEILING": ceiling}).do("plain 4")
    assert device.reaches("share", "swapped")
    for longer in "0", "5":
        refusal = device.kerf("set", "share", "--idle", longer, status=125).stderr
        assert f"--idle {longer} is beyond 0.1" in refusal
    device.kerf("set", "share", "--idle", "0.05")
    ceiling.write_text("swap = off\n")
    device.job("a", "plain 4", env={"KERF_CEILING": ceiling})
    assert device.tenant("a")["swap"] is None


def test_the_hook_on_its_own_swaps(device):
    settings = "KERF_SWAP=1", "KERF_TENANT=a", "KERF_TENANCY=", f"LD_PRELOAD={HOOK}"
    device.start(program=["env", *settings, JOB]).do("plain 4")
    assert "4.0 MiB swapped" in device.kerf("suspend", "a").stdout


def test_mistakes_are_named(device):
    device.start("--tenant", "fixed").do("plain 2")
    for words, message in (
        (["suspend", "fixed"], "start it with --swap"),
        (["set", "fixed", "--idle", "5"], "start it with --swap"),
        (["set", "fixed", "--swap"], "a running tenant keeps"),
        (["resume", "nobody"], 'no tenant "nobody"'),
        (["suspend"], "name one tenant"),
        (["suspend", "fixed", "--timeout", "soon"], "--timeout: 'soon'"),
        (["run", "--idle", "-1", "true"], "--idle: cannot read"),
    ):
        assert message in device.kerf(*words, status=125).stderr


def test_under_the_checker_memory_stays_and_that_is_said(device):
    command = [KERF, "check", "--device", "soft", "--swap", "--", JOB]
    result = run(*command, env=device.variables, input="plain 2\ncheck\nfree\n")
    assert result.stdout == "0\n" * 3 and "--swap has no effect" in result.stderr
