"""Every example and test program, in each mode. They check their own results."""

import os
from pathlib import Path

from suite.host import ROOT
from suite.rig import Rig
from suite.rows import MODES, row

# From the sources, so that a program which was not built fails. These are paths below the build.
SOURCES = sorted(ROOT.glob("examples/*.cu")) + sorted(ROOT.glob("tests/programs/*.cu"))
PROGRAMS = [Path(source.parent.name, source.stem) for source in SOURCES]


@row("{program.name}/{mode}", 40, program=PROGRAMS, mode=MODES)
def passes(rig: Rig, program: Path, mode: str) -> None:
    rig.run(*rig.under(mode), rig.build / program)


@row("{program.name}/static-{mode}", 40, program=PROGRAMS, mode=("bare", "limited"))
def passes_with_the_static_runtime(rig: Rig, program: Path, mode: str) -> None:
    rig.needs_gpu("NVIDIA's static runtime works only on NVIDIA's driver")
    rig.run(*rig.under(mode), rig.build / program.parent / "static" / program.name)


@row("rdma_sender/{mode}", mode=("bare", "limited"))
def a_kernel_drives_the_network(rig: Rig, mode: str) -> None:
    address = os.environ.get("TEST_RDMA_ADDRESS", "")
    rig.needs(address, "an RDMA device of this machine, with its IP address in TEST_RDMA_ADDRESS")
    receiver = rig.start(rig.build / "examples/rdma_receiver", address, 18515)
    rig.run(*rig.under(mode), rig.build / "examples/rdma_sender", address, 18515)
    receiver.finish()
