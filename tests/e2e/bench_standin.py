"""The settings under which ncclrec-bench runs without a GPU."""
import pytest

from product import BUILD

BENCH = BUILD / "prefix/bin/ncclrec-bench"
QUICK = ["--iterations", "2", "--warmups", "1", "--factor", "32"]
needs_bench = pytest.mark.skipif(not BENCH.exists(), reason="built without NCCL and CUDA")


@pytest.fixture
def standin(tmp_path):
    (tmp_path / "mail").mkdir()
    return {"LD_PRELOAD": BUILD / "recorder/bench/libstandin.so", "STANDIN_MAIL": tmp_path / "mail",
            "ASAN_OPTIONS": "verify_asan_link_order=0"}
