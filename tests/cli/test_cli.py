"""The commands, as a user meets them."""

import csv
import errno
import io
import json
import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from nndsl.cli import main, make_app
from nndsl.cli.windows import expanded
from nndsl.data import run_rows
from nndsl.importers.registry import IMPORTS

EXAMPLES = Path(__file__).parents[2] / "examples"
BACKENDS = ["auto", "interpreter", "numpy", "native"]
NNDSL = [sys.executable, "-m", "nndsl"]
FILES = {
    "and.nn": "input a, b: bit\nneuron net = a + b\nneuron y = step(net - 2)",
    "pets.nn": 'input kind: {"cat", "dog"}\ninput x[2]\nlayer say = x + kind\noutput say: {"mew", "woof"}',
    "coin.nn": "input a: bit\nneuron y = stochastic(a)\nneuron z = 2 noise()",
    "count.nn": "neuron c = delay(c + 1)\nneuron d = 2 delay(c) + 1",
    "log.nn": "neuron y = log(x - 1)",
    "third.nn": "neuron y = 1/3",
    "wide.nn": "input x[30]: bit\nneuron y = sum(x) >= 15",
    "x.csv": "x\n2\n0\n",
    "ab.csv": "B,a\n1,1\n2,0\n",
    "pets.csv": "kind,x0,x1\ncat,0,0.5\ndog,0,0.5\ncat,0,2\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def nndsl(command, stdin=None, status=0):
    result = CliRunner().invoke(
        make_app(), shlex.split(command), stdin, catch_exceptions=False, prog_name="nndsl"
    )
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("command", "expected"),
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
def test_results(command, expected, backend):
    assert nndsl(f"{command} --format csv --backend {backend}").split() == expected.split()


@pytest.mark.parametrize("format", ["table", "csv", "json", "markdown", "latex"])
def test_every_format_is_the_same_on_every_back_end(format):
    for command in ("table pets.nn --all", "table and.nn --sums", "simulate count.nn --ticks 2 --trace"):
        assert len({nndsl(f"{command} --format {format} --backend {backend}") for backend in BACKENDS}) == 1


def test_ties():
    last = nndsl("table and.nn --sums").splitlines()[-1]
    assert last.split() == ["1", "1", "|", "2", "|", "0", "(tie)", "1"]
    assert [row["tie(y)"] for row in json.loads(nndsl("table and.nn --sums --format json"))] == [0, 0, 0, 1]


def test_standard_input():
    assert nndsl("run - x=1/3", "neuron y = 3x == 1") == "y = 1\n"
    assert nndsl("run and.nn --data - --format csv", "b,a\n1,1\n1,0\n") == "y\n1\n0\n"


def test_expand_opens_built_in_gates():
    plain, opened = (nndsl(f"table - {flag}", "neuron y = XOR(a, b)") for flag in ("--all", "--expand"))
    assert "y." in opened and "y." not in plain


def test_trace_says_where_a_number_came_from():
    assert nndsl("simulate count.nn --ticks 3 --trace").splitlines()[-3:] == [
        "tick 2",
        "c = delay(c + 1) = 2",
        "d = 2×delay(c) + 1 = 2×1 + 1 = 3",
    ]
    assert "z = 2×noise() = 2×" in nndsl("run coin.nn a=1 --trace")


def test_a_seed_gives_the_same_draws_on_every_back_end_and_in_any_batches(monkeypatch):
    def draws(options):
        text = nndsl(f"simulate coin.nn a=0 --ticks 200 --format csv {options}")
        return [row["y"] for row in csv.DictReader(io.StringIO(text))]

    expected = draws("--seed 7")
    monkeypatch.setattr(run_rows, "BATCH_CELLS", 1)
    assert all(draws(f"--seed 7 --backend {backend}") == expected for backend in BACKENDS)
    assert draws("") != draws("")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run and.nn --data ab.csv", "`b` cannot be 2, at ab.csv, line 3, column 1"),
        ("run log.nn --data x.csv", "`y` is undefined, at x.csv, line 3"),
        ("table log.nn", "`y` is undefined, at x=0"),
        ("simulate log.nn x=2,0", "`y` is undefined, at tick 1"),
    ],
)
def test_a_bad_row_is_named(command, message, backend):
    assert message in nndsl(f"{command} --backend {backend}", status=1)


@pytest.mark.parametrize(
    ("command", "status", "message"),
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
def test_refusals(command, status, message):
    assert message in nndsl(command, status=status)


@pytest.mark.parametrize(
    "command", ["table and.nn -o x.csv", "minimize and.nn -o and.nn", "synth a&b -o log.nn"]
)
def test_a_file_is_replaced_only_on_request(command):
    name = command.split()[-1]
    assert "--force" in nndsl(command, status=1)
    assert Path(name).read_text() == FILES[name]
    nndsl(f"{command} --force")
    assert Path(name).read_text() != FILES[name]


WRITING_COMMANDS = "table run simulate check train compile draw plot synth minimize import export"


@pytest.mark.parametrize("command", WRITING_COMMANDS.split())
def test_a_bad_destination_is_refused_before_the_input_is_read(command):
    own = {".csv": "table run simulate check", ".json": "table run simulate check", ".py": "compile"}
    own |= {".nn": "train synth minimize import", ".svg": "draw plot", ".blif": "export", ".xyz": ""}
    for ending, writers in own.items():
        said = nndsl(f"{command} absent.pla -o out{ending.upper()}", status=1)
        if command not in writers.split():
            assert f"as `{ending}`" in said and "absent" not in said
            continue
        assert "absent.pla" in said
        Path("out.JSON").unlink(missing_ok=True)  # `check` reports the error there.
        Path(f"mine{ending}").write_text("mine")
        assert "already exists" in nndsl(f"{command} absent.pla -o mine{ending}", status=1)
        Path(f"mine{ending}").chmod(0o444)
        assert "read-only" in nndsl(f"{command} absent.pla -o mine{ending} --force", status=1)
    assert not [*Path().glob("out*"), *Path().glob(".*")]


@pytest.mark.parametrize(
    ("command", "good", "bad"),
    [
        ("table and.nn", "t t.txt t.md", "t.tsv t.dat"),
        ("table and.nn --format csv", "t t.csv t.txt", "t.json t.xlsx t.nn"),
        ("check and.nn", "r.txt r.md r.json r.tex", "r.png"),
        ("check and.nn --format json", "r.json", "r.csv r.md r.py"),
        ("draw and.nn --format dot", "d d.dot d.gv", "d.svg d.txt"),
        ("plot and.nn --format svg", "p.svg", "p.png p.jpg"),
    ],
)
def test_an_ending_agrees_with_the_format(command, good, bad):
    for name in good.split():
        nndsl(f"{command} -o {name}")
        assert Path(name).exists()
    for name in bad.split():
        assert "cannot be written as" in nndsl(f"{command} -o {name}", status=1)
        assert not Path(name).exists()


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
    assert "".join(row[-1] for row in nndsl("table f.nn").splitlines()[1:]) == column


def test_windows_still_expands_the_names_of_files(monkeypatch, capsys):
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
    ("command", "status"),
    [("table wide.nn", 0), ("compile and.nn", 0), ("check and.nn", 141), ("--help", 1), ("--version", 1)],
)
def test_a_closed_pipe_ends_quietly_on_windows(command, status, monkeypatch, capsys):
    class Closed(io.BytesIO):
        def write(self, data):
            if data:
                raise OSError(errno.EINVAL, "Invalid argument")
            return 0

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed(), "utf-8"))
    assert (on_windows(monkeypatch, *command.split()), capsys.readouterr().err) == (status, "")


def test_another_invalid_argument_is_not_taken_for_a_closed_pipe(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("nndsl.api.load", refuse)
    assert on_windows(monkeypatch, "table", "and.nn") == 1
    assert "Invalid argument" in capsys.readouterr().err


def test_a_generated_module_is_replaced_freely():
    nndsl("compile log.nn -o net.py")
    nndsl("compile and.nn -o net.py")
    assert runpy.run_path("net.py")["evaluate"](a=1, b=1) == {"y": 1}


@pytest.mark.parametrize("edit", ["print(1)\n{}", "{}print(1)\n"])
def test_an_edited_module_is_kept(edit):
    nndsl("compile log.nn -o net.py")
    Path("net.py").write_bytes(Path("net.py").read_bytes().replace(b"\n", b"\r\n"))
    nndsl("compile log.nn -o net.py")
    Path("net.py").write_text(edited := edit.format(Path("net.py").read_text()))
    assert "--force" in nndsl("compile and.nn -o net.py", status=1)
    assert Path("net.py").read_text() == edited


@pytest.mark.parametrize("style", ["table", "csv"])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_sums_in_floats_are_those_on_paper(backend, style):
    text = """input a, b\ninput c: real in [-2, 3]\ninput d: bipolar\ninput k: {"p", "q"}
        neuron net = 0.1a + 0.7b - 0.8\nneuron y = step(net)\nneuron z = c/3 + 0.1 d + 0.1 k[0] >= 1.2"""
    on_paper = nndsl(f"table - --sums --format {style} --backend interpreter", text)
    assert "1.2 (tie)" in on_paper if style == "table" else "tie(z)" in on_paper
    assert nndsl(f"table - --sums --format {style} --backend {backend}", text) == on_paper


def test_formatting_a_folder_leaves_hidden_files_alone():
    for name in ("own/A.NN", "own/.venv/b.nn", "own/.c.nn"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("neuron y=x")
    nndsl("fmt own")
    assert Path("own/.venv/b.nn").read_text() == Path("own/.c.nn").read_text() == "neuron y=x"
    assert Path("own/A.NN").read_text() == "neuron y = x\n"


def test_a_failed_run_writes_nothing():
    nndsl("run log.nn --data x.csv -o ab.csv --force", status=1)
    assert {path.name: path.read_text() for path in Path().iterdir()} == FILES


@pytest.mark.parametrize("command", ["table -", "simulate - a=1"])
def test_an_input_that_is_an_output_gets_a_column_of_its_own(command):
    text = "input a: bit\nneuron y = 1 - a\noutput a, y"
    assert json.loads(nndsl(f"{command} --format json", text))[-1] == {"a": 1, "output(a)": 1, "y": 0}
    assert nndsl(f"{command} --format csv", text).startswith("a,output(a),y\n")


def test_the_list_of_commands_is_whole():
    lines = nndsl("--help").partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in lines[:2]] == ["table", "run"]
    assert all(line.endswith(".") and not line.endswith("...") for line in lines)


def test_the_manual_says_which_commands_take_each_shared_option():
    takers = {}
    for name, command in get_command(make_app()).commands.items():
        for flag in (flag for param in command.params for flag in param.opts if flag.startswith("--")):
            takers.setdefault(flag, set()).add(name)
    page = (EXAMPLES.parent / "docs/commands.md").read_text()
    rows = re.findall(r"(?m)^\| `(?:-o, )?(--[a-z-]+)[^|]*\| ([a-z, ]+) \|", page)
    on_the_page = {"run", "table", "simulate", "compile"}
    assert {flag: set(names.split(", ")) for flag, names in rows} == {
        flag: names for flag, names in takers.items() if len(names) > 1 and names & on_the_page
    }


@pytest.mark.parametrize("command", ["run", "table", "simulate", "compile"])
def test_help_is_tidy_and_its_examples_run(command):
    shutil.copytree(EXAMPLES, "examples")
    text = nndsl(f"{command} --help")
    assert not set("{}<>") & set(text) and "[[" not in text and "18446" not in text
    examples = [
        line.strip().removeprefix("nndsl ") for line in text.splitlines() if line.startswith("    nndsl ")
    ]
    assert examples
    for example in examples:
        nndsl(example)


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
    command = f"table - --backend numpy --format csv -o {os.devnull}"
    nndsl(command, "input x[13]: bit\nneuron y = sum(x) >= 7")  # Imports are not to be counted.
    tracemalloc.start()
    try:
        nndsl(command, "input x[19]: bit\nneuron y = sum(x) >= 7")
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


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file(number):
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
    assert set(os.listdir()) == set(FILES)


def test_explain_says_how_to_get_bits():
    result = CliRunner().invoke(make_app("table"), ["table", "-", "--explain"], "neuron y = step(a - b)")
    assert "`input a, b: bit`" in result.stderr


@pytest.mark.parametrize(
    ("command", "stream", "status"), [("compile w.nn -o w.py", "stderr", 0), ("check w.nn", "stdout", 141)]
)
def test_a_closed_pipe_is_not_taken_for_success(command, stream, status):
    Path("w.nn").write_text("input a, unused\nneuron y = a\nassert y > 0")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NNDSL, *command.split()], **{stream: writer})
    os.close(writer)
    assert (done.returncode, Path("w.py").exists()) == (status, not status)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_check_does_not_pass_over_a_broken_link():
    Path("own").mkdir()
    Path("own/good.nn").write_text("neuron y = a & b")
    Path("own/gone.nn").symlink_to("nowhere")
    assert "gone.nn" in nndsl("check own", status=1)
