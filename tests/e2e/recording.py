"""Runs `ncclana record`, and reads back what it stored."""
import collections
import contextlib
import json
import os
import signal
import subprocess

from product import NCCLANA, environment, ncclana, ncclana_json
from servers import wait_until

QUICK = ["--interval", "50ms", "--node-interval", "50ms"]


def record(run, *command, options=QUICK, **more):
    return ncclana("record", "-o", run, *options, "--", *command, **more)


@contextlib.contextmanager
def recording(run, command=("cat",), options=QUICK, env=None):
    """Yields `record` once it has stored something. `cat` ends with the block, or with stop()."""
    earlier = set(run.glob("**/*-node-*"))
    process = subprocess.Popen([NCCLANA, "record", "-o", run, *options, "--", *command],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                               env=environment(**env or {}), start_new_session=True)
    try:
        wait_until(lambda: any(path.stat().st_size for path in run.glob("**/*-node-*")
                               if path not in earlier))
        yield process
        stop(process)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def stop(process):
    process.stdin.close()
    return process.wait(30)


def stored_samples(run):
    """(host, source, device, metric): [(ns, value)], of every file, duplicates and all."""
    samples = collections.defaultdict(list)
    for path in run.glob("**/*.nctr"):
        series = {}
        for row in map(json.loads, ncclana("dump", path).stdout.splitlines()):
            if row["table"] == "series":
                series[row["id"]] = row
            elif row["table"] == "samples":
                known, digits = series[row["series"]], int(row["value"]) % 2**64
                value = digits / 10**known["decimals"] if known["decimals"] else digits
                samples[known["host"], known["source"], known["device"], known["metric"]].append(
                    (row["time_ns"], value))
    return {key: sorted(values) for key, values in samples.items()}


def launches(run, *options):
    return ncclana_json("report", run, *options)["launches"]


def wait_for_gpu_samples(run, count=3):
    wait_until(lambda: all(launch["devices"] and all(gpu["samples"] >= count
                                                     for gpu in launch["devices"])
                           for launch in launches(run)))
