"""The SPANK plug-in in a real Slurm cluster of one node, whose GPU is a 1 GiB software device."""

import json
import os
import re

import pytest

from harness import BUILD, KERF
from sandbox import sandbox
from serving import eventually

FILLER = BUILD / "testbin/filler"
PLUGIN = BUILD / "lib/kerf/kerf_spank.so"
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
GresTypes=gpu,shard
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:1,shard:8
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slurm")


def configure(folder, options):
    (folder / "plugstack.conf").write_text(f"required {PLUGIN} {options}\n")


@pytest.fixture(scope="module")
def cluster(folder):
    (folder / "slurm.conf").write_text(SETTINGS + f"PlugStackConfig={folder}/plugstack.conf\n")
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=shard Count=8\n")
    (folder / "munge.key").write_bytes(os.urandom(64))
    configure(folder, "shards=8 device=soft")
    with sandbox("munged", "slurmctld", "slurmd", "srun") as box:
        box.env = {"SLURM_CONF": folder / "slurm.conf", "KERF_SOFT_MEMORY": "1G"}
        files = "--socket=/run/munge.socket --pid-file=/run/munge.pid --seed-file=/run/munge.seed"
        key = f"--key-file={folder}/munge.key"
        box.start(
            "munged", "--force", "--foreground", key, *files.split(), log=folder / "munge.log"
        )
        assert eventually(
            lambda: box.run("test", "-S", "/run/munge.socket", status=None).returncode == 0
        )
        box.start("slurmctld", "-D", log=folder / "slurmctld.log")
        box.start("slurmd", "-D", log=folder / "slurmd.log")
        assert eventually(lambda: "idle\n" in box.run("sinfo", "-ho", "%T", status=None).stdout)
        yield box


def submit(cluster, output, shards, script):
    """Returns the job's id, and what it took, once it has said so."""
    words = "sbatch", "--parsable", f"--gres=shard:{shards}", "-o", output, "--wrap", script
    job = cluster.run(*words).stdout.strip()
    return job, eventually(lambda: output.exists() and re.findall("took.*", output.read_text()))


def memory_by_tenant(cluster):
    tenants = json.loads(cluster.run(KERF, "top", "--once", "--json").stdout)["tenants"]
    return {t["name"]: sum(d["memory"]["used"] for d in t["devices"]) >> 20 for t in tenants}


def test_two_jobs_stop_at_their_own_shares_and_a_cancelled_ones_comes_back(cluster, folder):
    small, took = submit(cluster, folder / "small", 2, f"{FILLER} stay")
    assert took == ["took 256 of 256 MiB"]
    large, took = submit(cluster, folder / "large", 6, f"srun {FILLER} stay")
    assert took == ["took 768 of 768 MiB"]
    assert memory_by_tenant(cluster) == {f"slurm-{small}": 256, f"slurm-{large}": 768}
    assert "compute = 25" in cluster.run("cat", f"/run/kerf/slurm/job-{small}.conf").stdout

    cluster.run("scancel", large)
    assert cluster.run("srun", "--gres=shard:6", FILLER).stdout == "took 768 of 768 MiB\n"
    assert memory_by_tenant(cluster) == {f"slurm-{small}": 256}
    cluster.run("scancel", small)
    assert eventually(lambda: not cluster.run("ls", "/run/kerf/slurm").stdout)


def test_a_job_can_lower_its_share_and_cannot_raise_it(cluster):
    script = f"KERF_MEMORY=1G {FILLER}; {KERF} run --device soft --memory 64M {FILLER}"
    took = cluster.run("srun", "--gres=shard:1", "sh", "-c", script).stdout
    assert took == "took 128 of 128 MiB\ntook 64 of 64 MiB\n"


def test_a_job_without_shards_is_left_alone(cluster):
    assert cluster.run("srun", "sh", "-c", "echo $LD_PRELOAD$KERF_CEILING").stdout == "\n"


def test_an_idle_job_leaves_the_device_where_the_cluster_says_so(cluster, folder):
    configure(folder, "shards=8 device=soft idle=0.2")
    cluster.run("scontrol", "reconfigure")
    job, _ = submit(cluster, folder / "idle", 2, f"KERF_SWAP=off {FILLER} stay")

    def swapped_mibs():
        tenants = json.loads(cluster.run(KERF, "top", "--once", "--json").stdout)["tenants"]
        return sum(d["memory"]["swapped"] or 0 for t in tenants for d in t["devices"]) >> 20

    assert eventually(lambda: swapped_mibs() == 256)
    cluster.run("scancel", job)


@pytest.mark.parametrize(
    ("options", "cause"), [("", "needs shards=N"), ("shards=lots", "cannot read 'shards=lots'")]
)
def test_a_job_does_not_run_when_the_plug_in_cannot_limit_it(cluster, folder, options, cause):
    configure(folder, options)
    cluster.run("scontrol", "reconfigure")
    result = cluster.run("srun", "--gres=shard:1", "echo", "ran", status=None)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert cause in result.stderr
