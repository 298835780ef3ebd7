"""Knows a data file's format by its first bytes, so that one which is not read is refused by its name."""

from __future__ import annotations

import io
import re
import zipfile

from nndsl.diagnostics import error

WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
OPEN_DOCUMENT_SHEET = b"mimetypeapplication/vnd.oasis.opendocument.spreadsheet"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""How an `.xls` starts, and so does a workbook with a password."""

UNPACK = "unpack it first; only gzip is read as it is"
SAVE = "save the table as CSV, Parquet or `.xlsx`"
PANDAS = "convert it with pandas: `pd.read_{}(FILE).to_csv(NEW, index=False)`"
_TEXT = rb"(?:\xef\xbb\xbf)?\s*"

OTHER_FORMATS = [
    (rb"PK\x03\x04.{26}[^\0]{1,200}?\.npy", "a NumPy `.npz` archive", "save one array with `np.savetxt`"),
    (rb"PK\x03\x04.*word/", "a Word document", SAVE),
    (rb"PK(\x03\x04|\x05\x06)", "a ZIP archive", UNPACK),
    (rb"\x1f\x8b", "compressed with gzip twice", UNPACK),
    (rb"BZh[1-9]1AY&SY", "compressed with bzip2", UNPACK),
    (rb"\xfd7zXZ\0", "compressed with xz", UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (rb"Rar!\x1a", "a RAR archive", UNPACK),
    (rb".{257}ustar[\0 ]", "a tar archive", UNPACK),
    (rb"ARROW1\0|FEA1.*\0", "a Feather (Arrow) file", PANDAS.format("feather")),
    (rb"ORC[\0-\x1f].*\0", "an ORC file", PANDAS.format("orc")),
    (rb"Obj\x01", "an Avro file", SAVE),
    (rb"\x89HDF", "an HDF5 file", SAVE),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", SAVE),
    (rb"\x93NUMPY", "a NumPy `.npy` array", "save it with `np.savetxt`, or give `forward` the array"),
    (rb"\x80[\x02-\x05]", "a Python pickle", f"opening one can run code, so {SAVE}"),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "save the table with `writetable`"),
    (rb"RD[AX][23]\n|X\n\0\0\0", "an R data file", "save the table with `write.csv`"),
    (rb"\$FL[23]@", "an SPSS file", PANDAS.format("spss")),
    (rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0", "a Stata file", PANDAS.format("stata")),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB", "a SAS file", PANDAS.format("sas")),
    (rb"SQLite format 3\0", "an SQLite database", "export one table as CSV"),
    (rb".{8}DUCK.\0", "a DuckDB database", "export one table as CSV or Parquet"),
    (rb"%PDF-", "a PDF document", SAVE),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a picture", SAVE),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text, not UTF-8", "save it as CSV in UTF-8"),
    (
        _TEXT + rb"(?:%[^\r\n]*+\s++)*+(?i:@relation)\s",
        "an ARFF file",
        "keep the rows below `@data`, and put a row of the attributes' names above them",
    ),
    (_TEXT + rb'(\[\s*)?\{\s*"[^"]*"\s*:|' + _TEXT + rb"\[\s*\[", "JSON", PANDAS.format("json")),
    (_TEXT + rb"(?i:<!doctype html|<html|<table)", "an HTML page", "if it is a download, get the raw file"),
    (_TEXT + rb"<\?xml", "XML", PANDAS.format("xml")),
    (
        _TEXT + rb"[-+.\d]+(?: +\d+:[-+.\deE]+){2,} *[\r\n]",
        "in the LIBSVM format",
        "load it with scikit-learn's `load_svmlight_file`, and save it as CSV",
    ),
    (
        rb"version https://git-lfs",
        "a Git LFS pointer, which stands for the data",
        "fetch the data with `git lfs pull`",
    ),
]


def is_gzip(start: bytes) -> bool:
    return start.startswith(b"\x1f\x8b")


def is_parquet(start: bytes) -> bool:
    return start.startswith(b"PAR1") and b"\0" in start


def is_workbook(path: str, start: bytes) -> bool:
    if start.startswith(COMPOUND_FILE) or start[30:].startswith(OPEN_DOCUMENT_SHEET):
        return True
    if not start.startswith(b"PK\x03\x04"):
        return False
    with zipfile.ZipFile(path) as archive:
        return not WORKBOOK_PARTS.isdisjoint(archive.namelist())


def workbook_ending(content: bytes) -> str:
    """The ending that the name of this workbook should have."""
    if content.startswith(COMPOUND_FILE):
        return ".xlsx" if "EncryptedPackage".encode("utf-16-le") in content else ".xls"
    if content.startswith(OPEN_DOCUMENT_SHEET, 30):
        return ".ods"
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return ".xlsb" if "xl/workbook.bin" in archive.namelist() else ".xlsx"


def refuse_other_format(name: str, start: bytes) -> None:
    for pattern, words, hint in OTHER_FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise error(f"`{name}` is {words}, which nndsl does not read as data", hint=hint)
