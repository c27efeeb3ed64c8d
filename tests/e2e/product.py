"""The built product, as the tests reach it."""
import json
import os
import pathlib
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("NCCLREC_BUILD", ROOT / "build"))
NCCLANA = BUILD / "prefix/bin/ncclana"
PLUGIN = BUILD / "prefix/lib/libnccl-profiler-ncclrec.so"
SANITIZED = "sanitize" in BUILD.name

# Other projects' real files lie beside the checkout; the tests that read them skip without.
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no shared data beside the checkout")

LAUNCHER_PREFIXES = ("NCCL_", "SLURM_", "OMPI_", "PMI", "TORCHELASTIC_", "PROMETHEUS_", "GRAFANA_")


def environment(**settings):
    kept = {key: value for key, value in os.environ.items()
            if not key.startswith(LAUNCHER_PREFIXES) and not key.lower().endswith("_proxy")}
    return kept | {key: str(value) for key, value in settings.items()}


def ncclana(*arguments, status=0, env=None):
    done = subprocess.run([NCCLANA, *map(str, arguments)], capture_output=True, text=True,
                          env=environment(**env or {}), timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def ncclana_json(*arguments, status=0):
    return json.loads(ncclana(*arguments, "--json", status=status).stdout)


def refusal(*arguments, env=None):
    """The one line with which a command exits 2."""
    lines = ncclana(*arguments, status=2, env=env).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]
