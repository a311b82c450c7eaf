"""Shares of a simulated device. A loaded machine lowers a share, so the lower bounds are loose."""

import os
import signal
import struct
import time

import pytest

from serving import eventually

MS = 1200
MEDIUM = {"kernel_us": 1000, "batch": 20}
LONG = {"kernel_us": 20_000, "batch": 2}


def soon():
    return {"start_ns": time.monotonic_ns() + 200_000_000, "ms": MS}


def bins(process):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return [100 * float(line) for line in output.split()]


def mean(series):
    return sum(series) / len(series)


def share(*processes):
    return sum(mean(each) for each in map(bins, processes))


def activity_file(machine):
    deadline = time.monotonic() + 60
    while not (files := list(machine.state.glob("kerf-activity-*"))):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return files[0]


WORKLOADS = {
    "128 blocks": (1, {"kernel_us": 50, "batch": 200, "blocks": 128}),
    "65,536 blocks": (1, MEDIUM | {"blocks": 65536}),
    "long": (1, LONG),
    "4 streams": (1, MEDIUM | {"streams": 4}),
    "4 processes": (4, LONG),
    "graphs": (1, {"kernel_us": 5000, "batch": 4, "graph": 1}),
    "cooperative": (1, MEDIUM | {"cooperative": 1}),
    "second device": (1, MEDIUM | {"device": 1}),
}


def test_every_kind_of_work_gets_the_same_share(machine):
    started, when = {}, soon()
    for name, (count, work) in WORKLOADS.items():
        machine.folder = machine.state = machine.folder.parent / f"{machine.folder.name}+"
        machine.folder.mkdir()
        machine.variables["KERF_STATE_DIR"] = machine.state
        flags = ["--tenant", "team", "--compute", "30"]
        started[name] = [machine.workload(flags, **work, **when) for _ in range(count)]
    shares = {name: share(*processes) for name, processes in started.items()}
    assert all(10 < value < 36 for value in shares.values()), shares


def test_memsets_are_device_time(machine):
    assert 10 < share(machine.workload(["--compute=30"], fill=1, batch=5, **soon())) < 36


def test_a_long_launch_cannot_hide_among_brief_ones(machine):
    work = {"kernel_us": 5, "other_us": 1500, "other_every": 100, "batch": 100}
    assert 5 < share(machine.workload(["--compute=30"], **work, **soon())) < 38


def test_brief_launches_share_their_events(machine):
    program = machine.workload(["--compute=70"], kernel_us=5, batch=1000, calls=1, ms=2 * MS)
    # Measured one by one, a launch would need 4 calls.
    assert bins(program)[0] / 100 < 0.3


@pytest.mark.parametrize(
    ("ranks", "tenants", "late_ms"), [(2, 1, 0), (4, 1, 0), (2, 2, 0), (2, 2, 100)]
)
def test_ranks_that_spin_for_each_other_keep_their_pace(machine, ranks, tenants, late_ms):
    when = soon() | {"ms": 2 * MS, "ranks": ranks}
    programs = [
        machine.workload(
            ["--compute=30", f"--tenant=job{rank % tenants}"],
            rank=rank,
            device=rank,
            late_ms=rank * late_ms,
            **when,
        )
        for rank in range(ranks)
    ]
    # A debt that feeds on itself leaves less than 1, and ever less.
    for series in map(bins, programs):
        assert mean(series[len(series) // 2 :]) > 6 and mean(series) < 34


def test_short_jobs_of_one_tenant_do_not_get_a_new_burst_each(machine):
    flags, start = ["--compute=10", "--tenant=team"], time.monotonic()
    busy_ms = sum(
        sum(bins(machine.workload(flags, kernel_us=10_000, ms=50))) / 2 for _ in range(20)
    )
    assert 0 < busy_ms < 60 + 0.14 * 1000 * (time.monotonic() - start)


def test_limits_differ_by_device_and_an_inner_run_cannot_raise_them(machine):
    inner = ["--compute", "0=20,1=60", "--", *machine.under(["--compute", "90"])[:-1]]
    first, second = (machine.workload(inner, **MEDIUM, **soon(), device=n) for n in (0, 1))
    assert 5 < share(first) < 25 < share(second) < 65


def test_a_limited_tenant_is_not_charged_for_an_unlimited_neighbour(machine):
    when = soon() | {"ms": 2 * MS}
    limited, other = (machine.workload(f, **LONG, **when) for f in (["--compute=30"], []))
    # Charged for the neighbour's slices as well, it would get 15.
    assert 19 < share(limited) < 35
    assert share(other) > 30


def test_busy_tenants_divide_by_weight_and_one_alone_is_not_held_back(machine):
    when = soon()
    light = machine.workload(["--weight=1"], **MEDIUM, **when | {"ms": 2 * MS})
    heavy = machine.workload(["--weight=3"], **MEDIUM, **when)
    heavy_bins, light_bins = bins(heavy), bins(light)
    together, alone = light_bins[: len(heavy_bins)], light_bins[len(heavy_bins) :]
    assert 1.7 < sum(heavy_bins) / sum(together) < 5
    assert sum(alone) > 1.7 * sum(together)


def test_tenants_of_different_users_divide_by_weight_too(machine):
    when = soon() | {"ms": 2 * MS}
    machine.variables["KERF_ACTIVITY_DIR"] = machine.folder
    light = machine.workload(["--weight=1"], **MEDIUM, **when)
    machine.variables["KERF_STATE_DIR"] = machine.folder / "stranger"
    heavy = machine.workload(["--weight=3"], **MEDIUM, **when)
    assert 1.7 < share(heavy) / share(light) < 5


def test_set_limits_a_running_program_and_top_shows_it(machine):
    program = machine.workload(["--tenant", "team"], **MEDIUM, ms=60_000)
    while not any(tenant["devices"] for tenant in machine.tenants().values()):
        assert program.poll() is None
    machine.kerf("set", "team", "--compute", "10")

    # One look may fall wholly into a pause that repays a batch.
    def shows_the_limit():
        compute = machine.tenants()["team"]["devices"][0]["compute"]
        assert compute["limit"] == 10
        return 0 < compute["percent"] < 25 and compute["waited_seconds"] > 0

    assert eventually(shows_the_limit, seconds=30)


def test_a_first_launch_that_blocks_is_not_taken_for_loading(machine):
    machine.variables["CUDA_LAUNCH_BLOCKING"] = 1
    program = machine.workload(["--tenant=team", "--compute=90"], kernel_us=500_000, pause_us=10**8)

    def busy_seconds():
        assert program.poll() is None
        devices = machine.tenants().get("team", {}).get("devices", [])
        return sum(device["compute"]["busy_seconds"] for device in devices)

    assert eventually(lambda: busy_seconds() > 0.4)


def test_nobody_waits_for_a_tenant_that_was_stopped_in_its_turn(machine):
    stopped = machine.workload(["--weight=100"], **MEDIUM, ms=60_000)
    activity_file(machine)
    time.sleep(0.2)
    # The simulated device has a lock of its own, so the other program gets another such device.
    stopped.send_signal(signal.SIGSTOP)
    (machine.folder / "device").unlink()
    assert share(machine.workload(["--weight=1"], **MEDIUM, **soon())) > 30


def running_for_ever(file):
    record = struct.pack("<IHHQQQQ", 0x6B610001, 3, 1, 1, time.monotonic_ns(), 0, 0)
    os.pwrite(file, record, 8 + 100 * len(record))


@pytest.mark.parametrize(
    "harm",
    [
        lambda file: os.pwrite(file, os.urandom(4096), 0),
        lambda file: os.ftruncate(file, 0),
        running_for_ever,
    ],
    ids=["noise", "truncated", "never yields"],
)
def test_a_wrong_activity_file_neither_lifts_the_limit_nor_stops_the_program(machine, harm):
    program = machine.workload(["--compute=30"], **MEDIUM, ms=1500)
    file = os.open(activity_file(machine), os.O_RDWR)
    while program.poll() is None:
        harm(file)
        time.sleep(0.005)
    os.close(file)
    assert 0 < share(program) < 36


def claim_many_turns(file):
    now = time.monotonic_ns()
    records = [struct.pack("<IHHQQQQ", 0x6B610001, 3, 1, n, now, 0, 10**9) for n in range(1, 50)]
    os.pwrite(file, b"".join(records), 8 + 100 * len(records[0]))


@pytest.mark.parametrize("claim", [running_for_ever, claim_many_turns])
def test_false_claims_cost_no_more_than_a_busy_neighbour(machine, claim):
    program = machine.workload(["--weight=1"], **MEDIUM, ms=2 * MS)
    file = os.open(activity_file(machine), os.O_RDWR)
    while program.poll() is None:
        claim(file)
        time.sleep(0.005)
    os.close(file)
    assert share(program) > 35
