"""The analyzer's speed and memory, as ratios within one run, on simulated jobs."""
import argparse
import json
import os
import pathlib
import resource
import subprocess
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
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


def measure(*command, repeats=REPEATS, open_files=None):
    """The least wall time of some repeats, and the peak memory in MiB."""
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    best, peak = float("inf"), 0
    for _ in range(repeats):
        start = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL,
                                   preexec_fn=limit if open_files else None)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        best, peak = min(best, time.monotonic() - start), usage.ru_maxrss / 1024
    return best, peak


def row(name, value):
    print(f"{name:<52}{value}", flush=True)


def usual_run(run):
    summary = json.loads(subprocess.check_output([NCCLANA, "stats", "--json", run]))["run"]
    files = sorted(run.rglob("*.nctr"))
    count, length = summary["operations"], summary["end"] - summary["start"]
    unpack, _ = measure("zstd", "-tq", *files)
    stats, memory = measure(NCCLANA, "stats", "--jobs", 1, run)
    row("operations; bytes each", f"{count}; {sum(f.stat().st_size for f in files) / count:.1f}")
    row("stats --jobs 1: million operations a second; MiB",
        f"{count / stats / 1e6:.1f}; {memory:.0f}")
    row("stats --jobs 1 / zstd -t", f"{stats / unpack:.1f}")
    row("diagnose / stats", f"{measure(NCCLANA, 'diagnose', '--jobs', 1, run)[0] / stats:.2f}")
    row("speed-up on 2 threads", f"{stats / measure(NCCLANA, 'stats', '--jobs', 2, run)[0]:.2f}")
    row("info / stats", f"{measure(NCCLANA, 'info', '--jobs', 1, run)[0] / stats:.1%}")
    part, _ = measure(NCCLANA, "stats", "--jobs", 1, run,
                      "--from", f"{length * 0.5}s", "--to", f"{length * 0.51}s")
    row("stats on 1% of the time / stats", f"{part / stats:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=200000, help="of each of 64 ranks")
    parser.add_argument("--wide", type=int, default=4096, help="ranks in the wide run; 0 for none")
    options = parser.parse_args()

    usual = recorded(8, options.operations)
    usual_run(usual)
    short = recorded(8, options.operations // 10)
    for command in ("stats", "diagnose"):
        (time_a, memory_a), (time_b, memory_b) = (
            measure(NCCLANA, command, "--jobs", 1, run) for run in (short, usual))
        row(f"{command}, a run ten times as long: time; memory",
            f"{time_b / time_a:.1f}x; {memory_b / memory_a:.2f}x")
    if options.wide:
        wide = recorded(options.wide // 8, 4000)
        for command in ("stats", "diagnose"):
            seconds, memory = measure(NCCLANA, command, wide, repeats=1, open_files=256)
            row(f"{command} on {options.wide} ranks, 256 open files: s; MiB",
                f"{seconds:.1f}; {memory:.0f}")


if __name__ == "__main__":
    main()
