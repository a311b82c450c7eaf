import os
import shutil
import signal

import pytest

from conditions import needs, only_if, plain_only
from harness import (
    BUILD,
    KERF,
    NVIDIA_DRIVER,
    ROOT,
    RUNTIME,
    SOFT,
    TOOLKIT,
    has_gpu,
    run,
)

LIMITS = BUILD / "examples/limits"
VECTOR_ADD = BUILD / "examples/vector_add"
ON_SOFT = (KERF, "run", "--device", "soft")


def opened(*command, **options):
    return [os.path.realpath(line) for line in run(*command, **options).stdout.splitlines()]


def test_a_program_runs_under_the_flags():
    result = run(*ON_SOFT, "--memory", "128M", "--rate", "50", "--burst", "3", "--", LIMITS)
    assert "64 MiB: allowed\nallocate 100 MiB: denied\n" in result.stdout
    assert "10 allowed, 0 denied" in result.stdout
    assert result.stderr == "[HOOK] cudaMalloc(104857600) DENIED | total: 64.0 / 128.0 MB\n"


def test_a_flag_beats_our_variable_which_beats_a_compatible_one():
    variables = {"KERF_MEMORY": "1G", "CUDA_MEM_QUOTA_MB": "1", "KERF_DEVICE": "soft"}
    assert "denied\n" not in run(KERF, "run", LIMITS, env=variables).stdout.split("free")[0]
    assert "100 MiB: denied" in run(KERF, "run", "--memory=128M", LIMITS, env=variables).stdout


def test_an_inner_run_cannot_raise_the_limit():
    result = run(*ON_SOFT, "--memory", "128M", KERF, "run", "--memory", "1G", LIMITS)
    assert "100 MiB: denied" in result.stdout


def test_status_and_signals_are_the_programs():
    run(*ON_SOFT, "sh", "-c", "exit 42", status=42)
    run(*ON_SOFT, "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)


@pytest.mark.parametrize(
    ("flags", "variables", "named"),
    [
        (["--memory", "lots"], {}, "--memory"),
        (["--rate", "-1"], {}, "--rate"),
        ([], {"KERF_MEMORY": "4 gigs"}, "KERF_MEMORY"),
        ([], {"CUDA_MEM_QUOTA_MB": "lots"}, "CUDA_MEM_QUOTA_MB"),
    ],
)
def test_an_unreadable_limit_stops_the_run_before_it_starts(flags, variables, named):
    result = run(*ON_SOFT, *flags, "echo", "started", env=variables, status=125)
    assert named in result.stderr
    assert result.stdout == ""


def test_a_program_that_cannot_start_gets_the_shells_status(tmp_path):
    assert "no such program" in run(*ON_SOFT, "kerf-no-such-program", status=127).stderr
    assert "No such file" in run(*ON_SOFT, tmp_path / "gone", status=127).stderr
    assert "Is a directory" in run(*ON_SOFT, tmp_path, status=126).stderr
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    assert "Permission denied" in run(*ON_SOFT, script, status=126).stderr
    script.chmod(0o755)
    assert "/no/such/shell" in run(*ON_SOFT, script, status=127).stderr


def test_a_static_program_is_refused_where_it_would_escape_a_limit(tmp_path):
    static = BUILD / "testbin/cli_static"
    script = tmp_path / "script"
    script.write_text(f"#! {static} -x\n")
    script.chmod(0o755)
    for program in (static, script):
        assert "statically linked" in run(*ON_SOFT, "--rate", "5", program, status=125).stderr
        run(*ON_SOFT, program)


@needs(os.geteuid() == 0, "root, who can give a file to another user")
def test_a_setuid_program_is_refused_where_it_would_escape_a_limit(tmp_path):
    program = shutil.copy("/bin/true", tmp_path)
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    assert "setuid" in run(*ON_SOFT, "--memory", "1G", program, status=125).stderr


@pytest.mark.parametrize("folder", ["plain", "with space", "with:colon", "$ORIGIN"])
def test_a_moved_tree_still_limits(tmp_path, folder):
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, tmp_path / folder / part, symlinks=True)
    kerf = tmp_path / folder / "bin/kerf"
    result = run(kerf, "run", "--device", "soft", "--memory", "128M", LIMITS)
    assert "100 MiB: denied" in result.stdout

    (tmp_path / folder / "lib/libcuda_hook.so").unlink()
    assert "libcuda_hook.so" in run(kerf, "run", "--device", "soft", "true", status=125).stderr


def test_our_libraries_are_taken_by_name_and_by_absolute_path():
    asked = {
        "libcuda.so": SOFT / "libcuda.so.1",
        "/usr/lib/x86_64-linux-gnu/libcuda.so.580.65.06": SOFT / "libcuda.so.1",
        f"{TOOLKIT}/lib64/libcudart.so.13": RUNTIME / "libcudart.so.13",
        "/wheel/libcudart-45da57e3.so.13": RUNTIME / "libcudart.so.13",
        "/wheel/libcudart.3eda8113.so.13": RUNTIME / "libcudart.so.13",
        "libnvidia-ml.so.1": SOFT / "libnvidia-ml.so.1",
        "libcudadebugger-none.so.1": "none",
        "libcudart.so.130": "none",
    }
    got = opened(*ON_SOFT, BUILD / "testbin/cli_opener", *asked)
    assert got == [os.path.realpath(path) for path in asked.values()]


def test_a_program_with_an_rpath_to_nvidias_runtime_gets_ours_without_a_warning():
    assert "PATH" in run("readelf", "-d", VECTOR_ADD).stdout
    assert run(*ON_SOFT, VECTOR_ADD).stderr == ""


def test_native_leaves_nvidias_libraries_alone_even_inside_another_run():
    theirs = TOOLKIT / "lib64/libcudart.so.13"
    inner = (KERF, "run", "--device", "native", BUILD / "testbin/cli_opener", theirs)
    assert opened(*ON_SOFT, *inner) == [os.path.realpath(theirs)]


@only_if(not has_gpu())
@pytest.mark.parametrize("driver_folder", ["/nowhere", NVIDIA_DRIVER.parent])
def test_without_a_gpu_auto_takes_the_software_device_and_says_so_once(driver_folder):
    variables = {"LD_LIBRARY_PATH": driver_folder}
    result = run(KERF, "run", KERF, "run", VECTOR_ADD, env=variables)
    assert "using the software device" in result.stderr
    assert result.stderr.count("\n") == 1


def test_auto_takes_a_driver_that_has_a_device():
    variables = {"LD_LIBRARY_PATH": BUILD / "testlib/null"}
    result = run(KERF, "run", "printenv", "KERF_DEVICE", env=variables)
    assert (result.stdout, result.stderr) == ("native\n", "")


def test_nvidias_static_runtime_on_the_software_device_gets_the_remedy():
    result = run(*ON_SOFT, BUILD / "examples/static/vector_add", status=1)
    assert "-cudart shared" in result.stderr


def test_a_binary_without_ptx_gets_the_remedy():
    result = run(*ON_SOFT, BUILD / "testbin/without_ptx", status=1)
    assert result.stdout == "cudaErrorNoKernelImageForDevice\n"
    assert "no PTX" in result.stderr


@plain_only  # two sanitizers cannot share a process
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_that_was_built_with_a_sanitizer_starts(tmp_path, sanitizer):
    run("gcc", f"-fsanitize={sanitizer}", ROOT / "tests/cli/nothing.c", "-o", tmp_path / "program")
    assert run(*ON_SOFT, tmp_path / "program", env={"ASAN_OPTIONS": ""}).stderr == ""
