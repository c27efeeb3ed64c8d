"""`import ldms`."""
import csv
import json
import random
import re

import pytest

from product import ROOT, SHARED, ncclana, needs_shared, refusal
from recording import stored_samples

FIXTURES = ROOT / "tests/e2e/ldms"
CSV, MESSAGES = (FIXTURES / "meminfo.csv").read_text(), (FIXTURES / "messages.json").read_text()
HEADER, ROWS = CSV.split("\n", 1)
T = 1700000000 * 10**9

FROM_CSV = {
    ("n1", "meminfo", "", "MemFree"): [(T + 1798000, 1000), (T + 30999999000, 1500)],
    ("n1", "meminfo", "", "Active(anon)"): [(T + 1798000, 2**53 + 1), (T + 30999999000, 7)],
    ("n1", "meminfo", "", "load"): [(T + 1798000, 0.5), (T + 30999999000, 12)],
    ("n2", "meminfo", "", "MemFree"): [(T + 30000200000, 2000)],
    ("n2", "meminfo", "", "Active(anon)"): [(T + 30000200000, 2**64 - 1)],
    ("n2", "meminfo", "", "load"): [(T + 30000200000, 0.25)],
}
FROM_MESSAGES = {
    ("n1", "loadavg", "", "load1min"): [(T + 1798000, 0.07)],
    ("n1", "procnetdev2", "ib0", "rx_bytes"): [(T + 1500000000, 2**64 - 1)],
    ("n1", "procnetdev2", "lo", "rx_bytes"): [(T + 1500000000, 2**53 + 1)],
}


def measured(run):
    return {key: values for key, values in stored_samples(run).items()
            if not key[3].endswith("_id")}


def imported(folder, text, name="meminfo.1700000000"):
    (folder / name).write_bytes(text.encode())
    done = ncclana("import", "ldms", folder / name, "-o", folder / "run")
    return measured(folder / "run"), done.stderr


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


AS_SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "srun": each_line(" 12: {}".format),
    "mpirun": each_line("[1,0]<stdout>:{}".format),
    "logged": each_line("{}\nldmsd: INFO, set 3 updated {{ok}}\n".format),
    "unended": str.rstrip,
}
CSV_AS_SAVED = AS_SAVED | {
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "semicolons": lambda text: text.replace(",", ";"),
    "restarted": lambda text: text.replace("\n1700000030.9", f"\n{HEADER}\n1700000030.9"),
    "rounded": lambda text: re.sub(r"\d{10}\.\d+", lambda time: f"{float(time[0]):.0f}", text),
    "milliseconds": lambda text: re.sub(r"(\d{10})\.(\d{3})(\d{3}),\d+", r"\1\2,\3",
                                        text.replace("#Time,", "#Time_msec,")),
}


def bridged(wrap):
    return lambda text: json.dumps([{"topic": "ldms", "key": None, "value": wrap(line), "offset": 1}
                                    for line in text.splitlines()], indent=1)


MESSAGES_AS_SAVED = AS_SAVED | {"bridge": bridged(json.loads), "bridge_texts": bridged(str)}


@pytest.mark.parametrize("form", CSV_AS_SAVED)
def test_csv(tmp_path, form):
    assert imported(tmp_path, CSV_AS_SAVED[form](CSV))[0] == FROM_CSV


@pytest.mark.parametrize("form", MESSAGES_AS_SAVED)
def test_messages(tmp_path, form):
    assert imported(tmp_path, MESSAGES_AS_SAVED[form](MESSAGES))[0] == FROM_MESSAGES


@pytest.mark.parametrize("text, tail, expected", [
    (CSV, "1700000060.000001,1,n1,1,0,0,17", FROM_CSV),
    (MESSAGES, '{"timestamp":1700000060,"hostname":"n', FROM_MESSAGES),
    (MESSAGES, '{"timestamp":1700000060,"load1min":12\n', FROM_MESSAGES)])
def test_a_cut_last_record_is_left_out_and_told(tmp_path, text, tail, expected):
    samples, told = imported(tmp_path, text + tail)
    assert samples == expected
    assert "left out the last record" in told


def test_a_folder_with_header_files_imported_twice(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/meminfo.HEADER.17").write_text(HEADER + "\n")
    (tmp_path / "store/meminfo.17").write_text(ROWS)
    for _ in range(2):
        ncclana("import", "ldms", tmp_path / "store", "-o", tmp_path / "run")
    assert measured(tmp_path / "run") == FROM_CSV


def test_texts_and_negative_numbers_are_counted(tmp_path):
    samples, told = imported(tmp_path, "#Time,ProducerName,name,user,state,t\n"
                                       "1700000000,n1,cpu3,5,up,-4\n", "procstat2")
    assert samples == {("n1", "procstat2", "cpu3", "user"): [(T, 5)]}
    assert "left out 2 negative or non-numeric values" in told


@pytest.mark.parametrize("text, cause", [
    ("", "empty"),
    ("hello\n", "no LDMS samples"),
    (ROWS, "line 1: a row comes before any header"),
    (CSV.replace("ProducerName", "Host"), "no ProducerName"),
    (CSV.replace("load", "MemFree"), "MemFree is there twice"),
    (CSV.replace(",2000,", ","), "line 2: 8 fields, but the header has 9"),
    (CSV.replace(",1000,", ',"1,000",'), "line 3: MemFree is '1,000'"),
    (CSV.replace("551615", "551616"), "within 64 bits"),
    (CSV.replace("1700000000.001798", "1.7E+09"), "line 3: the time is '1.7E+09'"),
    (CSV.replace("1700000000.001798", "n/a"), "line 3: 'n/a' is not a Unix time"),
    (CSV.replace(",n1,", ",,"), "host's name is missing"),
    (MESSAGES.replace("1700000001.5", "1700000001500"), "line 2: '1700000001500' is not a Unix"),
    (MESSAGES.replace("0.07}", "0.07"), "line 1: "),
])
def test_bad_input_is_one_line_and_leaves_nothing(tmp_path, text, cause):
    (tmp_path / "bad").write_text(text)
    line = refusal("import", "ldms", FIXTURES / "meminfo.csv", tmp_path / "bad", "-o",
                   tmp_path / "run")
    assert f"{tmp_path}/bad: " in line and cause in line
    assert not list(tmp_path.glob("run/*"))


def test_more_than_the_buffer_in_any_order_reads_back_whole(tmp_path):
    seconds = list(range(12000))
    random.Random(1).shuffle(seconds)
    (tmp_path / "vmstat").write_text(
        "#Time,ProducerName," + ",".join(f"m{i}" for i in range(100)) + "\n"
        + "".join(f"{1700000000 + second},n1" + f",{second}" * 100 + "\n" for second in seconds))
    ncclana("import", "ldms", tmp_path / "vmstat", "-o", tmp_path / "run")
    assert len(list(tmp_path.glob("run/*"))) > 1
    sent = json.loads(ncclana("replay", tmp_path / "run", "--dry-run", "--json").stdout)
    assert (sent["series"], sent["samples"]) == (100, 100 * (12000 + 1))  # and a stale marker


@needs_shared
@pytest.mark.parametrize("form", AS_SAVED)
@pytest.mark.parametrize("sampler", ["procnetdev", "procdiskstats"])
def test_a_sites_real_files(tmp_path, sampler, form):
    text, expected = (SHARED / f"data/ldms/{sampler}.csv").read_text(), {}
    for row in csv.DictReader(text.splitlines()):
        for metric, _, device in (column.partition("#") for column in list(row)[6:]):
            expected.setdefault((row["ProducerName"], sampler, device, metric), []).append(
                (int(row["#Time"].replace(".", "")) * 1000, int(row[f"{metric}#{device}"])))
    assert imported(tmp_path, AS_SAVED[form](text), sampler + ".csv")[0] == expected
