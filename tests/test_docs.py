"""The examples in the README and the docs do what they show."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from example_files import ROOT

import nndsl

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
# A command runs on past a backslash, and to the end of a here-document.
COMMAND = re.compile(
    r"^\$ (.*<<-? *['\"]?(\w+)['\"]?.*\n(?:.*\n)*?\2|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M
)


def tidy(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


def console(block, where):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = COMMAND.findall(block)
    assert commands, f"{where}: no line starts with `$ `"
    for command, _, shown in commands:
        done = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | {"PATH": path},
        )
        pattern = ".*".join(map(re.escape, tidy(shown).split("...")))
        assert re.fullmatch(pattern, tidy(done.stdout), re.S), f"{where}: $ {command}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    text, names = page.read_text("utf-8"), {}
    if "$ pdflatex" in text and not shutil.which("pdflatex"):
        pytest.skip("TeX Live is not installed")
    for found in BLOCK.finditer(text):
        kind, block = found[2], re.sub(f"(?m)^{found[1]}", "", found[3])
        line = text.count("\n", 0, found.start()) + 1
        if kind == "nn":
            nndsl.parse(block, f"{page.name}, block at line {line}")
        elif kind == "console":
            console(block, f"{page.name}:{line}")
        elif kind == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), line)
            assert test.examples, f"{page.name}:{line}: no line starts with `>>> `"
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
            names = test.globs


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub("`[^`]*`", "", prose(page))):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
