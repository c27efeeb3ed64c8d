"""Where a trace goes, and what it says of the process and its launcher."""
import subprocess

import pytest

from callbacks import Script, rank_of

SLURM = {"SLURM_JOB_ID": 41, "SLURM_STEP_ID": 2, "SLURM_PROCID": 5, "SLURM_LOCALID": 1,
         "SLURM_STEP_NUM_TASKS": 8}
TORCHRUN = {"RANK": 13, "LOCAL_RANK": 3, "WORLD_SIZE": 16, "TORCHELASTIC_RUN_ID": "none"}


def record(folder, env):
    Script().collectives().finalize().play(None, cwd=folder, env=env)
    trace, = folder.rglob("*.nctr")
    return trace


@pytest.mark.parametrize("env, folder", [
    ({}, "ncclrec"),
    ({"NCCL_REC_DIR": ""}, "ncclrec"),
    ({"NCCL_REC_DIR": "a b/c/"}, "a b/c"),
    ({"NCCL_REC_JOB": "../my job"}, "ncclrec-_._my_job"),
    ({"PBS_JOBID": "7.head", "NCCL_REC_JOB": "mine"}, "ncclrec-7.head"),
    (SLURM, "ncclrec-41/41.2"),
    (SLURM | {"NCCL_REC_DIR": "run", "SLURM_RESTART_COUNT": 1}, "run/41.2-requeue1"),
    (TORCHRUN | {"TORCHELASTIC_RESTART_COUNT": 0}, "ncclrec"),
    (TORCHRUN | {"TORCHELASTIC_RESTART_COUNT": 2}, "ncclrec/launch-restart2"),
    ({"TORCHELASTIC_RUN_ID": "x9"}, "ncclrec-x9"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_each_launch_has_its_folder(env, folder, tmp_path):
    assert record(tmp_path, env).parent == tmp_path / folder


@pytest.mark.parametrize("env, facts", [
    (SLURM, ("slurm", "5", "1", "8")),
    (SLURM | TORCHRUN, ("torchrun", "13", "3", "16")),
    ({"SLURM_JOB_ID": 41, "SLURM_PROCID": 0}, (None,) * 4),
    ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_LOCAL_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2},
     ("openmpi", "1", "0", "2")),
    ({"PMI_RANK": 1, "PMI_SIZE": 2}, ("pmi", "1", None, "2")),
], ids=["slurm", "torchrun-under-srun", "batch-script", "openmpi", "pmi"])
def test_the_innermost_launcher_names_the_rank(env, facts, tmp_path):
    known = rank_of(record(tmp_path, env))["facts"]
    assert tuple(map(known.get, ["launcher", "rank", "local_rank", "world_size"])) == facts


@pytest.mark.parametrize("env, host, stem", [
    ({}, "nodeA", "nodeA"), ({"NCCL_HOSTID": "id7"}, "id7", "id7"),
    ({"NCCL_HOSTID": "id7", "NCCL_REC_HOST": "rack/n 1"}, "rack/n 1", "rack_n_1")])
def test_the_hosts_name(env, host, stem, tmp_path):
    trace = record(tmp_path, env)
    assert rank_of(trace)["host"] == host
    assert trace.name.startswith(stem + "-pid")


def test_only_listed_variables_reach_the_trace(tmp_path):
    secrets = dict.fromkeys(["HF_TOKEN", "NCCL_TOKEN", "NCCL_REC_TOKEN", "NCCL_ALGO_KEY",
                             "SLURM_JWT", "TORCH_NCCL_SECRET", "CUDA_PASSWORD"], "hunter2")
    trace = record(tmp_path, secrets | {"NCCL_ALGO": "Tree,Ring", "NCCL_IB_HCA": "h" * 5000})
    unpacked = subprocess.check_output(["zstd", "-dc", trace])
    assert b"Tree,Ring" in unpacked
    assert b"hunter2" not in unpacked
    assert rank_of(trace)["facts"]["NCCL_IB_HCA"] == "h" * 511
