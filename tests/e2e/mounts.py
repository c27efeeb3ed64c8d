"""Small file systems that only one test's process sees."""
import subprocess

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]

needs_mounts = pytest.mark.skipif(
    subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", "/dev/shm"],
                   capture_output=True).returncode != 0,
    reason="no mount namespace to be had")


def with_tmpfs(folder, options, copy_to=""):
    """A prefix for a command. What it leaves in `folder` is then copied, if there is a place."""
    script = ('folder=$1 copy=$3; mount -t tmpfs -o "$2" none "$folder" || exit; shift 3; "$@"; '
              'status=$?; [ -z "$copy" ] || cp -r "$folder" "$copy"; exit $status')
    return [*UNSHARE, "sh", "-c", script, "sh", str(folder), options, str(copy_to)]
