import csv
import io
import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from nndsl.data.number_text import number_text
from nndsl.data.table_formats import FORMATS, Heading
from nndsl.data.write_table import write_table
from nndsl.diagnostics import Error

HEADINGS = [Heading("x1"), Heading("x_2"), Heading("y", ("no", "yes"), rule=True)]
BATCH = [np.array([0, -1], np.int8), np.array([1 / 3, 2.0]), np.array([1, 0])]


def written(format, headings, batches):
    out = io.BytesIO()
    write_table(out, format, headings, batches)
    return out.getvalue().decode()


@pytest.fixture(params=["python", "duckdb"])
def either_path(request, monkeypatch):
    if request.param == "duckdb":
        monkeypatch.setattr("nndsl.data.write_table.SMALL_CELLS", 0)
        monkeypatch.setattr("nndsl.data.write_table.SMALL_ROWS", 0)


@pytest.mark.parametrize(
    ("format", "text", "empty"),
    [
        ("table", "x1 x_2      | y\n0  0.333333 | yes\n-1 2        | no\n", "x1 x_2 | y\n"),
        ("csv", "x1,x_2,y\n0,0.3333333333333333,yes\n-1,2,no\n", "x1,x_2,y\n"),
        (
            "json",
            '[\n{"x1": 0, "x_2": 0.3333333333333333, "y": "yes"},\n{"x1": -1, "x_2": 2, "y": "no"}\n]\n',
            "[\n]\n",
        ),
        (
            "markdown",
            "| x1 | x_2 | y |\n| ---: | ---: | --- |\n| 0 | 0.333333 | yes |\n| -1 | 2 | no |\n",
            "| x1 | x_2 | y |\n| ---: | ---: | --- |\n",
        ),
        (
            "latex",
            "\\begin{tabular}{rr|l}\nx1 & x\\_2 & y \\\\\n\\hline\n"
            "0 & 0.333333 & yes \\\\\n$-$1 & 2 & no \\\\\n\\end{tabular}\n",
            "\\begin{tabular}{rr|l}\nx1 & x\\_2 & y \\\\\n\\hline\n\\end{tabular}\n",
        ),
    ],
)
def test_formats(either_path, format, text, empty):
    assert written(format, HEADINGS, [BATCH]) == text
    assert written(format, HEADINGS, [[column[:0] for column in BATCH], BATCH]) == text
    assert written(format, HEADINGS, []) == empty


@pytest.mark.parametrize(
    ("value", "short", "full"),
    [
        (-0.0, "0", "0"),
        (123456789012.0, "123456789012", "123456789012"),
        (0.1 + 0.2, "0.3", "0.30000000000000004"),
        (1.5e-7, "1.5e-7", "1.5e-7"),
        (1e22, "1e+22", "1e+22"),
        (-np.inf, "-inf", "-inf"),
        (np.float32(0.1), "0.1", "0.1"),
        (Fraction(2, 3), "0.666667", "0.6666666666666666"),
        (Fraction(10**20 + 1, 10**20), "1", "1.00000000000000000001"),
        (Fraction(1, 10**400), "1e-400", "1e-400"),
        pytest.param(10**5000, "1" + "0" * 5000, "1" + "0" * 5000, id="huge"),
    ],
)
def test_number_text(value, short, full):
    assert (number_text(value), number_text(value, None)) == (short, full)


def test_text_stays_text(either_path):
    labels = ("=1+1", "-1", 'a,"b"', "<b>|*_", "[50%]\x1b")

    def column(format):
        return written(format, [Heading("@y", labels)], [[np.arange(5)]])

    cells = [row[0] for row in csv.reader(io.StringIO(column("csv")))]
    assert cells == ["'@y", "'=1+1", *labels[1:]]
    assert tuple(row["@y"] for row in json.loads(column("json"))) == labels
    assert r"| \<b\>\|\*\_ |" in column("markdown")
    assert r"{[}50\%{]}" in column("latex")
    assert "\x1b" not in column("table")


def test_exact_values_and_wide_letters(either_path):
    batch = [np.array([0, 1]), np.array([Fraction(1, 4), "tie"], object)]
    assert written("table", [Heading("a", ("猫猫", "b")), Heading("s")], [batch]) == (
        "a    s\n猫猫 0.25\nb    tie\n"
    )


def test_json_is_valid_with_infinities(either_path):
    text = written("json", [Heading("y")], [[np.array([np.inf, -np.inf])], [np.array([np.nan])]])
    assert json.loads(text, parse_constant=pytest.fail) == [{"y": np.inf}, {"y": -np.inf}, {"y": None}]


def test_an_early_error_writes_nothing():
    def batches():
        raise Error
        yield

    out = io.BytesIO()
    with pytest.raises(Error):
        write_table(out, "csv", HEADINGS, batches())
    assert out.getvalue() == b""


def awkward_numbers(seed, count):
    random = np.random.default_rng(seed)
    doubles = np.concatenate(
        [
            random.normal(size=count) * 10.0 ** random.integers(-12, 20, count),
            random.normal(size=count) * 10.0 ** random.integers(-323, 307, count),
            random.integers(-(10**7), 10**7, count) / 2.0 ** random.integers(0, 12, count),
            random.integers(0, 10**7, count) / 10.0 ** random.integers(0, 9, count),
            [0.0, -0.0, np.inf, -np.inf, 2.0**53, 2.0**50 + 0.25, 999999.5, 5e-324, sys.float_info.max],
        ]
    )
    with np.errstate(over="ignore"):
        singles = doubles.astype(np.float32)
    integers = random.integers(-(2**63), 2**63, len(doubles))
    return [doubles, singles, integers, integers.astype(np.int8)[::-1]]


@pytest.mark.parametrize("format", FORMATS)
def test_both_paths_give_the_same_text(format, monkeypatch):
    batch, headings = awkward_numbers(1, 500), [Heading(name) for name in "abcd"]
    small = written(format, headings, [batch])
    monkeypatch.setattr("nndsl.data.write_table.SMALL_CELLS", 0)
    assert written(format, headings, [batch]).splitlines() == small.splitlines()


def test_numbers_read_back(either_path):
    for column in awkward_numbers(2, 300):
        cells = written("csv", [Heading("y")], [[column]]).split()[1:]
        assert [column.dtype.type(cell) for cell in cells] == list(column)
    column = awkward_numbers(2, 300)[0]
    column = column[column != np.rint(column)]
    cells = written("table", [Heading("y")], [[column]]).split()[1:]
    assert [float(cell) for cell in cells] == [float(f"{value:.6g}") for value in column]


def test_small_tables_load_no_heavy_library():
    program = (
        "import sys, numpy; from nndsl.data import read_table, write_table as t\n"
        "for f in t.FORMATS: t.write_table(sys.stdout.buffer, f, [t.Heading('a')] * 2, [numpy.eye(2)])\n"
        "assert not {'pyarrow', 'duckdb', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_table_of_fractions_alone(either_path, dtype):
    values = np.random.default_rng(0).normal(size=(50, 3)).astype(dtype)
    lines = written("csv", [Heading(name) for name in "abc"], [list(values.T)] * 2).splitlines()
    assert lines[1:] == [",".join(map(np.format_float_positional, row)) for row in values] * 2
