"""This release reads what docs/trace-format.md allows later ones to add."""
import json

import pytest

from crafted import START_NS, TABLE, Trace, block, column, pack
from product import ncclana, ncclana_json, refusal

NEW = 200


class LaterTrace(Trace):
    """Has more facts, a new column of every coding in every table, and a new table everywhere."""

    def rows(self, table, rows, **times):
        if table == "facts":
            rows = [*rows, {"key": "colour", "value": "green"}]
        data = block(table, rows) + column(NEW, "text", ["new"] * len(rows))
        for number, coding in enumerate(["key", "plain", "delta", "after", "counter"], NEW + 1):
            data += column(number, coding, [7] * len(rows), [1] * len(rows))
        self.frame(NEW, 1, pack(b"anything"), 8)
        return self.frame(TABLE[table], len(rows), pack(data), len(data), **times)


def operation(seq, **fields):
    return {"id": seq, "seq": seq, "func": "AllReduce", "type": "ncclFloat32", "count": 1000,
            "timing": "gpu", "issue_ns": START_NS + seq * 10**6, "duration_ns": 10**5,
            "start_ns": START_NS + seq * 10**6} | fields


def hang(folder, kind):
    for rank in (0, 1):
        trace = kind().identity([{"id": 5, "rank": rank, "ranks": 2}], rank=rank)
        trace.rows("operations", [operation(seq) for seq in range(3)])
        if rank == 0:
            trace.rows("open_operations", [operation(3, status="running", timing="none")])
        trace.end(time_ns=START_NS + 60 * 10**9, ending="running", operations=3,
                  open_operations=1 - rank).save(folder / f"{rank}.nctr")
    return folder


@pytest.mark.parametrize("command, status", [("stats", 0), ("diagnose", 1)])
def test_new_tables_columns_and_facts_change_no_answer(tmp_path, command, status):
    now, later = (ncclana(command, hang(tmp_path / kind.__name__, kind), "--json", status=status)
                  for kind in (Trace, LaterTrace))
    assert (later.stdout, later.stderr) == (now.stdout, "")


def test_a_new_kind_of_trace_is_passed_over(tmp_path):
    before = ncclana_json("stats", hang(tmp_path, Trace))
    LaterTrace().rows("facts", [{"key": "kind", "value": "switch"}]).save(tmp_path / "new.nctr")
    assert ncclana_json("stats", tmp_path) == before


@pytest.mark.parametrize("name, stand_in", [
    ("func", "Other"), ("type", "Unknown"), ("algo", "Unknown"), ("proto", "Unknown"),
    ("timing", "none"), ("status", "pending"), ("numbering", NEW), ("ending", "exited")])
def test_a_new_name_is_read_as_its_stand_in(tmp_path, name, stand_in):
    def trace(value):
        return Trace().identity([{"ranks": 1}]).rows(
            "operations", [operation(0, **{name: value})]).end(**{name: value}).save(tmp_path / "a")

    expected = ncclana_json("stats", trace(stand_in))
    path = trace(NEW)
    assert ncclana_json("stats", path) == expected
    rows = map(json.loads, ncclana("dump", path).stdout.splitlines())
    assert [row[name] for row in rows if name in row] == [stand_in]


def test_a_later_version_is_refused_even_among_readable_files(tmp_path):
    path = Trace(version=2).frame(1, 1, b"anything", 0).save(hang(tmp_path, Trace) / "new.nctr")
    assert f"{path}: trace format version 2 needs a newer ncclana" in refusal("stats", tmp_path)
