"""Where the examples are, whatever the folder of their topic."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
ALL = sorted(EXAMPLES.rglob("*.nn"))
FAULTY = sorted((ROOT / "tests/elaborate/errors").glob("*.nn"))
assert ALL and FAULTY, "a test of each file would pass with none"


def _is_finished(path):
    code = re.sub("#.*", "", path.read_text("utf-8"))
    return path.parent.name != "training" and not re.search(r"\?|^\s*learn ", code, re.M)


FINISHED = [path for path in ALL if _is_finished(path)]
"""Those that meet their tables and claims as they stand, with no training."""


def example_path(name):
    (path,) = (path for path in FINISHED if path.stem == name)
    return path
