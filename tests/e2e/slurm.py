"""A real one-node Slurm on loopback, with its own configuration, ports and munge socket."""
import contextlib
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile

import pytest

from product import environment
from servers import free_port, wait_until

PATH = os.environ["PATH"] + ":/usr/sbin"
CPUS, GPUS = 8, 4

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
GresTypes=gpu
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} Gres=gpu:{gpus}
PartitionName=all Nodes=node1 Default=YES State=UP
"""


class Slurm:
    """One node, `node1`, of 8 CPUs and 4 made-up GPUs, which set CUDA_VISIBLE_DEVICES."""

    def __init__(self, folder):
        self.settings = {"SLURM_CONF": folder / "slurm.conf", "PATH": PATH}

    def run(self, *command, status=0, env=None, cwd=None):
        """Runs srun, sbatch or another client. With status None, any exit status will do."""
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd,
                              stdin=subprocess.DEVNULL, timeout=120,
                              env=environment(**self.settings | (env or {})))
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def submit(self, *arguments, **options):
        """sbatch; returns the job's id."""
        return self.run("sbatch", "--parsable", *arguments, **options).stdout.strip()

    def is_idle(self):
        return not self.run("squeue", "--noheader").stdout

    def wait(self, job):
        """Until the job has ended; returns its exit status. It is quicker than sbatch --wait."""
        wait_until(lambda: not self.run("squeue", "--noheader", "--jobs", job).stdout, 100)
        details = self.run("scontrol", "show", "job", job).stdout
        return int(details.split(" ExitCode=")[1].split(":")[0])


def why_not():
    if not all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd")):
        return "Slurm is not installed"
    if os.geteuid() != 0:
        return "slurmd needs root"
    # Slurm's programs listen on the address of the host's name.
    with contextlib.suppress(OSError):
        if socket.gethostbyname(socket.gethostname()).startswith("127."):
            return None
    return "this host's name is not a loopback address"


def configure(folder):
    for name in ("state", "spool"):
        (folder / name).mkdir()
    for gpu in range(GPUS):
        (folder / f"gpu{gpu}").symlink_to("/dev/null")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "slurm.conf").write_text(CONFIGURATION.format(
        folder=folder, host=socket.gethostname().split(".")[0], cpus=CPUS, gpus=GPUS,
        ports=(free_port(), free_port())))


@contextlib.contextmanager
def daemon(cluster, folder, *command):
    with open(folder / f"{command[0]}.log", "w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder,
                                   env=environment(**cluster.settings))
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def slurm():
    if reason := why_not():
        pytest.skip(reason)
    with contextlib.ExitStack() as stack:
        # Not under pytest's folder: a socket's path must be short, and open to all.
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        configure(folder)
        cluster = Slurm(folder)
        stack.enter_context(daemon(
            cluster, folder, "munged", "--foreground", f"--socket={folder}/munge.socket",
            f"--key-file={folder}/munge.key", f"--pid-file={folder}/munged.pid",
            f"--seed-file={folder}/munged.seed"))
        wait_until((folder / "munge.socket").exists)
        stack.enter_context(daemon(cluster, folder, "slurmctld", "-D"))
        stack.enter_context(daemon(cluster, folder, "slurmd", "-D", "-N", "node1"))
        wait_until(lambda: cluster.run("sinfo", "-ho%t", status=None).stdout.strip() == "idle")
        yield cluster
        cluster.run("scancel", "--partition=all")
        wait_until(cluster.is_idle)
