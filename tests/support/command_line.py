"""Runs the `nndsl` command, in this process or in one of its own."""

import shlex
import sys

from typer.testing import CliRunner

from nndsl.cli import make_app

NNDSL = [sys.executable, "-m", "nndsl"]
"""The first words for `subprocess`, where a test needs real pipes, signals or imports."""


def command(line, status=0, stdin=None):
    """`line` is what follows `nndsl`, as a shell would take it or as a list of words and paths.

    The command must end with `status`, unless that is None. A crash is raised, not taken for status 1.
    """
    words = shlex.split(line) if isinstance(line, str) else list(map(str, line))
    result = CliRunner().invoke(make_app(*words[:1]), words, stdin, catch_exceptions=False, prog_name="nndsl")
    assert status in (None, result.exit_code), f"status {result.exit_code}: {result.output}"
    return result
