"""The probe, and the comparison of records, tried on records of the software device."""

import math
import re
import struct

import pytest

from harness import BUILD, HOOK, NVIDIA_DRIVER, TOOLKIT, needs_nvidia_driver, run
from probe.asking import ask_calls, entry_points
from probe.compare import differences
from probe.corners import FLOATS
from probe.instructions import FORMS
from probe.kernels import module_text
from probe.record import SECTIONS, Record, parse
from probing import RECORDS, hold_software_device_to, probe


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    probe("record", folder)
    [path] = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def record(made):
    return parse(made.read_text())


def test_every_question_is_put_and_answered(record):
    assert {section for section, _ in record.answers} == set(SECTIONS)
    for (section, question), answer in record.answers.items():
        assert "unasked" not in answer and not answer.endswith("hang"), question
        if section == "instruction":
            assert answer == answer.lower(), question
        elif section != "stale":
            assert not answer.endswith("crash"), question


def test_an_equal_record_passes(made):
    hold_software_device_to(made)


@pytest.mark.parametrize(
    ("section", "question", "answer"),
    [
        ("before-init", "cuMemAlloc_v2", "SUCCESS"),
        ("misuse", "cuMemAlloc(&out.address, 0)", "SUCCESS"),
        ("misuse", "a question that the probe no longer puts", "SUCCESS"),
        ("capture", "global, from another global thread: cuEventQuery(my.recorded)", "UNKNOWN"),
        ("attribute", "WARP_SIZE", "64"),
        ("rule", "pitch(1)", "256"),
        ("corners", "pred", "1 0"),
        ("instruction", "not.pred of *", "1 1"),
    ],
)
def test_an_altered_record_fails_and_its_line_is_named(record, tmp_path, section, question, answer):
    path = tmp_path / "altered.record"
    path.write_text(Record(record.answers | {(section, question): answer}).text())
    line = path.read_text().split("\n").index(f"{section}\t{question}\t{answer}") + 1
    with pytest.raises(AssertionError) as failure:
        hold_software_device_to(path, "--sections", section)
    assert f"{path}: line {line}: {section}: {question}: " in str(failure.value)
    assert re.search(r"\b1 of \d+ lines differ", str(failure.value))


def differs(record, key, answer):
    assert key in record.answers
    return any(differences(Record({key: answer}), record))


@pytest.mark.parametrize(
    ("section", "question", "answer"),
    [
        ("device", "name", "Another chip"),
        ("attribute", "MULTIPROCESSOR_COUNT", "132"),
        ("size", "taken_by_a_second_context()", "123"),
        ("stale", "cuEventDestroy(my.event), cuEventQuery(my.event)", "SUCCESS UNKNOWN"),
        ("misuse", "cuMemAlloc(NULL, 1)", "crash"),
        ("before-init", "cuMemAlloc_v2", "absent"),
    ],
)
def test_a_chips_figures_and_undefined_answers_may_differ(record, section, question, answer):
    assert not differs(record, (section, question), answer)


SIGN = 1 << 31


def f32(value):
    return struct.unpack("I", struct.pack("f", value))[0]


@pytest.mark.parametrize(
    ("name", "operands", "change", "allowed"),
    [
        ("add.rn.f32", (f32(1), f32(-3)), 1, False),
        ("add.rn.f32", (f32(math.inf), f32(-math.inf)), SIGN, True),
        ("add.rn.f32", (f32(0), f32(0)), SIGN, False),
        ("add.rn.f16x2", (0x7E007C00, 0x3C000000), SIGN, True),
        ("add.rn.f16x2", (0x7E007C00, 0x3C000000), 1, False),
        ("div.u32", (3, 0), -1, True),
        ("div.u32", (3, 1), 1, False),
        ("rcp.approx.f32", (f32(-3),), 2, True),
        ("rcp.approx.f32", (f32(-3),), 3, False),
        ("rcp.approx.f32", (f32(math.inf),), 1, False),
        ("div.approx.f32", (f32(1), f32(-3)), 4, True),
        ("div.approx.f32", (f32(1), f32(-3)), 5, False),
        ("sin.approx.f32", (f32(1),), 20, True),
        ("sin.approx.f32", (f32(1),), 25, False),
        ("sin.approx.f32", (f32(300),), 1000, True),
        ("sin.approx.f32", (f32(2**31),), SIGN, True),
        ("tanh.approx.f16", (0x3C00,), 2, True),
        ("tanh.approx.f16", (0x3C00,), 3, False),
    ],
)
def test_a_result_may_differ_only_as_far_as_the_isa_allows(record, name, operands, change, allowed):
    [form] = [form for form in FORMS if form.name == name]
    [(question, tried)] = [each for each in form.questions().items() if operands in each[1]]
    results = [int(word, 16) for word in record.answers["instruction", question].split()]
    at = tried.index(operands)
    results[at] = (results[at] + change) % 2**32
    answer = " ".join(f"{result:x}" for result in results)
    assert differs(record, ("instruction", question), answer) != allowed


def test_results_belong_to_their_operands(record):
    """Python computes these too, so a slip between threads and lines would show."""
    functions = {"sub.u64": lambda a, b: (a - b) % 2**64, "selp.b16": lambda a, b, c: a if c else b}
    for form in (form for form in FORMS if form.name in functions):
        for question, tried in form.questions().items():
            wanted = " ".join(f"{functions[form.name](*operands):x}" for operands in tried)
            assert record.answers["instruction", question] == wanted
    assert {form.name for form in FORMS} >= set(functions)


@pytest.mark.parametrize(("name", "code"), [("f16", "<e"), ("f32", "<f"), ("f64", "<d")])
def test_bits_are_read_as_python_reads_them(name, code):
    kind = FLOATS[name]
    for bits in kind.corners():
        [wanted] = struct.unpack(code, bits.to_bytes(kind.width // 8, "little"))
        assert repr(kind.value(bits)) == repr(wanted)


@pytest.mark.parametrize("since", sorted({form.since for form in FORMS}))
def test_nvidias_assembler_takes_every_form(since, tmp_path):
    (tmp_path / "in.ptx").write_text(module_text([form for form in FORMS if form.since == since]))
    run(TOOLKIT / "bin/ptxas", f"-arch=sm_{since}", tmp_path / "in.ptx", "-o", tmp_path / "out")


@pytest.mark.parametrize("through_a_link", [False, True])
def test_our_driver_cannot_write_a_record_into_the_tree(tmp_path, through_a_link):
    (tmp_path / "link").symlink_to(RECORDS.parent)
    path = (tmp_path / "link" if through_a_link else RECORDS.parent) / "refused.record"
    try:
        assert "only from NVIDIA's driver" in probe("record", path, status=2).stderr
        assert not path.exists()
    finally:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": HOOK}], ids=["bare", "hooked"])
def test_a_driver_of_the_tests_is_known_for_ours(env):
    null = {"LD_LIBRARY_PATH": BUILD / "testlib/null"}
    said = run(BUILD / "gpubin/probe_calls", "device", 0, env=null | env, status=None).stdout
    assert said.startswith("driver\tkerf\n")


def test_a_question_that_ends_the_program_costs_no_other_its_answer(tmp_path):
    program = tmp_path / "program"
    program.write_text(
        "#!/bin/sh\ncase $2 in\n"
        "0) printf 'a\\t1\\nb\\tSUCCESS'; kill -KILL $$;;\n"
        "2) printf 'c\\t'; kill -ALRM $$;;\n"
        "3) printf 'd\\t4\\n'; exit 3;;\n"
        "4) printf 'e\\t5\\n';;\nesac\n"
    )
    program.chmod(0o755)
    answers = dict(ask_calls(program, "misuse"))
    assert answers == {"a": "1", "b": "SUCCESS crash", "c": "hang", "d": "4", "e": "5"}


@needs_nvidia_driver
def test_nvidias_library_answers_the_questions_that_need_no_device(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(NVIDIA_DRIVER.parent))
    monkeypatch.setenv("LD_BIND_NOW", "1")
    answers = dict(ask_calls(BUILD / "gpubin/probe_calls", "before-init"))
    assert list(answers) == entry_points()
    assert answers["cuMemAlloc_v2"] == "NOT_INITIALIZED"
