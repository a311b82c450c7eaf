import random
import re

from harness import BUILD, KERF, run

DOCTOR = (KERF, "doctor", "--device", "soft")
VECTOR_ADD = BUILD / "examples/vector_add"


def test_it_lists_the_software_devices():
    report = run(*DOCTOR, env={"KERF_SOFT_DEVICES": 2, "KERF_SOFT_MEMORY": "1G"}).stdout
    assert len(re.findall(r"device \d: .*, 1024 MiB, compute capability 8\.0", report)) == 2


def test_it_names_an_unreadable_setting():
    assert "KERF_MEMORY" in run(*DOCTOR, env={"KERF_MEMORY": "lots"}, status=1).stdout


def test_an_ordinary_program_would_run():
    report = run(*DOCTOR, VECTOR_ADD).stdout
    assert "libcudart.so.13" in report
    assert "nothing in this file stands in the way" in report
    assert "not served" not in report


def test_a_static_runtime_is_a_problem_only_on_our_drivers():
    program = BUILD / "examples/static/vector_add"
    assert "-cudart shared" in run(*DOCTOR, program, status=1).stdout
    run(KERF, "doctor", "--device=native", program, env={"LD_LIBRARY_PATH": BUILD / "testlib/null"})


def test_missing_ptx_and_missing_calls_are_named():
    report = run(*DOCTOR, BUILD / "testbin/without_ptx", status=1).stdout
    assert "-gencode" in report
    assert re.search(r"not served +cudaDestroyExternalMemory", report)


def test_a_damaged_binary_is_reported_and_never_crashes_the_reader(tmp_path):
    whole = VECTOR_ADD.read_bytes()
    program = tmp_path / "program"
    program.touch(0o755)
    program.write_bytes(whole.replace(bytes.fromhex("50ed55ba0100"), b"broken"))
    assert "damaged" in run(*DOCTOR, program, status=1).stdout

    generator = random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole)
        # The file's header is at its start, and the sections' headers at its end.
        for at in generator.choices([*range(4, 64), *range(-2500, 0, 8)], k=12):
            damaged[at] = generator.randrange(256)
        program.write_bytes(damaged)
        result = run(*DOCTOR, program, status=None)
        assert result.returncode in (0, 1)
        assert "verdict" in result.stdout


def test_a_library_is_not_taken_for_a_static_program(tmp_path):
    library = tmp_path / "libkernels.so"
    library.write_bytes((BUILD / "testlib/kernels/libptx120.so").read_bytes())
    report = run(*DOCTOR, library).stdout
    assert "takes on compute capability 12.0" in report
    assert "static" not in report
    assert "statically linked" in run(*DOCTOR, BUILD / "testbin/cli_static", status=1).stdout
