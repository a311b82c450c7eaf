"""Two tenants on one device: their quotas, their faults, their memory, and what monitors show."""

import json
import shutil
import sys
from pathlib import Path

from suite.host import ROOT
from suite.process import Process
from suite.rig import Rig, Word
from suite.rows import expect, row

PLACES = ("local", "server")
# A context alone would not fit, and the rows count exactly.
QUOTA = ("--memory", "256M", "--count-overhead=off")
KINDS = ("plain", "small", "pitched", "managed", "pool", "graph", "virtual", "array")


def two_tenants(rig: Rig, place: str) -> list[list[Word]]:
    """How to run a program as alice, and as bob."""
    if place == "local":
        return [rig.limited("--tenant", name, *QUOTA) for name in ("alice", "bob")]
    server = rig.serve()
    return [rig.client(server, name, *QUOTA) for name in ("alice", "bob")]


def hold(rig: Rig, tenant: list[Word], mebibytes: int) -> Process:
    """A process that keeps this much memory, and checks at its end that it is unchanged."""
    holder = rig.start(*tenant, rig.build / "gpubin/tenant", "hold", mebibytes)
    expect(holder.says("^(allowed|denied)")[1] == "allowed", f"{mebibytes} MiB were denied")
    return holder


def is_allowed(rig: Rig, tenant: list[Word], mebibytes: int) -> bool:
    return "allowed" in rig.run(*tenant, rig.build / "gpubin/tenant", "hold", mebibytes).stdout


@row("quotas/{place}", place=PLACES)
def each_has_a_quota_for_all_its_processes(rig: Rig, place: str) -> None:
    alice, bob = two_tenants(rig, place)
    holder = hold(rig, alice, 200)
    expect(not is_allowed(rig, alice, 100), "alice's second process passed her quota")
    expect(is_allowed(rig, alice, 56), "alice was denied the rest of her quota")
    expect(is_allowed(rig, bob, 200), "bob was charged for alice's memory")
    holder.finish()


@row("a-killed-process")
def a_killed_process_gives_its_memory_back(rig: Rig) -> None:
    alice, _ = two_tenants(rig, "local")
    hold(rig, alice, 16)
    hold(rig, alice, 200).end()
    expect(is_allowed(rig, alice, 200), "the memory of a killed process is still charged")


@row("top-and-set")
def top_shows_both_and_set_changes_one(rig: Rig) -> None:
    alice, bob = two_tenants(rig, "local")
    hold(rig, alice, 64)
    hold(rig, bob, 32)
    listed = json.loads(rig.run(rig.kerf, "top", "--json").stdout)["tenants"]
    used = {each["name"]: sum(on["memory"]["used"] for on in each["devices"]) for each in listed}
    expect(used == {"alice": 64 << 20, "bob": 32 << 20}, f"kerf top shows {used}")
    rig.run(rig.kerf, "set", "alice", "--memory", "100M")
    expect(not is_allowed(rig, alice, 64), "alice passed her new quota")
    expect(is_allowed(rig, bob, 128), "alice's new quota binds bob")


@row("a-fault/{place}", place=PLACES)
def a_fault_stays_with_its_tenant(rig: Rig, place: str) -> None:
    alice, bob = two_tenants(rig, place)
    holder = hold(rig, bob, 64)
    rig.run(*alice, rig.build / "gpubin/tenant", "fault")
    holder.finish()
    # A worker ends a little after its client.
    expect(
        any(is_allowed(rig, alice, 200) for _ in range(10)), "the faulty process is still charged"
    )


@row("dirtied-memory/{kind}", kind=KINDS)
def the_next_tenant_sees_zeros(rig: Rig, kind: str) -> str:
    alice, bob = two_tenants(rig, "server")
    rig.run(*alice, rig.build / "gpubin/leftovers", "dirty", kind)
    return rig.run(*bob, rig.build / "gpubin/leftovers", "inspect", kind).stdout.strip()


@row("a-confined-worker")
def the_driver_works_in_a_confined_worker(rig: Rig) -> str:
    caches = Path(rig.env["KERF_STATE_DIR"])
    rig.env["CUDA_CACHE_PATH"] = str(caches)
    server = rig.serve()
    said = server.process.says(r"workers are (not )?confined.*\n")
    rig.needs(not said[1], "a kernel with Landlock and seccomp")
    alice = rig.client(server, "alice")
    hold(rig, alice, 16)
    worker = server.process.says(r"; worker (\d+)\n")[1]
    expect("Seccomp:\t2" in Path(f"/proc/{worker}/status").read_text(), "no filter is in force")
    # The driver must compile its PTX.
    rig.run(*alice, rig.build / "programs/arithmetic")
    kept = any(caches.glob("kerf-cache-*/alice/*"))
    expect(kept or rig.device != "native", "the driver kept nothing in the tenant's cache")
    return said[0].strip()


@row("nvml/{place}", place=(*PLACES, "server-unhooked"))
def nvml_shows_the_quota(rig: Rig, place: str) -> None:
    alice, bob = two_tenants(rig, place)
    holder = hold(rig, alice, 64)
    hold(rig, bob, 32)
    if place == "server-unhooked":
        # The flags between `kerf run` and `--`.
        alice = rig.unhooked(*alice[2:-1])
    devices = json.loads(
        rig.run(*alice, sys.executable, ROOT / "tests/gpu/programs/nvml.py").stdout
    )
    wanted = {"total": 256 << 20, "used": 64 << 20, "processes": [holder.child.pid]}
    expect(wanted in devices, f"NVML shows {devices}, and not {wanted}")


@row("nvidia-smi")
def nvidia_smi_shows_the_quota(rig: Rig) -> None:
    rig.needs_gpu("nvidia-smi works only on NVIDIA's driver")
    rig.needs(shutil.which("nvidia-smi"), "nvidia-smi")
    alice, bob = two_tenants(rig, "local")
    hold(rig, alice, 64)
    hold(rig, bob, 32)
    query = "--query-gpu=memory.total,memory.used", "--format=csv,noheader,nounits"
    rig.run(*alice, "nvidia-smi", *query).says("^256, 64$")
    rig.run(*alice, "nvidia-smi").says(r" 64MiB / +256MiB")
