"""Published networks, circuits and tables, in the folder that NNDSL_CORPUS names."""

import os
from pathlib import Path

import pytest

_FOLDER = os.environ.get("NNDSL_CORPUS")
CORPUS, PROGRAMS = (Path(_FOLDER or "no corpus", name).resolve() for name in ("corpus", "programs"))
needs_corpus = pytest.mark.skipif(not _FOLDER, reason="NNDSL_CORPUS is not set")
