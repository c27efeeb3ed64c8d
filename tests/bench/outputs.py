"""Writes each output for two lengths of one simulated job. Memory should be the same for both."""
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

BUILD = pathlib.Path(os.environ["NCCLREC_BUILD"])
NCCLANA = BUILD / "prefix/bin/ncclana"
WRITERS = {"stats": None, "html": ["report", "--html"], "hdf5": ["merge", "-o"],
           "csv": ["export", "--format", "csv", "-o"],
           "perfetto": ["export", "--format", "perfetto", "-o"]}


def measure(command):
    """Seconds, CPU seconds and peak MiB."""
    began = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_run(folder, steps):
    run = folder / "run"
    subprocess.run([BUILD / "samples/ncclrec-sim", "-o", run, "--hosts=2", "--gpus=4", "--tp=2",
                    "--channels=1", "--proxy-steps=2", f"--steps={steps}"], check=True)
    stats = subprocess.run([NCCLANA, "stats", run, "--json"], check=True, capture_output=True)
    operations = json.loads(stats.stdout)["run"]["operations"]
    for name, writer in WRITERS.items():
        output = folder / name
        seconds, cpu, peak = measure([NCCLANA, *([*writer, output] if writer else [name]), run])
        size = sum(path.stat().st_size for path in [output, *output.glob("*")] if path.is_file())
        print(f"{operations:>11,} {name:9} {seconds:7.2f} {cpu:7.2f} {peak:9.1f} {size / 1e6:9.2f}")


print(f"{'operations':>11} {'output':9} {'seconds':>7} {'CPU':>7} {'peak MiB':>9} {'MB':>9}")
for steps in 500, 5000:
    with tempfile.TemporaryDirectory() as scratch:
        measure_run(pathlib.Path(scratch), steps)
