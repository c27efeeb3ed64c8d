"""GPUs for `record` and `doctor`: a stand-in for NVML, compiled against NVIDIA's nvml.h."""
import os
import pathlib
import subprocess

import pytest

from product import ROOT

HANG, CRASH, NOT_SUPPORTED, NO_PERMISSION = -1, -2, 3, 4


def header_folder():
    """$NVML_HOME may be a conda prefix with cuda-nvml-dev."""
    homes = [os.environ.get("NVML_HOME"), os.environ.get("CUDA_HOME"), "/usr/local/cuda",
             ROOT / "build/nvml", "/usr"]
    for home in map(pathlib.Path, filter(None, homes)):
        for header in [*home.glob("include/nvml.h"), *home.glob("targets/*/include/nvml.h")]:
            return header.parent
    return None


def build(folder, *flags):
    if not folder.exists():
        folder.mkdir()
        subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{ROOT}", *flags,
                        f"-isystem{header_folder()}", ROOT / "tests/e2e/nvml/standin.c",
                        "-o", folder / "libnvidia-ml.so.1"], check=True)
    return folder


class Gpus:
    """The state that the stand-in reports; nvml/standin.c lists the keys."""

    def __init__(self, libraries, state_file):
        self.libraries, self.state_file, self.state = libraries, state_file, {}
        self.env = {"LD_LIBRARY_PATH": build(libraries / "nvml"), "STANDIN_NVML": state_file}
        self.set()

    def use_old_driver(self):
        self.env["LD_LIBRARY_PATH"] = build(self.libraries / "nvml-old", "-DOLD_DRIVER")

    def set(self, gpu=None, **values):
        """For all GPUs, or for one. It takes effect at once."""
        suffix = "" if gpu is None else f".{gpu}"
        self.state |= {key + suffix: value for key, value in values.items()}
        draft = self.state_file.with_suffix(".draft")
        draft.write_text("".join(f"{key} {value}\n" for key, value in self.state.items()))
        draft.replace(self.state_file)


@pytest.fixture
def gpus(tmp_path, tmp_path_factory):
    """Two GPUs, each at 400 W, 80% SM and 40% memory utilization, with 10 GiB in use."""
    if not header_folder():
        pytest.skip("no nvml.h: set NVML_HOME")
    return Gpus(tmp_path_factory.getbasetemp(), tmp_path / "nvml-state")
