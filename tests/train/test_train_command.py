"""`nndsl train`, on files as people have them."""

import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import NNDSL, command
from corpus import CORPUS, needs_corpus
from example_files import EXAMPLES

import nndsl

TEXTBOOK = EXAMPLES / "training"
TABLES = CORPUS / "tables"
PETS = "id,name,Mass (kg),coat,legs,kind\n" + "".join(
    f"{100 + 7 * at},pet {at},{mass + at / 10},{coat},4,{kind}\n"
    for at, (mass, coat, kind) in enumerate(
        [(4, "fur", "cat"), (600, "fur", "cow"), (3, "scales", 'a "b" #')] * 8
    )
)


@pytest.fixture(autouse=True)
def files(in_tmp_path):
    shutil.copytree(TEXTBOOK, ".", dirs_exist_ok=True)
    Path("pets.csv").write_text(PETS)


def train(options, status=0, stdin=None):
    return command(f"train {options}", status, stdin)


def test_the_result_goes_where_it_is_asked_to():
    before = Path("xor.nn").read_bytes().replace(b"\n", b"\r\n")
    Path("xor.nn").write_bytes(before)
    text = train("xor.nn").stdout_bytes
    changed = [new for old, new in zip(before.split(b"\r\n"), text.split(b"\r\n"), strict=True) if old != new]
    assert len(changed) == 3 and b"?" not in text and b"+ -" not in text
    assert train("-", stdin=before).stdout_bytes == text
    assert not train("xor.nn -o out.nn --plot curve.svg").stdout
    assert "<svg" in Path("curve.svg").read_text()
    for refused in ("-o out.nn", "-o xor.nn", "--plot curve.svg", "--plot curve.txt -o new.nn"):
        train(f"xor.nn --seed 1 {refused}", 1)
    assert Path("xor.nn").read_bytes() == before and not Path("new.nn").exists()
    train("xor.nn --in-place")
    assert Path("xor.nn").read_bytes() == Path("out.nn").read_bytes() == text


def test_a_missed_table_is_written_and_exits_1():
    result = train("mazur.nn --optimizer sgd --rate 0.5", 1)
    assert "param w1 = 0.15\n" not in result.stdout and "param w1 = " in result.stdout
    assert "misses its table" in result.stderr


def test_weights_of_zero_bring_no_warning():
    assert "warning" not in train("perceptron_or.nn").stderr


@pytest.mark.parametrize(
    "options",
    [
        "",
        "pets.csv",
        "xor.nn --hidden 3",
        "xor.nn --in-place -o a.nn",
        "--data pets.csv --in-place",
        "--data pets.csv --hidden 3,x",
        "xor.nn --rate nan",
        "- --data -",
    ],
)
def test_wrong_usage(options):
    assert not train(options, 2).stdout


def test_a_network_is_written_for_a_data_file():
    Path("pets.csv").write_text(PETS + "1,a,NA,fur,4,cat\n2,b,3,fur,4,\n3,c,3,fur,4,?\n")
    result = train("--data pets.csv --hidden 4,3")
    for words in (
        "classification into 3 classes of `kind`",
        "`id` (an id), `name` (a name, or free text), `legs` (always the same)",
        "skipped 2 rows",
        "line 27, line 28",
        "accuracy 100.00% (25 of 25 training rows)",
    ):
        assert words in result.stderr
    net = nndsl.parse(result.stdout)
    assert net.evaluate(Mass_kg=5, coat="scales") == {"kind": 'a "b" #'}
    assert "const centre = [196]" in net.source and "param W2[3, 4]" in net.source and not net.warnings
    Path("pets.nn").write_text(net.source)
    assert "100.00%" in train("pets.nn --data pets.csv --epochs 1").stderr


def test_a_file_reads_the_same_however_it_was_saved():
    clean = train("--data - --epochs 5", stdin=PETS).stdout.partition("\n")[2]
    Path("a.csv").write_text("\ufeff" + PETS.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n"))
    Path("b.csv").write_text(PETS.replace("cow", " COW ", 1))
    pd.read_csv("pets.csv").to_csv("c.csv")
    pd.read_csv("pets.csv").to_parquet("d.parquet")
    for name in ("a.csv", "b.csv", "c.csv", "d.parquet"):
        assert train(f"--data {name} --epochs 5").stdout.partition("\n")[2] == clean


def test_the_task_and_the_columns_can_be_chosen():
    Path("line.csv").write_text("x,z,y\n" + "".join(f"{x},{x % 5},{x // 20}\n" for x in range(5, 65)))
    assert "classification into 4" in train("--data line.csv --epochs 1").stderr
    result = train("--data line.csv --task regression --ignore z --hidden 0 --test line.csv")
    slope, start = np.polyfit(np.arange(5, 65), np.arange(5, 65) // 20, 1)
    assert nndsl.parse(result.stdout).evaluate(x=50)["y"] == pytest.approx(start + 50 * slope, abs=0.02)
    assert "`z` (ignored)" in result.stderr and "on 60 test rows" in result.stderr


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PETS, "--target knd", "if `kind` is meant"),
        (PETS, "--target name", "too many different values"),
        (PETS, "--target legs", "always the same"),
        (PETS, "--task regression", "holds text"),
        (PETS, "--ignore coat,3", "no column to learn `kind` from"),
        (PETS.replace("600.1", "6oo"), "", "line 3, column 3 (`Mass (kg)`): `6oo` is not a number"),
        (PETS, "--hidden 999999999", "too many"),
        ("a,b\n", "", "no rows"),
    ],
)
def test_bad_data(text, options, message):
    assert message in train(f"--data - {options}", 1, text).stderr


def test_ctrl_c_keeps_the_best_weights_so_far():
    words = [*NNDSL, "train", "mazur.nn", "--trace", "--epochs", "1000000000"]
    with subprocess.Popen([*words, "-o", "out.nn"], stderr=subprocess.PIPE, text=True) as process:
        assert any("the trace ends" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "stopped early" in process.stderr.read() and process.wait() == 130
    assert nndsl.load("out.nn").evaluate(i1=0.05, i2=0.1)["o1"] < 0.3  # It starts at 0.75.


@needs_corpus
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "target", "reading"),
    [
        ("iris_header", "species", {}),
        ("iris_uci", "x5", {"names": ["x1", "x2", "x3", "x4", "x5"]}),
        ("penguins", "species", {}),
        ("auto_mpg", "mpg", {"na_values": "?", "usecols": range(8)}),
        ("winequality-red", "quality", {"sep": ";"}),
    ],
)
def test_public_tables_against_scikit_learn(name, target, reading):
    networks = pytest.importorskip("sklearn.neural_network")
    result = train(f"--data {TABLES / name}.csv --target {target} --hidden 8")
    frame, net = pd.read_csv(TABLES / f"{name}.csv", **reading).dropna(), nndsl.parse(result.stdout)
    y, x = frame[target].to_numpy(), pd.get_dummies(frame.drop(columns=target)).to_numpy(float)
    x, given = (x - x.mean(axis=0)) / x.std(axis=0), net.forward(frame)
    if labels := net.ir.outputs[0].labels:
        accuracy = np.mean(np.array(labels)[given.argmax(axis=1)] == y.astype(str))
        theirs = networks.MLPClassifier(hidden_layer_sizes=8, random_state=0).fit(x, y).score(x, y)
        assert f"accuracy {accuracy:.2%}" in result.stderr and accuracy >= theirs - 0.005
    else:
        theirs = (
            networks.MLPRegressor(hidden_layer_sizes=8, max_iter=1000, random_state=0).fit(x, y).predict(x)
        )
        assert np.mean((given[:, 0] - y) ** 2) <= np.mean((theirs - y) ** 2)


@needs_corpus
def test_optdigits():
    test = np.loadtxt(TABLES / "optdigits_test.csv", delimiter=",")
    result = train(f"--data {TABLES}/optdigits_train.csv --test {TABLES}/optdigits_test.csv --hidden 32")
    accuracy = np.mean(nndsl.parse(result.stdout).forward(test[:, :64]).argmax(axis=1) == test[:, 64])
    assert accuracy >= 0.965 and f"accuracy {accuracy:.2%}" in result.stderr


def learnt(rows, status=0, options=""):
    Path("rows.csv").write_text("mass,kind,y\n" + "\n".join(rows))
    return train(f"--data rows.csv --hidden 0 --epochs 1 {options}", status).stderr


@pytest.mark.parametrize(
    "cell", ['"1,200.5"', "(3)", "3-", "$3", "3%", "\uff13", "inf", "#DIV/0!", "about 3"]
)
def test_one_odd_cell_does_not_turn_numbers_into_labels(cell):
    said = learnt(["1.5,cat,0", f"{cell},dog,1", "2.5,cat,0", "4,dog,1"], 1)
    assert "line 3, column 1 (`mass`)" in said and "is not a number" in said


def test_a_column_of_formatted_numbers_is_not_dropped_as_text():
    assert "no thousands separators" in learnt([f'"{n},200.50",cat,{n % 2}' for n in range(1, 60)], 1)


def test_numbers_with_a_unit_are_refused_unless_they_are_a_few_labels():
    assert "`0 g` is not a number" in learnt([f"{n} g,cat,{n % 2}" for n in range(8)], 1)
    assert "classification" in learnt([f"{n % 2} g,cat,{n % 2}" for n in range(8)])


def test_doubtful_columns_are_reported():
    said = learnt(["2,cat,0", "4,cat.,1", "more,dog,0"] * 4)
    assert "`mass` is taken as labels, not numbers, because it has `more`" in said
    assert "both `cat` and `cat.`" in said
    said = learnt([f"{n + 0.5 if n % 4 else '-'},{'ab'[n % 2]},{n % 2}" for n in range(40)])
    assert "`mass` (numbers mixed with text, such as `-`)" in said


def test_a_row_of_totals_is_not_learnt():
    Path("sums.csv").write_text("name,x,y\na,1,2\nb,2,4\nTotal,3,6\n,,\n")
    assert "is a total" in train("--data sums.csv", 1).stderr
    assert "is a total" in train("- --data sums.csv", 1, "neuron y = ? x").stderr
    Path("sums.csv").write_text("loss,x,y\ntotal,1,2\npart,2,4\ntotal,3,6\n")
    assert "regression" in train("--data sums.csv --hidden 0 --epochs 1").stderr


def test_a_trace_names_each_weight_by_its_place_in_the_network():
    text = "neuron y = step(? + ? a - ? b)\ntable {\n a b | y\n 1 1 | 0\n}"
    said = train("- --trace", stdin=text).stderr
    assert "new weights: bias(y) = -1, w(a->y) = -1, ?(1:27) = 1" in said


def test_a_long_column_is_surveyed_to_its_end(monkeypatch):
    monkeypatch.setattr("nndsl.train.column_survey.BATCH_CELLS", 400)
    late = [f"{row}.5" if row < 1500 else f"w{row}" for row in range(2000)]
    rows = [f"{row + 1},{row * 7 % 2003 / 8},{cell},{row % 3}" for row, cell in enumerate(late)]
    Path("long.csv").write_text("\n".join(["n,a,b,y", *rows]))
    report = train("--data long.csv --epochs 1").stderr
    assert "left out: `n` (the row's number), `b` (numbers mixed with text, such as `w1500`)" in report


@pytest.mark.parametrize(
    "cells", [("0.3", "0.30000000000000004"), ("0.1", "0.10000001"), ("0", "5.551115123125783e-17")]
)
def test_a_column_that_is_constant_up_to_rounding(cells):
    rows = "".join(f"{row / 4},{cells[row % 2]},{row * 0.75 + 1}\n" for row in range(20))
    assert "`c` (always the same)" in train("--data -", stdin="x,c,y\n" + rows).stderr
    assert "`c` is always the same" in train("--data - --target c", 1, "x,c,y\n" + rows).stderr
    net = nndsl.parse(train("--data -", stdin=rows).stdout)
    assert net.evaluate(x1=2, x2=1000) == net.evaluate(x1=2, x2=0) == {"y": pytest.approx(7, abs=0.1)}


def run(source, text, options=""):
    Path("net.nn").write_text(source)
    return command(f"run net.nn --data - --format csv {options}", stdin=text).stdout.split()[1:]


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_file_of_words_with_no_header_is_learnt_whole_and_runs(quote):
    rows = [("red", "small", "stay"), ("blue", "large", "leave"), ("red", "large", "leave")] * 2
    text = "".join(",".join(quote + cell + quote for cell in row) + "\n" for row in rows)
    result = train("--data -", stdin=text)
    assert "6 of 6 training rows" in result.stderr
    assert [cell.strip("'") for cell in run(result.stdout, text)] == [row[2] for row in rows]


def test_the_header_can_be_stated():
    text = "colour,stay\n" + "red,stay\nblue,leave\n" * 6
    assert "--no-header" in train("--data -", 1, text).stderr
    assert "13 training rows" in train("--data - --no-header", stdin=text).stderr
    assert run(train("--data - --header", stdin=text).stdout, text) == ["stay", "leave"] * 6
    assert run("neuron y = a + b", "0,1\n2,3\n", "--header") == ["5"]


def test_columns_split_by_spaces_and_then_a_tab():
    text = "".join(f'{2 * n + 0.5}   {n * n % 7}  {n}.\t"car {n}"\n' for n in range(12))
    result = train("--data - --target 1 --hidden 0", stdin=text)
    assert nndsl.parse(result.stdout).evaluate(x2=1, x3=20) == {"x1": pytest.approx(40.5, abs=0.01)}
    assert "holds several numbers" in train("--data - --target 1", 1, text.replace('"car 3"', "a b c")).stderr


@pytest.mark.parametrize("seed", range(3))
def test_an_id_is_known_without_its_name(seed):
    random = np.random.default_rng(seed)
    x, long = random.integers(1, 10, 60), random.choice(900_000, 60, replace=False) + 100_000

    def report(*columns, header=""):
        rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns))
        return train("--data - --epochs 1", stdin=header + rows).stderr

    for ids in (long, np.sort(long), random.permutation(60), np.arange(1001, 1061)):
        assert "`x1` (an id)" in report(ids, x, (x > 5) * 1)
    assert "`x2` (an id)" in report(x, long, (x > 5) * 1)
    assert "`x1` (an id)" in report(np.arange(1001, 1061), x, np.arange(60) // 30)
    assert "`Sample code` (an id)" in report(long, x, (x > 5) * 1, header="Sample code,x,y\n")
    assert "left out" not in report(long, long[::-1], np.roll(long, 7), x, (x > 5) * 1)
    for answers in (10 * x + long / 1e6, (long > 500_000) * 1, abs(long - 550_000) + x):
        assert "left out" not in report(long, x, answers)


def test_each_input_finds_its_column_again_whatever_the_name():
    names = [
        "when",
        "tanh",
        "x 1",
        "x_1",
        "a+",
        "a-",
        "A",
        "a",
        "2nd",
        "%",
        "गति",
        "m²",
        "if",
        "_if",
        "e",
        "input",
    ]
    X = np.random.default_rng(0).normal(size=(30, len(names))).round(2)
    frame = pd.DataFrame(X, columns=names).assign(table=X @ np.arange(len(names)))
    for options in ("--hidden 2 --epochs 1", "--hidden 0 --ignore a-,x_1", "--hidden 0"):
        net = nndsl.parse(train(f"--data - {options}", stdin=frame.to_csv(index=False)).stdout)
        shuffled = frame[frame.columns[::-1]]
        given = list(map(float, run(net.source, shuffled.to_csv(index=False))))
        assert given == pytest.approx(net.forward(shuffled)[:, 0])
    assert given == pytest.approx(frame.table.tolist(), abs=0.1)
    assert "RMSE" in train("net.nn --data - --epochs 1", stdin=frame.to_csv(index=False)).stderr
