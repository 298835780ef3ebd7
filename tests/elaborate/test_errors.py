"""Each faulty program in errors/ sits beside its message. Running this file rewrites them."""

from pathlib import Path

import pytest

import nndsl

PROGRAMS = sorted((Path(__file__).parent / "errors").glob("*.nn"))


def findings(path):
    try:
        return nndsl.parse(path.read_text("utf-8"), path.name).warnings
    except nndsl.Error as fault:
        return fault.diagnostics


def message(path):
    return "\n\n".join(map(str, findings(path))) + "\n"


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_message(path):
    assert message(path) == path.with_suffix(".txt").read_text("utf-8")
    assert findings(path)
    assert all(found.labels and found.hint for found in findings(path))


if __name__ == "__main__":
    for program in PROGRAMS:
        program.with_suffix(".txt").write_text(message(program), "utf-8")
