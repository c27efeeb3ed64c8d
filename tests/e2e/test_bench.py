"""ncclrec-bench, on stand-ins for NCCL and CUDA that move real data."""
import concurrent.futures
import re
import socket
import subprocess

import pytest

from bench_standin import BENCH, QUICK, needs_bench, standin  # noqa: F401
from product import PLUGIN, environment, ncclana, ncclana_json

pytestmark = needs_bench
FUNCTIONS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "sendrecv",
             "alltoall"]


@pytest.fixture
def bench(standin):  # noqa: F811
    def run(*arguments, status=0, **settings):
        done = subprocess.run([BENCH, *QUICK, *arguments], capture_output=True, text=True,
                              env=environment(**standin | settings), timeout=60)
        assert done.returncode == status, done.stdout + done.stderr
        return done
    return run


def tables(output):
    parts = re.split(r"# Collective test starting: (\w+)\n", output)[1:]
    return {name: [line.split() for line in body.splitlines() if line[0] != "#"]
            for name, body in zip(parts[::2], parts[1::2])}


def test_one_process_sweeps_every_function_on_every_gpu(bench):
    output = bench("--max", "8K", STANDIN_GPUS=3).stdout
    rows = tables(output)
    assert list(rows) == FUNCTIONS
    assert [int(row[0]) for row in rows["all_reduce"]] == [8, 256, 8192]
    assert [(int(row[0]), int(row[1])) for row in rows["all_gather"]] == [(240, 20), (8160, 680)]
    assert {row[-1] for table in rows.values() for row in table} == {"0"}
    assert re.findall(r"Rank +(\d).* device +(\d)", output)[:3] == [(n, n) for n in "012"]


def test_sizes_stop_where_the_fullest_gpu_has_no_room(bench):
    output = bench("--min", "32K", "--factor", "2", "--functions", "all_reduce").stdout
    rows = tables(output)["all_reduce"]
    assert [int(row[0]) for row in rows] == [32768, 65536]
    assert "room for sizes up to 131071 bytes" in output
    size, time_us, algbw, busbw = (float(rows[-1][column]) for column in (0, 4, 5, 6))
    assert algbw == pytest.approx(size / time_us / 1e3, abs=0.001)
    assert busbw == pytest.approx(1.5 * algbw, abs=0.002)


def test_one_wrong_element_is_found_in_every_function(bench):
    done = bench("--min", "1K", "--max", "1K", STANDIN_SPOIL_RANK=0, status=1)
    wrong = {name: int(rows[0][-1]) for name, rows in tables(done.stdout).items()}
    assert wrong == dict.fromkeys(FUNCTIONS, 1) | {"alltoall": 4}
    assert set(re.findall(r"rank (\d+):", done.stderr)) == {"0"}


def test_its_table_imports_and_agrees_with_its_trace(bench, tmp_path):
    run, table = tmp_path / "run", tmp_path / "table.txt"
    table.write_text(bench("--min", "4K", "--max", "4K", NCCL_PROFILER_PLUGIN=PLUGIN,
                           NCCL_REC_DIR=run).stdout)
    curves = ncclana_json("import", "benchmark", table, "-o", run)["benchmarks"]
    assert [curve["test"] for curve in curves] == [
        "AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce", "Send", "AlltoAll"]
    assert {(curve["nodes"], curve["ranks"], curve["valid"]) for curve in curves} == {(1, 4, True)}
    traced = {row["func"]: row["bytes"] for row in ncclana_json("stats", run)["collectives"]}
    assert traced["AllReduce"] == traced["ReduceScatter"] == 3 * 4096
    (tmp_path / "own.yaml").write_text(ncclana("profile", run).stdout)
    ncclana("check", "--profile", tmp_path / "own.yaml", run)


def torchrun(rank):
    return dict(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE=3, MASTER_ADDR="head", MASTER_PORT=29500,
                SLURM_PROCID=0, SLURM_LOCALID=0, SLURM_STEP_NUM_TASKS=1)


def mpirun(rank):
    return dict(OMPI_COMM_WORLD_RANK=rank, OMPI_COMM_WORLD_LOCAL_RANK=rank, OMPI_COMM_WORLD_SIZE=3,
                OMPI_COMM_WORLD_LOCAL_SIZE=3)


def srun(rank):
    return dict(SLURM_PROCID=rank, SLURM_LOCALID=rank, SLURM_STEP_NUM_TASKS=3, SLURM_JOB_ID=2,
                PMI_RANK=rank, PMI_SIZE=3,
                SLURM_STEP_ID=1, SLURM_STEP_NODELIST="r[1-2]n[007,012],login1", STANDIN_GPUS=1)


@pytest.mark.parametrize("launcher, root", [
    (torchrun, "head:29501"), (mpirun, socket.gethostname() + ":20000"), (srun, "r1n007:20063")])
def test_processes_of_a_launcher_find_each_other(bench, launcher, root):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(
            lambda rank: bench("--max", "256", STANDIN_PRINT_ID=1, **launcher(rank)), range(3))
    assert list(tables(first.stdout)) == FUNCTIONS
    assert len(set(re.findall(r"Pid +(\d+)", first.stdout))) == 3
    assert [(done.stdout, done.stderr) for done in others] == [("", f"id {root}\n")] * 2


@pytest.mark.parametrize("arguments, settings, words", [
    ([], dict(STANDIN_GPUS=0), "cudaGetDeviceCount: no CUDA-capable device"),
    (["--gpus", "5"], {}, "needs 5 GPUs, and sees 4"),
    ([], dict(STANDIN_BREAK_AFTER=1), "NCCL failure in a running operation: remote process"),
    (["--timeout", "1"], srun(0), "no progress for 1 s"),
    ([], mpirun(0) | dict(OMPI_COMM_WORLD_LOCAL_SIZE=1), "give --root HOST:PORT"),
    (["--max", "1GB"], {}, "--max takes a whole number"),
    (["--functions", "gossip"], {}, "unknown function 'gossip'"),
])
def test_trouble_is_one_line(bench, arguments, settings, words):
    [line] = bench(*arguments, status=2, **settings).stderr.splitlines()
    assert words in line
