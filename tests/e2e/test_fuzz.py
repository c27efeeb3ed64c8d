"""Replays the fuzz targets' seeds, and the inputs that once failed, in the ordinary build."""
import runpy
import subprocess

import pytest

from product import BUILD, ROOT, environment

FUZZ = ROOT / "tests/fuzz"
SEEDS = runpy.run_path(str(FUZZ / "seeds.py"))


def replay(target, paths):
    done = subprocess.run([BUILD / "tests/fuzz" / target, *paths], capture_output=True, text=True,
                          env=environment(), timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(zip((path.name for path in paths), done.stdout.split(), strict=True))


@pytest.mark.parametrize("target", SEEDS["TARGETS"])
def test_the_product_accepts_every_seed(tmp_path, target):
    answers = replay(target, SEEDS["write_seeds"](target, tmp_path))
    assert set(answers.values()) == {"accepted"}, answers


@pytest.mark.parametrize("path", sorted(FUZZ.glob("inputs/*/*")), ids=lambda path: path.name)
def test_a_kept_input_does_no_harm(path):
    assert replay(path.parent.name, [path])[path.name] in ("accepted", "refused")
