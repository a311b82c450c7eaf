"""`kerf check` as a command: its reports, its filters, its exit status, and bad input."""

import json
import signal
import subprocess
import sys
import time

import pytest

from checking import HOST_FAULTS, KERNEL_FAULTS, SOURCES, check
from conditions import plain_only
from harness import KERF, ROOT, environment, run

OVERRUN = [KERNEL_FAULTS, "write_past_end"]


def kernels(result):
    return [finding["kernel"].partition("(")[0] for finding in result.findings]


def test_text_says_what_where_and_whose_memory():
    text = check(KERNEL_FAULTS, "write_after_free_indirect", status=1).stderr
    for part in [
        "kerf check: #1 use-after-free: global write of 4 bytes at 0x",
        f"in kernel follow(int* const*, int*, bool) at {SOURCES}/kernel_faults.cu:",
        "by thread (0,0,0) of block (0,0,0)",
        "at offset 12 of the freed 32-byte allocation at 0x",
        "kerf check: 1 finding\n",
    ]:
        assert part in text
    launched, allocated, freed = text.split(" from:\n")[1:]
    assert "follow_pointer" in launched
    assert "::Memory(" in allocated
    assert "::~Memory(" in freed


def test_text_gives_the_distance_and_the_parameter():
    assert "4 bytes before the 256-byte" in check(KERNEL_FAULTS, "read_before_start").stderr
    text = check(KERNEL_FAULTS, "variable_overrun").stderr
    assert '0 bytes past the end of the 24-byte variable "table"' in text
    assert "which parameter 0 points to" in check(*OVERRUN).stderr


@pytest.mark.parametrize("mode", ["exact", "ptx"])
def test_repeats_are_folded_across_threads_launches_and_processes(mode):
    result = check("--mode", mode, "sh", "-c", '"$0" repeats; "$0" repeats', HOST_FAULTS, status=1)
    assert [finding["count"] for finding in result.findings] == [2 * 10 * 2 * 3]
    assert "#1 happened 120 times" in result.stderr
    assert len(result.report["processes"]) == 2


def test_exit_status():
    check("--error-exitcode", "42", *OVERRUN, status=42)
    check("--error-exitcode", "0", *OVERRUN, status=0)
    assert "no CUDA call was seen" in check("sh", "-c", "exit 7", status=7).stderr
    check("sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "finding" not in check("no-such-program", status=127).stderr


def test_leaks_and_unused_memory_are_reported_on_request():
    check(HOST_FAULTS, "leak", status=0)
    check(HOST_FAULTS, "half_used", status=0)
    check("--unused", HOST_FAULTS, "--fixed", "half_used", status=0)
    [finding] = check("--unused", HOST_FAULTS, "half_used").findings
    assert finding["message"] == "96 of 128 bytes (75%) were never written"


def test_checks_can_be_turned_off():
    check("--no-races", KERNEL_FAULTS, "race_two_writes", status=0)
    check("--no-uninitialised", KERNEL_FAULTS, "unwritten_global", status=0)
    check("--mode", "calls", "--red-zone", "0", *OVERRUN, status=0)
    [finding] = check("--quarantine", "0", HOST_FAULTS, "double_free").findings
    assert finding["kind"] == "double-free"


def test_a_killed_program_keeps_its_findings():
    result = check("--mode", "ptx", HOST_FAULTS, "killed", status=1)
    assert kernels(result) == ["fill"]
    assert result.report["outcome"] == {"signal": signal.SIGKILL}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_report_is_whole_while_the_program_runs_and_after_a_signal(tmp_path, number):
    path = tmp_path / "report.json"
    command = [KERF, "check", "--device", "soft", "--json", path, HOST_FAULTS, "hangs"]
    env = environment({"TMPDIR": tmp_path})
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
        try:
            deadline = time.monotonic() + 60
            while not (path.exists() and json.loads(path.read_text())["findings"]):
                assert time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            process.send_signal(number)
        # This ends only once the program, which holds the pipe too, has gone.
        assert b"out-of-bounds" in process.communicate(timeout=60)[1]
    report = json.loads(path.read_text())
    assert (len(report["findings"]), report["complete"]) == (1, number == signal.SIGTERM)


def test_kernel_filters():
    both = [HOST_FAULTS, "two_kernels"]
    assert kernels(check(*both)) == ["fill", "add_one"]
    assert kernels(check("--kernel", "add_*", *both)) == ["add_one"]
    assert kernels(check("--skip-kernel", "add_one", *both)) == ["fill"]
    assert kernels(check("--kernel", "_Z4fillPii", "--kernel", "x", *both)) == ["fill"]
    check("--kernel", "finish_view", KERNEL_FAULTS, "overrun_in_function", status=1)
    text = check("--print-limit", "1", *both).stderr
    assert "#2" not in text and "1 more" in text


def test_a_damaged_suppression_is_named_and_the_rest_hold(tmp_path):
    path = tmp_path / "known.supp"
    path.write_bytes(
        b"\xef\xbb\xbfkerf-suppressions 1\rkind=overflow\r\n"
        b'kernel="fill(int*, int)" # known\rfill\n'
    )
    result = check("--suppressions", path, HOST_FAULTS, "two_kernels", status=1)
    assert (kernels(result), result.report["suppressed"]) == (["add_one"], 1)
    assert f"{path}:2: there is no such kind" in result.stderr
    assert f"{path}:4: expected FIELD=PATTERN" in result.stderr
    path.write_text("kind=out-of-* frame=two_kernels file=host_faults.cu\n")
    check("--suppressions", path, HOST_FAULTS, "two_kernels", status=0)
    assert "missing" in check("--suppressions", tmp_path / "missing", *OVERRUN, status=1).stderr


def test_what_looks_like_padding_can_be_suppressed_alone(tmp_path):
    path = tmp_path / "padding.supp"
    path.write_text("padding=yes\n")
    assert check(HOST_FAULTS, "unwritten_copied_out", status=1).findings[0]["padding"]
    check("--suppressions", path, HOST_FAULTS, "unwritten_copied_out", status=0)
    check("--suppressions", path, HOST_FAULTS, "unwritten_copied_async", status=1)


def test_bad_annotations_are_named_and_checking_goes_on():
    result = check(HOST_FAULTS, "bad_annotations", status=1)
    reasons = ["overlaps", "ends outside its heap", "lies outside its heap", "wraps", "too long"]
    for note, reason in zip(result.report["notes"], reasons, strict=True):
        assert reason in note
    assert [finding["object"]["offset"] for finding in result.findings] == [32]


def test_a_name_stays_text():
    result = check(HOST_FAULTS, "strange_name")
    assert result.findings[0]["object"]["name"] == 'a "b"\n\x1b[2J\ufffd caf\xe9'
    assert 'a "b"\\x0a\\x1b[2J' in result.stderr


def test_sarif_points_at_the_source(tmp_path):
    path = tmp_path / "findings.sarif"
    both = ["sh", "-c", '"$0" race_write_after_read; "$1" leak', KERNEL_FAULTS, HOST_FAULTS]
    race, _ = check("--leaks", "--sarif", path, *both, cwd=ROOT).findings
    log = json.loads(path.read_text())
    [only_run] = log["runs"]
    first, second = only_run["results"]
    assert (log["version"], first["ruleId"], second["ruleId"]) == ("2.1.0", "race", "leak")
    assert "race" in {rule["id"] for rule in only_run["tool"]["driver"]["rules"]}
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "tests/check/kernel_faults.cu"},
        "region": {"startLine": race["line"]},
    }
    related = first["relatedLocations"][0]["physicalLocation"]
    assert related["region"]["startLine"] == race["other"]["line"]
    place = second["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "tests/check/host_faults.cu"


def test_trace_has_allocations_copies_launches_and_memory_in_use(tmp_path):
    path = tmp_path / "trace.json"
    check("--trace", path, KERNEL_FAULTS, "--fixed", "unwritten_after_copy", status=0)
    events = json.loads(path.read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    calls = [event["cat"] for event in slices if event["cat"] != "kernel"]
    assert calls == ["allocation"] * 2 + ["memset", "launch", "copy", "launch"] + ["free"] * 2
    ran = [event["name"] for event in slices if event["cat"] == "kernel"]
    assert ran == ["fill(int*, int)", "twice(int*)"]
    assert all(event["dur"] >= 0 and event["ts"] > 0 for event in slices)
    in_use = [event["args"]["bytes"] for event in events if event["ph"] == "C"]
    assert in_use == [128, 256, 128, 0]
    check("--trace", path, "true", status=0)
    assert json.loads(path.read_text())["traceEvents"] == []


def test_events_show_what_the_registry_was_fed(tmp_path):
    path = tmp_path / "events.jsonl"
    check("--events", path, "--mode", "calls", KERNEL_FAULTS, "--fixed", "write_past_end", status=0)
    events = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(each["event"], each["source"], each.get("parameter")) for each in events] == [
        ("allocate", "runtime", None),
        ("initialise", "runtime", None),
        ("allocate", "launch", 0),
        ("free", "launch", 0),
        ("free", "runtime", None),
    ]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--mode", "fast"], "--mode"),
        (["--red-zone", "lots"], "--red-zone"),
        (["--red-zone", "2M"], "--red-zone"),
        (["--quarantine", "-1"], "--quarantine"),
        (["--error-exitcode", "256"], "--error-exitcode"),
        (["--print-limit", ""], "--print-limit"),
        (["--unused", "--mode", "ptx"], "--unused"),
        (["--json", "/no/such/folder/report"], "/no/such/folder/report"),
        (["--sarif", "."], "Is a directory"),
        (["--trace", "/no/such/folder/trace"], "/no/such/folder/trace"),
    ],
)
def test_a_bad_option_stops_it_before_the_program_starts(words, complaint):
    result = run(KERF, "check", "--device", "soft", *words, "echo", "ran", status=125)
    assert complaint in result.stderr
    assert result.stdout == ""


def test_a_report_that_cannot_be_written_is_a_failure():
    result = run(KERF, "check", "--device", "soft", "--json", "/dev/full", "true", status=125)
    assert "/dev/full" in result.stderr


def test_annotated_programs_run_without_the_checker():
    run(KERF, "run", "--device", "soft", HOST_FAULTS, "--fixed", "tensor_overrun")


@plain_only
def test_a_library_runs_unchecked_where_the_driver_refuses_its_rewritten_text_only_when_used():
    # The checker adds a variable of this name, so the rewritten text defines it twice.
    text = (
        ".version 8.0\n.target sm_80\n.address_size 64\n"
        ".visible .global .u32 kerf_check_faults;\n.visible .entry k() { ret; }"
    )
    script = (
        "from ctypes import *\n"
        "cuda, context, library, kernel = CDLL('libcuda.so.1'), *(c_void_p() for _ in range(3))\n"
        "cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0)\n"
        "for current in None, context:\n"
        "    cuda.cuCtxSetCurrent(current)\n"
        f"    cuda.cuLibraryLoadData(byref(library), {text.encode()}, 0, 0, 0, None, None, 0)\n"
        "    print(cuda.cuLibraryGetKernel(byref(kernel), library, b'k'))"
    )
    result = check("--mode", "ptx", sys.executable, "-c", script, status=0)
    assert result.stdout.split() == ["0", "0"]
    assert "the driver refused the rewritten PTX" in result.stderr
