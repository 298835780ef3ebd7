"""The command as a process: what it imports, its memory, closed pipes and signals."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
from command_line import NNDSL, command

from nndsl.data import run_rows

pytestmark = pytest.mark.usefixtures("small_files")


def test_a_small_table_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nndsl", "table", "and.nn"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"llvmlite", "duckdb", "pyarrow", "rich"}


def test_a_large_table_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(run_rows, "BATCH_CELLS", 1 << 16)
    line = f"table - --backend numpy --format csv -o {os.devnull}"
    command(line, stdin="input x[13]: bit\nneuron y = sum(x) >= 7")  # Imports are not to be counted.
    tracemalloc.start()
    try:
        command(line, stdin="input x[19]: bit\nneuron y = sum(x) >= 7")
        assert tracemalloc.get_traced_memory()[1] < 2**19 * 20 / 2
    finally:
        tracemalloc.stop()


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen(
        [*NNDSL, "table", "wide.nn"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        assert job.stdout.readline().startswith(b"x[0]")
        job.stdout.close()
        assert (job.stderr.read(), job.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("line", "stream", "status"), [("compile w.nn -o w.py", "stderr", 0), ("check w.nn", "stdout", 141)]
)
def test_a_closed_pipe_is_not_taken_for_success(line, stream, status):
    Path("w.nn").write_text("input a, unused\nneuron y = a\nassert y > 0")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NNDSL, *line.split()], **{stream: writer})
    os.close(writer)
    assert (done.returncode, Path("w.py").exists()) == (status, not status)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file(number, small_files):
    with subprocess.Popen(
        [*NNDSL, "table", "wide.nn", "-o", "out.csv", "--backend", "interpreter"],
        stderr=subprocess.PIPE,
        # A job that was started in the background inherits deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        while job.poll() is None and not any(path.stat().st_size for path in Path().glob(".out*")):
            time.sleep(0.02)
        job.send_signal(number)
        assert (job.stderr.read(), job.wait()) == (b"", 128 + number)
    assert set(os.listdir()) == set(small_files)
