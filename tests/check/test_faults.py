"""Each planted fault is found, with its kind and place, and no correct program has a finding.

TEST_CHECK_DEVICE=native runs these on a GPU, less those that need the software device.
"""

import os

import pytest

from checking import HOST_FAULTS, KERNEL_FAULTS, check
from conditions import only_if
from harness import BUILD, SANITIZER, portable_programs
from planted import CALL_FAULTS, EXACT_FAULTS, GLOBAL_FAULTS, OUT, UNWRITTEN
from serving import Server

DEVICE = os.environ.get("TEST_CHECK_DEVICE", "soft")
MODES = ["exact", "ptx", "calls"] if DEVICE == "soft" else ["ptx", "calls"]


def cases(faults, *modes):
    return [
        pytest.param(fault, mode, id=f"{fault.name}-{mode}")
        for fault in faults
        for mode in modes
        if mode in MODES
    ]


@pytest.mark.parametrize(
    ("fault", "mode"),
    cases(CALL_FAULTS, "exact", "calls")
    + cases(GLOBAL_FAULTS, "exact", "ptx")
    + cases(EXACT_FAULTS, "exact"),
)
def test_planted_fault_is_found(fault, mode):
    fault.assert_found(
        check("--mode", mode, "--leaks", BUILD / fault.program, fault.name, device=DEVICE)
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", [KERNEL_FAULTS, HOST_FAULTS], ids=lambda path: path.name)
def test_corrected_twins_report_nothing(program, mode):
    result = check("--mode", mode, "--leaks", program, "--fixed", device=DEVICE, status=0)
    planted = CALL_FAULTS + GLOBAL_FAULTS + EXACT_FAULTS
    own = {each.name for each in planted if BUILD / each.program == program}
    assert set(result.stdout.split()) >= own
    assert result.findings == []
    assert [note for note in result.report["notes"] if "IPC" not in note] == []
    assert {process["mode"] for process in result.report["processes"]} == {mode}


@pytest.mark.parametrize(
    ("case", "offset", "kernel"),
    [
        ("write_past_end", 800, "fill(int*, int)"),
        ("write_before_start", -4, "fill(int*, int)"),
        ("managed_overrun", 4096, "fill(int*, int)"),
        ("pool_overrun", 1024, "fill(int*, int)"),
        ("write_after_free", 4, "mark(int*, int)"),
        # No argument leads to these, so they show when the block is freed, or at exit.
        ("graph_overrun", 40, None),
        ("write_after_free_indirect", 12, None),
    ],
)
def test_red_zones_and_quarantine_catch_a_kernel_that_runs_as_it_is(case, offset, kernel):
    result = check("--mode", "calls", KERNEL_FAULTS, case, device=DEVICE, status=1)
    [finding] = [each for each in result.findings if each["kind"] == "stray-write"]
    assert (finding["object"]["offset"], finding["size"]) == (offset, 4)
    assert finding.get("kernel") == kernel


@pytest.mark.parametrize("mode", MODES[:-1])
def test_memory_that_is_shared_with_another_process_is_checked_there(mode):
    result = check("--mode", mode, HOST_FAULTS, "overrun_of_exported", device=DEVICE, status=1)
    [finding] = result.findings
    assert (finding["object"]["type"], finding["object"]["offset"]) == ("imported allocation", 80)
    assert result.report["outcome"] == {"exit_status": 0}


@pytest.mark.parametrize("mode", MODES[:-1])
def test_a_kernel_may_wait_for_the_host(mode):
    result = check("--mode", mode, HOST_FAULTS, "waits_for_host", device=DEVICE, status=1)
    assert [each["kernel"].partition("(")[0] for each in result.findings] == [
        "await_host",
        "add_one",
    ]


@only_if("exact" in MODES)
def test_a_widened_load_is_judged_by_its_use_also_where_unwritten_memory_is_ignored():
    result = check("--no-uninitialised", KERNEL_FAULTS, "widened_shared_read", status=1)
    assert [finding["kind"] for finding in result.findings] == [OUT]
    check("--no-uninitialised", KERNEL_FAULTS, "--fixed", status=0)


@only_if("exact" in MODES)
@pytest.mark.parametrize(
    ("case", "kind", "offset"), [("memset", OUT, 0), ("thrust", UNWRITTEN, 396)]
)
def test_a_fault_in_what_a_library_does_is_found(case, kind, offset):
    [finding] = check(BUILD / "testbin/library_faults", case, status=1).findings
    assert (finding["kind"], finding["object"]["offset"]) == (kind, offset)


def test_a_kernel_that_the_device_stops_is_a_finding():
    [finding] = check("--mode", "calls", KERNEL_FAULTS, "null_pointer", device=DEVICE).findings
    assert (finding["kind"], finding["kernel"]) == ("out-of-bounds", "mark(int*, int)")


@pytest.mark.parametrize("mode", MODES[:2])
def test_red_zones_and_quarantine_are_not_charged_to_the_quota(mode):
    check("--mode", mode, "--memory", "4M", HOST_FAULTS, "fills_quota", device=DEVICE, status=0)


@pytest.mark.parametrize("mode", MODES[: 1 if SANITIZER else -1])
@pytest.mark.parametrize("program", portable_programs(), ids=lambda path: path.name)
def test_correct_program_has_no_finding(program, mode):
    assert check("--mode", mode, program, device=DEVICE, status=0).findings == []


@only_if("exact" in MODES)
def test_thrust_has_no_finding_on_a_machine_without_addr2line(tmp_path):
    assert check(BUILD / "programs/algorithms", env={"PATH": tmp_path}, status=0).findings == []


@pytest.fixture(scope="module")
def server():
    with Server(device=DEVICE) as running:
        yield running


# A sanitized worker is slow to start.
@pytest.mark.parametrize(
    "fault", (CALL_FAULTS + GLOBAL_FAULTS)[:: 8 if SANITIZER else 1], ids=lambda fault: fault.name
)
def test_planted_fault_is_found_over_the_network(fault, server):
    words = ["--key", server.key, "--leaks", BUILD / fault.program, fault.name]
    fault.assert_found(check(*words, device=server.tcp))


@pytest.mark.parametrize("program", [KERNEL_FAULTS, HOST_FAULTS], ids=lambda path: path.name)
def test_corrected_twins_report_nothing_through_a_server(program, server):
    check("--leaks", program, "--fixed", device=server.unix, status=0)
