"""The analyzer's speed and memory, as ratios within one run, on simulated jobs."""
import argparse
import json
import pathlib
import subprocess
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import mpi  # noqa: E402
from drivers import simulate  # noqa: E402
from product import BUILD, NCCLANA  # noqa: E402

RUNS = BUILD / "bench-runs"
OPERATIONS_A_STEP = 81
REPEATS = 5


def recorded(hosts, operations):
    """Kept between calls of the benchmark, since recording takes far longer than analysing."""
    folder = RUNS / f"{hosts}x{operations}"
    if not (folder / "done").exists():
        subprocess.run(["rm", "-rf", folder], check=True)
        simulate(folder, hosts=hosts, gpus=8, steps=max(operations // OPERATIONS_A_STEP, 3),
                 channels=1, net_channels=1, proxy_steps=2)
        (folder / "done").touch()
    return folder


def run_once(*command, open_files=None):
    """The wall time, and the peak memory in MiB. A child of Python would inherit its peak."""
    limit = ["prlimit", f"--nofile={open_files}"] if open_files else []
    start = time.monotonic()
    done = subprocess.run([*limit, "time", "-f%M", *map(str, command)], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr
    return time.monotonic() - start, int(done.stderr.split()[-1]) / 1024


def measure(commands):
    """The least time and memory of each. They take turns, so that a busy spell hits them alike."""
    rounds = [{name: run_once(*command) for name, command in commands.items()}
              for _ in range(REPEATS)]
    return ({name: min(one[name][figure] for one in rounds) for name in commands}
            for figure in (0, 1))


def row(name, value):
    print(f"{name:<52}{value}", flush=True)


def usual_run(run, short):
    summary = json.loads(subprocess.check_output([NCCLANA, "stats", "--json", run]))["run"]
    files = sorted(run.rglob("*.nctr"))
    count, length = summary["operations"], summary["end"] - summary["start"]
    stats, diagnose, info = ([NCCLANA, name, "--jobs", 1] for name in ("stats", "diagnose", "info"))
    commands = {
        "zstd": ["zstd", "-tq", *files], "direct zstd": ["zstd", "-tq", "--no-asyncio", *files],
        "stats": [*stats, run], "short stats": [*stats, short],
        "diagnose": [*diagnose, run], "short diagnose": [*diagnose, short],
        "threads": [NCCLANA, "stats", "--jobs", 2, run], "info": [*info, run],
        "part": [*stats, run, "--from", f"{length * 0.5}s", "--to", f"{length * 0.51}s"]}
    if mpi.AVAILABLE:
        launch = ["env", *(f"{name}={value}" for name, value in mpi.SETTINGS.items()), "mpirun"]
        commands["processes"] = [*launch, "-n", 2, *stats, "--mpi", run]
        commands["start"] = [*launch, "-n", 2, *info, "--mpi", run]
    seconds, memory = measure(commands)

    whole = seconds["stats"]
    row("operations; bytes each", f"{count}; {sum(f.stat().st_size for f in files) / count:.1f}")
    row("stats --jobs 1: million operations a second; MiB",
        f"{count / whole / 1e6:.1f}; {memory['stats']:.0f}")
    row("stats --jobs 1 / zstd -t; with --no-asyncio",
        f"{whole / seconds['zstd']:.1f}; {whole / seconds['direct zstd']:.1f}")
    row("diagnose / stats", f"{seconds['diagnose'] / whole:.2f}")
    row("speed-up on 2 threads", f"{whole / seconds['threads']:.2f}")
    if mpi.AVAILABLE:
        row("speed-up on 2 MPI processes; without their start",
            f"{whole / seconds['processes']:.2f}; "
            f"{(whole - seconds['info']) / (seconds['processes'] - seconds['start']):.2f}")
    row("info / stats", f"{seconds['info'] / whole:.1%}")
    row("stats on 1% of the time / stats", f"{seconds['part'] / whole:.1%}")
    for name in "stats", "diagnose":
        row(f"{name}, a run ten times as long: time; memory",
            f"{seconds[name] / seconds['short ' + name]:.1f}x; "
            f"{memory[name] / memory['short ' + name]:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=200000, help="of each of 64 ranks")
    parser.add_argument("--wide", type=int, default=4096, help="ranks in the wide run; 0 for none")
    options = parser.parse_args()

    usual_run(recorded(8, options.operations), recorded(8, options.operations // 10))
    for command in ("info", "stats", "diagnose") if options.wide else ():
        seconds, memory = run_once(NCCLANA, command, "--jobs", 1,
                                   recorded(options.wide // 8, 4000), open_files=256)
        row(f"{command} on {options.wide} ranks, 256 open files: s; MiB",
            f"{seconds:.2f}; {memory:.0f}")


if __name__ == "__main__":
    main()
