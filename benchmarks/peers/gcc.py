"""Builds C for this processor, and measures the core's peak rate with it."""

import ctypes
import platform
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from ..measure import best_times
from ..results import NotRun

FLAGS = ["-O3", "-march=native", "-shared", "-fPIC"]
if platform.machine() == "x86_64":
    FLAGS.append("-mprefer-vector-width=512")  # gcc's tuning for most processors stops at 256 bits

# Twelve independent chains hide the latency of a multiply-add and still fit sixteen registers.
PEAK = """
#if defined __AVX512F__
#define BYTES 64
#elif defined __AVX__
#define BYTES 32
#else
#define BYTES 16
#endif
#if defined __aarch64__
#define CHAINS 24
#else
#define CHAINS 12
#endif
typedef REAL vector __attribute__((vector_size(BYTES)));
volatile vector scale, sink;

long spin(long turns) {
    vector a = scale + (REAL)0.5, b = scale + (REAL)0.25, sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) sums[i] = scale + (REAL)i;
    for (long turn = 0; turn < turns; turn++)
        #pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * a + b;
    for (int i = 0; i < CHAINS; i++) sink = sums[i];
    return turns * CHAINS * (BYTES / sizeof(REAL));
}
"""


@cache
def build(source):
    if not shutil.which("gcc"):
        raise NotRun("gcc is not installed")
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "peer.so"))
        subprocess.run(["gcc", *FLAGS, "-o", library, "-xc", "-"], input=source, text=True, check=True)
        return ctypes.CDLL(library)


def peak_rate(dtype):
    """Multiply-adds a nanosecond on one core."""
    spin = build(PEAK.replace("REAL", {"float32": "float", "float64": "double"}[dtype])).spin
    spin.argtypes, spin.restype = [ctypes.c_long], ctypes.c_long
    turns = 1_000_000
    [seconds] = best_times([lambda: spin(turns)], 0.05)
    return spin(turns) / seconds / 1e9
