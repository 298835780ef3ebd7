"""The Pygments lexer, colour on a terminal, and the word lists of the VS Code extension."""

import json
import os
import re
import subprocess
import sys

import pytest
from command_line import NNDSL
from example_files import ALL, FAULTY, ROOT
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Error, Keyword, Name, Number, String

from nndsl.editor import words
from nndsl.editor.highlight import NnLexer
from nndsl.elaborate.builtins import BUILTINS
from nndsl.syntax.logical_lines import STATEMENT_WORDS


def styles(text):
    return [(value, kind) for kind, value in NnLexer().get_tokens(text)]


def test_pygments_finds_the_lexer():
    assert isinstance(get_lexer_for_filename("xnor.nn"), NnLexer)


def test_words_are_coloured_by_their_place():
    found = styles('input step: bit\nneuron output = step(2step) + f([1, 2, 3]) # if\nuse "a.nn"')
    assert [kind for word, kind in found if word == "step"] == [Name, Name.Builtin, Name]
    wanted = {"input": Keyword, "bit": Keyword.Type, "output": Name, "f": Name.Function, "3": Number}
    assert (wanted | {"# if": Comment.Single, '"a.nn"': String}).items() <= dict(found).items()
    found = dict(styles("table within 0.1 {\n x | y # c\n 1 | -\n}"))
    assert {"table": Keyword, "within": Keyword, "x": Name, "1": Number}.items() <= found.items()


def test_no_text_is_lost_and_no_example_has_an_error():
    for path in [*ALL, *FAULTY]:
        text = path.read_text("utf-8")
        pieces = list(NnLexer().get_tokens_unprocessed(text))
        assert "".join(value for _, _, value in pieces) == text
        assert all(text.startswith(value, at) for at, _, value in pieces)
        assert path in FAULTY or Error not in {kind for _, kind, _ in pieces}


def test_the_word_lists_are_the_compilers():
    grammar = (ROOT / "grammar/nn.lark").read_text("utf-8")
    declared = set(re.findall(r" _([A-Z]+)", grammar.partition("%declare")[2])) - {"OPEN"}
    assert {word.upper() for word in words.KEYWORDS} == declared | {"TABLE", "WITHIN"}
    prelude = re.findall(r"(?m)^gate ([^_]\w*)", (ROOT / "nndsl/elaborate/prelude.nn").read_text("utf-8"))
    builtins = {*prelude, *(name for name in BUILTINS if name[0] != "_")}
    assert set(words.functions()) == builtins and all(f.formula for f in words.functions().values())

    rules = json.loads((ROOT / "editors/vscode/nn.tmLanguage.json").read_text("utf-8"))["repository"]
    for rule, wanted in (("statement", STATEMENT_WORDS), ("type", words.TYPES)):
        assert set(re.search(r"\((\w[\w|]+)\)", rules[rule]["match"])[1].split("|")) == set(wanted)


def on_a_terminal(*args, stdin, **env):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    env = os.environ | {"NO_COLOR": "", "TERM": "xterm"} | env
    subprocess.run([*NNDSL, *args], input=stdin, stdout=theirs, stderr=theirs, env=env)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    return shown


@pytest.mark.parametrize("source", [b"neuron y = step(x)", b"neuron y = step(x) +"])
def test_only_a_terminal_gets_colour(source):
    coloured = on_a_terminal("fmt", "-", stdin=source)
    assert re.search(r"\x1b\[\d+mneuron\x1b", coloured)
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == on_a_terminal("fmt", "-", stdin=source, NO_COLOR="1")
    command = [sys.executable, "-X", "importtime", "-m", "nndsl", "fmt", "-"]
    piped = subprocess.run(command, input=source, capture_output=True)
    assert b"pygments" not in piped.stderr and b"\x1b" not in piped.stdout + piped.stderr
