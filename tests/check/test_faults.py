"""Each planted fault is found, with its kind and place, and no correct program has a finding.

TEST_CHECK_DEVICE=native runs these on a GPU, less those that need the software device.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from checking import HOST_FAULTS, KERNEL_FAULTS, SOURCES, check
from conditions import only_if
from harness import BUILD, SANITIZER, portable_programs
from serving import Server

DEVICE = os.environ.get("TEST_CHECK_DEVICE", "soft")
MODES = ["exact", "ptx", "calls"] if DEVICE == "soft" else ["ptx", "calls"]


@dataclass
class Fault:
    name: str
    kind: str
    # Members of the finding, or of its object, that are known in advance.
    members: dict
    # Other kinds of finding that follow from the fault.
    also: tuple = ()
    program: Path = KERNEL_FAULTS
    # What marks its lines, where several faults share them.
    mark: str = ""

    def marked_lines(self):
        source = (SOURCES / f"{self.program.name}.cu").read_text().splitlines()
        marks = [line.partition("// at ")[2].split() for line in source]
        own = {self.name, self.mark}
        return {number for number, names in enumerate(marks, 1) if own & set(names)}

    def names_the_place(self, finding):
        """The kernel's line, both lines of a race, or else a line of the host's stack."""
        if "line" in finding:
            places = [finding, *filter(None, [finding.get("other")])]
        else:
            places = finding.get("stack") or finding["object"]["allocated_at"]
        source = f"{self.program.name}.cu"
        lines = {place["line"] for place in places if place.get("file", "").endswith(source)}
        marked = self.marked_lines()
        return bool(lines) and lines <= marked if "line" in finding else bool(lines & marked)

    def assert_found(self, result):
        kinds = {finding["kind"] for finding in result.findings}
        assert self.kind in kinds <= {self.kind, *self.also}, result.stderr
        assert result.returncode == 1
        assert result.stdout == f"{self.name}\n", "the program did not reach its end"
        findings = [finding for finding in result.findings if finding["kind"] == self.kind]
        for finding in findings:
            assert self.names_the_place(finding), result.stderr
        known = findings[0].get("object", {}) | findings[0]
        assert {key: known.get(key) for key in self.members} == self.members, result.stderr


def in_kernel(name, kind, also=(), **members):
    return Fault(name, kind, members, also)


def in_host(case, kind, also=(), **members):
    return Fault(case, kind, members, also, HOST_FAULTS)


OUT, FREED, UNWRITTEN = "out-of-bounds", "use-after-free", "uninitialised-read"
# The ways in which a value from unwritten shared memory travels, or is used.
ROUTES = "selected", "shuffled", "copied", "called", "packed", "branched", "indexed", "printed"
GIVEN_FREED = ("freed-argument",)


def x(index):
    return [index, 0, 0]


# Found on any driver, from the calls alone.
CALL_FAULTS = [
    in_host("double_free", "double-free", call="cudaFree", freed=True),
    in_host("interior_free", "invalid-free", offset=16),
    in_host("host_pointer_freed", "invalid-free"),
    in_host("wrong_free_call", "invalid-free", offset=0),
    in_host("double_async_free", "double-free", type="stream-ordered allocation"),
    in_host("freed_argument", "freed-argument", parameter=1, offset=8, kernel="ignore(int, int*)"),
    in_host("leak", "leak", size=123),
    in_host("copy_in_too_long", OUT, access="write", size=101, offset=0),
    in_host("copy_out_too_long", OUT, access="read", size=100, offset=4),
    in_host("memset_too_long", OUT, access="write", size=104),
    in_host("copy_row_too_many", OUT, access="write"),
    in_host("copy_from_freed", FREED, access="read", freed=True),
    in_host("copy_past_region", OUT, type="region", size=17),
    in_host("memset_forbidden", "permission", access="write"),
    in_host("unwritten_copied_out", "uninitialised-copy", offset=124, size=4),
    in_host("unwritten_copied_async", "uninitialised-copy", offset=0, size=128),
]

# Found by the software device and by rewritten PTX alike.
GLOBAL_FAULTS = [
    in_kernel("write_past_end", OUT, offset=800, block=x(3), thread=x(8), parameter=0, count=1),
    in_kernel("write_before_start", OUT, offset=-4, thread=x(0), kernel="fill(int*, int)"),
    in_kernel("far_overrun", OUT, offset=528),
    in_kernel("read_past_end", OUT, access="read", offset=256, thread=x(63), parameter=1),
    in_kernel("read_before_start", OUT, access="read", offset=-4, thread=x(0), parameter=1),
    in_kernel("managed_overrun", OUT, type="managed allocation", offset=4096, block=x(4)),
    in_kernel("pool_overrun", OUT, type="stream-ordered allocation", offset=1024),
    in_kernel("null_pointer", OUT, address="0x8", object=None),
    in_kernel("pinned_overrun", OUT, type="pinned allocation", offset=400),
    in_kernel("graph_overrun", OUT, offset=40, kernel="mark(int*, int)"),
    in_kernel("vector_straddles_end", OUT, offset=112, size=16, thread=x(7)),
    in_kernel("misaligned_vector", "misaligned", size=16, count=4, parameter=1),
    in_kernel("misaligned_write", "misaligned", offset=5, access="write"),
    in_kernel("atomic_past_end", OUT, access="atomic", offset=32),
    in_kernel("row_too_many", OUT, block=[0, 2, 0], thread=[0, 2, 0], offset=640),
    in_kernel(
        "overrun_in_function",
        OUT,
        kernel="void finish_view<0>(int, View)",
        function="set_last(int*, int)",
        parameter=1,
    ),
    in_kernel("variable_overrun", OUT, thread=x(6)),
    in_kernel("device_malloc_overrun", OUT, access="write"),
    in_kernel("write_after_free", FREED, GIVEN_FREED, offset=4, parameter=0, freed=True),
    in_kernel("write_after_free_indirect", FREED, access="write", offset=12),
    in_kernel("read_after_free_indirect", FREED, access="read", offset=12),
    in_kernel("read_after_async_free", FREED, type="stream-ordered allocation"),
    in_kernel("stale_among_many", FREED, offset=12, count=1),
    in_host("region_overrun", OUT, type="region", name="activations", offset=40, parameter=0),
    in_host("region_shrunk", OUT, type="region", offset=48, thread=x(12)),
    in_host("region_freed", FREED, GIVEN_FREED, type="region"),
    in_host("heap_reset", FREED, GIVEN_FREED, type="region"),
    in_host("heap_gap", OUT, type="heap", offset=400),
    in_host("write_forbidden", "permission", access="write", parameter=0),
    in_host("read_forbidden", "permission", access="read", parameter=1),
    in_host("atomic_forbidden", "permission", access="atomic"),
    in_host("bound_permissions", "permission", access="write", count=1),
    in_host("tensor_overrun", OUT, type="tensor", name="y", offset=40, parameter=0, count=1),
    in_host("input_written", "permission", type="tensor", name="x"),
]

# Found by the software device only.
EXACT_FAULTS = [
    in_kernel("write_after_device_free", FREED, type="device malloc block", offset=4),
    in_host("graph_memset_too_long", OUT, access="write", size=36),
    in_kernel("unwritten_global", UNWRITTEN, offset=64, count=48, parameter=1),
    in_kernel("unwritten_counter", UNWRITTEN, access="atomic", offset=20),
    in_kernel("unwritten_last_byte", UNWRITTEN, thread=x(9), count=1),
    in_kernel("unwritten_after_copy", UNWRITTEN, thread=x(31), count=1),
    in_kernel("unwritten_pool_reuse", UNWRITTEN, count=32),
    in_kernel("unwritten_shared", UNWRITTEN, space="shared", offset=252),
    *(
        Fault(
            f"unwritten_value_{route}",
            UNWRITTEN,
            {"offset": 64, "thread": x(16), "count": 2},
            mark="unwritten_value",
        )
        for route in ROUTES
    ),
    in_kernel("widened_shared_read", OUT, space="shared", offset=16, size=16, count=7),
    in_kernel("unwritten_shared_counter", UNWRITTEN, space="shared", access="atomic"),
    in_kernel("shared_write_past_end", OUT, space="shared", thread=x(63)),
    in_kernel("shared_read_before_start", OUT, space="shared", access="read"),
    in_kernel("static_shared_overrun", OUT, space="shared", offset=64),
    in_kernel("misaligned_shared", "misaligned", space="shared"),
    in_kernel("local_overrun", OUT, space="local"),
    in_kernel("misaligned_local", "misaligned", space="local"),
    in_kernel("race_read_after_write", "race", (UNWRITTEN,)),
    in_kernel("race_write_after_read", "race"),
    in_kernel("race_two_writes", "race", access="write"),
    in_kernel("race_inside_warp", "race"),
    in_kernel("race_across_half_warps", "race", (UNWRITTEN,)),
    in_kernel("race_with_atomic", "race", (UNWRITTEN,)),
    in_kernel("race_on_bytes", "race", size=1),
    in_kernel("race_without_fence", "race", access="read", thread=x(32)),
    in_kernel("barrier_skipped_by_lanes", "divergent-barrier", thread=x(20), count=12),
    in_kernel("barrier_skipped_by_warp", "divergent-barrier", thread=x(32)),
    in_kernel("barrier_in_uneven_loop", "divergent-barrier", thread=x(59), count=5),
    in_kernel("two_barriers", "divergent-barrier"),
    in_kernel("lane_not_in_mask", "warp-mask", thread=x(16)),
    in_kernel("mask_names_waiting_lanes", "warp-mask", thread=x(16), count=1),
    in_kernel("full_mask_in_branch", "warp-mask", thread=x(16), count=16),
]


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
    fault.assert_found(check("--mode", mode, "--leaks", fault.program, fault.name, device=DEVICE))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", [KERNEL_FAULTS, HOST_FAULTS], ids=lambda path: path.name)
def test_corrected_twins_report_nothing(program, mode):
    result = check("--mode", mode, "--leaks", program, "--fixed", device=DEVICE, status=0)
    planted = CALL_FAULTS + GLOBAL_FAULTS + EXACT_FAULTS
    assert set(result.stdout.split()) >= {each.name for each in planted if each.program == program}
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


@pytest.fixture(scope="module")
def server():
    with Server(device=DEVICE) as running:
        yield running


# A sanitized worker is slow to start.
@pytest.mark.parametrize(
    "fault", (CALL_FAULTS + GLOBAL_FAULTS)[:: 8 if SANITIZER else 1], ids=lambda fault: fault.name
)
def test_planted_fault_is_found_over_the_network(fault, server):
    words = ["--key", server.key, "--leaks", fault.program, fault.name]
    fault.assert_found(check(*words, device=server.tcp))


@pytest.mark.parametrize("program", [KERNEL_FAULTS, HOST_FAULTS], ids=lambda path: path.name)
def test_corrected_twins_report_nothing_through_a_server(program, server):
    check("--leaks", program, "--fixed", device=server.unix, status=0)
