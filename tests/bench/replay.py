"""Replays simulated runs into a sink on loopback that discards them. The time is the whole
command's CPU time on one thread: reading, diagnosing, counting, encoding and sending."""
import http.server
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import threading

BUILD = pathlib.Path(os.environ["NCCLREC_BUILD"])
NCCLANA = BUILD / "prefix/bin/ncclana"
REQUIRED_RATE, MOST_GROWTH = 3e6, 2
# Name, steps, step time, flush interval, options. The first two are nearly all samples, so they
# measure the sending; in the others, reading the trace takes more and more of the time.
RUNS = [("10 min, quiet, buckets", 2, "300s", "60s", "--buckets"),
        ("100 min, quiet, buckets", 20, "300s", "60s", "--buckets"),
        ("100 min, quiet", 20, "300s", "60s"),
        ("10 min, 10 s steps", 60, "10s", "1s"),
        ("20 s, 0.1 s steps", 200, "100ms", "1s")]


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def replay(run, url, options):
    """(CPU seconds, peak MiB, the command's result)"""
    process = subprocess.Popen([NCCLANA, "replay", run, "--url", url, "--now", "--jobs=1",
                                "--json", *options], stdout=subprocess.PIPE)
    result = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, result


def measure(url, name, steps, step_time, flush, *options):
    with tempfile.TemporaryDirectory() as run:
        subprocess.run([BUILD / "samples/ncclrec-sim", "-o", run, f"--steps={steps}",
                        f"--step-time={step_time}"], check=True, stdout=subprocess.DEVNULL,
                       env=os.environ | {"NCCL_REC_FLUSH": flush})
        stats = json.loads(subprocess.check_output([NCCLANA, "stats", run, "--json"]))
        seconds, peak, result = sorted((replay(run, url, options) for _ in range(3)),
                                       key=lambda one: one[0])[1]
    rate = result["samples"] / seconds
    print(f"{name:23} {stats['run']['operations']:>11,} {result['series']:>7,} "
          f"{result['samples']:>11,} {seconds:>6.2f} {rate / 1e6:>12.2f} {peak:>9.0f}", flush=True)
    return rate, peak


def main():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"{'32 simulated ranks':25}operations  series     samples  CPU s  M samples/s"
              "  peak MiB")
        url = f"http://127.0.0.1:{server.server_port}"
        short, long, *_ = [measure(url, *run) for run in RUNS]
    growth = long[1] / short[1]
    print(f"The long run: {long[0] / 1e6:.1f} M samples/s (required: {REQUIRED_RATE / 1e6:.0f}), "
          f"with {growth:.2f} times the memory of one a tenth as long (at most {MOST_GROWTH}).")
    return long[0] < REQUIRED_RATE or growth > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
