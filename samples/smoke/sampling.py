"""Tries `record` on the real NVML, and ncclrec-bench under it. A check gives problems, a remark."""
import json
import os
import pathlib
import subprocess

BUILD = pathlib.Path(os.environ.get("NCCLREC_BUILD", pathlib.Path(__file__).parents[2] / "build"))
NCCLANA, BENCH = BUILD / "prefix/bin/ncclana", BUILD / "prefix/bin/ncclrec-bench"
MOST_OF_A_CORE = 0.005

# Run by `record`: prints its sampler's share of a core, from when NVML has started.
METER = """
import os, pathlib, sys, time
def used(pid):
    return sum(int(path.read_text().split()[0])
               for path in pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
seconds, parent = float(sys.argv[1]), os.getppid()
time.sleep(min(seconds, 5))
children = pathlib.Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
ours = [parent, *(pid for pid in map(int, children) if pid != os.getpid())]
before = sum(map(used, ours))
time.sleep(seconds)
print((sum(map(used, ours)) - before) / seconds)
"""


def ncclana(*arguments, timeout=None):
    return subprocess.run([NCCLANA, *map(str, arguments)], capture_output=True, text=True,
                          timeout=timeout)


def report(folder):
    return json.loads(ncclana("report", "--json", folder).stdout)


def cost(folder, seconds, *options):
    """Records an idle command; returns the share of a core that `record` took."""
    return float(ncclana("record", "-o", folder, *options, "--", "/usr/bin/python3", "-c", METER,
                         seconds).stdout)


def nvidia_smi():
    done = subprocess.run(["nvidia-smi", "--format=csv,noheader,nounits",
                           "--query-gpu=uuid,name,power.draw,temperature.gpu"],
                          capture_output=True, text=True, check=True)
    rows = [line.split(", ") for line in done.stdout.splitlines()]
    return {uuid: rest for uuid, *rest in rows}


def disagreements(device, name, watts, degrees):
    if device["name"] != name:
        yield f"its name is {name}, not {device['name']}"
    for theirs, ours, unit in ((watts, device["power_w"], "W"),
                               (degrees, device["temperature_c"]["mean"], "C")):
        if not theirs.startswith("[") and abs((ours or 0) - float(theirs)) > 0.3 * float(theirs):
            yield f"it is at {theirs} {unit}, not {ours}"


def check_idle(folder, seconds):
    share = cost(folder, seconds)
    (launch,), known = report(folder)["launches"], nvidia_smi()
    problems = [] if launch["devices"] else [" ".join(launch["notes"])]
    for device in launch["devices"]:
        found = (disagreements(device, *known[device["gpu_uuid"]]) if device["gpu_uuid"] in known
                 else ["nvidia-smi does not know it"])
        problems += [f"GPU {device['gpu_index']}: {problem}" for problem in found]
    remark = f"{share:.3%} of a core for {launch['gpus']} GPUs"
    return problems + [remark] * (share >= MOST_OF_A_CORE), remark


def check_bench(folder, gpus, timeout, largest="64M"):
    if not BENCH.exists():
        return ["it was not built"], ""
    try:
        done = ncclana("record", "-o", folder, "--", BENCH, "--max", largest, "--gpus", gpus,
                       timeout=timeout)
    except subprocess.TimeoutExpired:
        return ["it hung"], ""
    output = folder / "ncclrec-bench.txt"
    output.write_text(done.stdout)
    if not done.returncode:
        done = ncclana("import", "benchmark", output, "-o", folder)
    if done.returncode:
        return [done.stderr.strip()], ""
    result = report(folder)
    return [], (f"{len(result['benchmarks'])} curves imported, "
                f"{max(launch['ranks'] for launch in result['launches'])} ranks recorded")
