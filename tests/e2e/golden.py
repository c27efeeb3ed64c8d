"""The answers that every release must give for the traces in tests/golden."""
import hashlib
import json
import subprocess

import pytest

from product import NCCLANA, ROOT, environment

GOLDEN = ROOT / "tests/golden"

# The fields that hold facts about the run. Wording and estimates may improve.
TIMES = dict.fromkeys(["total", "mean", "max"])
FIELDS = {
    "stats": {
        "run": dict.fromkeys(["hosts", "gpus", "ranks", "communicators", "operations",
                              "dropped_events", "timed_fraction", "complete"]),
        "collectives": dict.fromkeys(["comm", "func", "nranks", "count", "bytes",
                                      "busbw_gb_per_s"]) | {"time_us": TIMES},
        "p2p": dict.fromkeys(["comm", "src", "dst", "count", "bytes"]),
        "ranks": dict.fromkeys(["rank", "host", "gpu_uuid", "operations", "bytes"]),
        "links": dict.fromkeys(["src", "dst", "bytes", "bandwidth_gb_per_s"]),
    },
    "diagnose": {
        "findings": dict.fromkeys(["kind", "severity", "launch", "rank", "host", "peer", "comm"]),
    },
    "report": {
        "launches": dict.fromkeys(["launch", "job_id", "step_id", "user", "nodes", "gpus",
                                   "power_w", "sm_utilization"]),
        "benchmarks": dict.fromkeys(["benchmark", "test", "nodes", "ranks", "valid", "best"]),
    },
}


def run(*arguments):
    return subprocess.run([NCCLANA, *arguments], capture_output=True, text=True, env=environment())


def chosen(value, fields):
    if isinstance(value, list):
        return [chosen(item, fields) for item in value]
    if not fields or value is None:
        return value
    return {key: chosen(value[key], inner) for key, inner in fields.items()}


def answer(command, folder):
    done = run(command, folder, "--json")
    if done.returncode == 2:
        return {"status": 2}
    result = json.loads(done.stdout)
    if command == "diagnose":
        result["findings"] = [one for one in result["findings"] if one["severity"] != "info"]
    return {"status": done.returncode, "warns": ".nctr: " in done.stderr} | chosen(
        result, FIELDS[command])


def digest(lines):
    return hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()[:16]


def rows(folder, columns):
    """Each table's number of rows, and a digest of those columns. It adds a table that is absent
    from `columns`, with all that it has."""
    tables = {}
    for row in map(json.loads, run("dump", folder).stdout.splitlines()):
        table = row.pop("table")
        values = [row[name] for name in columns.setdefault(table, list(row))]
        tables.setdefault(table, []).append(json.dumps(values))
    return {table: f"{len(lines)} rows, {digest(lines)}" for table, lines in tables.items()}


def within(expected):
    """Equal to a value whose whole numbers are the same, and whose others are within 1%."""
    if isinstance(expected, dict):
        return Including({key: within(value) for key, value in expected.items()})
    if isinstance(expected, list):
        return list(map(within, expected))
    return pytest.approx(expected, rel=0.01) if isinstance(expected, float) else expected


class Including(dict):
    """A later release may add fields."""

    def __eq__(self, other):
        return isinstance(other, dict) and all(key in other and value == other[key]
                                               for key, value in self.items())
