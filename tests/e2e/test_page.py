"""The postmortem page in a real browser, and its agreement with every other output."""
import collections
import re

import pytest

from browser import chromium
from drivers import play, play_script, simulate
from nvml_standin import gpus  # noqa: F401
from outputs import (MIB, PAIR, csv_tables, merged, page, perfetto_trace, record_messages,
                     record_with_samples)
from product import SHARED, ncclana, ncclana_json, needs_shared, refusal
from servers import prometheus

SMALL = {"hosts": 2, "gpus": 4, "workload": "fsdp", "layers": 2, "channels": 1, "steps": 24}
SECTIONS = ["Step time", "Ranks over time", "Links", "Bandwidth by size", "GPUs and nodes",
            "Coverage", "What is missing from the trace"]
HANG = "The moments before the hang"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    run = tmp_path_factory.mktemp("slow")
    simulate(run, **SMALL, fault="straggler:rank=5,share=0.2,from=8")
    return run


def cells(browser, figure):
    """{(row, column): shade} of a heat map."""
    return {(int(row), column): int(shade[1:])
            for shade, path in browser.each(f"{figure} .cells path",
                                            "[e.classList[0], e.getAttribute('d')]")
            for start, row, end in re.findall(r"M(\d+) (\d+)v1H(\d+)", path)
            for column in range(int(start), int(end))}


def dark_rows(browser):
    return {row for (row, _), shade in cells(browser, ".heat.hot").items() if shade > 5}


def assert_readable(browser):
    """Nothing sticks out of the window or its chart, and no labels run into each other."""
    assert browser.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert not re.search(r"\b(nan|inf|null)\b", browser.each("body", "e.outerHTML")[0])
    box = "(({left, right, top, bottom}) => [left, right, top + 2, bottom - 2])"
    for chart, *labels in browser.each("svg[role=img]", "[e, ...e.querySelectorAll('text')]"
                                       f".map(part => {box}(part.getBoundingClientRect()))"):
        for index, (left, right, top, bottom) in enumerate(labels):
            assert chart[0] <= left and right <= chart[1] and chart[2] - 2 <= top
            assert not any(left < other[1] and other[0] < right and top < other[3]
                           and other[2] < bottom for other in labels[:index])


def test_a_straggler_is_named_first_and_stands_out(browser, slow, tmp_path):
    browser.open(page(slow, tmp_path))
    assert browser.text("h1") == "Straggler: rank 5 on node01"
    assert browser.each("h1", "e.getBoundingClientRect().bottom")[0] < 120
    (finding,) = ncclana_json("diagnose", slow, status=1)["findings"]
    assert browser.text("header .summary") == finding["summary"]
    assert browser.texts(".exclude code") == ["node01"]
    assert browser.texts("h2") == SECTIONS
    assert_readable(browser)

    assert dark_rows(browser) == {5}
    waits = cells(browser, ".heat.cool")
    last = max(column for _, column in waits)
    assert {waits[5, column] for column in range(last - 12, last)} == {1}
    assert min(waits[0, column] for column in range(last - 12, last)) >= 7

    (points,) = browser.each("section polyline", "[...e.points].map(point => 130 - point.y)")
    assert len(points) == 23 and 1.1 < points[-1] / points[2] < 1.25


def test_a_hang_shows_where_each_rank_stood(browser, tmp_path):
    simulate(tmp_path / "run", **SMALL, fault="missing_rank:rank=6,how=gpu_stuck")
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.text("h1") == "Missing rank: rank 6 on node01"
    assert browser.text(".kicker b") == "the job hung"
    assert browser.texts("h2") == [HANG] + SECTIONS
    assert browser.rows("standings")[0][0] == "rank 6 (node01), at fault"
    stuck = browser.each(".moments svg > g",
                         "[e.firstChild.textContent, !!e.querySelector('.stuck')]")
    assert stuck == [[f"rank {rank}", rank != 6] for rank in range(8)]
    assert_readable(browser)


@needs_shared
def test_a_real_hang_from_pytorchs_dumps_names_both_ranks(browser, tmp_path):
    (dumps,) = (SHARED / "data/flight-recorder").glob("**/gpu_error_1st")
    ncclana("import", "flight-recorder", dumps, "-o", tmp_path / "run")
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.text("h1") == "Missing rank: rank 12, rank 14"
    assert browser.each(".moments svg > g", "!!e.querySelector('path')") == [True] * 16
    assert "Hosts" not in browser.texts("dt")


def test_a_hang_before_a_restart_comes_first(browser, tmp_path):
    short = SMALL | {"gpus": 1, "steps": 6}
    simulate(tmp_path / "run", **short, job="hung", start=1_700_000_000,
             fault="missing_rank:rank=1,how=absent")
    for restart in range(1, 6):
        simulate(tmp_path / "run", **short, job=f"again{restart}", seed=restart + 1,
                 start=1_700_000_000 + 100 * restart)
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.text("h1") == "Missing rank: rank 1 on node01"
    assert [row[0] for row in browser.rows("launches")] == [
        "again5", "again4", "again3", "again2", "again1", "hung"]
    assert browser.each("article", "!!e.querySelector('.heat')") == [1, 1, 0, 0, 0, 1]

    browser.open(page(tmp_path / "run", tmp_path, "--launch", "latest"))
    assert browser.text("h1") == "No hang, straggler or slow link found"
    assert browser.each("header", "e.className") == ["fine"]


def test_a_lost_trace_is_shown_as_missing(browser, tmp_path):
    play("tree", tmp_path / "run", ranks=[0, 1, 3], launcher=True)
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.each("header", "e.className") != ["fine"]
    assert browser.rows("endings")[-1][:2] == ["none", "1"]
    assert "rank 2" in browser.texts("section")[-1]
    assert {row for row, _ in cells(browser, ".heat")} == {0, 1, 3}


def test_bandwidth_is_drawn_against_the_floor(browser, slow, tmp_path):
    profile = tmp_path / "profile.yaml"
    profile.write_text("coverage: {hosts: 2, gpus: 8}\nlimits:\n"
                       "- {measure: busbw_gb_per_s, func: AllGather, min: 900, source: a guess}\n"
                       "- {measure: busbw_gb_per_s, func: ReduceScatter, min: 1}\n")
    browser.open(page(slow, tmp_path, "--profile", profile))
    panels = browser.each(".speeds figure", "[e.querySelector('b').textContent, "
                          "['.below', '.floor'].map(part => !!e.querySelector(part))]")
    assert panels[0] == ["AllGather", [True, True]]
    assert (dict(panels)["ReduceScatter"], dict(panels)["AllReduce"]) == ([0, 1], [0, 0])
    assert "does not pass" in browser.text("header")

    checks = ncclana_json("check", slow, "--profile", profile, status=1)["checks"]
    (failed,) = [check for check in checks if not check["passed"]]
    assert [row[0] for row in browser.rows("checks")] == ["FAIL"] + ["pass"] * (len(checks) - 1)
    lowest = min(float(re.search(r": (\S+) GB/s", text)[1]) for text in browser.texts(".below"))
    assert lowest == pytest.approx(failed["actual"], rel=0.01)
    assert "nonesuch" in refusal("report", slow, "--html", tmp_path / "x", "--profile", "nonesuch")


def test_telemetry_is_charted(browser, tmp_path):
    browser.open(page(record_with_samples(tmp_path / "run"), tmp_path))
    charts = dict(browser.each(".telemetry figure", "[e.querySelector('b').textContent, "
                               "e.querySelector('polyline').points.length]"))
    assert charts["Host load average"] > 2 and charts["Host memory available, GiB"] > 2
    assert_readable(browser)


@pytest.mark.parametrize("load, label", [(0.0014, "0.0015"), (1.4e-5, "1.5e-05"), (14e4, "150000")])
def test_a_long_label_has_room(browser, tmp_path, load, label):
    simulate(tmp_path / "run", **PAIR, steps=4, step_time="1s", start=1_700_000_000)
    (tmp_path / "loadavg").write_text("#Time,ProducerName,load1min\n" + "".join(
        f"{1_700_000_000 + second},node00,{load}\n" for second in range(4)))
    ncclana("import", "ldms", tmp_path / "loadavg", "-o", tmp_path / "run")
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.texts(".telemetry text.end")[-1] == label
    assert_readable(browser)


def test_the_culprits_gpu_is_drawn_apart(browser, gpus, tmp_path):  # noqa: F811
    culprit = simulate(tmp_path / "rehearsal", **PAIR, steps=1)["ranks"][1]["gpu_uuid"]
    gpus.set(0, uuid=culprit, watts=100, reasons=0x20)
    run = record_with_samples(tmp_path / "run", gpus.env, steps=16,
                              fault="straggler:rank=1,share=0.3")
    browser.open(page(run, tmp_path))
    assert "rank 1" in browser.text("h1")
    charts = dict(browser.each(".telemetry figure", "[e.querySelector('b').textContent, [..."
                               "e.querySelectorAll('polyline')].map(l => l.points[0]?.y)]"))
    assert [(100 - y) * 5 for y in charts["GPU power, W"]] == [250, 100]  # the axis ends at 500
    assert f"{culprit} on node01 was throttled" in browser.texts("section")[4]
    assert_readable(browser)


def test_a_command_without_nccl_has_a_page(browser, tmp_path):
    ncclana("record", "-o", tmp_path / "run", "--", "true")
    browser.open(page(tmp_path / "run", tmp_path))
    assert browser.text("h1") == "No NCCL trace"
    assert len(merged(tmp_path / "run", tmp_path)["samples"]) > 0


def test_names_stay_text(browser, tmp_path):
    name = "</title></svg><script>alert(1)</script><img/src=x>'\"&amp;"
    run = record_messages(tmp_path / "run", hosts=(name, "b\u202e\udcff"), comm_name="<script>",
                          NCCL_REC_JOB=name)
    browser.open(page(run, tmp_path))
    assert browser.texts("script, img") == []
    assert browser.rows("slowest")[0][:2] == [f"rank 0 ({name})", "rank 1 (b\\u202e\ufffd)"]
    assert "<script>" in browser.text(".kicker")

    for rank in 0, 1:
        play_a_mismatch(tmp_path / "mismatch", rank)
    browser.open(page(tmp_path / "mismatch", tmp_path))
    assert browser.texts("script") == [] and "communicator <script>" in browser.text("header")


def play_a_mismatch(run, rank):
    play_script([f"1000 init 0 0xabc <script> 1 2 {rank} {rank}",
                 f"2000 start 0 1 0 2 {rank} 0 AllReduce {64 + rank} ncclFloat32 0 1 RING LL 0",
                 "3000 stop 1", "4000 finalize 0"], run, wall_offset=1_700_000_000 * 10**9)


def test_the_policy_lets_nothing_run(browser, slow, tmp_path):
    path = page(slow, tmp_path)
    assert not re.search(r"https?:|src=|@import", path.read_text())
    path.write_text(path.read_text() + "<script>document.title = 'ran'</script>")
    with pytest.raises(AssertionError):
        browser.open(path)
    assert browser.driver.title.startswith("Straggler")


def test_1024_ranks_stay_readable(browser, tmp_path):
    simulate(tmp_path / "run", hosts=128, workload="allreduce", steps=40, channels=1,
             net_channels=1, proxy_steps=2, fault="straggler:rank=777,share=0.2")
    path = page(tmp_path / "run", tmp_path)
    assert path.stat().st_size < 10e6
    browser.open(path)
    assert browser.text("h1") == "Straggler: rank 777 on node97"
    assert dark_rows(browser) == {97} and "◂ rank 777" in browser.texts(".heat.hot text")
    assert browser.each("body", "e.offsetHeight")[0] < 4000
    assert_readable(browser)


def test_bytes_between_two_gpus_are_not_doubled_by_the_receive(browser, tmp_path):
    run = record_messages(tmp_path / "run")
    stats = ncclana_json("stats", run)
    for table in "p2p", "links":
        views = [stats[table], merged(run, tmp_path)[table].to_dict("records"),
                 csv_tables(run, tmp_path)[table].to_dict("records")]
        for rows in views:
            assert [(row["src"], row["dst"], row["bytes"]) for row in rows] == [(0, 1, 10 * MIB)]
    sends = perfetto_trace(run, tmp_path).of("network")
    assert [send.arguments for send in sends] == [{"bytes": MIB, "src": 0, "dst": 1}] * 10

    browser.open(page(run, tmp_path))
    assert browser.texts(".messages .cells title") == ["rank 0 → rank 1: 10 MiB"]
    assert browser.texts(".network .cells title") == ["rank 0 → rank 1: 10 MiB at 10.5 GB/s"]
    assert browser.each(".messages .cells path", "[e.getBBox().y, e.getBBox().x]") == [[0, 1]]


def sums(rows, key):
    """{key: (count, bytes)} of rows; one without a count is a single operation."""
    totals = collections.defaultdict(lambda: (0, 0))
    for row in rows:
        count, size = totals[row[key]]
        totals[row[key]] = count + int(row.get("count", 1)), size + int(row["bytes"])
    return dict(totals)


@pytest.mark.parametrize("job", [
    {"workload": "megatron", "tp": 2, "pp": 2},
    {"workload": "moe", "uneven": True},
    {"workload": "fsdp", "fault": "missing_rank:how=gpu_stuck"},
    {"workload": "ddp", "level": "calls"}], ids=lambda job: job["workload"])
def test_every_output_agrees_on_operations_and_bytes(job, browser, tmp_path):
    run = tmp_path / "run"
    truth = simulate(run, hosts=2, gpus=2, steps=6, layers=2, channels=1, keep_tails=True, **job)
    stats = ncclana_json("stats", run)
    by_rank = {row["rank"]: (row["operations"], row["bytes"]) for row in stats["ranks"]}
    by_func = sums(stats["collectives"], "func")
    assert by_func.items() >= sums(truth["collectives"], "func").items() and len(by_rank) == 4
    everywhere = tuple(map(sum, zip(*by_rank.values())))

    text = ncclana("stats", run).stdout
    assert re.search(rf"\b{everywhere[0]} operations", text)
    for row in stats["collectives"]:
        count, size, unit = re.search(rf"{row['comm']}.* {row['func']} +(\d+) +(\S+) (\w+)",
                                      text).groups()
        size = float(size) * 1024**["B", "KiB", "MiB", "GiB"].index(unit)
        assert (int(count), size) == (row["count"], pytest.approx(row["bytes"], rel=0.005))

    for tables in merged(run, tmp_path), csv_tables(run, tmp_path):
        counted = tables["operations"].query("counted")
        assert sums(counted.to_dict("records"), "rank") == by_rank
        assert sums(tables["collectives"].to_dict("records"), "func") == by_func
        assert tables["transfers"].query("is_send").bytes.sum() == tables["links"].bytes.sum()

    slices = perfetto_trace(run, tmp_path).of("operation")
    assert sums([found.arguments | {"rank": int(found.process.split()[1])} for found in slices],
                "rank") == by_rank

    shown = {name: tuple(int(number.replace(",", "")) for number in numbers)
             for name, *numbers in browser.open(page(run, tmp_path)).rows("totals")}
    messages = sums([row | {"name": "Messages"} for row in stats["p2p"]], "name")
    assert shown == by_func | messages | {"All, on every rank": everywhere}

    with prometheus() as store:
        ncclana("replay", run, "--url", store.url)
        for rank, expected in by_rank.items():
            assert tuple(store.total(f'ncclrec_{name}_total{{rank="{rank}"}}')
                         for name in ("operations", "operation_bytes")) == expected
        for func, expected in by_func.items():
            assert tuple(store.total(f'ncclrec_{name}_total{{func="{func}"}}')
                         for name in ("collectives", "collective_bytes")) == expected


def test_a_profile_that_does_not_apply_is_no_failure(browser, slow, tmp_path):
    browser.open(page(slow, tmp_path, "--profile", "h100x8"))
    assert "cannot be judged" in browser.text("header")
    assert "cost up to" in browser.text("header")
