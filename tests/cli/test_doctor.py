import random
import re
import shutil

import pytest

from conditions import lacks
from harness import BUILD, KERF, run

DOCTOR = (KERF, "doctor", "--device", "soft")
KERNELS = BUILD / "testlib/kernels"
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


@pytest.mark.parametrize("name", ["program", "libkernels.so"])
def test_a_file_that_is_cut_short_would_not_run(tmp_path, name):
    whole = VECTOR_ADD if name == "program" else KERNELS / "libptx75.so"
    (tmp_path / name).touch(0o755 if name == "program" else 0o644)
    (tmp_path / name).write_bytes(whole.read_bytes()[:9000])
    report = run(*DOCTOR, tmp_path / name, status=1).stdout
    assert re.findall("problem +(.*);", report) == [
        "it cannot be read: the file is cut short or damaged"
    ]


def test_only_modules_that_hold_something_count():
    null = {"LD_LIBRARY_PATH": f"{BUILD}/testlib/null:{BUILD}/lib/kerf/runtime"}
    assert "kernels        none" in run(*DOCTOR, KERNELS / "libhost_only.so").stdout
    run(KERF, "doctor", "--device=native", KERNELS / "libhost_only.so", env=null)
    assert "modules: 1, with PTX: 1" in run(*DOCTOR, KERNELS / "libptx75.so").stdout


def test_modules_without_ptx_are_named_beside_others():
    assert "no PTX for many" in run(*DOCTOR, KERNELS / "libhalf.so", status=1).stdout
    assert "no PTX for 1 of its 3 modules" in run(*DOCTOR, KERNELS / "libmostly.so").stdout


def link(path, *flags):
    """A library without code that needs what `flags` name."""
    run("gcc", "-shared", "-Wl,--no-as-needed", f"-L{path.parent}", *flags, "-o", path)
    return path


def test_linked_libraries_are_found_as_the_loader_finds_them(tmp_path):
    def is_read(*flags, **options):
        top = link(tmp_path / "libtop.so", *flags)
        return "libdeep.so has no PTX" in run(*DOCTOR, top, status=None, **options).stdout

    shutil.copy(KERNELS / "libmachine90.so", tmp_path / "libdeep.so")
    link(tmp_path / "libmiddle.so", "-ldeep")
    assert not is_read("-ldeep")
    assert is_read(tmp_path / "libdeep.so")
    assert is_read("-ldeep", "-Wl,-rpath,${ORIGIN}")
    assert is_read("-ldeep", env={"LD_LIBRARY_PATH": ":/nowhere"}, cwd=tmp_path)
    assert is_read("-lmiddle", "-Wl,--disable-new-dtags,-rpath,$ORIGIN")
    assert not is_read("-lmiddle", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")


def test_a_library_that_is_installed_for_the_system_is_read(tmp_path):
    (tmp_path / "etc").mkdir()
    script = 'mount --bind "$0" /etc && exec "$@"'
    with_etc = "unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "etc"
    if run(*with_etc, "true", status=None).returncode:
        lacks("permission for mount namespaces")
    shutil.copy(KERNELS / "libmachine90.so", tmp_path / "libdeep.so")
    top = link(tmp_path / "libtop.so", "-ldeep")
    run("/sbin/ldconfig", "-X", "-i", "-C", tmp_path / "etc/ld.so.cache", tmp_path)
    assert "libdeep.so has no PTX" in run(*with_etc, *DOCTOR, top, status=1).stdout


def test_a_device_after_the_operand_is_not_dropped_in_silence():
    assert "options first" in run(*DOCTOR, VECTOR_ADD, "--device", "native").stderr


def test_a_library_that_kerf_replaces_is_not_held_against_it(tmp_path):
    for name in "libcublas.so.13.1", "libcurand.so.10":
        shutil.copy(KERNELS / "libstatic120.so", tmp_path / name)
    assert "gets kerf's own" in run(*DOCTOR, tmp_path / "libcublas.so.13.1").stdout
    assert "nothing in its place" in run(*DOCTOR, tmp_path / "libcurand.so.10", status=1).stdout
