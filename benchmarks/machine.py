"""Holds every contender to one core, and describes the machine. Imports no numerical library."""

import contextlib
import importlib.metadata
import os
import platform
import re
from pathlib import Path

CAN_PIN = hasattr(os, "sched_setaffinity")
CORES = sorted(os.sched_getaffinity(0)) if CAN_PIN else list(range(os.cpu_count() or 1))
PACKAGES = "nndsl numpy llvmlite jax numba symengine onnxruntime torch neat-python duckdb pyarrow"


def prepare():
    """Call before numpy is imported: libraries choose kernels and size thread pools as they load."""
    # These force OpenBLAS onto an older kernel than the processor can run.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["JAX_ENABLE_X64"] = "1"
    # Left alone, XLA stops at 256-bit vectors.
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512"
    _pin(CORES[-1:])


@contextlib.contextmanager
def all_cores():
    _pin(CORES)
    try:
        yield
    finally:
        _pin(CORES[-1:])


def _pin(cores):
    if CAN_PIN:
        os.sched_setaffinity(0, cores)


def describe():
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    parts = [model[1] if model else platform.machine()]
    parts += [name for flag, name in [("avx512f", "AVX-512"), ("avx2", "AVX2")] if flag in text][:1]
    versions = [f"Python {platform.python_version()}"]
    for name in PACKAGES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    return f"{', '.join(parts)}, {len(CORES)} cores, {platform.system()}. {', '.join(versions)}."
