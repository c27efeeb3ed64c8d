"""gpu-smoke's trial of the sampler and of ncclrec-bench, on stand-ins."""
import ast
import os
import subprocess
import sys

from bench_standin import needs_bench, standin  # noqa: F401
from nvml_standin import gpus  # noqa: F401
from product import ROOT, environment


def smoke(call, settings):
    done = subprocess.run([sys.executable, "-c", f"from sampling import *; print({call})"],
                          cwd=ROOT / "samples/smoke", env=environment(**settings),
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout)


def test_it_notices_where_nvidia_smi_disagrees(tmp_path, gpus):  # noqa: F811
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'GPU-a, Stand-in H100, 410.5, [N/A]'\n"
                       "echo 'GPU-b, Stand-in H100, 70.0, 61'\n")
    program.chmod(0o755)
    gpus.set(**{"uuid.0": "GPU-a", "uuid.1": "GPU-b"})
    problems, remark = smoke(f"check_idle(pathlib.Path('{tmp_path}/run'), 0.3)",
                             gpus.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert [problem.split(",")[0] for problem in problems if problem != remark] == [
        "GPU 1: it is at 70.0 W"]
    assert remark.endswith("of a core for 2 GPUs")


@needs_bench
def test_it_imports_the_benchmarks_output(tmp_path, standin):  # noqa: F811
    problems, remark = smoke(f"check_bench(pathlib.Path('{tmp_path}/run'), 1, 100, '1K')", standin)
    assert problems == [] and remark.startswith("7 curves imported")
