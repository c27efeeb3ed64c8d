"""The share of a core and the disk space that `ncclana record` takes at its default intervals."""
import os
import pathlib
import random
import sys
import tempfile
import threading

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/e2e"), str(ROOT / "samples/smoke")]
import hosts  # noqa: E402
import nvml_standin  # noqa: E402
import sampling  # noqa: E402

SECONDS, CPUS, PORTS, GPUS = 40, 224, 8, 8


def busy_node(tick):
    """This machine's memory counters, and those of many busy CPUs and ports."""
    def counter(rate):
        return (10**5 + tick) * rate + random.randrange(rate)

    files = {f"proc/{name}": pathlib.Path("/proc", name).read_text()
             for name in ("meminfo", "vmstat")}
    files["proc/stat"] = "".join(
        f"cpu{cpu} {counter(60)} 0 {counter(9)} {counter(30)} {counter(1)} 0 {counter(1)} 0 0 0\n"
        for cpu in range(CPUS))
    for port in range(PORTS):
        for name in hosts.FILES:
            if name.startswith(hosts.PORT) and "counters" in name:
                value = counter(10**9) if "data" in name else 0
                files[name.replace("mlx5_0", f"mlx5_{port}")] = str(value)
    return files


def keep_busy(host, gpus, stopped):
    if gpus:
        gpus.set(count=GPUS)
    for tick in range(10**6):
        host.write(busy_node(tick))
        for gpu in range(GPUS if gpus else 0):
            gpus.set(gpu, watts=random.randrange(500, 700), sm=random.randrange(80, 100),
                     memory=random.randrange(30, 50), degrees=random.randrange(60, 70))
        if stopped.wait(1):
            return


def measure(name, folder, *options):
    """The growth is taken apart from the start, which is written only once."""
    sizes = []

    def note_size():
        sizes.append(sum(path.stat().st_size for path in folder.glob("**/*.nctr")))

    for seconds in (5, SECONDS - 5):
        threading.Timer(seconds, note_size).start()
    share = sampling.cost(folder, SECONDS, *options)
    print(f"{name:32}{share:8.3%} of a core"
          f"{(sizes[1] - sizes[0]) / (SECONDS - 10) * 3600 / 2**20:7.1f} MiB an hour")


with tempfile.TemporaryDirectory() as scratch:
    scratch, stopped = pathlib.Path(scratch), threading.Event()
    host = hosts.Host(scratch / "root")
    gpus = nvml_standin.header_folder() and nvml_standin.Gpus(scratch, scratch / "state")
    measure(f"this machine, {os.cpu_count()} CPUs", scratch / "own")
    busy = threading.Thread(target=keep_busy, args=(host, gpus, stopped))
    busy.start()
    try:
        measure(f"made up: {CPUS} CPUs, {PORTS} ports", scratch / "large", "--root", host.root)
        if gpus:
            os.environ |= {key: str(value) for key, value in gpus.env.items()}
            measure(f"and {GPUS} stand-in GPUs", scratch / "gpus", "--root", host.root)
    finally:
        stopped.set()
        busy.join()
