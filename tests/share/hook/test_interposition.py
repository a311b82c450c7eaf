"""Every way to the driver leads through the hook, and look-ups keep their meaning."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from conditions import lacks, plain_only
from harness import BUILD, HOOK, NVIDIA_DRIVER, RUNTIME, SOFT, needs_nvidia_driver, run
from hooked import LIBRARIES, MIB, NULL, act, hooked

SEEKER = BUILD / "testbin/hook_seeker"
TRACER = LIBRARIES / "libhook_tracer.so"


def seek(*words, **options):
    return run(SEEKER, *words, env=hooked(CUDA_MEM_QUOTA_MB=128, **options))


@pytest.mark.parametrize(
    "way", ["handle", "reload", "default", "next", "first-form", "second-form"]
)
@pytest.mark.parametrize("library", ["libcuda.so.1", NULL / "libcuda.so"])
def test_each_way_to_the_driver_is_limited(way, library):
    assert seek(way, library).stdout == "0 2\n"


def test_an_entry_point_from_the_runtime_is_limited():
    assert seek("entry-point", RUNTIME / "libcudart.so.13", driver=SOFT).stdout == "0 2\n"


def test_a_runtime_that_is_opened_locally_is_limited_and_named_once():
    result = seek("runtime-handle", RUNTIME / "libcudart.so.13", driver=SOFT)
    assert result.stdout == "0 2\n"
    assert re.findall(r"\[HOOK\] (\w+)", result.stderr) == ["cudaMalloc"] * 2


def test_a_driver_with_another_name_and_few_symbols_is_limited():
    assert seek("handle", LIBRARIES / "libhook_sparse_driver.so", driver="").stdout == "0 2\n"


@pytest.mark.parametrize("library", [NULL / "libcuda.so.1", LIBRARIES / "libhook_sparse_driver.so"])
def test_a_launch_takes_one_token_even_where_the_driver_calls_itself(library):
    bucket = {"CUDA_CORE_RATE": "0.001", "CUDA_CORE_CAPACITY": 10, "KERF_LOG": "off"}
    assert seek("launch", library, driver="", **bucket).stdout == "10\n"


def test_a_library_keeps_its_own_meaning_of_next_and_default():
    plugin = LIBRARIES / "libhook_plugin.so"
    bare = run(SEEKER, "plugins", plugin, env={"LD_LIBRARY_PATH": NULL}).stdout
    assert bare.count("wrapped next: libcuda.so.1") == 4
    limited = bare.replace("linked 0", "linked 2").replace("default 0", "default 2")
    assert seek("plugins", plugin).stdout == limited


@plain_only
@pytest.mark.parametrize("name", ["plugin", "sealed_plugin"])
def test_a_deeply_bound_library_is_limited_and_finds_what_it_did(name):
    plugin = LIBRARIES / f"libhook_{name}.so"
    bare = run(SEEKER, "deep", plugin, env={"LD_LIBRARY_PATH": NULL}).stdout
    assert bare.count("linked 0\ndefault 0") == 2
    result = seek("deep", plugin, KERF_LOG="off")
    assert result.stdout == bare.replace("linked 0\ndefault 0", "linked 2\ndefault 2")
    assert result.stderr == ""


@plain_only
@pytest.mark.parametrize("copies", [1, 2])
def test_the_runtime_of_a_deeply_bound_library_is_limited(copies, tmp_path):
    preload = (HOOK, shutil.copy(HOOK, tmp_path / "libvgpu.so"))[:copies]
    result = seek("deep", LIBRARIES / "libhook_user_13.so", preload=preload)
    assert [line.split()[-2] for line in result.stderr.splitlines()] == ["1.0", "2.0"]


@plain_only
@pytest.mark.parametrize("way", ["deep", "namespace"])
@pytest.mark.parametrize("name", ["early_plugin", "lazy_plugin"])
@pytest.mark.parametrize("driver", [NULL, SOFT], ids=["null", "soft"])
def test_a_library_that_is_loaded_apart_is_limited_from_its_constructor_on(way, name, driver):
    result = seek(way, LIBRARIES / f"libhook_{name}.so", driver=driver, KERF_LOG="off")
    assert (set(result.stdout.splitlines()), result.stderr) == ({"2 2"}, "")


@plain_only
@pytest.mark.parametrize(
    ("library", "symbol", "driver"),
    [("libcuda.so.1", "cuMemAlloc_v2", NULL), (RUNTIME / "libcudart.so.13", "cudaMalloc", SOFT)],
    ids=["driver", "runtime"],
)
def test_a_function_that_is_taken_out_of_another_namespace_is_limited(library, symbol, driver):
    assert seek("namespace-handle", library, symbol, driver=driver).stdout == "0 2\n"


@plain_only
def test_the_first_library_in_a_namespace_serves_the_imports_of_later_ones():
    plugin = LIBRARIES / "libhook_unlinked_plugin.so"
    assert seek("namespace-join", "libcuda.so.1", plugin).stdout == "2 2\n"


@plain_only
def test_without_a_limit_namespaces_end_as_they_do_without_the_hook():
    words = [SEEKER, "namespaces", "libm.so.6"]
    assert run(*words, env=hooked()).stdout == run(*words).stdout


@plain_only
def test_dlopen_searches_its_callers_run_path():
    assert seek("plugins", LIBRARIES / "libhook_opener.so").stdout == "1 1\n" * 2


@pytest.mark.parametrize(
    "library", ["libc.so.6", NULL / "libcuda.so.1", LIBRARIES / "libhook_sparse_driver.so"]
)
def test_a_program_finds_no_symbol_that_it_would_not_find_without_the_hook(library):
    result = seek("probe", library, driver="")
    assert result.stdout == run(SEEKER, "probe", library).stdout
    assert result.stderr == ""


def test_each_library_reaches_its_own_runtime():
    names = ["12", "13", "bundled12", "unversioned"]
    result = seek("plugins", *(LIBRARIES / f"libhook_user_{name}.so" for name in names))
    assert result.stdout.split() == names * 2
    assert re.findall(r"\[HOOK\] (\w+)", result.stderr) == ["cudaMalloc"] * 8


@pytest.mark.parametrize("preload", [(HOOK, TRACER), (TRACER, HOOK)])
def test_another_interposer_sees_each_call_once_and_the_hook_charges_once(preload):
    steps = f"device alloc:{100 * MIB} room free:0 room"
    results, lines = act(steps, preload=preload, KERF_MEMORY="128M", KERF_LOG="off")
    assert results == [0, 0, 28 * MIB, 0, 128 * MIB]
    assert lines == ["traced allocation", "traced free"]


def test_two_copies_of_the_hook_charge_and_log_once(tmp_path, monkeypatch):
    # Two definitions of each symbol are the point here.
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_odr_violation=0")
    preload = (HOOK, shutil.copy(HOOK, tmp_path / "libvgpu.so"))
    results, lines = act(f"device alloc:{100 * MIB} room", preload=preload, KERF_MEMORY="128M")
    assert (results, len(lines)) == ([0, 0, 28 * MIB], 1)
    assert seek("default", "libcuda.so.1", preload=preload).stdout == "0 2\n"
    users = [LIBRARIES / f"libhook_user_{name}.so" for name in ("12", "13")]
    assert seek("plugins", *users, preload=preload).stdout.split() == ["12", "13"] * 2
    bare = run(SEEKER, "probe", "libc.so.6").stdout
    assert seek("probe", "libc.so.6", preload=preload, driver="").stdout == bare


def test_what_a_layer_adds_is_not_charged():
    preload = (HOOK, LIBRARIES / "libhook_layer.so")
    result = seek("second-form", "libcuda.so.1", preload=preload, KERF_LOG="off")
    assert result.stdout == "0 2\n"
    assert result.stderr.splitlines() == ["attached 1", f"layer asked for {MIB}"]


def exported_by(library):
    return [
        line.split()[-1] for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()
    ]


@plain_only
@needs_nvidia_driver
def test_nvidias_driver_gives_the_same_answers_with_and_without_the_hook():
    symbols = [name for name in exported_by(NVIDIA_DRIVER) if name.startswith("cu")]
    names = sorted({*symbols, *(name.split("_")[0] for name in symbols), "cuNoSuchCall"})
    command = (BUILD / "testbin/hook_answers", NVIDIA_DRIVER)
    with ThreadPoolExecutor() as pool:
        bare, under_hook = pool.map(
            lambda env: run(*command, env=env, input="\n".join(names)),
            [{}, hooked(driver="", CUDA_MEM_QUOTA_MB=128)],
        )
    assert "flags 2 from 7000: 0 cuLaunchKernel_ptsz, 0 cuLaunchKernel_ptsz 0" in bare.stdout
    assert under_hook.stdout.splitlines() == bare.stdout.splitlines()
    assert (bare.stderr.strip(), under_hook.stderr.strip()) == (str(NVIDIA_DRIVER), str(HOOK))


@plain_only
@needs_nvidia_driver
def test_a_static_runtime_behaves_the_same_over_nvidias_driver():
    program = BUILD / "testbin/static/hook_scenario"
    driver = NVIDIA_DRIVER.parent
    bare = run(program, env={"LD_LIBRARY_PATH": driver}, status=None)
    under_hook = run(program, env=hooked(driver=driver), status=bare.returncode)
    assert under_hook.stdout == bare.stdout != ""


@plain_only
def test_the_hook_needs_only_glibc_and_nothing_newer_than_2_28():
    dynamic = run("readelf", "--wide", "--dynamic", "--version-info", HOOK).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    assert needed - {"ld-linux-x86-64.so.2"} == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    versions = re.findall(r"Name: (\S+)\s+Flags: \S+\s+Version", dynamic)
    assert versions
    for version in versions:
        assert re.fullmatch(r"GLIBC_[\d.]+", version)
        assert [int(part) for part in version[6:].split(".")] <= [2, 28]


@plain_only
@needs_nvidia_driver
def test_the_hook_exports_only_what_it_wraps():
    names = {name.split("@")[0] for name in exported_by(HOOK)}
    others = {name for name in names if not re.match(r"cu[A-Z]|(__)?cuda|nvml|libcudart", name)}
    assert others == {
        "dlopen",
        "dlmopen",
        "dlsym",
        "kerf_hook_marker",
        "kerf_hook_services",
        "KERF_UNVERSIONED",
    }
    assert {name for name in names if re.match(r"cu[A-Z]", name)} < {*exported_by(NVIDIA_DRIVER)}


@plain_only
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer_starts_under_the_hook(sanitizer, tmp_path):
    program = tmp_path / "program"
    run("cc", f"-fsanitize={sanitizer}", "-xc", "-", "-o", program, input="int main(void) {}")
    if run(program, status=None).returncode:
        lacks("a kernel on which this sanitizer starts")
    run(program, env=hooked(CUDA_MEM_QUOTA_MB=1, ASAN_OPTIONS="verify_asan_link_order=0"))
