"""Writes a run in each format, and reads it back as a user would."""
import h5py
import pandas as pd

from drivers import SIM, flags, play_script
from perfetto import Trace
from product import PLUGIN, ncclana

MIB = 1 << 20
PAIR = {"hosts": 2, "gpus": 1, "workload": "ddp", "host_offset": "200ms"}


def frame(group):
    table = pd.DataFrame({name: column[:] for name, column in group.items()})
    for name, column in group.items():
        if names := h5py.check_enum_dtype(column.dtype):
            table[name] = table[name].map({value: key for key, value in names.items()})
        elif h5py.check_string_dtype(column.dtype):
            table[name] = column.asstr()[:]
    return table


def merged(run, folder, *options):
    ncclana("merge", run, "-o", folder / "run.h5", *options)
    with h5py.File(folder / "run.h5") as file:
        return {name: frame(group) for name, group in file.items()}


def csv_tables(run, folder, *options):
    ncclana("export", run, "--format", "csv", "-o", folder / "csv", *options)
    exact = dict.fromkeys(["start_ns", "end_ns"], lambda cell: int(cell or -1))
    return {path.stem: pd.read_csv(path, converters=exact) for path in (folder / "csv").iterdir()}


def perfetto_trace(run, folder, *options):
    ncclana("export", run, "--format", "perfetto", "-o", folder / "run.pftrace", *options)
    return Trace(folder / "run.pftrace")


def page(run, folder, *options):
    ncclana("report", run, "--html", folder / "run.html", *options)
    return folder / "run.html"


def record_with_samples(run, env=None, **options):
    """A simulated job in real time, whose second host has this machine's samples."""
    job = {"plugin": PLUGIN, "job": "sampled", "real_time": True, "steps": 8, "step_time": "50ms"}
    ncclana("record", "-o", run, "-i", "50ms", "--node-interval", "100ms", "--",
            "env", "-u", "NCCL_REC_HOST", SIM, "-o", run, *flags(PAIR | job | options),
            env={"NCCL_REC_JOB": "sampled", "NCCL_REC_HOST": "node01"} | (env or {}))
    return run


def record_messages(run, hosts=("nodeA", "nodeB"), comm_name="-", **settings):
    """Rank 0 sends 1 MiB to rank 1 over the network, ten times."""
    for rank, host in enumerate(hosts):
        func, peer, sends = ("Recv", 0, 0) if rank else ("Send", 1, 1)
        lines = [f"{10**9} init 0 0xabc {comm_name} 2 2 {rank} 0"]
        for message in range(10):
            time, task = 10**9 + (message + 1) * 10**7, 3 * message + 1
            proxy, step = task + 1, task + 2
            lines += [f"{time} start 0 {task} 0 4 {rank} {func} {MIB} ncclInt8 {peer} 1 0",
                      f"{time + 1000} stop {task}",
                      f"{time + 2000} start 0 {proxy} {task} 8 {rank} 0 {peer} 1 {MIB} {sends}",
                      f"{time + 3000} start 0 {step} {proxy} 16 {rank} 0",
                      f"{time + 4000} state {step} {9 if sends else 10} {MIB}",
                      *([] if sends else [f"{time + 103000} state {step} 11 {MIB}"]),
                      f"{time + 104000} stop {step}",
                      f"{time + 105000} stop {proxy}"]
        play_script(lines + [f"{2 * 10**9} finalize 0"], run, host=host,
                    wall_offset=1_700_000_000 * 10**9, env={"NCCL_REC_LEVEL": "net"} | settings)
    return run
