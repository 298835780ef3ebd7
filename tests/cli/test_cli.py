"""The commands, as a user meets them."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from command_line import command
from example_files import EXAMPLES
from typer.main import get_command

from nndsl.cli import make_app
from nndsl.data import run_rows

pytestmark = pytest.mark.usefixtures("small_files")

BACKENDS = ["auto", "interpreter", "numpy", "native"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run and.nn a=1,0 b=1", "y 1 0"),
        ("table and.nn --all", "a,b,net,y 0,0,0,0 0,1,1,0 1,0,1,0 1,1,2,1"),
        ("run pets.nn kind=dog x=2,0.5", "say mew"),
        ("run pets.nn --data pets.csv", "say mew woof woof"),
        ("table third.nn", "y 0.3333333333333333"),
        ("simulate count.nn --ticks 3", "c,d 0,1 1,1 2,3"),
        ("simulate and.nn a=0,1 b=1", "a,b,y 0,1,0 1,1,1"),
    ],
)
def test_results(line, expected, backend):
    assert command(f"{line} --format csv --backend {backend}").stdout.split() == expected.split()


@pytest.mark.parametrize("format", ["table", "csv", "json", "markdown", "latex"])
def test_every_format_is_the_same_on_every_back_end(format):
    for line in ("table pets.nn --all", "table and.nn --sums", "simulate count.nn --ticks 2 --trace"):
        assert (
            len({command(f"{line} --format {format} --backend {backend}").stdout for backend in BACKENDS})
            == 1
        )


def test_ties():
    last = command("table and.nn --sums").stdout.splitlines()[-1]
    assert last.split() == ["1", "1", "|", "2", "|", "0", "(tie)", "1"]
    assert [row["tie(y)"] for row in json.loads(command("table and.nn --sums --format json").stdout)] == [
        0,
        0,
        0,
        1,
    ]


def test_standard_input():
    assert command("run - x=1/3", stdin="neuron y = 3x == 1").stdout == "y = 1\n"
    assert command("run and.nn --data - --format csv", stdin="b,a\n1,1\n1,0\n").stdout == "y\n1\n0\n"


def test_expand_opens_built_in_gates():
    plain, opened = (
        command(f"table - {flag}", stdin="neuron y = XOR(a, b)").stdout for flag in ("--all", "--expand")
    )
    assert "y." in opened and "y." not in plain


def test_trace_says_where_a_number_came_from():
    assert command("simulate count.nn --ticks 3 --trace").stdout.splitlines()[-3:] == [
        "tick 2",
        "c = delay(c + 1) = 2",
        "d = 2×delay(c) + 1 = 2×1 + 1 = 3",
    ]
    assert "z = 2×noise() = 2×" in command("run coin.nn a=1 --trace").stdout


def test_a_seed_gives_the_same_draws_on_every_back_end_and_in_any_batches(monkeypatch):
    def draws(options):
        text = command(f"simulate coin.nn a=0 --ticks 200 --format csv {options}").stdout
        return [row["y"] for row in csv.DictReader(io.StringIO(text))]

    expected = draws("--seed 7")
    monkeypatch.setattr(run_rows, "BATCH_CELLS", 1)
    assert all(draws(f"--seed 7 --backend {backend}") == expected for backend in BACKENDS)
    assert draws("") != draws("")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run and.nn --data ab.csv", "`b` cannot be 2, at ab.csv, line 3, column 1"),
        ("run log.nn --data x.csv", "`y` is undefined, at x.csv, line 3"),
        ("table log.nn", "`y` is undefined, at x=0"),
        ("simulate log.nn x=2,0", "`y` is undefined, at tick 1"),
    ],
)
def test_a_bad_row_is_named(line, message, backend):
    assert message in command(f"{line} --backend {backend}", 1).stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run and.nn a=2 b=0", 1, "`a` cannot be 2"),
        ("run and.nn a= b=0", 1, "`a` is empty"),
        ("run and.nn a=1", 1, "no value is given for `b`"),
        ("run and.nn a=1 a=1", 1, "given twice"),
        ("run and.nn ab.csv", 1, "--data ab.csv"),
        ("run third.nn a=1", 1, "has none"),
        ("run log.nn x=nan", 1, "`x` cannot be"),
        ("run pets.nn kind=cta x=1,2", 1, "did you mean `cat`"),
        ("run pets.nn kind=cat x=1,2,3", 1, "takes 2 values"),
        ("run count.nn", 1, "nndsl simulate"),
        ("run absent.nn", 1, "cannot read"),
        ("table and.nn -o absent/t.csv", 1, "cannot write"),
        ("table and.nn -o ''", 1, "cannot write"),
        ("table and.nn -o t.parquet", 1, "cannot be written as `.parquet`"),
        ("simulate count.nn", 2, "--ticks"),
        ("run and.nn a=1 --data ab.csv", 2, "not both"),
        ("run - --data -", 2, "standard input"),
        ("table and.nn --format xml", 2, "--format"),
        ("table and.nn --seed -1", 2, "--seed"),
        ("draw and.nn --format gif", 2, "--format"),
        ("table and.nn -o t.svg", 1, "`nndsl draw` writes `.svg`"),
        ("compile and.nn -o t.onnx", 1, "`nndsl export` writes `.onnx`"),
        ("train --data ab.csv -o t.py", 1, "`nndsl compile` writes `.py`"),
        ("minimize and.nn -o t.blif", 1, "end the name with `.nn`"),
        ("import and.bench -o t.pla", 1, "end the name with `.nn`"),
        ("check and.nn -o t.svg", 1, "`.json`"),
        ("table ab.csv", 1, "is a data file"),
        ("run winner.pkl", 1, "nndsl.from_neat"),
    ],
)
def test_refusals(line, status, message):
    assert message in command(line, status).stderr


@pytest.mark.parametrize("style", ["table", "csv"])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_sums_in_floats_are_those_on_paper(backend, style):
    text = """input a, b\ninput c: real in [-2, 3]\ninput d: bipolar\ninput k: {"p", "q"}
        neuron net = 0.1a + 0.7b - 0.8\nneuron y = step(net)\nneuron z = c/3 + 0.1 d + 0.1 k[0] >= 1.2"""
    on_paper = command(f"table - --sums --format {style} --backend interpreter", stdin=text).stdout
    assert "1.2 (tie)" in on_paper if style == "table" else "tie(z)" in on_paper
    assert command(f"table - --sums --format {style} --backend {backend}", stdin=text).stdout == on_paper


def test_formatting_a_folder_leaves_hidden_files_alone():
    for name in ("own/A.NN", "own/.venv/b.nn", "own/.c.nn"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("neuron y=x")
    command("fmt own")
    assert Path("own/.venv/b.nn").read_text() == Path("own/.c.nn").read_text() == "neuron y=x"
    assert Path("own/A.NN").read_text() == "neuron y = x\n"


@pytest.mark.parametrize("line", ["table -", "simulate - a=1"])
def test_an_input_that_is_an_output_gets_a_column_of_its_own(line):
    text = "input a: bit\nneuron y = 1 - a\noutput a, y"
    assert json.loads(command(f"{line} --format json", stdin=text).stdout)[-1] == {
        "a": 1,
        "output(a)": 1,
        "y": 0,
    }
    assert command(f"{line} --format csv", stdin=text).stdout.startswith("a,output(a),y\n")


def test_the_list_of_commands_is_whole():
    lines = command("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in lines[:2]] == ["table", "run"]
    assert all(line.endswith(".") and not line.endswith("...") for line in lines)


@pytest.mark.parametrize("name", get_command(make_app()).commands)
def test_every_command_has_help(name):
    assert command(f"{name} --help").stdout.startswith(f"Usage: nndsl {name}")


def test_the_manual_says_which_commands_take_each_shared_option():
    takers = {}
    for name, own in get_command(make_app()).commands.items():
        for flag in (flag for param in own.params for flag in param.opts if flag.startswith("--")):
            takers.setdefault(flag, set()).add(name)
    page = (EXAMPLES.parent / "docs/commands.md").read_text()
    rows = re.findall(r"(?m)^\| `(?:-o, )?(--[a-z-]+)[^|]*\| ([a-z, ]+) \|", page)
    on_the_page = {"run", "table", "simulate", "compile"}
    assert {flag: set(names.split(", ")) for flag, names in rows} == {
        flag: names for flag, names in takers.items() if len(names) > 1 and names & on_the_page
    }


@pytest.mark.parametrize("name", ["run", "table", "simulate", "compile"])
def test_help_is_tidy_and_its_examples_run(name):
    shutil.copytree(EXAMPLES, "examples")
    text = command(f"{name} --help").stdout
    assert not set("{}<>") & set(text) and "[[" not in text and "18446" not in text
    examples = [
        line.strip().removeprefix("nndsl ") for line in text.splitlines() if line.startswith("    nndsl ")
    ]
    assert examples
    for example in examples:
        command(example)


def test_explain_says_how_to_get_bits():
    assert "`input a, b: bit`" in command("table - --explain", stdin="neuron y = step(a - b)").stderr


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_check_does_not_pass_over_a_broken_link():
    Path("own").mkdir()
    Path("own/good.nn").write_text("neuron y = a & b")
    Path("own/gone.nn").symlink_to("nowhere")
    assert "gone.nn" in command("check own", 1).stderr
