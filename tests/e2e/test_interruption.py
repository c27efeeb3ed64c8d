"""Long work on a terminal: its progress line, and Ctrl-C. A slow disk makes the work long."""
import os
import pty
import re
import select
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from drivers import simulate
from dumps import Rank, inspector_record, save, save_logs
from product import NCCLANA, ROOT, environment, ncclana
from servers import serving

PROGRESS = re.compile(rb"\x1b\[K[A-Z][a-z ]+: \d+(%| s)\r")
FILES = 60


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A simulated run of ten minutes, and many files of each kind that can be imported."""
    folder = tmp_path_factory.mktemp("sources")
    simulate(folder / "run", hosts=2, gpus=1, workload="ddp", steps=600, step_time="1s")
    save_logs(folder / "inspector", [inspector_record(rank, FILES, 0) for rank in range(FILES)])
    ranks = [Rank(number, {"0": list(range(FILES))}) for number in range(FILES)]
    for rank in ranks:
        rank.call("0", "all_reduce")
    save(folder / "flight-recorder", ranks)
    for kind in "ldms", "benchmark":
        (folder / kind).mkdir()
    for number in range(FILES):
        (folder / f"ldms/meminfo.{number}").write_text("#Time,ProducerName,MemFree\n" + "".join(
            f"{1700000000 + 10 * number + second}.0,n1,1000\n" for second in range(3)))
        (folder / f"benchmark/osu{number}.txt").write_text(
            (ROOT / "tests/e2e/benchmarks/osu.txt").read_text() + f"{1 << 24 | number} 9.5\n")
    ncclana("import", "ldms", folder / "ldms", "-o", folder / "samples")
    return folder


def commands(sources, url):
    run = sources / "run"
    return [
        ["info", "--verify", run], ["dump", run], ["stats", run], ["diagnose", run],
        ["check", "--profile", "default", "--junit", "earlier", run], ["profile", run],
        ["report", run], ["report", "--html", "earlier", run], ["diff", run, run],
        ["merge", run, "-o", "earlier"], ["extract", run, "-o", "new"],
        ["extract", run, "-o", "empty"], ["replay", run, "--now", "--url", url],
        ["replay", sources / "samples", "--dry-run"],
        *(["export", run, "--format", name, "-o", path] for name, path in [
            ("perfetto", "earlier"), ("openmetrics", "new"), ("csv", "new"), ("csv", "empty")]),
        *(["import", kind, *sorted((sources / kind).iterdir()), "-o", "new/run"]
          for kind in ("inspector", "flight-recorder", "ldms", "benchmark"))]


def on_a_terminal(arguments, folder, settings, act):
    """Calls act(process, terminal) at the first progress line. Returns (status, all it showed)."""
    terminal, its_side = pty.openpty()
    process = subprocess.Popen(["setsid", "--ctty", "env", "--default-signal", *settings, NCCLANA,
                                *arguments], cwd=folder, env=environment(),
                               stdin=its_side, stdout=subprocess.DEVNULL, stderr=its_side)
    os.close(its_side)
    shown = b""
    try:
        while select.select([terminal], [], [], 120)[0]:
            shown += os.read(terminal, 4096)
            if act and PROGRESS.search(shown):
                act(process, terminal)
                act = None
        process.kill()
    except OSError:  # nobody has the other side open any more
        pass
    status = process.wait()
    os.close(terminal)
    return status, shown


def left_on_screen(shown):
    line, cursor, lines = b"", 0, []
    for part in re.split(rb"(\r|\n|\x1b\[K)", shown):
        if part == b"\r":
            cursor = 0
        elif part == b"\n":
            lines, line = lines + [line], b""
        elif part == b"\x1b[K":
            line = line[:cursor]
        else:
            line, cursor = line[:cursor] + part + line[cursor + len(part):], cursor + len(part)
    return b"\n".join(lines + [line]).decode()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def press_ctrl_c(process, terminal):
    os.write(terminal, b"\x03")


def terminate(process, terminal):
    process.terminate()


@pytest.mark.parametrize("act, number", [(press_ctrl_c, signal.SIGINT),
                                         (terminate, signal.SIGTERM)])
def test_a_signal_ends_every_command_without_a_trace(act, number, sources, slow_disk, tmp_path):
    def interrupt(index, arguments):
        folder = tmp_path / str(index)
        (folder / "empty").mkdir(parents=True)
        (folder / "earlier").write_text("yesterday's")
        before = contents(folder)
        status, shown = on_a_terminal(arguments, folder, slow_disk, act)
        assert PROGRESS.search(shown), arguments[:4]
        assert (status, left_on_screen(shown), contents(folder)) == (-number, "", before), arguments

    with serving(lambda request: (204, "")) as url, ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda each: interrupt(*each), enumerate(commands(sources, url))))


def test_work_that_ends_clears_its_line_and_an_ignored_signal_stays_ignored(sources, slow_disk,
                                                                            tmp_path):
    arguments = ["import", "ldms", *sorted((sources / "ldms").iterdir())[:15], "-o", "run"]
    status, shown = on_a_terminal(arguments, tmp_path, ["--ignore-signal=TERM", *slow_disk],
                                  terminate)
    assert PROGRESS.search(shown)
    assert (status, left_on_screen(shown)) == (0, "ncclana: wrote 15 trace files in run\n")


def test_a_log_gets_no_progress(sources, slow_disk, tmp_path):
    done = ncclana("import", "ldms", *sorted((sources / "ldms").iterdir())[:15], "-o", tmp_path,
                   env=dict(setting.split("=", 1) for setting in slow_disk))
    assert done.stderr == f"ncclana: wrote 15 trace files in {tmp_path}\n"
