"""Fixtures that several files use."""
import pathlib
import subprocess

import pytest


@pytest.fixture(scope="session")
def slow_disk(tmp_path_factory):
    """Settings for `env` that make ncclana's reads and writes slow."""
    library = tmp_path_factory.mktemp("slow") / "slow_disk.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    pathlib.Path(__file__).with_name("slow_disk.c")], check=True)
    return [f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]
