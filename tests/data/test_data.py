import csv
import io
import os
import random
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nndsl.data import data_file, parquet_file, text_file
from nndsl.data.read_table import Column, open_data
from nndsl.diagnostics import Error
from nndsl.match_columns import match_columns

AB = [Column("a"), Column("b")]


def read(text, wanted=AB, path="rows.csv", header=None):
    if text is not None:
        with open(path, "wb") as file:
            file.write(text if isinstance(text, bytes) else text.encode())
    with open_data(path, [column.name for column in wanted], header) as file:
        batches = list(file.batches(wanted))
    assert all(batch.dtype == np.float64 and batch.flags.c_contiguous for batch in batches)
    return [row for batch in batches for row in batch.tolist()]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,0\n-2,1\n",
        "\ufeffa,b\r\n1.5,0\r\n-2,1",
        "a,b\r1.5,0\r-2,1\r",
        "a,b\r\n1.5,0\n-2,1\r\n",
        "a;b\n1,5;0\n-2;1\n",
        "1,5;0,0\n-2,0;1,0\n",
        "sep=;\na;b\n1.5;0\n-2;1\n",
        "a\tb\n1,5\t0\n-2\t1\n",
        "a  b\n1.5 0\n -2  1\n",
        '"a","b"\n"1,5","0"\n"-2","1"\n',
        ' A , "b" \n 1.5 , "0" \n-2, 1\n',
        "\na,b\n\n1.5,0\n,,,\n  \n-2,1\n,\n",
        "My data, 2024\nRows,2\n\na,b\n1.5,0\n-2,1\n",
        '"Two\nlines"\r\n\r\na,b\r\n1.5,0\r\n-2,1\r\n',
        '"Best" data\na,b\n1.5,0\n-2,1\n',
        "a,b,\n1.5,0,\n-2,1,\n",
        "1.5,0,\n-2,1,\n",
        "a \tb\n1.5 \t 0\n-2\t1\n",
        'a  c\tb\n1.5  7\t0\n-2   8\t"1"\n',
        "1,5 0,0\n-2,0 1,0\n",
        "a;b\n1.500;0.000\n-2.000;1.000\n",
        "\ufeff1.5,0\n-2,1\n",
        "a,b\n1.5,false\n−2,TRUE\n",
        ',b,note,a,\n0,0,"x,\ny",15e-1,\n1,1,,-2,seen\n',
    ],
)
def test_files_as_people_save_them(either_path, text):
    assert read(text) == [[1.5, 0], [-2, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,\n", "rows.csv, line 3, column 2 (`b`): the cell is empty"),
        ("T\n\na,b\n1,2\n\nNaN,4\n", "line 6, column 1 (`a`): `NaN` is not a number"),
        ("a,b\n1,inf\n", "`inf` is not a number"),
        ("a,b\n1,1e999\n", "`1e999` is too large"),
        ("a,b\nm,kg\n1,2\n", "line 2, column 1 (`a`): `m` is not a number"),
        ("1,oops\n3,4\n5,6\n", "line 1, column 2 (`b`): `oops`"),
        ("1,2\n3,4\na,b\n5,6\n", "line 3, column 1 (`a`): `a`"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3, column 3 (`c`): the row has 2 cells, but the header has 3"),
        ("a,b\n1,2\n3,4,5\n6,7,8\n", "line 3, column 3: the row has 3 cells"),
        ('a,b,c\n1,2,"x\n3,4,y\n', "line 2: a quote is not closed"),
        ('a,b,c\n1,2,"x\n3,4,"y\n', "line 2: a quote is not closed"),
        ('a,b\n"1,234",2\n', "thousands separator"),
        ("a;b\n1.234;2,5\n", "thousands separator"),
        ("a;b\r\n1.200;3\r\n2.500;4\r\n", "line 2, column 1 (`a`): `1.200` could have a decimal mark or"),
        ("a\tb\n950\t3\n2.501\t4\n", "line 3, column 1 (`a`): `2.501` could"),
        ("a;b\n3;950\n4;-1,200\n", "`-1,200` could"),
        ("1.200|3\n7|4\n", "`1.200` could"),
        ("a\tb\n1 200\t3\n2 500\t4\n", "`1 200` is not a number"),
        ("1,2,3\n", "no header and 3 columns, where 2 are needed"),
        ("Title\n1,2\n3,4\n", "if it is a title"),
        ("a,bb\n1,2\n", "if `bb` is meant, rename it `b`"),
        ("\n\n", "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (b"PAR1\0\0", "as Parquet"),
        (None, "cannot read `rows.csv`: No such file"),
    ],
)
def test_refusals(either_path, text, message):
    with pytest.raises(Error) as refusal:
        read(text)
    assert message in str(refusal.value)


def test_one_column_and_no_rows(either_path):
    assert read("Title\n\na\n1\n\n2\n", AB[:1]) == [[1], [2]]
    assert read("a\na,b\n1,2\n", AB[:1]) == [[1]]
    assert read("a,b\n") == []
    with pytest.raises(Error, match=r"line 3.*empty"):
        read('a\n1\n""\n2\n', AB[:1])
    with pytest.raises(Error, match="decimal comma"):
        read("a\n1,5\n2,5\n", AB[:1])


def test_no_header_goes_by_name_then_by_position(either_path):
    assert read("1,2,3\n", [Column("x3"), Column("x1")]) == [[3, 1]]
    assert read("1,2\n", [Column("x[0]"), Column("x[1]")]) == [[1, 2]]


def test_labels(either_path):
    wanted = [Column("a", ("red", "light blue")), Column("b", ("3", "1"))]
    assert read("a,b\n light blue ,3\nRED,1.0\n", wanted) == [[1, 0], [0, 1]]
    with pytest.raises(Error, match=r"line 2, column 1 .* not one of the labels\n.* did you mean `red`"):
        read("a,b\nrde,3\n", wanted)


def test_match_columns():
    assert match_columns(["bill_mm", "x[0]"], ["id", "X0", "Bill (mm)"], "t") == [2, 1]
    assert match_columns(["a", "A"], ["A", "a"], "t") == [1, 0]
    assert match_columns(["a"], ["A", "a"], "t") == [1]
    with pytest.raises(Error, match="no column `x_1`"):
        match_columns(["x1", "x_1"], ["x1", "X 1"], "t")
    for found in (["A", "a!"], ["a", "a"]):
        with pytest.raises(Error, match="both match `a`"):
            match_columns(["a"], found, "t")


def test_place():
    read('Title\n\nb,note,a\n1,"x\ny",2\n,,\n3,z,4\n')
    with open_data("rows.csv") as file:
        assert (file.columns, file.has_header) == (["b", "note", "a"], True)
        assert file.place(0, "a") == "rows.csv, line 5, column 3 (`a`)"
        assert file.place(1, "") == "rows.csv, line 7"


@pytest.mark.parametrize("path", ["r*.csv", "r[o]ws.csv", "it's.csv.gz", "~"])
def test_a_path_is_only_a_path(either_path, path):
    read("a,b\n7,8\n")
    assert read("a,b\n1,2\n", path=path) == [[1, 2]]
    assert sorted(os.listdir()) == sorted(["rows.csv", path])


def test_pipes(either_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n")))
    assert read(None, path="-") == [[1, 2]]
    source, sink = os.pipe()
    os.write(sink, b"3,4\n")
    os.close(sink)
    assert read(None, path=f"/dev/fd/{source}") == [[3, 4]]
    os.close(source)


def test_parquet():
    pq.write_table(pa.table({"A": [True, False], "a": [1, 2], "c": ["y", "x"], "b": [0.5, None]}), "t.pq")
    assert read(None, [Column("a"), Column("A"), Column("c", ("x", "y"))], "t.pq") == [[1, 1, 1], [2, 0, 0]]
    with pytest.raises(Error, match=r"t.pq, row 2, column 4 \(`b`\): the cell is empty"):
        read(None, path="t.pq")


def test_a_large_file_with_something_odd_far_down(monkeypatch):
    monkeypatch.setattr(data_file, "BATCH_ROWS", 4096)
    text = "a,b\n" + "".join(f"{row},0.5\n" for row in range(40_000))
    expected = [[row, 0.5] for row in range(40_000)]
    assert read(text + ",\n7,8\n") == [*expected, [7, 8]]
    assert read(text + "−7,true\n") == [*expected, [-7, 1]]
    assert read('"Two\nlines"\n' + text) == expected
    with pytest.raises(Error, match="line 40002, column 2"):
        read(text + "7\n")
    monkeypatch.setattr(text_file.TextFile, "_values", None)
    assert read(text) == expected
    assert read('Title\n\n"a";"b"' + text[3:].replace(",", ";").replace(".", ",")) == expected


@pytest.mark.parametrize("seed", range(30))
def test_random_dialects(either_path, seed):
    pick = random.Random(seed)
    separator, end, quote = pick.choice(",;\t|"), pick.choice(["\n", "\r\n"]), pick.choice(["", '"'])
    mark = pick.choice(".,") if separator == ";" else "."
    expected = [[pick.uniform(-9, 9), pick.randrange(99)] for _ in range(pick.randint(1, 9))]
    cells = [["b", "note", "a"]] + [[str(b), "x y", str(a).replace(".", mark)] for a, b in expected]
    tail = pick.choice(["", separator])
    lines = pick.choice([[], ["A title"], ["", "Made on 1 May, by me", ""]])
    for row in cells:
        lines += [separator.join(quote + cell + quote for cell in row) + tail]
        lines += pick.choice([[], [], [], [""], [separator * 2]])
    assert read(end.join(lines)) == expected


def test_a_double_sign_is_no_number(either_path):
    with pytest.raises(Error, match="line 302"):
        read("a,b\n" + "1,2\n" * 300 + "+-1,2\n")


def rows_and_columns(text, header=None):
    with open("rows.csv", "w") as file:
        file.write(text)
    with open_data("rows.csv", header=header) as file:
        return len(list(file.texts())), file.columns


WORDS = "red,small,stay\nblue,large,leave\nred,large,leave\nblue,small,stay\n" * 3


@pytest.mark.parametrize(
    ("text", "count", "first"),
    [
        (WORDS, 12, "x1"),
        ("green,small,stay\n" + WORDS, 13, "x1"),
        ("?,small,stay\n" + WORDS, 13, "x1"),
        ("'1','a'\n'2','b'\n'3','a'\n", 3, "x1"),
        ("ann,stay\nbob,leave\ncy,stay\n", 3, "x1"),
        ("colour,size,fate\n" + WORDS, 12, "colour"),
        ("colour,size,stay\n" + WORDS, 12, "colour"),
        ("small,stay\nlarge,leave\n" * 3, 6, "x1"),
        ("age,smoker\n31,smoker\n45,no\n", 2, "age"),
        ("A,F\nT,F\nF,T\n", 2, "A"),
        ("1,2,3\n" + "3,1,2\n" * 12, 13, "x1"),
        ("0,1\n1,0\n0,0\n1,1\n", 4, "x1"),
        ("0,1\n1,0\n0.5,0.5\n", 3, "x1"),
        ("0,1\n1,0\n0.5,0.5\n0.2,0.8\n", 4, "x1"),
        ("0.0,1.0\n0.5,0.5\n", 2, "x1"),
        ("0,1\n", 1, "x1"),
        ("0,1,cat\n3,4,dog\n5,6,cat\n", 3, "x1"),
        ("0,cat\n1,dog\n2,cow\n", 3, "x1"),
        ("0\n1\n1\n0\n", 4, "x1"),
        ("0\n5\n10\n", 3, "x1"),
        ("0\n0.5\n1\n", 3, "x1"),
        ("2023,2024\n2021,2024\n", 2, "x1"),
    ],
)
def test_a_first_row_is_told_by_the_rows_below_it(text, count, first):
    found, columns = rows_and_columns(text)
    assert (found, columns[0]) == (count, first)


@pytest.mark.parametrize(
    "text",
    [
        "colour,stay\n" + "red,stay\nblue,leave\n" * 6,
        "colour,fate\n" + "red,stay\n" * 6 + "colour,fate\n" + "blue,leave\n" * 5,
        "0,1,2\n" + "0.5,1.5,2.5\n" * 12,
        "0,1,kind\n" + "3,4,cat\n5,6,dog\n" * 6,
        "land,2023,2024\n" + "north,3,4\nsouth,5,6\n" * 6,
    ],
)
def test_a_first_row_in_doubt(text):
    with pytest.raises(Error, match=r"line 1 could be the names .*\n.*--no-header"):
        rows_and_columns(text)
    assert rows_and_columns(text, True) == (12, text.split()[0].split(","))
    assert rows_and_columns(text, False)[0] == 13


@pytest.mark.parametrize(
    "values",
    [
        [[0.5, 1.5]],
        [[0.0, 1.0], [1.0, 0.0], [0.5, 0.5]],
        [[0, 0], [0, 1], [1, 0], [1, 1]],
        [[3, 0.5], [4, 0.25]],
        [[3, 4], [5, 6]],
        [[True, False], [False, False]],
        [[0.5], [1.0]],
        [[31], [45]],
        [[1, 0, 1], [0, 0, 1]],
    ],
)
@pytest.mark.parametrize("letters", [["a", "b", "c"], ["x1", "x2", "x3"]])
def test_the_numbers_that_pandas_gives_to_columns_are_never_a_row(values, letters):
    frame = pd.DataFrame(values)
    columns = [Column(name) for name in letters[: frame.shape[1]]]
    assert read(frame.to_csv(), columns) == values
    shuffled = frame.set_axis(range(9, 9 - len(frame), -1))
    for text in (frame.to_csv(index=False), shuffled.to_csv()):
        assert read(text, columns, header=True) == values
        for wanted in (columns, columns[:1]):
            with pytest.raises(Error, match=r"line 1 could be the names .*`0`.* may number the columns"):
                read(text, wanted)


def test_the_header_can_be_stated(either_path):
    assert read("0,1\n3,4\n", header=True) == read("Title\na,b\n3,4\n", header=True) == [[3, 4]]
    assert read("a,b\n", [Column("p", ("a",)), Column("q", ("c", "b"))], header=False) == [[0, 1]]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("other", ["1", "0.5", "true", "1e300"])
def test_a_number_is_the_nearest_float(either_path, mark, other):
    pick = random.Random(0)
    cells = [other, "9007199254740993", "9007199254740993.0000000000000000000001", "2.4703282292062328e-324"]
    cells += [str(pick.getrandbits(bits)) for bits in range(50, 140)]
    cells += [f"0.{pick.getrandbits(90)}e{pick.randint(-320, 300)}" for _ in range(300)]
    found = read("a;b\n" + "".join(f"{cell.replace('.', mark)};0\n" for cell in cells))
    assert [a for a, _ in found[1:]] == [float(Fraction(cell)) for cell in cells[1:]]


@pytest.mark.parametrize("seed", range(12))
def test_a_file_cut_into_pieces(monkeypatch, seed):
    pick = random.Random(seed)
    for name, value in (
        ("SMALL_BYTES", 0),
        ("PIECE_BYTES", pick.randint(90, 400)),
        ("PIECE_BYTES_PER_COLUMN", 0),
    ):
        monkeypatch.setattr(text_file, name, value)
    monkeypatch.setattr(text_file.TextFile, "_values", None)
    labels = ("a.b", "a,b", "it's", 'say "x"', "two\nlines", "größe")
    separator, mark, end = pick.choice([(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\r")])
    expected = [[pick.uniform(-9, 9), pick.randrange(len(labels))] for _ in range(60)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([["Größen"], ["b", "a"], *([labels[b], str(a).replace(".", mark)] for a, b in expected)])
    wanted = [Column("a"), Column("b", labels)]
    # Quoted line breaks stay as they are, as when Excel saves a file.
    saved = (
        text.getvalue().replace("\n", end).replace(f"two{end}lines", "two\nlines" if end != "\r" else "größe")
    )
    expected = [[a, 5 if b == 4 and end == "\r" else b] for a, b in expected]
    assert read("\ufeff" + saved, wanted) == expected


def test_parquet_of_every_type_in_pieces(monkeypatch):
    monkeypatch.setattr(parquet_file, "PARQUET_CELLS", 56)
    decimals = [Decimal(f"0.{7**40 + row}") for row in range(30)]
    columns = {
        "nested": [{"a": row, "b": [1]} for row in range(30)],
        "file_row_number": [2**60 + 129 * row for row in range(30)],
        "a": decimals,
        "b": [None if row == 20 else np.nan if row == 21 else row / 2 for row in range(30)],
        "c": pa.array(["x", "é", "é"] * 10).dictionary_encode(),
        "d": [b"\xc3\xa9"] * 30,
    }
    pq.write_table(pa.table(columns), "t.pq", row_group_size=11)
    wanted = [Column("file_row_number"), Column("a"), Column("b", gaps=True)]
    found = np.array(read(None, [*wanted, Column("c", ("x", "é")), Column("d", ("x", "é"))], "t.pq"))
    expected = [columns["file_row_number"], decimals, columns["b"], [0, 1, 1] * 10, [1] * 30]
    np.testing.assert_array_equal(found.T, np.array(expected, object).astype(float))
    with pytest.raises(Error, match=r"row 21, column 4 \(`b`\): the cell is empty"):
        read(None, path="t.pq")


def test_large_files_need_neither_pyarrow_nor_pandas():
    pq.write_table(pa.table({"a": np.arange(60_000) / 8}), "t.pq")
    program = (
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(name, *_):\n"
        "        if name in ('pyarrow', 'pandas'): raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent)\n"
        "from nndsl.cli import main; main()"
    )

    def run(file, stdin=None):
        command = [sys.executable, "-c", program, "run", "half.nn", "--data", file, "--format", "csv"]
        return subprocess.run(command, input=stdin, check=True, capture_output=True).stdout

    with open("half.nn", "w") as file:
        file.write("neuron y = a / 2")
    twice = run("-", run("t.pq").replace(b"y", b"a"))
    assert list(map(float, twice.split()[1:])) == [row / 32 for row in range(60_000)]
