"""Gives a simulated run the GPU and node samples that `record` would have taken."""
import json
import os
import pathlib
import subprocess

BUILD = pathlib.Path(os.environ.get("NCCLREC_BUILD", pathlib.Path(__file__).parents[2] / "build"))


def add_samples(run, health="healthy"):
    info = subprocess.check_output([BUILD / "prefix/bin/ncclana", "info", run, "--json"])
    (launch,) = json.loads(info)["launches"]
    hosts = {}
    for rank in launch["ranks"]:
        hosts.setdefault(rank["host"], []).append(rank)
    lines = [f"{host} {min(rank['start'] for rank in ranks) * 1e9:.0f} "
             f"{max(rank['end'] for rank in ranks) * 1e9:.0f} "
             f"{','.join(rank['gpu_uuid'] for rank in ranks)}\n" for host, ranks in hosts.items()]
    subprocess.run([BUILD / "tests/bench/simulated-nodes", run, launch["job_id"], health],
                   input="".join(lines), text=True, check=True)
