"""More jobs than fit: who gives up memory, how much, and when."""

import fcntl
import struct
import time

import pytest

from serving import eventually
from swapping import DEVICE_MIBS, MIB, OUT_OF_MEMORY, let_idle, turns_of

MOST = DEVICE_MIBS * 7 // 10 & ~1
ENDLESS = "work 1000000 10"
CLAIM_MARK = 0x6B630001
QUEUED, ASKS_IN_TURN = 4, 6


def test_the_longest_idle_gives_first_and_only_what_is_needed(device):
    oldest = device.job("oldest", "plain 100")
    let_idle()
    newer = device.job("newer", "plain 100")
    let_idle()
    device.job("new", "plain 80", "check")
    assert [device.mibs(name, "swapped") for name in ("oldest", "newer", "new")] == [32, 0, 0]
    newer.do("check")
    oldest.do("check")


def test_a_tenant_that_does_not_swap_gets_room_from_the_idle_and_is_never_touched(device):
    idle = device.job("idle", f"plain {MOST}")
    let_idle()
    fixed = device.start("--tenant", "fixed")
    fixed.do(f"plain {MOST}")
    assert device.job("late").attempt(f"plain {MOST}") == OUT_OF_MEMORY
    idle.send("check")
    assert device.reaches("idle", "waiting") and not idle.has_answer()
    fixed.do("check", "free")
    assert idle.answer() == [0]


def test_it_gets_none_from_the_busy(device):
    busy = device.job("busy", f"plain {MOST}")
    busy.send(ENDLESS)
    assert device.start().attempt(f"plain {MOST}") == OUT_OF_MEMORY
    busy.stop()
    assert device.tenant("busy")["swap"]["moving_seconds"] == 0


def test_a_request_that_can_never_fit_moves_nobody(device):
    device.job("idle", "plain 100")
    let_idle()
    greedy = device.job("greedy", "plain 100")
    assert greedy.attempt("plain 200") == greedy.attempt("plain 4000") == OUT_OF_MEMORY
    assert device.tenant("idle")["swap"]["moving_seconds"] == 0


def test_each_sees_its_quota_as_free(device):
    quota = ["--memory", f"{MOST}M"]
    first = device.job("first", f"plain {MOST}", flags=quota)
    second = device.job("second", flags=quota)
    assert second.do("room") == [MOST] and first.do("room") == [0]
    assert second.do("plain 100", "room") == [MOST - 100]


def test_a_new_context_on_a_full_device_makes_room(device):
    strict = {"KERF_SOFT_STRICT": "1"}
    first = device.job("first", env=strict)
    first.do(f"plain {first.do('room')[0] - 4}")
    device.job("second", "plain 20", "step", "check", env=strict).finish()
    first.do("check")


def test_threads_that_wait_for_room_for_contexts_let_their_tenant_leave(device):
    strict = {"KERF_SOFT_STRICT": "1"}
    job = device.job("a", "room", env=strict)
    busy = device.job("busy", "spin", env=strict)
    busy.do(f"hold {busy.do('room')[0] - 4}")
    job.send("contexts")
    assert not job.has_answer(1)
    device.kerf("suspend", "a", "--timeout", "10")
    busy.do("unspin")
    device.kerf("resume", "a")
    assert job.answer() == [0]


@pytest.mark.parametrize("kind", ["far-stream", "far-pool"])
def test_room_is_made_on_the_device_of_the_stream_or_the_pool(device, kind):
    two = {"KERF_SOFT_DEVICES": 2}
    device.job("idle", f"{kind} {MOST}", env=two)
    device.job("new", f"{kind} {MOST}", env=two)


def test_three_busy_jobs_take_turns_and_all_end_right(device):
    jobs = [device.job(name) for name in "abc"]
    for job in jobs:
        job.send(f"plain {MOST // 2 & ~1}")
    for job in jobs:
        assert job.answer() == [0]
        job.send(f"virtual {MOST // 2 & ~1}")
    for job in jobs:
        assert job.answer() == [0]
        job.send("work 300 10")
    assert [job.answer()[0] for job in jobs] == [0, 0, 0]
    assert all(device.tenant(name)["swap"]["moving_seconds"] > 0 for name in "abc")


def test_a_heavy_tenants_turn_is_long_but_ends_with_its_work(device):
    light = device.job("light", "zeros 140")
    light.send(ENDLESS)
    heavy = device.job("heavy", "zeros 140", flags=["--weight", "100"])
    heavy.send(ENDLESS)
    time.sleep(6)
    assert len(turns_of(heavy.stop(), gap=1.9)) == 1
    assert len(turns_of(light.stop(), gap=5)) == 2


def test_the_ranks_of_a_tenant_come_and_go_together(device):
    ranks = [device.job("ranks", "plain 90") for _ in range(2)]
    let_idle()
    other = device.job("other", "plain 100")
    other.send(ENDLESS)
    for rank in ranks:
        rank.send("check")
    assert [rank.answer() for rank in ranks] == [[0], [0]]
    other.stop()


class Liar:
    """Keeps one false claim in the device's file."""

    def __init__(self, device):
        (path,) = device.folder.glob("kerf-swap-1-*")
        self.file = path.open("r+b", buffering=0)
        fcntl.lockf(self.file, fcntl.LOCK_EX, 1, 40)

    def claim(self, stance, movable=0, wanted=0):
        fields = CLAIM_MARK, stance, 0, 77, time.monotonic_ns(), 0, movable, wanted, 0, 0, 0
        record = struct.pack("IHH8Q", *fields)
        self.file.seek(40 * len(record))
        self.file.write(record)


def test_false_claims_neither_starve_a_tenant_nor_make_it_thrash(device):
    job = device.job("a", "zeros 100")
    job.send(ENDLESS)
    liar, began = Liar(device), time.monotonic()
    with liar.file:
        while time.monotonic() - began < 8:
            liar.claim(ASKS_IN_TURN if time.monotonic() % 2 < 1 else QUEUED, 0, 250 * MIB)
            time.sleep(0.02)
    ended = time.monotonic()
    meanwhile = [moment for moment in job.stop() if moment < ended]
    assert 2 <= len(turns_of(meanwhile, gap=0.9)) <= 5


def test_a_file_of_garbage_or_none_at_all_does_no_harm(device):
    job = device.job("a", "plain 100")
    (path,) = device.folder.glob("kerf-swap-1-*")
    path.write_bytes(b"\xff" * 1000001)
    job.do("check")
    path.unlink()
    assert eventually(path.exists)
    device.job("b", f"plain {MOST}")
    job.do("check")
