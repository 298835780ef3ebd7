"""ABC, the logic tool from Berkeley, which reads, writes and compares circuits."""

import shutil
import subprocess

import pytest

needs_abc = pytest.mark.skipif(not shutil.which("berkeley-abc"), reason="ABC is not installed")


def abc(script):
    return subprocess.run(["berkeley-abc", "-c", script], capture_output=True, text=True, check=True).stdout
