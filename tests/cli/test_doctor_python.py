"""`kerf doctor` on Python environments, whose packages are made of the tests' own libraries."""

import os
import random
import re
import shutil
import sys
import venv

import pytest

from harness import BUILD, KERF, SOFT, run
from serving import Server

KERNELS = BUILD / "testlib/kernels"
SETTING = "KERF_SOFT_CAPABILITY"
TORCH = "torch/lib/libtorch_cuda.so"


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin/python"
        self.site = next(folder.glob("lib/python*/site-packages"))

    def install(self, name, files):
        """`files` maps each path to the name of a library, or to None for Python code."""
        for path, library in files.items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            if library:
                shutil.copy(KERNELS / f"lib{library}.so", self.site / path)
            else:
                (self.site / path).write_text("raise SystemExit('it was imported')\n")
        info = self.site / f"{name}-1.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "RECORD").write_text("".join(f"{path},sha256=x,1\r\n" for path in files))

    def link(self, path, *names, rpath="$ORIGIN/../../.."):
        """A library without kernels that links others, of which it keeps only the names."""
        for name in names:
            run(
                "gcc",
                "-shared",
                "-xc",
                "/dev/null",
                f"-Wl,-soname,{name}",
                "-o",
                self.folder / name,
            )
        needed = [self.folder / name for name in names]
        flags = f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{rpath}"
        run("gcc", "-shared", flags, *needed, "-o", self.site / path)


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env")


def doctor(subject, *flags, device="soft", **options):
    """Each package's rows as one text, by its name."""
    report = run(KERF, "doctor", "--device", device, *flags, subject, **options).stdout
    found = re.findall(r"^package +(\S+) (.*?)\n(?=package|verdict)", report, re.M | re.S)
    return {name: " ".join(text.split()) for name, text in found}


def test_a_package_is_judged_by_its_files_and_not_by_its_name(env):
    env.install("torch", {TORCH: "machine90", "torch/__init__.py": None})
    env.install("plain", {"plain/__init__.py": None})
    env.install("fast_sums", {"sums/_c.so": "ptx120", "sums/extra.so": "static120"})
    env.install("trees", {"trees.libs/libtrees-1a2b.so.1": "static120"})
    env.install("nvidia_curand", {"nvidia/lib/libcurand.so.10": "static120"})
    said = doctor(env.python, status=1)
    assert list(said) == ["fast-sums", "torch", "trees"]
    assert re.match(r"1.0 would run .* capability 12.0 .* but not extra.so", said["fast-sums"])
    assert re.match(r"1.0 would not run libtorch_cuda.so has no PTX.*conda-forge", said["torch"])
    assert re.match(r"1.0 would not run .* static runtime.* --device native", said["trees"])
    assert "nvcc" not in str(said)

    env.install("torch", {TORCH: "ptx120"})
    shutil.rmtree(env.site / "trees.libs")
    assert "would run" in doctor(env.python)["torch"]


def test_a_pytorch_without_cuda_does_not_pass(env):
    env.install("torch", {"torch/__init__.py": None})
    assert re.search("without CUDA.*conda-forge", doctor(env.python, status=1)["torch"])


def test_an_environment_can_be_named_in_many_ways(env, tmp_path):
    env.install("torch", {TORCH: "machine90", "torch/__init__.py": None})
    scripts = {
        "train.py": "raise SystemExit('it ran')\n",
        "direct": f"#!{env.python} -u\n",
        "searched": "#!/usr/bin/env -S python3 -u\n",
        "long": f"#!/bin/sh\n'''exec' \"{env.python}\" \"$0\" \"$@\"\n' '''\n",
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
    folders = env.folder, env.site, env.site / "torch"
    for subject in "python", *folders, *(tmp_path / name for name in scripts):
        assert "no PTX" in doctor(subject, env={"PATH": env.python.parent}, status=1)["torch"]
    shutil.rmtree(env.python.parent)
    assert "no PTX" in doctor(env.folder, status=1)["torch"]


def test_the_package_that_python_would_import_is_the_one_judged(env, tmp_path):
    env.install("torch", {TORCH: "machine90"})
    (tmp_path / "own" / TORCH).parent.mkdir(parents=True)
    (tmp_path / "own" / TORCH).symlink_to(KERNELS / "libptx75.so")
    own = {"PYTHONPATH": tmp_path / "own"}
    assert "no PTX" in doctor(env.python, env=own, status=1)["torch"]
    (tmp_path / "own/torch/__init__.py").touch()
    assert doctor(env.python, env=own) == {"torch": "would run"}


def test_an_editable_install_is_judged_by_its_source_folder(env, tmp_path):
    env.install("torch", {})
    assert doctor(env.python) == {}
    (tmp_path / "source" / TORCH).parent.mkdir(parents=True)
    (tmp_path / "source/torch/__init__.py").touch()
    shutil.copy(KERNELS / "libmachine90.so", tmp_path / "source" / TORCH)
    (env.site / "torch.pth").write_text(f"{tmp_path}/source\n")
    assert re.match("1.0 would not run .* no PTX", doctor(env.python, status=1)["torch"])


def test_leftovers_and_other_environments_are_no_packages(env, tmp_path):
    env.install("~orch", {"~orch/__init__.py": None, "~orch/lib/libtorch_cuda.so": "machine90"})
    (env.site / "torch/__pycache__").mkdir(parents=True)
    Environment(tmp_path / "other").install("trees", {"trees/_c.so": "static120"})
    assert doctor(env.python, env={"PYTHONPATH": tmp_path}) == {}


def test_an_environment_is_found_whatever_its_name(tmp_path):
    env = Environment(tmp_path / "my work [1]/env")
    env.install("torch", {TORCH: "machine90"})
    assert "no PTX" in doctor("env", cwd=env.folder.parent, status=1)["torch"]

    # As pip writes it, and as uv does for an environment that may be moved.
    beside = """"$(dirname -- "$(realpath -- "$0")")"/'python\'"""
    for python in f'"{env.python}"', f"'{env.python}'", beside:
        (env.folder / "bin/tool").write_text(f"#!/bin/sh\n'''exec' {python} \"$0\"\n' '''\n")
        assert "no PTX" in doctor(env.folder / "bin/tool", status=1)["torch"]
    shutil.rmtree(env.python.parent)
    assert "no PTX" in doctor(env.folder, status=1)["torch"]


@pytest.mark.parametrize("size", [0, 3, 20000])
def test_a_library_that_is_cut_short_fails_its_package(env, size):
    env.install("torch", {TORCH: "ptx120", "torch/lib/libsmall.so": "ptx75"})
    env.install("plain", {"plain/libscript.so": None})
    os.truncate(env.site / TORCH, size)
    said = doctor(env.python, status=1)
    assert list(said) == ["torch"]
    assert re.match("1.0 would not run libtorch_cuda.so .* cut short.* again", said["torch"])


def test_condas_python_finds_the_libraries_of_its_prefix(env):
    env.install("images", {"images/_c.so": None})
    env.link("images/_c.so", "libcudart.so.13", "libnvrtc.so.99", rpath="/nowhere")
    (env.folder / "libnvrtc.so.99").rename(env.folder / "lib/libnvrtc.so.99")
    assert "links libnvrtc.so.99, which the loader" in doctor(env.python, status=1)["images"]
    (env.folder / "conda-meta").mkdir()
    assert doctor(env.python) == {"images": "1.0 would run"}


def test_libraries_outside_the_package_count(env):
    env.install("search", {"search/_c.so": None})
    env.link("search/_c.so", "libindex.so")
    shutil.copy(KERNELS / "libmachine90.so", env.folder / "lib/libindex.so")
    env.install("trees", {"trees/__init__.py": None})
    shutil.copy(KERNELS / "libstatic120.so", env.folder / "lib/libtrees.so")
    env.install("vision", {"vision/_c.so": None})
    env.link("vision/_c.so", "libcudart.so.13", "libtorch_cuda.so")
    env.install("torch", {TORCH: "machine90"})
    said = doctor(env.python, status=1)
    assert "libindex.so has no PTX" in said["search"]
    assert "libtrees.so has NVIDIA's static runtime" in said["trees"]
    assert "would not run it is built on torch" in said["vision"]


def test_what_is_served_is_learnt_from_the_libraries_that_are_there(env, tmp_path):
    env.install("images", {"images/_c.so": None})
    env.link("images/_c.so", "libcudart.so.13", "libnppig.so.99")
    assert "links libnppig.so.99, which the loader" in doctor(env.python, status=1)["images"]
    env.install("nvidia_npp", {"nvidia/lib/libnppig.so.99": "static120"})
    assert "fail when called: libnppig.so.99" in doctor(env.python)["images"]

    moved = tmp_path / "kerf"
    shutil.copytree(BUILD / "lib", moved / "lib", symlinks=True)
    shutil.copytree(BUILD / "bin", moved / "bin")
    (moved / SOFT.relative_to(BUILD) / "libnppig.so.99").symlink_to(KERNELS / "libptx75.so")
    report = run(moved / "bin/kerf", "doctor", "--device", "soft", env.python).stdout
    assert "images 1.0 would run\nverdict" in report


def test_a_setting_that_stands_in_the_way_is_named_here_and_on_a_server(env):
    env.install("torch", {TORCH: "ptx120"})
    assert f"unset {SETTING}" in doctor(env.python, env={SETTING: "9.0"}, status=1)["torch"]
    assert "would run" in doctor(env.python, env={SETTING: "12.1"})["torch"]
    with Server() as server:
        assert "capability 12.0 for it" in doctor(env.python, device=server.unix)["torch"]
        env.install("torch", {TORCH: "machine90"})
        assert "no PTX" in doctor(env.python, device=server.unix, status=1)["torch"]
    env.install("torch", {TORCH: "ptx120"})
    with Server(env={SETTING: "8.0"}) as server:
        assert "fixed at 8.0" in doctor(env.python, device=server.unix, status=1)["torch"]


def test_a_gpu_needs_code_for_its_chip_and_takes_the_static_runtime(env):
    for name in "ptx75", "ptx120", "machine90", "static120":
        env.install(name, {f"{name}/_c.so": name})
    env.install("nvidia_runtime", {"nvidia/lib/libcudart.so.13": "ptx75"})
    gpu = {"LD_LIBRARY_PATH": BUILD / "testlib/null"}
    said = doctor(env.python, device="native", env=gpu, status=1)
    assert said["ptx75"] == said["ptx120"] == "1.0 would run"
    assert "no code for a GPU of compute capability 8.0" in said["machine90"]
    assert "no code for a GPU" in said["static120"]


def test_triton_needs_an_assembler(env):
    env.install("triton", {"triton/__init__.py": None})
    assert "cuda-nvcc-tools" in doctor(env.python, env={"PATH": "/nowhere"}, status=1)["triton"]
    (env.folder / "bin/ptxas").symlink_to(sys.executable)
    assert "would run" in doctor(env.python, env={"PATH": "/nowhere"})["triton"]


def test_what_is_no_environment_gets_an_error(env, tmp_path):
    (tmp_path / "empty").mkdir()
    command = KERF, "doctor", "--device", "soft"
    assert "no Python packages" in run(*command, tmp_path / "empty", status=126).stderr
    env.python.unlink()
    env.python.symlink_to("/bin/false")
    assert "did not say where" in run(*command, env.folder, status=126).stderr


def test_damaged_packages_never_crash_the_reader(env):
    env.install("broken", {"broken/_c.so": "ptx120"})
    (env.site / "broken/loop.so").symlink_to("loop.so")
    (env.site / "broken/again").symlink_to("..")
    run("mkfifo", env.site / "broken/pipe.so")
    library, record = env.site / "broken/_c.so", env.site / "broken-1.0.dist-info/RECORD"
    whole = library.read_bytes()
    fatbin = whole.index(bytes.fromhex("50ed55ba0100"))
    generator = random.Random(2)
    for _ in range(25):
        damaged = bytearray(whole)
        for at in generator.choices([*range(fatbin, fatbin + 120), *range(-2000, 0, 8)], k=6):
            damaged[at] = generator.randrange(256)
        library.write_bytes(damaged)
        record.write_bytes(b"".join(generator.choices([b".so", b",", b"\n", b"\0", b"/"], k=20)))
        result = run(KERF, "doctor", "--device", "soft", env.site, status=None)
        assert result.returncode in (0, 1)
        assert "verdict" in result.stdout
