"""The settings under which ncclrec-bench runs without a GPU."""
import os
import subprocess

import pytest

from product import BUILD, ROOT

BENCH = BUILD / "prefix/bin/ncclrec-bench"
QUICK = ["--iterations", "2", "--warmups", "1", "--factor", "32"]
needs_bench = pytest.mark.skipif(not BENCH.exists(), reason="built without NCCL and CUDA")


@pytest.fixture
def standin(tmp_path, tmp_path_factory):
    library = tmp_path_factory.getbasetemp() / "bench-standin.so"
    homes = os.environ.get("NCCL_HOME"), os.environ.get("CUDA_HOME", "/usr/local/cuda")
    if not library.exists():
        subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{ROOT}",
                        *(f"-isystem{home}/include" for home in homes if home),
                        ROOT / "tests/e2e/bench/standin.c", "-o", library], check=True)
    (tmp_path / "mail").mkdir()
    return {"LD_PRELOAD": library, "STANDIN_MAIL": tmp_path / "mail",
            "ASAN_OPTIONS": "verify_asan_link_order=0"}
