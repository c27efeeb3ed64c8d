"""The acceptance script under a real Slurm, with stand-ins for the GPUs and the benchmarks."""
import json
import shlex
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from bench_standin import QUICK, needs_bench, standin  # noqa: F401
from product import BUILD, ROOT, environment, ncclana_json
from slurm import PATH, slurm  # noqa: F401

pytestmark = needs_bench
SCRIPT = BUILD / "prefix/share/ncclrec/accept.sbatch"
PROFILE = {"coverage": dict(hosts=1, gpus=4, communicators=1), "limits": [
    dict(measure="latency_us", func="AllReduce", nodes=1, ranks=4, max=1e7, required=True),
    dict(measure="bandwidth_mb_per_s", nodes=1, ranks=2, size="1MiB", min=2e4, required=True)]}


def prints(name):
    path = shlex.quote(str(ROOT / "tests/e2e/benchmarks" / name))
    return f'[ "$SLURM_PROCID" != 0 ] || cat {path}'


@pytest.fixture
def accept(slurm, standin, tmp_path):  # noqa: F811
    # Only the benchmark gets the stand-ins, and not Slurm's programs.
    wrapper = tmp_path / "bin/ncclrec-bench"
    wrapper.parent.mkdir()
    settings = shlex.join(f"{key}={value}" for key, value in standin.items())
    wrapper.write_text(f"#!/bin/sh\nexec env {settings} {BUILD}/prefix/bin/ncclrec-bench \"$@\"\n")
    wrapper.chmod(0o755)

    def run(profile, *arguments, **settings):
        (tmp_path / "site profile.yaml").write_text(json.dumps(profile))
        job = slurm.submit("--nodes=1", "--ntasks-per-node=4", "--gpus-per-node=4", SCRIPT,
                           "--profile", "site profile.yaml", "--output=the run",
                           "--bench", " ".join([*QUICK, "--max", "256"]), *arguments, cwd=tmp_path,
                           env={"PATH": f"{wrapper.parent}:{BUILD}/prefix/bin:{PATH}"} | settings)
        status = slurm.wait(job)
        return status, (tmp_path / f"ncclrec-accept-{job}.log").read_text()
    return run


def test_one_submission_records_imports_and_checks(accept, tmp_path):
    status, log = accept(PROFILE, "--each-node", "--osu", prints("osu.txt") + " # osu_bibw",
                         "--hpl", prints("hpl.txt"), "--ior", prints("ior.txt"),
                         "--speedtest", prints("speedtest.json"))
    assert status == 0 and log.splitlines()[-1].startswith("PASSED"), log
    run = tmp_path / "the run"
    assert sorted(path.stem for path in (run / "output").iterdir()) == [
        "hpl-2", "ior-3", "nccl", "nccl-node1", "osu-1", "speedtest-4"]
    assert ElementTree.parse(run / "check.xml").find("testsuite").get("failures") == "0"
    assert {limit.get("benchmark") for limit in ncclana_json("profile", run)["limits"]} == {
        None, "osu", "hpl", "ior", "speedtest"}


def test_a_broken_step_fails_the_job_and_the_rest_still_run(accept):
    status, log = accept(PROFILE, "--hpl", "echo no HPL.dat; exit 3",
                         "--osu", prints("osu.txt") + " # osu_bibw")
    assert status == 1 and "no HPL.dat" in log and "PASSED:" in log, log
    assert log.splitlines()[-1].endswith(": hpl-1")


def test_wrong_sums_fail_the_check(accept):
    status, log = accept({"coverage": dict(gpus=4)}, STANDIN_SPOIL_RANK=2)
    assert status == 1 and "FAIL     benchmarks.invalid" in log, log


def test_a_bad_profile_is_refused_before_anything_runs(accept, tmp_path):
    status, log = accept({"coverage": dict(gpu=4)})
    assert (status, len(log.splitlines())) == (2, 1) and "unknown key" in log
    assert not (tmp_path / "the run").exists()


@pytest.mark.parametrize("arguments, words", [
    (["--profile", "default"], "submit this with sbatch"), (["--osu"], "lacks its value"),
    (["--hlp", "x"], "unknown option --hlp")])
def test_misuse_is_one_line(arguments, words):
    done = subprocess.run(["bash", SCRIPT, *arguments], capture_output=True, text=True,
                          env=environment())
    assert done.returncode == 2 and words in done.stderr and done.stderr.count("\n") == 1
