"""import inspector, on simulated logs and on the published records."""
import json
import random

import pytest

from answers import dump
from dumps import START_NS, inspector_record, save_logs
from product import SHARED, ncclana, ncclana_json, needs_shared, refusal

PUBLISHED = SHARED / "data/inspector"


def imported(tmp_path, records):
    ncclana("import", "inspector", save_logs(tmp_path / "logs", records), "-o", tmp_path / "run")
    return tmp_path / "run"


def with_gaps(count=300):
    chance = random.Random(3)
    return [inspector_record(rank, 4, seq * 20000 + chance.randrange(5000), sn=seq,
                             exec_time_us=100 + chance.randrange(20))
            for seq in range(count) for rank in range(4) if chance.random() < 0.7]


def test_gaps_are_not_faults(tmp_path):
    records = with_gaps()
    run = imported(tmp_path, records)
    stats = ncclana_json("stats", run)
    assert stats["run"]["operations"] == len(records)
    assert stats["run"]["dropped_events"] == 0
    assert stats["collectives"][0]["count"] == len({row["coll_perf"]["coll_sn"] for row in records})


@pytest.mark.parametrize("ranks", [(0, 1, 2, 3), (0, 2)])
def test_diagnose_finds_nothing_in_gaps(tmp_path, ranks):
    records = [row for row in with_gaps() if row["header"]["rank"] in ranks]
    findings = ncclana_json("diagnose", imported(tmp_path, records))["findings"]
    assert [finding for finding in findings if finding["severity"] != "info"] == []


def test_durations_written_at_teardown_still_give_waits_and_totals(tmp_path):
    stats = ncclana_json("stats", imported(tmp_path, [
        inspector_record(rank, 4, rank * 900000 + seq, sn=seq,
                         exec_time_us=1000 if rank == 3 else 5000)
        for rank in range(4) for seq in range(200)]))
    assert stats["collectives"][0]["algbw_gb_per_s"] == pytest.approx(1.048576, rel=0.01)
    assert [row["time_us"]["total"] for row in stats["ranks"]] == pytest.approx(
        [1e6, 1e6, 1e6, 2e5], rel=0.01)
    assert [row["wait_us"]["mean"] for row in stats["ranks"]] == pytest.approx(
        [4000, 4000, 4000, 0], abs=1)


def test_a_message_counts_once(tmp_path):
    stats = ncclana_json("stats", imported(tmp_path, [
        inspector_record(rank, 2, 1000 * seq, "p2p", func, peer=1 - rank, sn=seq * (rank + 2))
        for rank, func in enumerate(["Send", "Recv"]) for seq in range(10)]))
    assert [(row["src"], row["dst"], row["count"], row["bytes"]) for row in stats["p2p"]] == [
        (0, 1, 10, 10 << 20)]
    assert [row["operations"] for row in stats["ranks"]] == [10, 10]


def test_quirks(tmp_path):
    verbose = inspector_record(0, 1, 9000, sn=2)
    verbose["coll_perf"]["event_trace_ts"] = {
        "coll_start_ts": START_NS // 1000 + 5000,
        "kernel_events": [{"kernel_start_ts": START_NS // 1000 + at} for at in (5020, 5010)]}
    run = imported(tmp_path, [
        inspector_record(0, 1, 1000, sn=0, msg_size_bytes=2**64 - 1234567),
        inspector_record(0, 1, 2000, sn=1, timing_source="collective_cpu"), verbose])
    wrapped, call_only, exact = dump(next(run.iterdir()), "operations")
    assert wrapped["count"] == 1234567
    assert call_only["timing"] == "none"
    assert (exact["issue_ns"] - START_NS, exact["start_ns"] - START_NS) == (5000000, 5010000)


def test_a_process_with_two_gpus_is_two_ranks(tmp_path):
    run = imported(tmp_path, [inspector_record(rank, 2, 500, pid=7) for rank in (1, 0)])
    assert [row["rank"] for row in ncclana_json("stats", run)["ranks"]] == [0, 1]


def test_a_log_counts_once_though_it_has_grown_or_is_cut(tmp_path):
    records = [inspector_record(0, 1, seq * 1000, sn=seq) for seq in range(9)]
    imported(tmp_path, records[:4])
    log = next(save_logs(tmp_path / "logs", records[4:]).iterdir())
    log.write_bytes(log.read_bytes()[:-30])
    assert "cut short" in ncclana("import", "inspector", log, log, "-o", tmp_path / "run").stderr
    assert ncclana_json("stats", tmp_path / "run")["run"]["operations"] == 8


@pytest.mark.parametrize("line, cause", [
    ("NCCL INFO Init COMPLETE", "not JSON"),
    (json.dumps(inspector_record(5, 4, 0)), "rank is not"),
    (json.dumps(inspector_record(0, 4, 0, comm="12")), "id is not"),
    (json.dumps(inspector_record(0, 4, 0, exec_time_us=-3)), "coll_exec_time_us"),
    (json.dumps(inspector_record(0, 4, 0, msg_size_bytes=1.5)), "coll_msg_size_bytes"),
    (json.dumps({"note": "x" * (1 << 20)}), "limit of 1 MiB"),
    ('{"a":' * 5000, "depth"),
], ids=lambda value: value[:20])
def test_a_bad_line_is_named_and_the_run_stays_as_it_was(tmp_path, line, cause):
    run = imported(tmp_path, with_gaps(3))
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    good = json.dumps(inspector_record(0, 4, 0, comm="0x1"))
    (tmp_path / "bad.log").write_text(f"{good}\n{line}\n{good}\n")
    message = refusal("import", "inspector", tmp_path / "logs", tmp_path / "bad.log", "-o", run)
    assert "bad.log: line 2" in message and cause in message
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before


@needs_shared
@pytest.mark.parametrize("name, busbw, algo", [
    ("docs-allreduce.json", 485.119, "Unknown"),
    ("docs-reducescatter-4node.json", 18.469, "Unknown"),
    ("docs-reducescatter-verbose.json", 366.135, "Unknown"),
    ("datadog-3node.jsonl", 0.5558, "Unknown"),
    ("proposed-v4.3-docs.jsonl", 485.119, "RING")])
def test_published_records_give_inspectors_own_bandwidth(tmp_path, name, busbw, algo):
    ncclana("import", "inspector", PUBLISHED / name, "-o", tmp_path)
    [row] = ncclana_json("stats", tmp_path)["collectives"]
    assert row["busbw_gb_per_s"] == pytest.approx(busbw, rel=0.001)
    assert dump(next(tmp_path.iterdir()), "operations")[0]["algo"] == algo


@needs_shared
def test_unrelated_records_are_launches_of_their_own_and_summaries_are_refused(tmp_path):
    ncclana("import", "inspector", PUBLISHED / "docs-examples.jsonl", "-o", tmp_path)
    assert len(ncclana_json("info", tmp_path)["launches"]) == 3
    assert "Prometheus output" in refusal(
        "import", "inspector", PUBLISHED / "docs-prometheus-mode.prom", "-o", tmp_path)
