"""Runs a whole process, for its time and its peak memory."""

import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

NNDSL = str(Path(sysconfig.get_path("scripts"), "nndsl"))

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}", end="")
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    output: str


def run(*command):
    command = [str(word) for word in command]
    done = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {done.stderr.strip()[-500:]}")
    output, _, figures = done.stdout.rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Finished(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def python(code, *arguments):
    return run(sys.executable, "-c", code, *arguments)
