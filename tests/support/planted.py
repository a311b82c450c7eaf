"""The faults that tests/check plants, and the finding that each must give.

`make test-gpu` uses this too, so it needs only the standard library.
"""

from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "check"
# Below the build folder.
KERNEL_PROGRAM, HOST_PROGRAM = Path("testbin/kernel_faults"), Path("testbin/host_faults")


@dataclass
class Fault:
    name: str
    kind: str
    # Members of the finding, or of its object, that are known in advance.
    members: dict
    # Other kinds of finding that follow from the fault.
    also: tuple = ()
    program: Path = KERNEL_PROGRAM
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

    def assert_found(self, result, host_lines=True):
        """Without `host_lines`, a stack need not have lines, which take addr2line."""
        kinds = {finding["kind"] for finding in result.findings}
        assert self.kind in kinds <= {self.kind, *self.also}, result.stderr
        assert result.returncode == 1
        assert result.stdout == f"{self.name}\n", "the program did not reach its end"
        findings = [finding for finding in result.findings if finding["kind"] == self.kind]
        for finding in findings:
            if host_lines or "line" in finding:
                assert self.names_the_place(finding), result.stderr
        known = findings[0].get("object", {}) | findings[0]
        assert {key: known.get(key) for key in self.members} == self.members, result.stderr


def in_kernel(name, kind, also=(), **members):
    return Fault(name, kind, members, also)


def in_host(case, kind, also=(), **members):
    return Fault(case, kind, members, also, HOST_PROGRAM)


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
