"""diff, on simulated jobs with and without a planted change."""
import pytest

from drivers import simulate
from dumps import inspector_record, save_logs
from product import ncclana, ncclana_json, refusal

JOB = {"hosts": 2, "gpus": 4, "workload": "fsdp"}


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    run = tmp_path_factory.mktemp("good")
    simulate(run, **JOB)
    return run


def changes(result, kind):
    return [change for change in result["changes"] if change["kind"] == kind]


@pytest.mark.parametrize("workload", ["megatron", "ddp", "moe"])
def test_noise_and_a_slow_start_are_no_change(tmp_path, workload):
    job = JOB | {"workload": workload, "noise": 0.05, "uneven": workload == "moe"}
    simulate(tmp_path / "a", **job, seed=1)
    simulate(tmp_path / "b", **job, seed=2, fault="warmup")
    result = ncclana_json("diff", tmp_path / "a", tmp_path / "b")
    assert result["changes"] == result["setup"] == []
    assert result["compared"]["size"] and result["compared"]["rank"] == 8


def test_a_straggler_heads_the_ranks(good, tmp_path):
    simulate(tmp_path, **JOB, seed=2, fault="straggler:rank=5,share=0.2")
    result = ncclana_json("diff", good, tmp_path)
    assert [(row["rank"], row["host"]) for row in changes(result, "rank")] == [(5, "node01")]
    assert changes(result, "step")[0]["direction"] == "slower"
    assert changes(result, "link") == []
    assert changes(ncclana_json("diff", tmp_path, good), "rank")[0]["direction"] == "faster"


def test_a_slow_link_shows_by_link_size_and_function(good, tmp_path):
    fault = simulate(tmp_path, **JOB, seed=2, fault="slow_link:factor=0.5")["fault"]
    result = ncclana_json("diff", good, tmp_path)
    [link] = changes(result, "link")
    assert (link["src"], link["dst"]) == (fault["rank"], fault["peer"])
    assert link["after"]["median"] / link["before"]["median"] == pytest.approx(0.5, abs=0.05)
    for kind in "function", "size":
        assert {row["func"] for row in changes(result, kind)} >= {"AllGather", "ReduceScatter"}
    assert ncclana_json("diff", good, tmp_path, "--threshold", 150)["changes"] == []
    text = ncclana("diff", good, tmp_path).stdout
    assert "x slower" in text and len(text.splitlines()) < 35


def test_versions_settings_and_hosts(good, tmp_path):
    simulate(tmp_path, {"NCCL_IB_TC": "106"}, **JOB, first_host=1, nccl_version=22807)
    assert {row["name"]: (row["before"], row["after"])
            for row in ncclana_json("diff", good, tmp_path)["setup"]} == {
        "NCCL_IB_TC": (None, "106"), "nccl_version": ("2.28.9", "2.28.7"),
        "hosts in only one run": ("node00", "node02")}


def test_algorithms(tmp_path):
    for algo in "RING", "TREE":
        logs = save_logs(tmp_path / f"{algo}-logs",
                         [inspector_record(0, 1, 0, algo=algo, proto="LL")])
        ncclana("import", "inspector", logs, "-o", tmp_path / algo)
    result = ncclana_json("diff", tmp_path / "RING", tmp_path / "TREE")
    assert [(row["kind"], row["before"], row["after"]) for row in result["setup"]] == [
        ("algorithm", "RING LL", "TREE LL")]
    assert "No times could be compared" in ncclana("diff", tmp_path / "RING",
                                                   tmp_path / "TREE").stdout


def test_two_launches_of_one_run(tmp_path):
    simulate(tmp_path, **JOB, steps=5, start=1790000000, job="first")
    simulate(tmp_path, **JOB, steps=5, start=1790001000, job="second", seed=2)
    result = ncclana_json("diff", tmp_path, tmp_path, "--before-launch", "previous")
    assert (result["before"]["launch"], result["after"]["launch"]) == ("first", "second")


def test_refusals(good, tmp_path):
    assert "two runs" in refusal("diff", good)
    assert "no trace files" in refusal("diff", good, tmp_path)
    assert "--threshold" in refusal("diff", good, good, "--threshold", "-1")


def test_it_says_when_a_run_hung_or_is_compared_with_itself(good, tmp_path):
    simulate(tmp_path, **JOB, steps=6, fault="missing_rank")
    hung, same = (" ".join(ncclana_json("diff", good, after)["notes"])
                  for after in (tmp_path, good))
    assert "After: It was killed" in hung and "same launch" not in hung
    assert "same launch" in same and "killed" not in same
