"""merge and export, and what every output has in common."""
import csv
import os
import resource
import signal
import stat
import subprocess
import time

import h5py
import pytest

from answers import dump, scenarios
from drivers import play, simulate
from outputs import csv_tables, merged, perfetto_trace, record_messages, record_with_samples
from product import NCCLANA, environment, ncclana, ncclana_json, refusal

SMALL = {"hosts": 2, "gpus": 2, "steps": 6, "layers": 2, "channels": 1}
WRITERS = {"hdf5": ["merge", "-o"], "html": ["report", "--html"]} | {
    name: ["export", "--format", name, "-o"] for name in ("perfetto", "csv", "openmetrics")}
every_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    run = tmp_path_factory.mktemp("job")
    simulate(run, **SMALL, workload="megatron", tp=2, pp=2, host_offset="2s")
    return run


@pytest.fixture(scope="module")
def hung(tmp_path_factory):
    run = tmp_path_factory.mktemp("hung")
    simulate(run, **SMALL, workload="fsdp", fault="missing_rank:rank=2,how=gpu_stuck")
    return run


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """Several chunks of HDF5, and long enough to be interrupted."""
    run = tmp_path_factory.mktemp("long")
    simulate(run, hosts=1, gpus=4, workload="allreduce", steps=25000, step_time="1ms", channels=1)
    return run


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes()
            for path in folder.rglob("*")}


def test_hdf5_has_the_promised_layout(job, tmp_path):
    ncclana("merge", job, "-o", tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert {"operations", "transfers", "ranks", "communicators", "samples"} <= set(file)
        for group in file.values():
            assert len({column.shape for column in group.values()}) == 1
            for name, column in group.items():
                assert column.ndim == 1 and column.compression in (None, "gzip")
                assert ("units" in column.attrs) == name.endswith(("_ns", "bytes", "_per_s"))
        assert h5py.check_enum_dtype(file["operations/func"].dtype)["AllReduce"] == 1
        assert file["operations/counted"].dtype == bool
        assert (file.attrs["format_version"], file.attrs["complete"]) == (1, 1)
    dump = subprocess.run(["h5dump", tmp_path / "run.h5"], capture_output=True, text=True)
    assert (dump.returncode, dump.stderr) == (0, "") and "AllReduce, " in dump.stdout


def test_times_are_on_one_clock(job, tmp_path):
    tables = merged(job, tmp_path)
    operations, ranks = tables["operations"], tables["ranks"]
    assert ranks.clock_offset_ns.abs().max() > 50e6
    ends = operations[operations.func == "AllReduce"].groupby(["comm", "seq"]).end_ns
    assert ends.size().max() == 4 and (ends.max() - ends.min()).max() < 200e3

    sends = tables["transfers"].merge(operations, left_on=["rank", "operation"],
                                      right_on=["rank", "id"], suffixes=("", "_of_operation"))
    assert set(sends["rank"]) == {0, 1, 2, 3}
    assert (sends.start_ns - sends.issue_ns).between(-200e3, 300e6).all()


def test_each_rank_is_one_slice_of_the_operations(long, tmp_path):
    tables = merged(long, tmp_path)
    assert len(tables["operations"]) == tables["ranks"].rows.sum() >= 100000
    for rank in tables["ranks"].itertuples():
        own = tables["operations"][rank.first_row:rank.first_row + rank.rows]
        assert (own["rank"] == rank.rank).all() and sorted(own.id) == list(range(rank.rows))


def test_csv_has_the_same_tables_as_hdf5(hung, tmp_path):
    exact, plain = merged(hung, tmp_path), csv_tables(hung, tmp_path)
    assert exact.keys() == plain.keys()
    for name, table in exact.items():
        assert list(table) == list(plain[name]) and len(table) == len(plain[name])
        for column, values in table.items():
            if column == "comm":
                assert [f"0x{value:016x}" for value in values] == list(plain[name].comm)
            elif values.dtype.kind == "f":
                assert list(values) == pytest.approx(list(plain[name][column]), nan_ok=True)
            else:
                absent = "" if values.dtype == object else -1
                assert list(values) == list(plain[name][column].fillna(absent)), (name, column)


def test_what_was_not_measured_is_absent(hung, tmp_path):
    operations = merged(hung, tmp_path)["operations"]
    unfinished = operations[~operations.counted]
    assert set(unfinished["rank"]) == {0, 1, 2, 3}
    assert (unfinished.end_ns == -1).all() and unfinished.duration_ns.isna().all()
    assert (unfinished[unfinished["rank"] == 2].start_ns == -1).all()

    untimed = merged(record_messages(tmp_path / "calls", NCCL_REC_LEVEL="calls"), tmp_path)
    assert list(untimed["operations"].start_ns) == [-1] * 20
    assert untimed["ranks"].wait_ns.isna().all() and "calls" in " ".join(untimed["notes"].note)


@pytest.mark.parametrize("folder", scenarios())
def test_every_transcript_exports_what_stats_counts(folder, tmp_path):
    play(folder, tmp_path / "run")
    ranks = ncclana_json("stats", tmp_path / "run")["ranks"]
    expected = sum(rank["operations"] for rank in ranks), sum(rank["bytes"] for rank in ranks)
    counted = merged(tmp_path / "run", tmp_path)["operations"].query("counted")
    assert (len(counted), counted.bytes.sum()) == expected
    slices = perfetto_trace(tmp_path / "run", tmp_path).of("operation")
    assert (len(slices), sum(found.arguments["bytes"] for found in slices)) == expected


def test_perfetto_parts_waiting_from_transfer(job, tmp_path):
    slices = perfetto_trace(job, tmp_path).of("operation")
    assert {found.process for found in slices} == {f"rank {r} (node0{r // 2})" for r in range(4)}
    phased = [found for found in slices if found.children]
    assert len(phased) > 0.9 * len(slices)
    for found in phased:
        assert [child.name for child in found.children] in (["waiting", "transfer"], ["waiting"],
                                                            ["transfer"])
        assert sum(child.end - child.start for child in found.children) == found.end - found.start
    waited = sum(child.end - child.start for found in slices for child in found.children
                 if child.name == "waiting")
    assert waited == merged(job, tmp_path)["operations"].wait_ns.sum() > 0


def test_perfetto_marks_a_hang(hung, tmp_path):
    trace = perfetto_trace(hung, tmp_path)
    unfinished = trace.of("unfinished")
    assert len(unfinished) == merged(hung, tmp_path)["ranks"].unfinished.sum()
    assert min(found.end - found.start for found in unfinished) > 2e9
    running = {found.process for found in unfinished if found.arguments["status"] == "running"}
    assert running == {"rank 0 (node00)", "rank 1 (node00)", "rank 3 (node01)"}

    (expected,) = ncclana_json("diagnose", hung, status=1)["findings"]
    (marked,) = trace.of("finding")
    assert (marked.name, marked.arguments["rank"]) == ("missing_rank", 2)
    assert marked.track == expected["summary"]
    assert marked.start / 1e9 == pytest.approx(expected["since"], abs=1e-5)


def test_samples_are_on_the_aligned_clock(tmp_path):
    run = record_with_samples(tmp_path / "run")
    load = {row["id"] for row in dump(run, "series") if row["metric"] == "load1min"}
    stored = [row for row in dump(run, "samples") if row["series"] in load]
    tables = merged(run, tmp_path)
    offset = tables["ranks"].clock_offset_ns[1]
    samples = tables["samples"].merge(tables["series"]).query("metric == 'load1min'")
    assert abs(offset) > 10e6 and len(samples) > 2 and set(samples.host) == {"node01"}
    assert list(samples.value) == [row["value"] / 100 for row in stored]
    assert all(abs(row["time_ns"] - aligned - offset) < 1e6
               for row, aligned in zip(stored, samples.time_ns))
    counters = perfetto_trace(run, tmp_path).counters
    assert len(counters) == len(tables["series"])
    assert counters["telemetry of node01", "loadavg load1min"] == list(zip(samples.time_ns,
                                                                           samples.value))


def test_a_range_selects_the_same_rows_as_in_stats(job, tmp_path):
    part = ["--from", "200ms", "--to", "400ms"]
    expected = ncclana_json("stats", job, *part)["run"]["operations"]
    assert 0 < expected < ncclana_json("stats", job)["run"]["operations"]
    assert len(merged(job, tmp_path, *part)["operations"]) == expected
    assert len(perfetto_trace(job, tmp_path, *part).of("operation")) == expected
    assert len(merged(job, tmp_path, "--from", "1h")["operations"]) == 0


@pytest.mark.parametrize("name, cell", [
    ("=1+1", "'=1+1"), ("+a", "'+a"), ("-a", "'-a"), ("@a", "'@a"), ("\t =a", "\t '=a"),
    ('a;"=b', 'a;"\'=b'), ("a\r\n=b", "a\r\n'=b"), ('nœud-1,"x"', 'nœud-1,"x"'),
    (os.fsdecode(b"a\xffb"), "a\ufffdb")])
def test_a_name_stays_text(name, cell, tmp_path):
    run = record_messages(tmp_path / "run", comm_name="=A1", NCCL_REC_HOST=name)
    csv_tables(run, tmp_path)
    for table, column, expected in ("ranks", "host", cell), ("communicators", "name", "'=A1"):
        with open(tmp_path / f"csv/{table}.csv", newline="", encoding="utf-8") as file:
            assert {row[column] for row in csv.DictReader(file)} == {expected}
    unchanged = os.fsencode(name).decode(errors="replace")
    assert set(merged(run, tmp_path)["ranks"].host) == {unchanged}
    assert perfetto_trace(run, tmp_path).slices[0].process.endswith(f"({unchanged})")


@every_writer
def test_any_number_of_threads_gives_the_same_bytes(writer, hung, tmp_path):
    for jobs in "1", "4":
        (tmp_path / jobs).mkdir()
        ncclana(*writer, tmp_path / jobs / "out", hung, "--jobs", jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "4") != {}


def earlier_output(writer, job, folder):
    ncclana(*writer, folder / "out", job)
    return contents(folder)


@every_writer
@pytest.mark.parametrize("room", [0, 10000, 0.999])
def test_a_full_disk_keeps_the_earlier_output(writer, room, job, hung, tmp_path):
    largest = max(len(content or "") for content in earlier_output(writer, job, tmp_path).values())
    limit = room if isinstance(room, int) else int(room * largest)
    before = earlier_output(writer, hung, tmp_path)
    for name in "out", "new":
        done = subprocess.run(
            [NCCLANA, *writer, tmp_path / name, job], capture_output=True, text=True,
            env=environment(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        (line,) = done.stderr.splitlines()
        assert done.returncode == 2 and str(tmp_path / name) in line and "too large" in line
        assert contents(tmp_path) == before


def stopped_midway(command, folder):
    """The process, stopped while its output is unfinished."""
    process = subprocess.Popen(command, env=environment(),
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while True:
        os.kill(process.pid, signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), "it was never seen at work"
        if any(folder.rglob(".ncclana-partial-*")):
            return process
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0005)


@every_writer
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_the_earlier_output(writer, number, job, long, tmp_path):
    before = earlier_output(writer, job, tmp_path)
    process = stopped_midway([NCCLANA, *writer, tmp_path / "out", long], tmp_path)
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == -number
    if number == signal.SIGKILL:
        for hidden in list(tmp_path.rglob(".ncclana-partial-*")):
            hidden.unlink()
    assert contents(tmp_path) == before


@every_writer
def test_a_bad_place_is_refused(writer, tmp_path):
    run = record_messages(tmp_path / "run")
    trace, before = next(run.rglob("*.nctr")), contents(tmp_path)
    assert "no/such" in refusal(*writer, tmp_path / "no/such", run)
    assert trace.name in refusal(*writer, trace, run)
    assert "nowhere" in refusal(*writer, tmp_path / "out", tmp_path / "nowhere")
    if "csv" not in writer:
        assert "a folder" in refusal(*writer, run, run)
    assert contents(tmp_path) == before


def test_links_modes_and_pipes_are_respected(job, tmp_path):
    export = ["export", job, "--format", "perfetto", "-o"]
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    ncclana(*export, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600

    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([NCCLANA, *export, tmp_path / "pipe"]) as process:
        assert (tmp_path / "pipe").read_bytes() == (tmp_path / "private").read_bytes()
    assert process.returncode == 0
    assert "not a regular file" in refusal("merge", job, "-o", tmp_path / "pipe")


def test_missing_options_are_named(job, tmp_path):
    assert "-o is missing" in refusal("merge", job)
    assert "--format is missing" in refusal("export", job, "-o", tmp_path / "out")
    assert "expected perfetto" in refusal("export", job, "--format", "xml", "-o", tmp_path / "out")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_dash_is_no_name(writer, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "/dev/stdout" in refusal(*WRITERS[writer], "-", job)
    assert not list(tmp_path.iterdir())


def test_standard_output_may_be_a_file_that_the_shell_appends_to(job, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as appended:
        subprocess.run([NCCLANA, "report", job, "--html", "/dev/stdout"], stdout=appended,
                       check=True)
    assert log.read_text().startswith("earlier\n<!doctype html>")
