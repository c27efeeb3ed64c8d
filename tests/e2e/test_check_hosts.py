"""Profiles that judge what `ncclana record` stored about the machines."""
import json

import pytest

from nvml_standin import gpus  # noqa: F401
from product import ncclana, ncclana_json


@pytest.fixture
def record(tmp_path):
    (tmp_path / "root").mkdir()

    def run(*command, **settings):
        ncclana("record", "-o", tmp_path / "run", "--root", tmp_path / "root", "--interval", "50ms",
                "--", *command, env={"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0} | settings)
    return run


@pytest.fixture
def check(tmp_path):
    def run(profile, status):
        (tmp_path / "profile.yaml").write_text(json.dumps(profile))
        result = ncclana_json("check", "--profile", tmp_path / "profile.yaml", tmp_path / "run",
                              status=status)
        return {check["name"]: check for check in result["checks"]}
    return run


def test_a_failed_host_check_names_its_host_and_its_fix(record, check):
    record("true", NCCL_REC_HOST="good")
    record("true", NCCL_REC_HOST="bad", NCCL_P2P_DISABLE=1)
    checks = check({"host_checks": {}}, 1)
    found = checks["host_checks.p2p_disable"]
    assert (found["status"], found["actual"]) == ("fail", 1)
    assert found["detail"].startswith("bad: NCCL_P2P_DISABLE") and "fix: Unset" in found["detail"]
    failed = [name.split(".")[1] for name, one in checks.items() if not one["passed"]]
    assert "host_checks.p2p_disable" not in check({"host_checks": {"ignore": failed}}, 0)


def test_an_unreadable_host_check_is_never_a_pass(record, check):
    record("true")
    checks = check({"host_checks": {"require": ["memlock", "misspelt"]}}, 1)
    assert [checks[f"host_checks.{name}"]["status"] for name in ("memlock", "misspelt", "acs")] == [
        "not_measured", "not_measured", "not_applicable"]


def test_the_least_busy_gpu_is_held_to_the_floor(record, check, gpus):  # noqa: F811
    gpus.set(1, sm=30)
    record("sleep", "0.4", NCCL_REC_HOST="gpu7", **gpus.env)
    for floor, status in (30, 0), (31, 1):
        limit = dict(measure="gpu_utilization_percent", min=floor - 0.01)
        found = check({"limits": [limit]}, status)["limits.gpu_utilization_percent"]
        assert found["actual"] == pytest.approx(30) and "(gpu7)" in found["detail"]
