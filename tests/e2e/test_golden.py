"""Traces of format version 1 keep their meaning. See tests/golden/README.md."""
import json

import pytest

from golden import FIELDS, GOLDEN, answer, rows, within

COLUMNS = json.loads((GOLDEN / "columns.json").read_text())
RUNS = {path.parent.name: json.loads(path.read_text())
        for path in sorted(GOLDEN.glob("*/answers.json"))}


@pytest.mark.parametrize("name", RUNS)
def test_every_row_reads_as_it_did(name):
    assert rows(GOLDEN / name, dict(COLUMNS)) == RUNS[name]["rows"]


@pytest.mark.parametrize("command", FIELDS)
@pytest.mark.parametrize("name", RUNS)
def test_the_answers_stay(name, command):
    assert within(RUNS[name][command]) == answer(command, GOLDEN / name)


def test_the_runs_hold_all_fifteen_tables():
    assert len({table for answers in RUNS.values() for table in answers["rows"]}) == 15


def test_an_added_field_passes_and_a_changed_one_does_not():
    expected = within({"a": [{"count": 1000, "rate": 1.0}]})
    assert expected == {"a": [{"count": 1000, "rate": 1.001, "new": 0}], "new": 0}
    for other in ({"count": 1001, "rate": 1.0}, {"count": 1000, "rate": 1.1}, {"count": 1000}):
        assert not expected == {"a": [other]}
