"""Rules as part of the language: what is refused, what is warned of, and what other commands see."""

import numpy as np
import pandas as pd
import pytest
from command_line import command
from example_files import EXAMPLES
from programs import inputs_for, on_reals

import nndsl
from nndsl.diagnostics import Source
from nndsl.editor.completion import offers
from nndsl.editor.hover import hover
from nndsl.editor.symbols import SymbolIndex
from nndsl.playground.jobs import PageRequest

HEAD = (
    "input x[2]\nparam w = [0, 0]\nparam W[3, 2] = 0\nconst c = 1\nneuron y = step(w @ x)\nlayer h = W @ x\n"
)
TABLE = "\ntable {\nx | y\n1 2 | 1\n}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("learn c += 1", "write `param c = ...` in place of `const`"),
        ("learn y += 1", "`y` is a neuron, so it cannot be learnt"),
        ("learn v += 1", "unknown name `v`"),
        ("for r in W {\nlearn r += x\n}", "loop over the positions"),
        ("learn W[argmax(h)] += x", "inside `for j in range(len(W))`, with `when j == argmax(h)`"),
        ("layer z = W[argmax(h)]", "write `(range(len(W)) == argmax(h)) @ W`"),
        ("learn w += h", "this change does not fit `w`"),
        ("learn w[0] += x", "this is a single value"),
        ("learn W += outer(x, h)", "its rows and columns are swapped"),
        ("learn w[0:0] += 1", "this slice is empty"),
        ("learn w += target(x)", "an input is given already"),
        ("learn w += target(2 y)", "`2 y` has no target"),
        ("learn w += change(y)", "`change` takes a parameter"),
        ("learn w += x when x > 0", "a rule's condition is a single bit"),
        ("learn w += x when x[0]", "`when` takes only bits"),
        ("for j in range(0) {\nlearn w += eta\n}", "unknown name `eta`"),
        ("neuron e = target(y)\nneuron z = 2 e\noutput z", "the output `z` cannot depend on `target`"),
        ("gate g(a) = a epoch\nneuron z = g(y)\nlearn w += z\noutput z", "cannot depend on `epoch`"),
        ("for v in change(w) {\nassert v > 0\n}", "a claim cannot depend on `change`"),
        ("neuron e = target(y)\ntable {\nx | e\n1 2 | 1\n}", "the column `e` cannot depend on `target`"),
        ("const r = 0.5**epoch\nlearn w += r", "write `neuron r = ...`"),
        ("gate g(a) -> b {\nneuron b = a\nlearn w += 1\n}", "a rule cannot stand here"),
        ("neuron z = epoch", "unknown name `epoch`"),
        ("learn w += target(y)\ntable {\nx\n1 2\n}", "this table has no answers"),
        ("table {\nx\n1 2\n}", "each line of a table needs one `|`"),
    ],
)
def test_a_fault_is_one_error_when_compiling(text, words):
    with pytest.raises(nndsl.Error) as raised:
        nndsl.parse(HEAD + text)
    assert words in str(raised.value)
    assert len(raised.value.diagnostics) == 1


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("learn w += target(h)[1]", {}, "the table has no column for `h[1]`"),
        ("param u = ?\nneuron z = u\nlearn w += 1", {}, "no rule learns this `?`"),
        ("neuron z = ? y\nlearn w += 1", {}, "no rule learns this `?`"),
        ("learn w += 1 when target(y)", {"X": [[1, 2]], "Y": [2]}, "is used as a bit, but is 2"),
        ("learn w += target(y)", {"X": [[1, 2]]}, "there are no answers to learn"),
        ("learn w += 1", {"rate": 0.1}, "`rate` is not for a file with rules"),
        ("param V[500, 500] = 0\nlearn V[0, 0] += 1", {}, "too many weights that rules learn"),
    ],
)
def test_a_fault_in_training(text, options, words):
    net = nndsl.parse(HEAD + text + TABLE)
    with pytest.raises(nndsl.Error) as raised:
        net.train(**options)
    assert words in str(raised.value)


@pytest.mark.parametrize("claim", ["loss >= 0", "target(y) > 0", "y > epoch"])
def test_a_claim_from_outside_cannot_depend_on_training_either(claim):
    with pytest.raises(nndsl.Error, match="a claim cannot depend on"):
        nndsl.load(EXAMPLES / "training/momentum.nn").check(claim=claim)


@pytest.mark.parametrize("option", ["--rule hebb", "--optimizer sgd", "--rate 0.1", "--loss squared"])
def test_choosing_another_rule_is_wrong_usage(option):
    done = command(["train", EXAMPLES / "training/oja.nn", *option.split()], 2)
    assert "has `learn` rules of its own" in done.output


def test_the_words_of_rules_are_not_reserved(tmp_path):
    net = nndsl.parse("neuron y = learn + 10 epoch + 100 target + 1000 change")
    assert net.evaluate(learn=1, epoch=2, target=3, change=4) == {"y": 4321}
    (tmp_path / "gates.nn").write_text("gate change(a) = 3 a")
    text = 'use "gates.nn"\ngate target(a) = 2 a\nneuron learn = change(target(x))'
    assert nndsl.parse(text, str(tmp_path / "net.nn")).evaluate(x=1) == {"learn": 6}
    own = nndsl.parse("input epoch\nparam w = 0\nneuron y = w + epoch\nlearn w += epoch")
    assert own.train([7], epochs=2).evaluate(epoch=1) == {"y": 15}


def test_what_training_reads_is_used_and_what_it_learns_may_change():
    text = """
        input x, reward, idle
        param w = 0
        const k = 0
        neuron y = step(relu(w x))
        neuron stuck = step(k x)
        neuron trace = x + 1
        neuron gain = reward * 0.5**epoch
        neuron shown = target(y) - y
        output y, stuck
        learn w += gain * trace
    """
    titles = [warning.title for warning in nndsl.parse(text).warnings]
    assert titles == ["the input `idle` reaches no output", "`stuck` is always 1"]


def test_a_name_in_a_loop_is_judged_in_its_own_loop():
    text = """
        input x[2]
        param w = [1, 2]
        for i in range(2) {
          neuron d = w[i] x[i]
          neuron y[i] = d + 1
        }
        for j in range(2) {
          neuron d = target(y[j]) - y[j]
          neuron e[j] = d
          learn w[j] += e[j]
        }
    """
    net = nndsl.parse(text)
    assert net.outputs == ("y[0]", "y[1]")
    assert net.train([[1, 1]], [[5, 7]], epochs=1).params["w"].tolist() == [4, 6]


@pytest.mark.parametrize("seed", range(12))
def test_other_commands_see_the_file_without_its_rules(seed):
    plain = on_reals(seed, delays=seed % 2 == 1) + "\nparam gain = [0.5, 2]\n"
    name = nndsl.parse(plain).outputs[0]
    plain += f"neuron scaled = sum(gain) * {name}\noutput scaled\n"
    ruled = plain + "neuron miss = (target(scaled) - scaled)**2\nlearn gain -= derivative(miss, gain) / 99\n"
    before, after = nndsl.parse(plain), nndsl.parse(ruled)
    assert after.to_python() == before.to_python()
    assert after.draw().svg == before.draw().svg
    # The rule reads the whole network, whose values the interpreter gives.
    X = inputs_for(before, (4,), seed)
    run = before.compile("interpreter")
    values = (run.simulate if before.ir.delays else run.forward)(X, seed=0)[:, 0].astype(float)
    gain = np.array([0.5, 2])
    for value in values:
        gain = gain + 2 * (1 - gain.sum() * value) * value / 99
    np.testing.assert_allclose(after.train(X, [1] * 4, epochs=1).params["gain"], gain, rtol=1e-7)


def test_data_needs_only_the_answers_that_rules_read(tmp_path):
    head = (
        "input a, b\nparam w = 0\nparam v = 0\nneuron hidden = w a\nneuron y = hidden + v b\nlearn w += a\n"
    )
    data = tmp_path / "rows.csv"
    data.write_text("b,hidden,a\n1,5,2\n1,-,3\n1,NA,4\n1,7,NA\n")
    assert nndsl.parse(head).train(data, epochs=1).params["w"] == 9
    net = nndsl.parse(head + "learn v += target(hidden)")
    trained = net.train(data, epochs=1)
    assert trained.params == {"w": 9, "v": 5}
    assert "answers are missing in 2 rows" in str(trained.history)
    frame = pd.DataFrame({"a": [2, 3], "b": [1, 1], "hidden": [5, None]})
    assert net.train(frame, epochs=1).params == {"w": 5, "v": 5}


@pytest.mark.parametrize("rows", ["1,2\n3,4\n", "1,2,0\n3,4,1\n", "1,2,cat\n3,4,dog\n"])
def test_a_file_with_no_header_may_end_with_answers_that_are_not_needed(rows, tmp_path):
    (tmp_path / "rows.csv").write_text(rows)
    net = nndsl.parse("input x[2]\nparam w[2] = 0\nneuron y = w @ x\nlearn w += x")
    assert net.train(tmp_path / "rows.csv", epochs=1).params["w"].tolist() == [4, 6]


def test_answers_come_in_the_shape_of_the_outputs():
    net = nndsl.parse("input x\nparam W[2, 2] = 0\nlayer y = W x\nlearn W += target(y)")
    assert net.train([1], [[[1, 2], [3, 4]]], epochs=1).params["W"].tolist() == [[1, 2], [3, 4]]
    net = nndsl.parse("input x\nparam w = 0\nlayer y = [x, w]\nlearn w += target(y[1])")
    assert net.train([1], [[5, 6]], epochs=1).params == net.train([1], [6], epochs=1).params == {"w": 6}


def test_a_data_file_is_divided_into_sequences(tmp_path):
    (tmp_path / "rows.csv").write_text("id,x\na,1\na,2\nb,4\nb,8\n")
    net = nndsl.parse("input x\nparam w = 0\nneuron y = w x\nlearn w += delay(x)")
    assert net.train(tmp_path / "rows.csv", epochs=1).params["w"] == 7
    assert net.train(tmp_path / "rows.csv", epochs=1, sequence="id").params["w"] == 5


def test_the_trace_leaves_out_what_has_no_value():
    text = "param w = 0\nneuron y = w x\nneuron r = target(y) / x\nlearn w += r when x != 0\n"
    lines = []
    nndsl.parse(text + "table {\nx | y\n0 | 1\n2 | -\n2 | 3\n}").train(epochs=1, trace=lines.append)
    assert lines == [
        *("epoch 1, row 1: x = 0", "  y: output 0, target 1", "  r: no value", "  no change"),
        *("epoch 1, row 2: x = 2", "  y = 0", "  r: no value", "  no change"),
        *("epoch 1, row 3: x = 2", "  r = 1.5", "  y: output 0, target 3"),
        *("  changes: w = 1.5", "  new weights: w = 1.5"),
    ]


def test_minimising_keeps_a_rule_and_its_rows_as_comments():
    text = "input x[2]: bit\nparam w = [1, 1]\nneuron y = step(w @ x - 1)\nlearn w += x\ntable {\nx\n1 0\n}"
    small = nndsl.parse(text).minimize()
    assert "#   learn w += x" in small.source
    assert [warning.title.partition(",")[0] for warning in small.warnings] == [
        "this rule is dropped",
        "this table is dropped",
    ]
    assert small.forward([[0, 0], [0, 1]]).tolist() == [[0], [1]]


def test_the_playground_trains_by_the_rules():
    frames, text = [], (EXAMPLES / "training/dead_zone.nn").read_text()
    answer = PageRequest(".", {"text": text}, frames.append).train()
    assert "param w = [2, 3]" in answer["text"]
    assert {frame["measure"] for frame in frames if "text" in frame} == {"Moved"}


def test_the_editor_knows_what_exists_only_in_training():
    text = "param w = 0\nneuron y = w x\nneuron rate = 0.5**epoch\nlearn w += rate * target(y)\n"
    graph, index = nndsl.parse(text).ir, SymbolIndex(Source("net.nn", text), lambda _: None)

    def told(word):
        return hover(index.mention_at(text.rindex(word)), graph)

    assert "the number of the epoch" in told("epoch")
    assert "It exists only in training." in told("rate")
    assert "the table or the data file" in told("target")
    assert index.mention_at(text.rindex("w +=")).symbol.kind == "param"
    assert {"epoch", "change", "when"} <= {offer.word for offer in offers(index, text.rindex("rate"))[1]}
