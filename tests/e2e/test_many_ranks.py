"""With many ranks and a fault on every host, text stays short and few files are open at once."""
import resource
import subprocess

import pytest

from drivers import simulate
from product import NCCLANA, environment, ncclana, ncclana_json
from simulated_nodes import add_samples

HOSTS, GPUS, MOST_OPEN_FILES = 40, 80, 24


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    run = tmp_path_factory.mktemp("wide")
    simulate(run, hosts=HOSTS, gpus=GPUS // HOSTS, workload="ddp", steps=12, layers=1, channels=1)
    add_samples(run, "sick")
    return run


@pytest.mark.parametrize("command", [
    "info --verify", "check --profile default", "profile", "report", "report --html out",
    "replay --dry-run", "merge -o out", "export --format csv -o out", "diff RUN",
    "export --format perfetto -o out", "extract --anonymize -o out"])
def test_few_files_and_few_lines(command, wide, tmp_path):
    arguments = [wide if word == "RUN" else word for word in command.split()]
    done = subprocess.run(
        [NCCLANA, *arguments, wide, "--jobs=2"], cwd=tmp_path, env=environment(), text=True,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_OPEN_FILES,) * 2))
    assert done.returncode == command.startswith("check"), done.stderr
    assert len(done.stdout.splitlines() + done.stderr.splitlines()) < GPUS


def test_the_report_shows_the_worst_gpus_and_all_shows_the_rest(tmp_path):
    simulate(tmp_path, hosts=HOSTS, gpus=GPUS // HOSTS, workload="ddp", steps=12, layers=1)
    add_samples(tmp_path, "sick")
    last = tmp_path / f"node{HOSTS - 1}-node.nctr"
    sick = last.read_bytes()
    add_samples(tmp_path)
    last.write_bytes(sick)
    rows = [line for line in ncclana("report", tmp_path).stdout.splitlines() if " W " in line]
    assert len(rows) == 16
    assert [f"node{HOSTS - 1} " in row and "lost" in row for row in rows[:3]] == [True, True, False]
    assert ncclana("report", tmp_path, "--all").stdout.count(" W ") == GPUS
    reasons = [gpu["throttle_reasons"]
               for gpu in ncclana_json("report", tmp_path)["launches"][0]["devices"]]
    assert reasons == [[]] * (GPUS - 2) + [["thermal (hardware)"]] * 2


def test_verified_tells_whether_all_is_sound(wide, tmp_path):
    trace = bytearray(next(wide.rglob("*-pid*.nctr")).read_bytes())
    trace[len(trace) // 2] ^= 0xff
    (tmp_path / "damaged.nctr").write_bytes(trace)
    assert [ncclana_json("info", *arguments)["verified"] for arguments in (
        [wide], ["--verify", wide], ["--verify", tmp_path])] == [None, True, False]


def test_every_host_is_named_with_all(wide, tmp_path):
    assert ncclana("report", wide, "--all").stdout.count("shm failed") == HOSTS
    extract = ["extract", wide, "--anonymize", "-o"]
    assert ncclana(*extract, tmp_path / "text", "--all").stdout.count("host-") == HOSTS
    assert ncclana_json(*extract, tmp_path / "json")["stand_ins"] == [
        {"stand_in": f"host-{host}", "host": f"node{host:02}"} for host in range(HOSTS)]


def test_of_many_checks_only_the_failures_show(wide, tmp_path):
    (tmp_path / "many.yaml").write_text("limits:\n" + "".join(
        f"  - {{measure: wait_percent, max: {100 + number}}}\n" for number in range(70)))
    check = ["check", wide, "--profile", tmp_path / "many.yaml", "--profile", "default"]
    text = ncclana(*check, status=1).stdout
    assert "FAIL     coverage.gpus" in text and "  pass " not in text and "--all" in text
    assert ncclana(*check, "--all", status=1).stdout.count("limits.wait_percent") == 70
