"""Code for compute capability 9.0, with the instructions and launches that came with it."""

from suite.rig import Rig
from suite.rows import MODES, row


def needs_chip(rig: Rig, why: str) -> None:
    rig.needs_gpu(why)
    rig.needs(rig.host.capability == "9.0", f"compute capability 9.0, not {rig.host.capability}")


@row("{case}/{mode}", case=("warps", "cluster", "bulk_copy", "tensor_map"), mode=MODES)
def runs(rig: Rig, case: str, mode: str) -> None:
    """The program itself skips a case whose feature the device says that it lacks."""
    rig.needs(float(rig.host.capability or 9) >= 9, "compute capability 9.0 or later")
    if case == "bulk_copy":
        rig.needs_gpu("the software device has no cp.async.bulk")
    rig.run(*rig.under(mode), rig.build / "gpubin/sm90", case)


@row("machine-code/{mode}", mode=MODES)
def runs_without_ptx(rig: Rig, mode: str) -> None:
    needs_chip(rig, "the software device runs only PTX")
    rig.run(*rig.under(mode), rig.build / "gpubin/sm90_machine_code", "warps")


@row("wgmma/{mode}", mode=MODES)
def multiplies(rig: Rig, mode: str) -> None:
    needs_chip(rig, "the software device has no wgmma")
    rig.run(*rig.under(mode), rig.build / "gpubin/wgmma")
