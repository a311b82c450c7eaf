"""Real podman, on an image that knows nothing of kerf."""

import json
import re

import pytest

from conditions import lacks
from harness import BUILD, HOOK, KERF, SOFT, run
from sandbox import is_forbidden, sandbox

PODMAN = ("podman", "--root=/run/store", "--runroot=/run/state", "--storage-driver=vfs")
PODMAN += ("--cgroup-manager=cgroupfs", "--events-backend=none", "run", "--rm", "--network=none")
PODMAN += (
    "--cgroups=disabled",
    "--ulimit=host",
    "--volume=/usr:/usr:ro",
    "--env=KERF_SOFT_MEMORY=1G",
)
PODMAN += (f"--volume={BUILD}/testbin/filler:/filler:ro",)
# The second one starts when the first holds its memory, and with an empty environment.
TWO_FILLERS = (
    '/filler stay | { head -n 1; env -i $(env | grep -E "^(LD_|KERF_SOFT)") /filler; kill 0; }'
)


@pytest.fixture(scope="module")
def box():
    with sandbox("podman") as made:
        made.run("mount", "-t", "tmpfs", "state", "/var/lib")
        # crun refuses a machine that mounts both versions of cgroups, even if it is to use neither.
        made.run("mount", "-t", "cgroup2", "cgroup", "/sys/fs/cgroup", status=None)
        yield made


@pytest.fixture
def in_container(box, tmp_path):
    image = tmp_path / "image"
    image.mkdir()
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")

    def start(*options, script, **checks):
        return box.run(*PODMAN, *options, "--rootfs", image, "/bin/sh", "-c", script, **checks)

    trial = start(script="true", status=None)
    if trial.returncode and is_forbidden(trial.stderr):
        lacks(f"the means for podman to start a container: {trial.stderr.strip()}")
    assert trial.returncode == 0, trial.stderr
    return start


def test_a_cdi_share_binds_every_process_of_a_container(box, in_container):
    offered = box.run(KERF, "cdi", "--device", "soft", "--output", "/run/cdi/kerf.json").stdout
    assert offered.split() == [f"kerf.io/gpu={name}" for name in ("half", "quarter", "eighth")]
    half = in_container("--device=kerf.io/gpu=half", script=TWO_FILLERS, status=143)
    assert half.stdout == "took 512 of 512 MiB\ntook 0 of 512 MiB\n"
    eighth = in_container("--device=kerf.io/gpu=eighth", "--env=KERF_MEMORY=1G", script="/filler")
    assert eighth.stdout == "took 128 of 128 MiB\n"


def test_the_hook_serves_as_hamis_libvgpu(in_container, tmp_path):
    for name in ("cache", "vgpulock"):
        (tmp_path / name).mkdir()
    (tmp_path / "ld.so.preload").write_text("/usr/local/vgpu/libvgpu.so\n")
    from_the_plugin = [
        f"--volume={tmp_path}/cache:/usr/local/vgpu",
        f"--volume={HOOK}:/usr/local/vgpu/libvgpu.so:ro",
        f"--volume={tmp_path}/vgpulock:/tmp/vgpulock",
        f"--volume={tmp_path}/ld.so.preload:/etc/ld.so.preload:ro",
        "--env=CUDA_DEVICE_MEMORY_LIMIT_0=768m",
        "--env=CUDA_DEVICE_SM_LIMIT=30",
        "--env=CUDA_DEVICE_MEMORY_SHARED_CACHE=/usr/local/vgpu/5f0c.cache",
    ]
    # In the place of NVIDIA's container runtime, and of an image's own /usr/local.
    driver = [
        f"--volume={SOFT}:/driver:ro",
        "--env=LD_LIBRARY_PATH=/driver",
        "--tmpfs=/usr/local:notmpcopyup",
    ]

    script = "/filler stay | { head -n 1; /filler; kill 0; }"
    result = in_container(*driver, *from_the_plugin, script=script, status=143)
    # Under HAMi's variables the context counts too.
    took = re.match(r"took (\d+) of 768 MiB\n(took 0 of 768 MiB\n)?$", result.stdout)
    assert 0 < int(took[1]) <= 768
    assert not (tmp_path / "cache/5f0c.cache").exists(), "HAMi's monitor would try to parse it"


def test_shares_of_ones_own_are_written_with_their_limits(tmp_path):
    files = tmp_path / 'with "quotes"'
    words = "--share=a", "--memory=4G", "--rate=5", "--share=b.1", "--compute=20", "--tenant=x#y"
    spec = json.loads(run(KERF, "cdi", "--output", "-", "--files", files, *words).stdout)
    assert [device["name"] for device in spec["devices"]] == ["a", "b.1"]
    mount = spec["devices"][1]["containerEdits"]["mounts"][0]
    assert mount["hostPath"] == str(files / "b.1.conf")
    report = run(
        KERF,
        "run",
        "--device=soft",
        "printenv",
        "KERF_TENANCY",
        env={"KERF_CEILING": mount["hostPath"]},
    )
    assert "x#y" in report.stdout


def test_a_share_can_make_its_containers_swap(device):
    device.kerf("cdi", "--output", "-", "--files", device.folder, "--share=a", "--swap")
    device.start(env={"KERF_CEILING": device.folder / "a.conf"}).do("plain 4")
    assert "4.0 MiB swapped" in device.kerf("suspend", "a").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--share", "../a"], "is no name"),
        (["--share", "a\nb"], "a\\x0ab"),
        (["--share", "a", "--share", "a"], "given twice"),
        (["--memory", "1G"], "must follow the --share"),
        (["--share", "a", "--memory", "lots"], "--memory"),
    ],
)
def test_a_bad_share_is_named_and_nothing_is_written(tmp_path, words, message):
    places = "--output", tmp_path / "spec", "--files", tmp_path / "files"
    assert message in run(KERF, "cdi", *places, *words, status=125).stderr
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_files_whole(box):
    box.run("sh", "-c", "mkdir /run/small && mount -t tmpfs -o size=64k small /run/small")
    places = "--output", "/run/small/spec", "--files", "/run/files"
    box.run(KERF, "cdi", *places)
    before = box.run("cat", "/run/small/spec").stdout
    box.run("sh", "-c", "cat /dev/zero >/run/small/filling", status=1)
    assert "No space left" in box.run(KERF, "cdi", *places, "--share", "a", status=125).stderr
    assert box.run("cat", "/run/small/spec").stdout == before
    assert box.run("ls", "/run/small").stdout.split() == ["filling", "spec"]
