"""Tables of steps, against the textbooks' rules worked in fractions."""

import csv
import io
import json
import math
import random
import shlex
from fractions import Fraction as F
from pathlib import Path

import pytest
from command_line import command
from example_files import EXAMPLES

import nndsl
from nndsl.train import StepTable

BIPOLAR_OR = [(1, 1, 1), (1, -1, 1), (-1, 1, 1), (-1, -1, -1)]
WEIGHTS = ("w1", "w2", "b")


def train(options, text=None, status=0):
    """`@` stands for the folder of the examples."""
    options = options.replace("@", shlex.quote(f"{EXAMPLES}/"))
    return command(f"train - {options}" if text else f"train {options}", status, text)


def rows(line, text=None, status=0):
    return list(csv.DictReader(io.StringIO(train(f"{line} --trace --format csv", text, status).stdout)))


def neuron(first, data, factor=None):
    lines = ["input x1, x2", *(f"param {name} = {float(w)}" for name, w in zip(WEIGHTS, first))]
    lines += ["neuron y = bipolar_step(w1 x1 + w2 x2 + b)"]
    lines += [f"learn {w} += {factor} * {x}" for w, x in zip(WEIGHTS, ("x1", "x2", "1")) if factor]
    return "\n".join([*lines, "table {", "x1 x2 | y", *("{} {} | {}".format(*row) for row in data), "}"])


def by_hand(rule, weights, data, rate, epochs):
    for epoch in range(1, epochs + 1):
        totals = {}
        for row, (x1, x2, t) in enumerate(data, 1):
            s = weights[0] * x1 + weights[1] * x2 + weights[2]
            y = 1 if s >= 0 else -1
            error = {"perceptron": t - y, "delta": t - s, "hebb": t}[rule]
            changes = [rate * error * x for x in (x1, x2, 1)]
            weights = [w + change for w, change in zip(weights, changes)]
            added = {f"change({name})": change for name, change in zip(WEIGHTS, changes)}
            added |= {"perceptron": {"mistakes": int(t != y)}, "delta": {"squared error": error**2}}.get(
                rule, {}
            )
            totals = {name: totals.get(name, 0) + value for name, value in added.items()}
            line = {"epoch": epoch, "row": row, "x1": x1, "x2": x2, "target(y)": t, "sum(y)": s, "y": y}
            yield line | ({} if rule == "hebb" else {"error(y)": error}) | added | dict(zip(WEIGHTS, weights))
        yield {"epoch": epoch, "row": "total"} | totals


def half_up(value, places):
    size = F(math.floor(abs(value) * 10**places + F(1, 2)), 10**places)
    return size if value > 0 else -size


FACTORS = {"perceptron": "(target(y) - y)", "delta": "(target(y) - (w1 x1 + w2 x2 + b))", "hebb": "target(y)"}


@pytest.mark.parametrize("written", [False, True], ids=["built-in", "learn"])
@pytest.mark.parametrize("rule", FACTORS)
def test_every_cell_is_the_one_on_paper(rule, written):
    draw = random.Random(rule)
    for _ in range(6):
        first, rate = [F(draw.randint(-3, 3), 10) for _ in WEIGHTS], draw.choice([F(1, 10), F(1, 4)])
        data = [(x1, x2, draw.choice([-1, 1])) for x1, x2, _ in BIPOLAR_OR]
        text = neuron(first, data, f"{float(rate)} {FACTORS[rule]}" if written else None)
        options = "" if written else f"--rule {rule} --rate {float(rate)}"
        got = rows(f"{options} --epochs 2 --digits 3", text)
        expected = list(by_hand(rule, first, data, rate, 2))
        if rule == "perceptron" and not written and not expected[4]["mistakes"]:
            del expected[5:]
        assert [{k: v if v == "total" else F(v) for k, v in row.items() if v} for row in got] == [
            {k: v if v == "total" else half_up(v, 3) for k, v in row.items()} for row in expected
        ]


def test_adaline_shows_the_error_that_it_uses():
    text, options = neuron([0.1] * 3, BIPOLAR_OR), "--rule delta --rate 0.1 --epochs 1"
    got = rows(options, text)
    assert [row["error(y)"] for row in got] == ["0.7", "0.83", "0.913", "-1.0043", ""]
    assert got[-1]["squared error"] == "3.02108749"
    assert "y: sum 0.3, output 1, target 1, error 0.7\n" in train(f"{options} --trace", text).stderr
    assert "error 0.83\n" in train(f"{options} --trace --digits 2", text).stderr


@pytest.mark.parametrize("options", ["--rule delta", "--rule backprop", "--rule backprop --loss squared"])
@pytest.mark.parametrize("formula", ["step(w x + 0.5)", "w x > 0.2", "2 step(w x) - 1"])
def test_at_a_threshold_the_change_is_rate_times_error_times_input(options, formula):
    text = f"input x\nparam w = 0.3\nneuron y = {formula}\ntable {{\nx | y\n2 | 1\n}}"
    row = rows(f"{options} --rate 0.1 --epochs 1", text)[0]
    assert float(row["change(w)"]) == pytest.approx(0.1 * float(row["error(y)"]) * 2) != 0


def test_a_rule_s_decay_is_no_part_of_its_error():
    text = "param b = 2\nneuron y = b + x\nlearn b += 0.1 target(y) - 0.1 y - 0.5 b\ntable {\nx | y\n1 | 7\n}"
    assert rows("--epochs 1", text)[0]["error(y)"] == "4"


def test_mazur():
    row = rows("@training/mazur.nn --rate 0.5 --epochs 1 --digits 9")[0]
    published = {"h1": "0.593269992", "delta(o1)": "-0.138498562", "loss": "0.298371109", "w5": "0.35891648"}
    assert {name: row[name] for name in published} == published


def test_a_rule_with_no_target_and_a_batch():
    got = rows("@competition/kohonen.nn --epochs 1")
    assert [row["winner"] for row in got] == ["1", "0", "1", "0", ""]
    assert list(got[3].values())[-8:] == [
        "0.032",
        "0.096",
        "0.68",
        "0.984",
        "0.968",
        "0.304",
        "0.112",
        "0.048",
    ]
    got = rows("@competition/kohonen.nn --epochs 1 --batch 3")
    assert [bool(row["W[0, 0]"]) for row in got] == [False, False, True, True, False]


def test_a_question_sheet_keeps_only_what_is_given():
    line = "@training/dead_zone.nn --epochs 2 --trace --format json"
    full, blank = (json.loads(train(line + more).stdout) for more in ("", " --blank"))
    given = ("epoch", "row", "x1", "x2", "target(y)")
    assert blank == [{name: cell if name in given else None for name, cell in row.items()} for row in full]
    start = train("@training/perceptron_and.nn --epochs 1 --trace --blank").stdout.splitlines()[1]
    assert start.replace("|", "").split() == ["start", "0.3", "-0.1"]


def test_the_file_is_written_only_where_it_is_asked_for(tmp_path):
    line = "@training/momentum.nn --epochs 2 --trace --format markdown"
    assert train(line).stdout == train(f"{line} -o {tmp_path}/out.nn").stdout
    assert "param w = 1.9708" in (tmp_path / "out.nn").read_text()


@pytest.mark.parametrize(
    "options", ["--format csv", "--blank", "--digits 0", "--trace --blank -o -", "--trace -o steps.csv"]
)
def test_wrong_usage(options):
    assert not train(f"@training/momentum.nn {options}", status=2).stdout


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("@training/momentum.nn --epochs 2", 0),
        ("@training/perceptron_or.nn --rate 0.5 --epochs 1", 0),
        ("@training/mazur.nn --optimizer sgd --epochs 1", 0),
        ("@training/mazur.nn --optimizer sgd", 1),
        ("@training/mazur.nn --epochs 1", 1),
    ],
)
def test_an_exercise_that_stops_short_is_no_failure(line, status):
    assert ("not met yet" in train(line, status=status).stderr) == (status == 0)


def test_the_steps_before_an_error_are_printed():
    assert len(rows("", neuron([0] * 3, [(a, b, -a * b) for a, b, _ in BIPOLAR_OR]), status=1)) >= 5


def test_an_epoch_that_is_cut_short_has_no_total():
    result = train("--epochs 400 --trace --format csv --rule hebb", neuron([0] * 3, BIPOLAR_OR[:3]))
    assert result.stdout.splitlines()[-1].startswith("334,1,") and "ends after 1,000" in result.stderr


def test_the_table_s_own_names_give_way():
    text = "input row, loss\nneuron y = ? row + ? loss\ntable {\nrow loss | y\n5 7 | 1\n}"
    first = rows("--epochs 1", text)[0]
    assert [first[name] for name in ("(row)", "row", "loss", "(loss)")] == ["1", "5", "7", "0.5"]


@pytest.mark.parametrize("file", ["line.nn", ""])
def test_a_data_file_s_steps_are_shown_once(file, in_tmp_path):
    Path("line.nn").write_text("neuron y = ? x + ?")
    Path("line.csv").write_text("x,y\n" + "".join(f"{at / 50},{at / 25 + 0.01}\n" for at in range(50)))
    got = rows(f"{file} --data line.csv --epochs 1")
    assert [row["row"] for row in got] == [*map(str, range(1, 51)), "total"]


def test_too_wide_a_table_is_refused():
    with pytest.raises(nndsl.Error, match="too many columns"):
        net = nndsl.parse("input x[700]\nparam w[700] = 0\nneuron y = step(w @ x)")
        net.train([[1] * 700], [0], steps=StepTable())
