"""Files that go, or go bad, while a run is read: as under a size cap, or a purge of scratch."""
import json
import shutil

import pytest

import mpi
from drivers import simulate
from mpi import needs_mpi
from product import NCCLANA


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    for number, name in enumerate(["older", "newer"]):
        simulate(folder / name, hosts=3, gpus=1, workload="ddp", steps=10, seed=number + 1,
                 start=1700000000 + 1000 * number)
    return folder


@pytest.fixture(params=[1, pytest.param(3, marks=needs_mpi)])
def command(request, changing_disk):
    """Runs ncclana alone, or in three processes. Returns (status, output, errors)."""
    def run(*arguments):
        if request.param == 1:
            return mpi.alone(*arguments, prefix=["env", *changing_disk])
        settings = [*changing_disk, "ASAN_OPTIONS=" + mpi.SETTINGS["ASAN_OPTIONS"]]
        return mpi.finish(mpi.start("-n", 3, "env", *settings, NCCLANA, *arguments, "--mpi"))
    return run


def last_trace(launch):
    return max(launch.rglob("*.nctr"), key=lambda path: path.name)


def after_opening(path, becomes_link_to):
    path.with_name(path.name + ".then").symlink_to(becomes_link_to)


def test_a_file_that_goes_before_it_is_opened_is_left_out(launches, command, tmp_path):
    run = shutil.copytree(launches / "newer", tmp_path / "run")
    (run / "zzz.nctr").symlink_to("removed")
    assert command("stats", run) == (0, mpi.alone("stats", launches / "newer")[1],
                                     f"ncclana: {run}/zzz.nctr: No such file or directory; "
                                     "left out\n")


def test_a_file_that_goes_after_it_was_opened_is_named(launches, command, tmp_path):
    run = shutil.copytree(launches / "newer", tmp_path / "run")
    after_opening(last_trace(run), "removed")
    status, output, errors = command("stats", "--json", run)
    assert status == 0 and not json.loads(output)["run"]["complete"]
    assert errors.count("\n") == 1 and f"{last_trace(run)}: removed while" in errors


def test_a_file_that_goes_stale_on_nfs_is_named(changing_disk, tmp_path):
    simulate(tmp_path, hosts=2, gpus=1, workload="ddp", steps=300, step_time="1s")
    stale_at = last_trace(tmp_path).stat().st_size // 4
    status, output, errors = mpi.alone("stats", "--json", tmp_path,
                                       prefix=["env", *changing_disk, f"STALE_AT={stale_at}"])
    assert status == 0 and not json.loads(output)["run"]["complete"]
    assert f"{last_trace(tmp_path)}: removed while" in errors


@pytest.mark.parametrize("words", ["check --profile default", "report", "diagnose"])
def test_nothing_is_printed_when_a_later_launch_fails(words, launches, command, tmp_path):
    run = shutil.copytree(launches, tmp_path / "run")
    victim = last_trace(run / "older")
    after_opening(victim, victim.name)
    status, output, errors = command(*words.split(), run)
    assert (status, output) == (2, "")
    assert errors.count("\n") == 1 and f"{victim}: Too many levels of symbolic links" in errors
