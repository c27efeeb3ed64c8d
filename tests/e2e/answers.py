"""Compares the product's answers with a scenario's truth."""
import json

import pytest

from drivers import SHARED_TRANSCRIPTS, TRANSCRIPTS
from product import ncclana


def scenarios(wanted=lambda truth: True):
    """Every transcript folder: the shared ones, and without those the project's own."""
    folders = {path.parent.name: path.parent
               for root in (TRANSCRIPTS, SHARED_TRANSCRIPTS) for path in root.glob("*/truth.json")}
    return [pytest.param(folder, id=name) for name, folder in sorted(folders.items())
            if wanted(json.loads((folder / "truth.json").read_text()))]


def ran_to_its_end(truth):
    return truth["fault"] is None or truth["fault"]["kind"] == "straggler"


def totals(rows, *keys):
    return {tuple(row[key] for key in keys): (row["count"], row["bytes"])
            for row in rows if not row.get("unseen")}


def assert_counts_match(stats, truth):
    exchanges = [row for row in truth.get("lowered_to_p2p", []) if row["func"] == "AlltoAll"]
    assert (totals(stats["collectives"], "comm", "func")
            == totals(truth["collectives"] + exchanges, "comm", "func"))
    assert totals(stats["p2p"], "comm", "src", "dst") == totals(truth["p2p"], "comm", "src", "dst")


def dump(run, table):
    rows = map(json.loads, ncclana("dump", run).stdout.splitlines())
    return [row for row in rows if row["table"] == table]


def warnings_of(result):
    return [finding for finding in result["findings"] if finding["severity"] != "info"]


def diagnose(*arguments):
    return json.loads(ncclana("diagnose", "--json", "--fail-on", "never", *arguments).stdout)


def trace_of(run, truth, rank):
    [path] = run.rglob(f"{truth['ranks'][rank]['host']}-pid{truth['ranks'][rank]['pid']}-*")
    return path
