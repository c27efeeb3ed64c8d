"""A rank that replaced a call is told from one whose GPU times are only placed late."""
import pytest

from answers import diagnose, warnings_of
from callbacks import Script

RANKS = 4
CALLS = 60
SLOT_NS = 10**7
REPLACED = 20
FIRST_CALL_S = 1_700_000_002
PROGRAMS = {"one function": ["AllReduce"], "two functions": ["AllReduce", "AllGather"]}
each_program = pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)


def record(run, program, noticing_late=None, replacing=None, killed=False):
    for rank in range(RANKS):
        script = Script(rank, RANKS)
        # Killed ranks' traces end at different calls.
        for call in range(CALLS - 3 * rank * killed):
            func = program[call % len(program)]
            if (rank, call) == (replacing, REPLACED):
                func = "AllGather"
            script.now = 2 * 10**9 + call * SLOT_NS
            script.kernel(script.enqueue(func=func), noticed_after_ms=2 * (rank == noticing_late))
        script.wait(200).say("kill") if killed else script.finalize()
        script.play(run, wall_offset=1_700_000_000 * 10**9)


def mismatches(run, *options):
    return [finding for finding in warnings_of(diagnose(run, *options))
            if finding["kind"] == "mismatch"]


@each_program
@pytest.mark.parametrize("killed", [False, True])
def test_a_proxy_that_notices_late_is_no_mismatch(tmp_path, program, killed):
    record(tmp_path, program, noticing_late=1, killed=killed)
    assert mismatches(tmp_path) == []
    for start_ms in 1101, 1111:
        assert mismatches(tmp_path, "--from", f"{start_ms}ms", "--to", "1401ms") == []


@each_program
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("noticing_late", [None, 1])
def test_the_rank_that_replaced_a_call_is_named(tmp_path, program, noticing_late, killed):
    record(tmp_path, program, noticing_late, replacing=2, killed=killed)
    for options in (), ("--to", "1401ms"):
        found, = mismatches(tmp_path, *options)
        assert found["rank"] == 2
        assert found["since"] - FIRST_CALL_S == pytest.approx(REPLACED * SLOT_NS / 1e9, abs=0.005)


@pytest.mark.parametrize("replacing", [None, 2])
def test_a_range_that_begins_after_the_replaced_call(tmp_path, replacing):
    record(tmp_path, PROGRAMS["two functions"], noticing_late=1, replacing=replacing, killed=True)
    for start_ms in range(1251, 1291, 10):
        found = mismatches(tmp_path, "--from", f"{start_ms}ms")
        assert [finding["rank"] for finding in found] == ([replacing] if replacing else [])
