"""Gaps, extra columns, and files in other formats than plain CSV, through the command line."""

import bz2
import csv
import datetime
import gzip
import io
import json
import pickle
import random
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from command_line import command

import nndsl
from nndsl import limits
from nndsl.data import text_file
from nndsl.data.table_formats import FORMATS

SUM = "neuron y = a + 10 b"
FILLS = 'input a = 7\ninput c: {"p", "NA", "q"} = "q"\nneuron y = a + c @ [100, 200, 300]'


def run(source, content=None, options="", status=0):
    Path("net.nn").write_text(source)
    if content is not None:
        Path("rows").write_bytes(content if isinstance(content, bytes) else content.encode())
    return command(f"run net.nn --data rows --format csv {options}", status)


def answers(source, content=None):
    return run(source, content).stdout.split()[1:]


@pytest.mark.parametrize("gaps", [["", "NA", "?", "NaN"], ["n/a", " NULL ", '""', "<NA>"]])
@pytest.mark.parametrize("separator", ",;\t")
def test_gaps_are_filled_and_counted(either_path, gaps, separator):
    draw = random.Random(0).choice
    rows = [(draw([*gaps, "1", "2", "3"]), draw(["p", "NA", "q", gaps[0]])) for _ in range(300)]
    text = "id,a,c\n" + "".join(f"{at},{a},{c}\n" for at, (a, c) in enumerate(rows)) + ",,\n"
    result = run(FILLS, text.replace(",", separator))
    expected = [(7 if a in gaps else int(a)) + {"p": 100, "NA": 200}.get(c, 300) for a, c in rows]
    assert list(map(int, result.stdout.split()[1:])) == expected
    in_a, in_c = sum(a in gaps for a, _ in rows), sum(c == gaps[0] for _, c in rows)
    assert f"filled in {in_a + in_c} missing cells" in result.stderr and f"{in_a} in `a`" in result.stderr


def test_usual_gaps_do_not_send_a_large_file_row_by_row(monkeypatch):
    monkeypatch.setattr(text_file, "SMALL_BYTES", 0)
    monkeypatch.setattr(text_file.TextFile, "_values", None)
    text = "a,b\n" + "1.5,1\n" * 300 + ",1\nNA,1\n?,1\n"
    assert answers("input a = 7\ninput b\n" + SUM, text)[-4:] == ["11.5", "17", "17", "17"]


def test_a_row_of_nothing_but_gaps(either_path):
    frame = pd.DataFrame({"a": [1, None, 2, None], "c": ["p", None, "p", None]})
    assert answers(FILLS, frame.to_csv(index=False)) == ["101", "307", "102", "307"]
    assert answers(FILLS, frame.to_parquet()) == ["101", "307", "102", "307"]
    assert answers("input a = 7\nneuron y = a", frame[["a"]].to_csv(index=False) + "\n") == list("1727")


def test_only_a_default_fills_a_gap(either_path):
    source = "input a = 7\ninput b\n" + SUM
    assert "line 3, column 2 (`b`): `NA`" in run(source, "a,b\n,1\n1,NA\n", status=1).stderr
    assert "no column `a`" in run(source, "b,z\n1,1\n", status=1).stderr


def test_typed_values_may_be_left_out():
    Path("net.nn").write_text(FILLS)
    assert command("run net.nn").stdout == "y = 307\n"
    assert command("run net.nn a=1,NA, c=NA --format csv").stdout.split() == ["y", "201", "207", "207"]


def test_every_unknown_label_is_named_with_its_count(either_path):
    source = 'input c, d: {"p", "q"}\nneuron y = c[0] + d[1]'
    frame = pd.DataFrame({"c": list("prssP"), "d": list("pqqqz")})
    for content in (frame.to_csv(index=False), frame.to_parquet()):
        said = run(source, content, status=1).stderr
        assert "unknown in `c`: `s` (2 rows), `r` (1 row); unknown in `d`: `z` (1 row)" in said
    with pytest.raises(nndsl.Error, match=r"`s` \(2 rows\), `r` \(1 row\)"):
        nndsl.parse(source).forward(frame)


def test_kept_columns_stay_beside_their_rows(either_path, monkeypatch):
    monkeypatch.setattr("nndsl.data.data_file.BATCH_ROWS", 7)
    text = "Title\n\nID,a,b,y\n" + "".join(f'{at:03},{at},1,"one, ""{at}"""\n,,,\n' for at in range(40))
    rows = list(csv.reader(io.StringIO(run(SUM, text, "--keep y,id").stdout)))
    expected = [[f'one, "{at}"', f"{at:03}", str(at + 10)] for at in range(40)]
    assert rows == [["y", "ID", "output(y)"], *expected]
    assert json.loads(run(SUM, text, "--keep 1 --format json").stdout)[3] == {"ID": "003", "y": 13}
    assert run(SUM, "id,a,b\n=A1,1,1\n", "--keep id").stdout == "id,y\n'=A1,11\n"
    assert "no column `name`" in run(SUM, text, "--keep name", 1).stderr
    command("run net.nn a=1 b=1 --keep id", 2)


def test_scores():
    source = 'layer k = [a, b]\nneuron s = a - b\noutput k: {"u", "v"}\noutput s: {"no", "yes"}'
    assert run(source, "a,b\n1,3\n", "--scores").stdout.split() == ["k,k[u],k[v],s,s[yes]", "v,1,3,no,-2"]
    assert "k[v]   = 3" in command("run net.nn a=1 b=3 --scores").stdout


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize(
    ("header", "order"), [("b{}a", -1), ("Two words\nand then some more\nb{}a", -1), ("my rows of today", 1)]
)
def test_what_numpy_saves(either_path, separator, header, order):
    rows = np.array([[1, 2], [3, 4]])[:, ::order]
    np.savetxt("rows", rows, delimiter=separator, header=header.format(separator), footer="that is all")
    assert answers(SUM) == ["21", "43"]


def test_a_column_may_be_called_by_a_hash():
    assert answers(SUM, "#,a,b,note\n1,1,2,\n2,3,4,\n3,0,0,x\n") == ["21", "43", "0"]
    assert answers(SUM, "# a b\n9 1 2\n8 3 4\n") == ["21", "43"]


def test_gzip():
    packed = gzip.compress(b"b;a\n2;1,5\n")
    assert answers(SUM, packed) == ["21.5"]
    assert "cannot read `rows`" in run(SUM, packed[:-9], status=1).stderr


def test_what_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "GZIP_BYTES", 1000)
    assert "100 times its size" in run(SUM, gzip.compress(b"a,b\n" + b"1,1\n" * 10**5), status=1).stderr
    assert len(answers(SUM, gzip.compress(b"a,b\n" + b"".join(b"%d,1\n" % n for n in range(999))))) == 999
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    assert "once unpacked" in run(SUM, workbook(data=[["a", "b"], [1, 1]]), status=1).stderr


def test_a_far_off_cell_is_refused_before_its_sheet_is_loaded_even_in_a_browser(monkeypatch):
    def saved(value, state):
        book = openpyxl.load_workbook(io.BytesIO(workbook(data=[["a", "b"], [1, 2]], notes=[["note"]])))
        book["notes"].sheet_state = state
        book["notes"]["CZ900000"].value, book["notes"]["CZ900000"].number_format = value, "0.00"
        book.save(file := io.BytesIO())
        return file.getvalue()

    assert answers(SUM, saved(None, "visible")) == answers(SUM, saved(1, "hidden")) == ["21"]
    monkeypatch.setattr("nndsl.data.sheet_copy.sys", SimpleNamespace(platform="emscripten"))
    monkeypatch.delattr("python_calamine.CalamineWorkbook.get_sheet_by_name")
    for value in (1, "stray"):
        assert "too many cells" in run(SUM, saved(value, "visible"), status=1).stderr


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_workbooks():
    day = datetime.date(2024, 1, 31)
    table = [
        [],
        [None, "A title"],
        [None, "day", "b\n", "a"],
        [None, day, True, 1.125],
        [None, "x", 2, "950"],
    ]
    result = run(SUM, workbook(about=[["p", "q"], [1, 2]], data=table), "--keep day")
    assert result.stdout.split() == ["day,y", "2024-01-31,11.125", "x,970"]
    assert "read the sheet `data` of rows, and not `about`" in result.stderr
    said = run(SUM, workbook(data=[*table, [None, "x", 1, "#DIV/0!"]]), status=1).stderr
    assert "rows, cell D6 (`a`): `#DIV/0!` is not a number" in said
    assert answers(FILLS, workbook(data=[["a", "c"], [None, "p"], ["#N/A", "NA"]])) == ["107", "207"]
    unknown_version = workbook(data=table).replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff")
    assert "cannot read `rows`" in run(SUM, unknown_version, status=1).stderr
    assert "is empty" in run(SUM, workbook(data=[]), status=1).stderr
    assert "cannot read `rows`" in run(SUM, workbook(data=table)[:900], status=1).stderr


def in_a_database(frame):
    with closing(sqlite3.connect("rows")) as database:
        frame.to_sql("t", database)


def in_an_archive(frame):
    with zipfile.ZipFile("rows", "w") as archive:
        archive.writestr("rows.csv", frame.to_csv())


def saved_by(save):
    def write(frame):
        with open("rows", "wb") as file:
            save(file, frame)

    return write


WRITERS = {
    "ARFF": lambda _: Path("rows").write_text("% Walks\n\n@RELATION w\n@attribute a numeric\n@data\n1\n"),
    "JSON": lambda frame: frame.to_json("rows", orient="records", lines=True),
    "HTML": lambda frame: frame.to_html("rows"),
    "Feather": lambda frame: frame.to_feather("rows"),
    "ORC": lambda frame: frame.to_orc("rows"),
    "Stata": lambda frame: frame.to_stata("rows"),
    "UTF-16": lambda frame: frame.to_csv("rows", encoding="utf-16"),
    "xz": lambda frame: frame.to_csv("rows", compression="xz"),
    "bzip2": lambda frame: Path("rows").write_bytes(bz2.compress(frame.to_csv().encode())),
    "pickle": lambda frame: Path("rows").write_bytes(pickle.dumps(frame)),
    "`.npy`": saved_by(np.save),
    "`.npz`": saved_by(np.savez),
    "LIBSVM": lambda _: Path("rows").write_text("+1 1:0.5 2:1\n-1 1:2 2:3\n"),
    "SQLite": in_a_database,
    "ZIP": in_an_archive,
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_are_refused_by_name(name):
    WRITERS[name](pd.DataFrame({"a": [1, 3], "b": [2, 4]}))
    assert name in run(SUM, status=1).stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A,B,,F\n0,0,,0\n0,1,,1\n1,0,,1\n1,1,,0\n", [[0], [1], [1], [0]]),
        ("A,B,F\n0,X,0\n1,0,0\n1,1,1\n", [[0], [0], [0], [1]]),
        (",A,B,,F,G\n,-,0,,0,1\n,0,-,,0,1\n,1,1,,1,0\n", [[0, 1], [0, 1], [0, 1], [1, 0]]),
    ],
)
def test_truth_tables_as_people_lay_them_out(text, expected):
    Path("table.csv.gz").write_bytes(gzip.compress(text.encode()))
    net = nndsl.parse(command("synth table.csv.gz").stdout)
    assert net.forward([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == expected


def test_dont_cares_that_disagree():
    Path("table.csv").write_text("A,B,F\n0,X,0\nX,1,1\n")
    assert "line 3: an earlier row has the same inputs" in command("synth table.csv", 1).stderr


@pytest.mark.parametrize("seed", range(8))
def test_kept_columns_of_a_large_file_are_as_those_of_a_small_one(seed, monkeypatch):
    rng = random.Random(seed)
    plain = ["007", "-0.5", "a_b c", "2024-01-31", "NA"]
    odd = ["", " p ", "é", "=A1", "-a", "_a", '"q,r"', '  "s"', '"t" ', '"u\r\nv"', '"w""x"', "a|b"]
    cells, end = plain + rng.sample(odd, seed % 4), rng.choice(["\n", "\r\n"])
    lines = [f"{rng.choice(cells)},{at},1,{rng.choice(cells)}" for at in range(300)]
    lines.insert(280, rng.choice(["", ",,,", " ,\t,,", "# a comment"]))
    text = end.join(["id,a,b,note", *lines, ""]).encode()
    options = [f"--keep {kept} --format {format}" for kept, format in zip(["id", "note,id"] * 3, FORMATS)]
    small = [run(SUM, text, each).stdout for each in options]
    for name, value in (("SMALL_BYTES", 0), ("PIECE_BYTES", 3000), ("PIECE_BYTES_PER_COLUMN", 0)):
        monkeypatch.setattr(text_file, name, value)
    monkeypatch.setattr("nndsl.data.write_table.SMALL_CELLS", 0)
    # An aligned table takes its widths from the first batch, which is now smaller.
    large = [run(SUM, text, each).stdout for each in options]
    assert large[0].split() == small[0].split() and large[1:] == small[1:]


def test_a_blank_line_in_the_only_column_could_be_a_missing_value(either_path):
    source = "input a = 7\nneuron y = a"
    assert answers(source, '\nTitle\n\na\n1\n""\n2\n\n\n') == ["1", "7", "2"]
    assert "line 3 is blank" in run(source, "a\n1\n\n2\n", status=1).stderr
    assert "line 2 is blank" in run(source, "a\n\n2\n", status=1).stderr
    assert answers("neuron y = a", "a\n1\n\n2\n") == ["1", "2"]


def test_the_numbers_that_pandas_gives_to_a_sheets_columns_are_never_a_row():
    frame = pd.DataFrame([[0.5, 1.0], [2.5, 0.25]])
    frame.to_excel(indexed := io.BytesIO())
    frame.to_excel(bare := io.BytesIO(), index=False)
    assert answers(SUM, indexed.getvalue()) == ["10.5", "5"]
    assert "may number the columns" in run(SUM, bare.getvalue(), status=1).stderr
