"""How `--equals` pairs the inputs, outputs and labels of two networks."""

import itertools
import json
import random

import pytest
from command_line import command

import nndsl

RELU, IDENTITY = "input x\nneuron y = relu(x)", "input x: bit\nneuron y = x"


def equal(one, other):
    """The verdict, which must be the same either way round."""
    first, second = nndsl.parse(one), nndsl.parse(other)
    assert first.equals(second).status == second.equals(first).status
    return first.equals(second)


def classes(labels, scores="[x, -x]", name="y"):
    return f"input x: bipolar\nlayer {name} = {scores}\noutput {name}: {{{json.dumps(labels)[1:-1]}}}"


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        (classes(["cat", "dog"]), classes(["dog", "cow"]), "false"),
        (classes(["cat", "dog"]), classes(["p", "q"], name="z"), "false"),
        (classes(["1", "2"]), classes(["-1", "2"]), "false"),
        (classes(["a", "A"]), classes(["A", "a"]), "false"),
        (classes(["cat", "dog"]), classes(["Dog", "Cat"], "[-x, x]"), "proved"),
        (classes(["cat", "dog"]), classes(["cow", "dog", "cat"], "[-2, -x, x]"), "proved"),
        (classes(["cat", "dog"]), 'input x: bipolar\nneuron y = x\noutput y: {"dog", "cat"}', "proved"),
        (classes(["cat", "dog"]), "input x: bipolar\nlayer y = [x, -x]", "proved"),
        (classes(["cat", "dog"], "[delay(x), 0]"), classes(["cat", "cow"], "[delay(x), 0]"), "false"),
    ],
)
def test_classes_are_compared_by_their_labels(one, other, status):
    assert equal(one, other).status == status


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        ("X2, X1: bit\nneuron y = X2 > X1", "x1, x2: bit\nneuron y = x1 > x2", "false"),
        ("X_2, X_1: bit\nneuron y = X_1 > X_2", "x1, x2: bit\nneuron y = x1 > x2", "proved"),
        ("a, A: bit\nneuron y = a > A", "A, a: bit\nneuron y = a > A", "proved"),
        ("a, b: bit\nneuron y = a > b", "b, c: bit\nneuron y = b > c", "false"),
        ("a, b: bit\nneuron y = a > b", "b, c: bit\nneuron y = c > b", "proved"),
        ("V[2], c: bit\nneuron y = V[0] > c", "d, v[2]: bit\nneuron y = v[0] > d", "proved"),
        ("x[2]: bit\nneuron y = x[0] > x[1]", "x1, x0: bit\nneuron y = x0 > x1", "proved"),
        ("x[2]: bit\nneuron y = x[0] > x[1]", "x1, x2: bit\nneuron y = x1 > x2", "proved"),
        ("a: bit\nlayer y = [a, ~a, a]\noutput y[0:2]", "a: bit\nneuron y1 = a\nneuron y2 = ~a", "proved"),
        ("a: bit\nneuron s = a\nneuron c = ~a", "a: bit\nneuron C = a\nneuron t = ~a", "false"),
        ("a: bit\nneuron s = a\nneuron c = ~a", "a: bit\nneuron C = ~a\nneuron t = a", "proved"),
        ('k: {"p", "q"}\nneuron y = k == "p"', 'K: {"q", "p"}\nneuron y = K == "q"', "false"),
        ('k: {"p", "q"}\nneuron y = k == "p"', 'm: {"q", "p"}\nneuron y = m == "p"', "proved"),
        ('k: {"p", "q"}\nneuron y = delay(k[0])', 'm: {"q", "p"}\nneuron y = delay(m[0])', "false"),
        ('k: {"p", "q"}\nneuron y = k == "p"', 'k: {"r", "q", "p"}\nneuron y = k != "q"', "proved"),
        ('k: {"p", "q"}\nneuron y = k == "p"', 'k: {"r", "q", "p"}\nneuron y = k == "r"', "false"),
        ('k: {"p", "q"}\nneuron y = k == "p"', "v[2]: bit\nneuron y = ~v[1]", "proved"),
    ],
)
def test_names_decide_the_pairs(one, other, status):
    assert equal(f"input {one}", f"input {other}").status == status


@pytest.mark.parametrize(
    ("one", "other", "why"),
    [
        ('k: {"p", "q"}\nneuron y = k[0]', 'k: {"q", "r"}\nneuron y = k[0]', 'can be "p" in one'),
        ("u[2], v: bit\nneuron y = v", "u, v[2]: bit\nneuron y = u", "has 2 values in one and 1"),
        ("ab, c: bit\nneuron y = ab", "AB, Ab: bit\nneuron y = AB", "it is not clear"),
    ],
)
def test_what_cannot_be_paired_is_refused(one, other, why):
    with pytest.raises(nndsl.Error, match=why):
        equal(f"input {one}", f"input {other}")


@pytest.mark.parametrize("seed", range(30))
def test_the_order_and_case_of_names_and_labels_never_matter(seed):
    rng = random.Random(seed)
    weights = {label: [rng.randint(-2, 2) for _ in range(4)] for label in "uvw"}
    changed = {label: [w + (rng.random() < 0.06) for w in row] for label, row in weights.items()}

    def written(rows):
        a, b, k = (rng.choice([name, name.upper()]) for name in "abk")
        kinds = ", ".join(f'"{label}"' for label in rng.sample("pqr", 3))
        lines = rng.sample([f"input {a}: bit", f"input {b}: bit", f"input {k}: {{{kinds}}}"], 3)
        order, terms = rng.sample("uvw", 3), [a, b, f'({k} == "p")', f'({k} == "q")']
        scores = [
            " + ".join(f"({w}) * {term}" for w, term in zip(rows[label], terms)) + f" + 0.{ord(label)}"
            for label in order
        ]
        labels = ", ".join(f'"{label}"' for label in order)
        return "\n".join([*lines, f"layer y = [{', '.join(scores)}]", f"output y: {{{labels}}}"])

    def winners(rows):
        inputs = [(a, b, k == "p", k == "q") for a, b, k in itertools.product((0, 1), (0, 1), "pqr")]
        return [max("uvw", key=lambda n: (sum(w * x for w, x in zip(rows[n], row)), n)) for row in inputs]

    same = winners(weights) == winners(changed)
    assert equal(written(weights), written(changed)).status == ("proved" if same else "false")


def test_the_verdict_lists_what_was_narrowed():
    (found,) = equal(RELU, IDENTITY).narrowed
    assert (found.input, found.compared, found.first_takes_fewer) == ("x", "bit", False)
    angle = "input x: real in [0, {}]\nneuron y = x"
    assert not equal(angle.format("pi"), angle.format("pi")).narrowed
    assert equal(angle.format("3"), angle.format("pi")).narrowed[0].first_takes_fewer


def test_a_file_that_takes_fewer_values_than_the_reference_is_not_proved(tmp_path, in_tmp_path):
    (tmp_path / "answers").mkdir()
    for name, text in {"relu": RELU, "answers/bits": IDENTITY, "answers/whole": RELU}.items():
        (tmp_path / f"{name}.nn").write_text(text)

    def check(*files, reference="relu.nn"):
        words = ["check", *files, "--equals", reference, "--format", "json"]
        done = command(words, status=None)
        verdicts = [file["verdicts"][0] for file in json.loads(done.stdout)["files"]]
        return done.exit_code, [(v["status"], [each["compared"] for each in v["narrowed"]]) for v in verdicts]

    assert check("answers/bits.nn") == (0, [("proved", ["bit"])])
    assert check("answers") == (1, [("false", ["bit"]), ("proved", [])])
    assert check("answers/bits.nn", "answers/whole.nn") == check("answers")
    assert check("answers", reference="answers/bits.nn") == (0, [("proved", []), ("proved", ["bit"])])


def test_smooth_networks_with_delays_are_compared_by_their_formulas():
    source = """
    input x
    layer h[3] = tanh([[0.5, -1, 0.2], [1.1, 0.3, -0.7], [0.4, 0.9, 0.1]] @ delay(h, init=sin(x)) + x)
    neuron late = delay(delay(delay(delay(h[0] * h[1]))))
    neuron y = sigmoid(h[2] + late)
    output y"""
    net = nndsl.parse(source)
    renamed = nndsl.parse("\n".join(source.replace("late", "old").splitlines()[::-1]))
    assert net.equals(renamed, timeout=20).status == "proved"
    # Each of these agrees with it on the first few ticks, or but for its start.
    for old, new in (("h[0] * h[1]", "h[0] * h[2]"), ("init=sin(x)", "init=cos(x)")):
        assert net.equals(nndsl.parse(source.replace(old, new)), timeout=20).status == "false"
