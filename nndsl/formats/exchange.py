"""Other tools' networks in as `.nn` text, and graphs out as ONNX or BLIF."""

from __future__ import annotations

import os
from collections.abc import Iterable

from nndsl import collector, files
from nndsl.diagnostics import Source, error, listing
from nndsl.formats.bench import read_bench
from nndsl.formats.blif import read_blif
from nndsl.formats.pla import read_pla
from nndsl.frontend.printer import format_source
from nndsl.frontend.writing import comment

IMPORTS = (".onnx", ".json", ".bench", ".blif", ".pla")
NOTE = "Note: "


@collector.paused()
def import_file(path: str) -> str:
    """The `.nn` text for a file, whose ending gives its format."""
    ending = os.path.splitext(path)[1].lower()
    if ending not in IMPORTS:
        raise error(f"`{path}` cannot be imported", hint=f"the formats are {listing(IMPORTS)}")
    source = Source(path, files.read_text(path))
    if ending == ".pla":
        netlist = read_pla(source.text, path).netlist()
    else:
        netlist = read_bench(source) if ending == ".bench" else read_blif(source)
    return _finished(os.path.basename(path), netlist.program(), netlist.notes)


def _finished(origin: str, program: str, notes: Iterable[str] = ()) -> str:
    heading = [comment(f"Imported from {origin}."), *(comment(f"{NOTE}{note}.") for note in notes)]
    return format_source("\n".join([*heading, "", program, ""]), check=False)
