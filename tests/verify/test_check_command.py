"""`nndsl check` and `nndsl table --explain`, as they are typed."""

import json
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from command_line import command
from example_files import EXAMPLES

pytestmark = pytest.mark.usefixtures("in_tmp_path")

TRUE = "input a, b: bit\nneuron y = step(-1.5 + a + b)\nassert y == a & b\n"
FALSE = TRUE.replace("1.5", "0.5")
UNDECIDED = "input x\nneuron y = x * x\nassert y != 2\n"


def nndsl(line, **files):
    for name, text in files.items():
        Path(f"{name}.nn").write_text(text, "utf-8")
    return command(line, status=None)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("true.nn", 0),
        ("false.nn", 1),
        ("open.nn", 3),
        ("true.nn open.nn", 3),
        ("open.nn false.nn", 1),
        ("true.nn missing.nn", 1),
        ("true.nn --equals false.nn", 1),
        ("true.nn --equals true.nn", 0),
        ("true.nn --timeout 0", 2),
        ("true.nn --timeout nan", 2),
        ("- --equals -", 2),
        ("true.nn -o false.nn", 1),
    ],
)
def test_exit_status(line, status):
    assert nndsl(f"check {line}", true=TRUE, false=FALSE, open=UNDECIDED).exit_code == status


def test_a_folder_goes_on_past_errors_and_what_cannot_be_checked():
    Path("later").mkdir()
    Path("later/.nocheck").touch()
    Path("later/start.nn").write_text(FALSE)
    files = {"hole": "neuron y = step(? + ? x)", "rows": "table {\na | y\n0 | 1\n}", "true": TRUE}
    done = nndsl("check .", **files)
    assert (done.exit_code, done.stderr.count("skipped")) == (0, 3)
    assert [nndsl(f"check {name}").exit_code for name in ("hole.nn", "rows.nn", "later")] == [1, 1, 1]
    done = nndsl("check .", broken="neuron y = step(")
    assert done.exit_code == 1 and done.stdout.endswith("1 proved, 1 file with errors\n")


def test_json():
    done = nndsl("check a.nn b.nn --format json", a=FALSE + "input unused", b="neuron y = )")
    found = json.loads(done.stdout)
    first, second = found["files"]
    (verdict,) = first["verdicts"]
    assert (found["ok"], verdict["status"], verdict["line"]) == (False, "false", 3)
    assert verdict["counterexample"]["sides"] == [["y", "1"], ["a & b", "0"]]
    assert (first["warnings"][0]["line"], second["errors"][0]["line"]) == (4, 1)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (FALSE, "y = 1"),
        ("input x[2]\nneuron y = 3 x[0] == -1\nassert y == 0", "y = 1"),
        ('input k: {"a b", "c"}\nneuron y = 7 k[0]\nassert y == 0', "y = 7"),
        ("input s: bit\nneuron y = stochastic(s - 4)\nassert y == 0", "y = 1"),
        ("input a: bit\nneuron y = 77 (delay(a) > a)\nassert y == 0", "77"),
        ("input a: bit\nneuron h = 77 a\nneuron y = h > 0\nassert h == 0", "77"),
    ],
)
def test_the_line_that_is_shown_repeats_the_failure(text, shown):
    line = nndsl("check 'my net.nn'", **{"my net": text}).stdout.partition("repeat: nndsl ")[2]
    assert shown in nndsl(line).stdout


LABELS = [
    *(
        "a",
        "b",
        "a,b",
        "a,b,a",
        " a",
        "a ",
        "",
        ",",
        '"',
        '"a"',
        '"a","b"',
        "[a]",
        "[",
        "-a",
        "--help",
        "a=b",
    ),
    *("it's", "\\", 'a\\",', "$HOME", "`a`", "*", "~", "a\tb", "a\xa0b", "\x1b[0m", "%s", "é", "1", "!"),
]


@pytest.mark.skipif(not shutil.which("sh"), reason="there is no POSIX shell")
@pytest.mark.parametrize("seed", range(60))
def test_a_shell_reads_the_line_with_any_labels(seed):
    """Only one sequence of labels breaks the claim, so the run shows 77 only if the line gives just that."""
    rng = random.Random(seed)
    chosen = [seed % len(LABELS), *rng.choices(range(len(LABELS)), k=seed % 4)]
    quoted = ", ".join('"' + label.replace("\\", "\\\\").replace('"', '\\"') + '"' for label in LABELS)
    met = "1"
    for tick, at in enumerate(chosen):
        met = f"delay({met}) & k[{at}]" if tick else f"k[{at}]"
    text = f"input k: {{{quoted}}}\nneuron y = 77 ({met})\nassert y == 0"
    line = nndsl("check -- -a=b\\ c.nn", **{"-a=b c": text}).stdout.partition("repeat: nndsl ")[2]
    words = subprocess.run(["sh", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    assert "77" in nndsl(shlex.join(words.decode().split("\0")[:-1])).stdout


def test_explain():
    done = nndsl(f"table {shlex.quote(str(EXAMPLES / 'xnor.nn'))} --explain")
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        "x1 input",
        "x2 input",
        "a1: NOR(x1, x2) hidden, margin 0.5",
        "a2: AND(x1, x2) hidden, margin 0.5",
        "a3: OR(a1, a2) output, margin 0.5",
    ]
    done = nndsl("table a.nn --explain --format csv", a="input a, b: bit\nneuron y = 0.1 a + 0.7 b >= 0.8")
    assert done.stdout.splitlines()[-1] == 'y,"AND(a, b)",output,0'
