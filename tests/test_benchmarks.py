"""The benchmarks are not run here, but each must still find what it imports from the project."""

import subprocess
import sys

from example_files import ROOT

# Importing a benchmark may pin its process to one core. The peers that `rules` imports are not installed.
IMPORT_ALL = """
import importlib, pkgutil, sys, unittest.mock, benchmarks
sys.modules["numba"] = sys.modules["minisom"] = unittest.mock.Mock()
for found in pkgutil.walk_packages(benchmarks.__path__, "benchmarks."):
    print(importlib.import_module(found.name).__name__)
"""


def test_every_benchmark_can_be_imported():
    done = subprocess.run([sys.executable, "-c", IMPORT_ALL], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"benchmarks.rules", "benchmarks.suites.calls"} <= set(done.stdout.split())
