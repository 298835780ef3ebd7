"""Wildcards and closed pipes, which Windows leaves to the program."""

import errno
import io
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from command_line import command

from nndsl.cli import main
from nndsl.cli.windows import expanded
from nndsl.importers.registry import IMPORTS

pytestmark = pytest.mark.usefixtures("small_files")


def on_windows(monkeypatch, *arguments):
    """Runs the entry point while it and typer believe that they are on Windows, and gives the status."""
    windows = SimpleNamespace(**{**vars(os), "name": "nt"})
    monkeypatch.setattr("nndsl.cli.os", windows)
    monkeypatch.setattr("typer.core.os", windows)
    monkeypatch.setattr("nndsl.cli.drop", lambda _: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(sys, "argv", ["nndsl", *arguments])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code


@pytest.mark.parametrize(("formula", "column"), [("~a & b", "0100"), ("a*b", "0001"), ("~a*b", "0100")])
def test_windows_leaves_a_formula_as_typed(formula, column, monkeypatch):
    Path("a_to_b").touch()
    monkeypatch.setattr("os.path.expanduser", lambda path: re.sub("^~", "C:/Users/", path))
    assert on_windows(monkeypatch, "synth", formula, "-o", "f.nn") == 0
    assert "".join(row[-1] for row in command("table f.nn").stdout.splitlines()[1:]) == column


def test_windows_expands_the_names_of_files(monkeypatch, capsys):
    Path("v[1]").mkdir()
    for name in ("v[1]/a.nn", "v[1]/b.nn"):
        Path(name).write_text("neuron y=x")
    assert on_windows(monkeypatch, "fmt", "v[1]/*") == 0
    assert Path("v[1]/a.nn").read_text() == Path("v[1]/b.nn").read_text() == "neuron y = x\n"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, os.getcwd())
    assert on_windows(monkeypatch, "run", "~/thi*.nn") == 0
    assert capsys.readouterr().out.startswith("y = 0.333")


@pytest.mark.parametrize("ending", IMPORTS)
def test_windows_expands_the_name_of_any_file_that_can_be_imported(ending):
    Path(f"model{ending}").touch()
    assert list(expanded(["import", f"mod*{ending}"])) == ["import", f"model{ending}"]


@pytest.mark.parametrize(
    ("line", "status"),
    [("table wide.nn", 0), ("compile and.nn", 0), ("check and.nn", 141), ("--help", 1), ("--version", 1)],
)
def test_a_closed_pipe_ends_quietly_on_windows(line, status, monkeypatch, capsys):
    class Closed(io.BytesIO):
        def write(self, data):
            if data:
                raise OSError(errno.EINVAL, "Invalid argument")
            return 0

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed(), "utf-8"))
    assert (on_windows(monkeypatch, *line.split()), capsys.readouterr().err) == (status, "")


def test_another_invalid_argument_is_not_taken_for_a_closed_pipe(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("nndsl.api.load", refuse)
    assert on_windows(monkeypatch, "table", "and.nn") == 1
    assert "Invalid argument" in capsys.readouterr().err
