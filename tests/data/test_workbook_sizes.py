"""Small workbooks that stand for very many cells, written byte by byte in each format."""

import io
import struct
import zipfile
from pathlib import Path

import openpyxl
import pytest

from nndsl.data.read_table import Column, open_data
from nndsl.diagnostics import Error

TABLE = {(0, 0): 5, (0, 1): 7, (1, 0): 3, (1, 1): 4}
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def archive(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as packed:
        for name, content in parts.items():
            packed.writestr(name, content)
    return saved.getvalue()


def ods_cell(value=None, times=1):
    filled = "" if value is None else f' office:value-type="float" office:value="{value}"'
    return f'<table:table-cell table:number-columns-repeated="{times}"{filled}/>'


def ods_row(*cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{"".join(cells)}</table:table-row>'


def ods(*more_rows):
    rows = [ods_row(ods_cell(a), ods_cell(b), ods_cell(times=16_382)) for a, b in ((5, 7), (3, 4))]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="s">'
        f"{''.join([*rows, *more_rows])}</table:table></office:spreadsheet></office:body>"
        "</office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def xlsx(cells):
    """It says that it has four cells, whatever it has."""
    book = openpyxl.Workbook()
    for (row, column), value in cells.items():
        book.active.cell(row + 1, column + 1, value)
    book.save(saved := io.BytesIO())
    stated = f'ref="{book.active.dimensions}"'.encode()
    with zipfile.ZipFile(saved) as packed:
        return archive(
            {name: packed.read(name).replace(stated, b'ref="A1:B2"') for name in packed.namelist()}
        )


def xlsb(cells):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(word):
        return struct.pack("<I", len(word)) + word.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 1, 0, 1)) + record(145)
    for (row, column), value in cells.items():
        sheet += record(0, struct.pack("<I21x", row)) + record(5, struct.pack("<IId", column, 0, value))
    entry = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("s"))
    link = f'<Relationship Id="rId1" Type="{OFFICE}/worksheet" Target="worksheets/sheet1.bin"/>'
    main = f'<Relationship Id="rId1" Type="{OFFICE}/officeDocument" Target="xl/workbook.bin"/>'
    return archive(
        {
            "_rels/.rels": f"<Relationships>{main}</Relationships>",
            "xl/workbook.bin": record(131) + record(143) + entry + record(144) + record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
            "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
        }
    )


def xls(cells, title="Workbook"):
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def entry(name, kind, child, sector, size):
        wide = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBiii36xiQ", wide, len(wide), kind, 1, -1, -1, child, sector, size)

    book, sheet = (record(0x809, struct.pack("<HH12x", 0x600, kind)) for kind in (5, 16))
    book += record(0x85, struct.pack("<IHBB1s", len(book) + 17, 0, 1, 0, b"s")) + record(10)
    for place, value in cells.items():
        sheet += record(0x203, struct.pack("<HHHd", *place, 0, value))
    # A compound file: its header, a sector that chains the others, the directory, and eight of the stream.
    head = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10i", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    chain = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry(title, 2, -1, 2, 4096)
    stream = (book + sheet + record(10)).ljust(4096, b"\0")
    return head.ljust(512, b"\xff") + chain.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream


def read(folder, content):
    Path(folder, "book").write_bytes(content)
    with open_data(str(folder / "book")) as data:
        return [row for batch in data.batches([Column("a"), Column("b")]) for row in batch.tolist()]


@pytest.mark.parametrize("saved", [xlsx, xlsb, xls])
def test_each_format_is_read(tmp_path, saved):
    assert read(tmp_path, saved(TABLE)) == [[5, 7], [3, 4]]


def test_the_empty_rows_that_libreoffice_writes_cost_nothing(tmp_path):
    padding = ods_row(ods_cell(times=16_384), times=1_048_572)
    rows = read(tmp_path, ods(ods_row(ods_cell(8, times=2), times=2), padding))
    assert rows == [[5, 7], [3, 4], [8, 8], [8, 8]]


def test_a_password_is_named_as_the_cause(tmp_path):
    with pytest.raises(Error, match="has a password"):
        read(tmp_path, xls(TABLE, "EncryptedPackage"))


TOO_LARGE = {
    "xlsx": lambda: xlsx(TABLE | {(1_048_575, 16_383): 1}),
    "xlsb": lambda: xlsb(TABLE | {(1_048_575, 16_383): 1}),
    "xls": lambda: xls(TABLE | {(65_535, 16_383): 1}),
    "ods": lambda: ods(ods_row(ods_cell(), times=999_999), ods_row(ods_cell(times=16_000), ods_cell(1))),
    "just past the limit": lambda: xlsb(TABLE | {(999_999, 20): 1}),
    "past the memory": lambda: xlsb(TABLE | {(999_999, 98): 1}),
    "repeats": lambda: ods(ods_row(ods_cell(1, times=16_384), times=999_999)),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_too_many_cells_are_refused(tmp_path, kind):
    with pytest.raises(Error, match=r"too many cells.*\n.*stray cell"):
        read(tmp_path, TOO_LARGE[kind]())
