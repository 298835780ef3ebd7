"""`nndsl lsp`, through a real client on standard input and output. Columns are in UTF-16."""

import re

import pytest

pytest.importorskip("pygls")
from lsp_client import Editor, edited
from lsprotocol import types as t
from pygls.exceptions import JsonRpcException

from nndsl import Error
from nndsl.editor.project import Project

# The first name is outside the basic plane, so it takes two columns.
MAIN = """use "lib.nn"
input 𐐨, größe: bit
const N = 2
neuron s, c = half(𐐨, größe, bias=0)
neuron both = step(-1.5 + 𐐨 + größe)
neuron soft = sigmoid(both + c)
for i in range(N) { neuron v[i] = s + i }
output s, soft, v
table {
  𐐨 größe | both s.n
  1 1     | 1    1
}
"""
LIB = """# Adds two bits.
gate half(a, b, bias=0) -> s, c {
  neuron n = step(-2 + a + b + bias)
  neuron c = step(n - 1)
  neuron s = step(-1 + a + b - 2 n)
}
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a földer")
    (folder / "lib.nn").write_text(LIB)
    (folder / "other.nn").write_text('use "lib.nn"\nneuron p, q = half(a, b)\n')
    editor = Editor(folder)
    yield editor
    editor.close()


@pytest.fixture
def editor(running):
    assert running.type(MAIN) == []
    return running


def test_an_error_and_its_quick_fix(editor):
    wrong = MAIN.replace("𐐨 + größe", "𐐨 + gröse")
    (found,) = editor.type(wrong)
    assert found.message == "unknown name `gröse`\nhint: did you mean `größe`?"
    assert found.range == t.Range(t.Position(4, 31), t.Position(4, 36))
    params = t.CodeActionParams(
        t.TextDocumentIdentifier(editor.uri()), found.range, t.CodeActionContext([found])
    )
    (action,) = editor.ask("text_document_code_action", params)
    assert edited(wrong, action.edit.changes[editor.uri()]) == MAIN
    editor.type("\n" + wrong)
    assert not editor.ask("text_document_code_action", params)


def test_warnings_and_odd_line_ends(editor):
    (found,) = editor.type("# a\fb\u2028\r\ninput a, b\r\nneuron y = a\r\n")
    assert (found.severity, found.range.start) == (t.DiagnosticSeverity.Warning, t.Position(1, 9))


def test_hover(editor):
    assert "1 / (1 + e**(-slope s))" in editor.hover("sig‸moid")
    assert "from 0.5 to 0.880797" in editor.hover("s, ‸soft")
    assert "Adds two bits." in editor.hover("‸half")
    assert "2 elements" in editor.hover("soft, ‸v")
    both = editor.hover("(‸both + c)")
    assert "`bit`: 0 or 1" in both and re.search("computes.*AND", both)


def test_a_default_is_part_of_its_line(editor):
    text = "const usual = 3\ninput age: real = usual\nneuron y = age\n"
    assert editor.type(text) == []
    assert "input age: real = usual" in editor.hover("y = ‸age")
    assert "usual" in editor.offers("real = ‸usual")
    assert editor.rename("= ‸usual", "mean_age") == {"main.nn": text.replace("usual", "mean_age")}


def test_definitions(editor):
    def target(marked):
        found = editor.ask("text_document_definition", t.DefinitionParams(**editor.at(marked)))
        return found.uri.rpartition("/")[2], found.range.start.line, found.range.start.character

    assert target("𐐨 + grö‸ße") == ("main.nn", 1, 10)
    assert target("s + ‸i") == ("main.nn", 6, 4)
    assert target("h‸alf") == ("lib.nn", 1, 5)
    assert target("‸bias") == ("lib.nn", 1, 16)
    assert target("li‸b.nn") == ("lib.nn", 0, 0)
    assert target("‸step")[0] == "prelude.nn"


def test_references(editor):
    params = t.ReferenceParams(t.ReferenceContext(False), **editor.at("neuron ‸s, c"))
    assert [found.range.start.line for found in editor.ask("text_document_references", params)] == [6, 7, 9]


def test_rename(editor):
    assert editor.rename("input ‸𐐨", "ξ") == {"main.nn": MAIN.replace("𐐨", "ξ")}
    assert editor.rename("s.‸n", "m") == {
        "main.nn": MAIN.replace("s.n", "s.m"),
        "lib.nn": re.sub(r"\bn\b", "m", LIB),
    }
    renamed = editor.rename("‸half", "add")
    assert len(renamed) == 3 and all("add(" in text and "half" not in text for text in renamed.values())


@pytest.mark.parametrize(
    ("marked", "name"),
    [
        ("‸both", "soft"),
        ("‸both", "2x"),
        ("‸both", "when"),
        ("‸half", "sigmoid"),
        ("‸step", "a"),
        ("for ‸i", "s"),
    ],
)
def test_a_rename_that_would_change_the_network_is_refused(editor, marked, name):
    with pytest.raises(JsonRpcException, match=r"clash|cannot be a name|can be renamed"):
        editor.rename(marked, name)


def test_a_rename_never_moves_the_column_of_an_undeclared_input(tmp_path):
    path = str(tmp_path / "short.nn")
    project = Project({path: "neuron y = b - 2 c"})
    b = next(mention.symbol for mention in project.index(path).mentions if mention.span.text == "b")
    assert len(project.rename(b, "a")) == 1
    with pytest.raises(Error, match="order of the inputs"):
        project.rename(b, "d")


def test_half_typed_lines(editor):
    assert editor.type(MAIN + "neuron z = sigmoid(gr, \ninput q: \ngate f(k) -> y {\n  neuron y = 1 + \n")
    assert {"größe", "both", "half", "relu"} <= set(editor.offers("sigmoid(gr‸, "))
    assert editor.offers("sigmoid(gr, ‸")[0] == "slope="
    assert editor.offers("q: ‸") == ["bit", "bipolar", "real"]
    inside = editor.offers("y = 1 + ‸")
    assert {"k", "N"} <= set(inside) and "both" not in inside
    assert "neuron" in editor.offers("‸output") and editor.offers('use "‸') == ["lib.nn", "other.nn"]
    assert "0 or 1" in editor.hover("(‸both + c)")
    assert editor.rename("neuron ‸both", "b")["main.nn"].count("both") == 0


def test_every_prefix_of_a_file_gets_answers(editor):
    for end in range(1, len(MAIN), 5):
        editor.type(MAIN[:end])
        place = editor.at(MAIN[:end] + "‸")
        editor.ask("text_document_hover", t.HoverParams(**place))
        assert editor.ask("text_document_completion", t.CompletionParams(**place)) is not None
        assert (
            editor.ask("text_document_document_symbol", t.DocumentSymbolParams(place["text_document"]))
            is not None
        )


def test_outline_and_formatting(editor):
    document = t.TextDocumentIdentifier(editor.uri())
    editor.type(LIB + "neuron  𐐷=x\nassert 𐐷==x")
    outline = editor.ask("text_document_document_symbol", t.DocumentSymbolParams(document))
    assert [entry.name for entry in outline] == ["half", "𐐷", "x", "assert 𐐷==x"]
    assert [entry.name for entry in outline[0].children] == ["n", "c", "s"]
    params = t.DocumentFormattingParams(document, t.FormattingOptions(4, True))
    edits = editor.ask("text_document_formatting", params)
    assert edited(editor.texts["main.nn"], edits) == LIB + "neuron 𐐷 = x\nassert 𐐷 == x\n"
    editor.type("neuron  y=")
    assert not editor.ask("text_document_formatting", params)


def test_an_unsaved_error_in_a_used_file_shows_on_the_use_line(editor):
    editor.type(LIB + "const = 1\n", "lib.nn")
    (found,) = editor.wait(editor.published[editor.uri()].get()).diagnostics
    assert found.range.start == t.Position(0, 4)
    assert found.related_information[0].location.uri == editor.uri("lib.nn")
    editor.type(LIB, "lib.nn")
    assert not editor.wait(editor.published[editor.uri()].get()).diagnostics


def test_colours(editor):
    editor.type("\nneuron 𐐷 = 2 x\n")
    params = t.SemanticTokensParams(t.TextDocumentIdentifier(editor.uri()))
    data = editor.ask("text_document_semantic_tokens_full", params).data
    assert [list(data[at : at + 3]) for at in range(0, len(data), 5)] == [[1, 0, 6], [0, 12, 1]]
