"""The playground's jobs, without a server or a browser."""

import base64
import json
import math
import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import nndsl
from nndsl.playground.blanks import reopened
from nndsl.playground.folder import examples
from nndsl.playground.jobs import PageRequest, answer_job
from nndsl.playground.knobs import find_knob
from nndsl.playground.training_form import in_page_words, suggested

AND = "neuron y = step(-1.5 + a + b)\n"


def answers(job, text, **request):
    found = []
    answer_job(".", {"job": job, "text": text, **request}, found.append)
    return json.loads(json.dumps(found, allow_nan=False))


def ask(job, text, **request):
    return answers(job, text, **request)[-1]


def train_example(name, **request):
    text = examples()[name]
    return answers("train", text, options=suggested(text), **request)


@pytest.mark.parametrize("name", examples())
def test_every_example_has_a_view(name):
    view = PageRequest(".", {"text": examples()[name]}, print).view()
    assert view["svg"].startswith("<svg") and not [p for p in view["problems"] if p["severity"] == "error"]
    assert "note" not in view["maps"]


def test_a_label_is_held_while_the_other_inputs_sweep():
    text = 'input a\ninput k: {"p", "q"}\nneuron y = a * (k == "q")'
    for label, rises in ((0, False), (1, True)):
        curve = ask("view", text, ticks=[{"k": label}])["maps"]["maps"][0]["curve"]
        assert (curve[0] < curve[-1]) == rises


def test_the_table_and_the_map_of_and():
    view = PageRequest(".", {"text": "input a, b: bit\n" + AND, "ticks": [{"a": 1, "b": 7}]}, print).view()
    assert ["".join(row["cells"]) for row in view["table"]["rows"]] == ["000", "010", "100", "111"]
    assert [row["current"] for row in view["table"]["rows"]] == [False, False, True, False]
    # From -0.5 to 1.5 each way, a + b >= 1.5 is a corner with legs of 1.5.
    shades = base64.b64decode(view["maps"]["maps"][0]["large"])
    assert sum(shades) / 255 / len(shades) == pytest.approx(1.5**2 / 2 / 4, abs=0.01)
    assert (shades[0], shades[-1]) == (0, 255)


@pytest.mark.parametrize(
    ("before", "source", "after", "shared"),
    [
        ("neuron y = step(a + b)", "a", "neuron y = step(-2.5 a + b)", 0),
        ("neuron y = step(a + b)", "b", "neuron y = step(a - 2.5 b)", 0),
        ("neuron y = step(a + b)", None, "neuron y = step(a + b - 2.5)", 0),
        ("neuron y = a - 2a2 + 2 b >= 1", "b", "neuron y = a - 2a2 - 2.5 b >= 1", 0),
        ("neuron y = 1/3 a − 1 # 1", "a", "neuron y = -2.5 a − 1 # 1", 0),
        ("neuron y = tanh(2(0.5 a + b))", "a", "neuron y = tanh(2(-1.25 a + b))", 0),
        ("neuron y = a + b >= 2", None, "neuron y = a + b >= -2.5", 0),
        ("neuron y = step(0 a + b)", "a", "neuron y = step(-2.5 a + b)", 0),
        ("param w = 1\nneuron y = w a + b", "a", "param w = -2.5\nneuron y = w a + b", 0),
        ("neuron y = [1, 1, 1] @ [a, b, c]", "b", "neuron y = [1, -2.5, 1] @ [a, b, c]", 0),
        (
            "gate g(p, q) = step(3 p + q)\nneuron y = g(a, b)\nneuron z = g(y, b)",
            "a",
            "gate g(p, q) = step(-2.5 p + q)\nneuron y = g(a, b)\nneuron z = g(y, b)",
            1,
        ),
    ],
)
def test_a_dragged_weight_rewrites_its_own_number(before, source, after, shared):
    knob = find_knob(nndsl.parse(before).ir, ("y", source, 0), lambda text: nndsl.parse(text).ir)
    number = knob.slot.value + (-2.5 - knob.weight) / knob.factor
    assert (knob.slot.filled(before, number), knob.shared) == (after, shared)


@pytest.mark.parametrize(
    ("text", "zeros"),
    [
        ("input a, b\nneuron y = step(0 a + b)", {("a", "y")}),
        ("input x[2]\nparam w = [0, 1]\nneuron y = w @ x", {("x[0]", "y")}),
        ("input a, b\nlayer y = [[1, 0], [2, 3]] @ [a, b]", {("b", "y[0]")}),
        ("input x[2]\nlayer y = relu(x)\nneuron z = x[0] + sum(y)  # not x[1]", set()),
    ],
)
def test_a_written_zero_is_drawn(text, zeros):
    edges = ElementTree.fromstring(ask("view", text)["svg"]).iterfind(".//*[@data-weight='0.0']")
    assert {(edge.get("data-from"), edge.get("data-to")) for edge in edges} == zeros


def test_random_neurons_agree_everywhere_and_their_curves_are_probabilities():
    text = examples()["activations/stochastic.nn"]
    for seed in range(6):
        view = ask("view", text, ticks=[{"s": 0.3}], seed=seed)
        groups = ElementTree.fromstring(view["svg"]).iterfind(".//*[@data-neuron]")
        drawn = {group.get("data-neuron"): str(int("fires" in group.get("class"))) for group in groups}
        (row,) = (row for row in view["table"]["rows"] if row["current"])
        assert dict(zip(view["table"]["neurons"], row["cells"][1:])) == drawn
        assert {output["name"]: output["value"] for output in view["outputs"]} == drawn
    for found, temperature in zip(view["maps"]["maps"][1:], (0.5, 1, 10), strict=True):
        s = np.linspace(-4, 4, len(found["curve"]))
        assert found["curve"] == pytest.approx(1 / (1 + np.exp(-s / temperature)), abs=0.005)


def test_ranges_and_scales_follow_the_table_far_from_zero():
    text = "input year, k\nneuron y = year + k\ntable {\nyear k | y\n1990 1 | 1991\n2020 3 | 2023\n}"
    view = ask("view", text, ticks=[{"year": "1991.9"}])
    year, (found,) = view["inputs"][0], view["maps"]["maps"]
    assert year["text"] == "1991.9" and view["outputs"][0]["value"] == "1992.9"
    assert 1980 < year["range"][0] <= 1990 and 2020 <= year["range"][1] < 2030
    shades = base64.b64decode(found["large"])
    assert (min(shades), max(shades)) == (0, 255) and found["scale"][0] > 1980


def test_a_labelled_layer_has_a_map_of_its_classes():
    text = """input a, b, c
layer k = softmax([a, b, 0 * c])
output k: {"east", "north", "rest"}
table {
  a b c | k
  2 -2 0 | "east"
  -2 2 5 | "north"
}"""
    maps = ask("view", text)["maps"]
    assert [found["name"] for found in maps["maps"]] == ["k[east]", "k[north]", "k[rest]", "k"]
    found = maps["maps"][maps["chosen"]]
    classes = base64.b64decode(found["large"])
    side = math.isqrt(len(classes))
    assert [found["labels"][classes[at]] for at in (0, side - 1, -side)] == ["rest", "east", "north"]
    assert [tuple(point.values()) for point in maps["points"]] == [([2, -2], 0, False), ([-2, 2], 1, True)]


@pytest.mark.parametrize(
    "text",
    [
        "input x\nneuron y = 3 x\nassert y != 1",
        'input k: {"a,b", "#"}\ninput v[2]\nneuron y = (k == "#") + v[0] - v[1]\nassert y != 1',
        "input p[2, 2]: bipolar\nneuron y = p[0, 0] - p[0, 1] + p[1, 1] * p[1, 0] - 2\nassert y != 1",
        "input x: bit\nneuron y = x & delay(1 - x) & delay(delay(x))\nassert y != 1",
    ],
)
def test_a_counterexample_sets_inputs_on_which_the_claim_fails(text):
    (claim,) = ask("check", text)["claims"]
    assert ask("view", text, ticks=claim["ticks"])["outputs"] == [{"name": "y", "value": "1"}]


def test_a_slow_claim_gets_a_second_and_longer_look(monkeypatch):
    monkeypatch.setattr("nndsl.playground.jobs.FIRST_LOOK_SECONDS", 0.001)
    first, last = answers("check", examples()["memory/hopfield_letters.nn"], seconds=600)
    assert first["working"] and {claim["status"] for claim in last["claims"]} == {"proved"}


def test_each_blank_comes_back_after_edits_elsewhere():
    rng = random.Random(0)
    for _ in range(50):
        terms = [rng.choice(["?", "?", "2", "0.5"]) + name for name in ("", " a", " b2")]
        blank = f"input a, b2\nneuron y = tanh({' + '.join(terms)})  # 1 ?\n"
        filled = re.sub(r"\?(?!\n)", lambda _: rng.choice(["1", "-0.25", "2", "0"]), blank).replace(
            "+ -", "- "
        )
        assert (
            reopened(blank, filled, f"# new\n{filled}neuron z = 2 y\n") == f"# new\n{blank}neuron z = 2 y\n"
        )


def test_a_number_that_was_changed_by_hand_is_not_made_a_blank():
    blank, filled = "neuron y = step(? + ? a)", "neuron y = step(-1 - 2 a)"
    assert reopened(blank, filled, "neuron y = tanh(-1 + 7 a + 3 b)") == "neuron y = tanh(? + 7 a + 3 b)"


def test_the_examples_do_what_their_comments_say():
    assert "param w1 = 0.149780716" in train_example("training/mazur.nn")[-1]["text"]
    assert "bipolar_step(2 x1 + 2 x2 - 2)" in train_example("training/hebb_and.nn")[-1]["text"]
    assert "param w1 = 0.1\nparam w2 = 0.1" in train_example("training/perceptron_and.nn")[-1]["text"]
    digits = train_example("training/digits.nn")[-1]
    assert float(re.search(r"accuracy ([\d.]+)%", digits["report"])[1]) > 90 and digits["samples"]


def test_the_last_figure_is_that_of_the_weights_as_written():
    last = ask("train", examples()["training/perceptron_and.nn"])
    assert (last["measure"], last["loss"]) == ("Wrong", 0) and "--" not in last["report"]


def test_starts_that_soon_get_stuck_are_counted_and_not_shown(monkeypatch):
    monkeypatch.setattr("nndsl.playground.training.HOLD_SECONDS", math.inf)
    frames = train_example("training/xor.nn")
    assert {frame["restarts"] for frame in frames if "text" in frame} == {frames[-1]["restarts"]} != {0}


def test_single_steps_have_the_numbers_on_paper():
    steps = [train_example("training/momentum.nn", step=number)[-1] for number in (1, 2, 3, 4)]
    assert [re.search(r"param w = (.*)", s["text"])[1] for s in steps] == ["0.2", "1.02", "1.528", "1.9708"]
    assert steps[3]["tick"] == {"x": "2"} and steps[3]["report"].startswith("epoch 2, row 2")
    assert "param b6 = 0.218" in train_example("training/step_with_biases.nn", step=1)[-1]["text"]
    assert "ends after 16 steps" in train_example("training/perceptron_or.nn", step=17)[-1]["report"]


def test_hints_name_the_fields_of_the_page():
    assert (
        "`Rule: delta`"
        in ask(
            "train",
            examples()["training/xor.nn"]
            .replace("y = sigmoid(? + ? h1 + ? h2)", "y = step(? + ? x1 + ? x2)\noutput y")
            .replace("neuron h", "# "),
        )["failure"]
    )
    assert "dropped on this page" in ask("train", "neuron y = ? x")["failure"]
    assert "Rate cannot be `fast`" in ask("train", "neuron y = ? x", options={"rate": "fast"})["failure"]
    assert in_page_words("try `--ticks 5`") == "try `--ticks 5` on the command line"


def test_a_comment_names_no_data_outside_the_folder():
    assert "outside" in ask("train", "neuron y = ? x", options={"data": "../rows.csv"})["failure"]
