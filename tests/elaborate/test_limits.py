"""A runaway program is refused before it is unrolled, and no other is taken for one."""

import random

import pytest
from example_files import ALL, EXAMPLES
from programs import anything

import nndsl
from nndsl import limits
from nndsl.elaborate import compiler
from nndsl.elaborate.draft import Draft
from nndsl.elaborate.size_estimate import Forecast


def lines(count, form):
    return "".join(form.replace("#", str(at)).replace("$", str(at + 1)) + "\n" for at in range(count))


LOOPING = "gate g(x, n) -> y {\nfor i in range(n) { neuron t = relu(x) }\nneuron y = relu(x)\n}\n"
BRANCHING = "gate g$(x, n) = " + " + ".join(f"g#(x, 10n + {k})" for k in range(10))
RUNAWAYS = {
    "square": "const N = 9000\nfor i in range(N) { for j in range(N) { neuron y = x } }",
    "triangle": "for i in range(9000) { for j in range(i) { neuron y = relu(x) } }",
    "over a vector": "input x[9000]\nfor a in x { for j in range(len(x)) { neuron y = relu(a + j) } }",
    "beside many weights": f"const w = {[0.123456789] * 50_000}\n"
    + "for i in range(150000) { neuron y[i] = modified_tanh(x + i) }",
    "deep loops": lines(19, "for i# in range(3) {") + "neuron y = relu(x)\n" + "}\n" * 19,
    "loop in a gate": LOOPING + "for i in range(9000) { neuron y[i] = g(x, 9000) }",
    "tower of gates": f"gate g0(x, n) = relu(x + n)\n{lines(12, BRANCHING)}neuron y = g12(x, 1)",
    "layers": "input h0[200000]\n" + lines(30, "layer h$ = relu(h# + 1)"),
    "layers from the last": "input h30[100000]\n" + lines(30, "layer h# = relu(h$ + 1)"),
    "through matrices": "input h0[10]\nconst W[90000, 10] = 2\nconst V[10, 90000] = 2\n"
    + lines(30, "layer h$ = V @ tanh(W @ h#)"),
    "weights to learn": "input h0[300]\n" + lines(30, "param W#[300, 300] = ?\nlayer h$ = relu(W# @ h#)"),
    "through a gate": "input h0[50000]\ngate f(v) -> w { layer w = gaussian(v) }\n"
    + lines(30, "layer h$ = f(h#)"),
    "built-in gates": "input x\nfor i in range(150000) { neuron y[i] = modified_tanh(x + i) }",
    "after a loop": "for i in range(90000) { neuron y[i] = x }\nlayer z = modified_tanh(modified_tanh(y))",
    "sums": "input x[100000]\nfor i in range(100000) { neuron y[i] = relu(sum(x) + i) }",
    "products": "input x[200000]\n" + lines(30, "neuron y# = prod(x)"),
    "distances": "input x[2000]\nconst C[2000, 2000] = 1\nlayer d = distance(x, C)",
    "constants": "const c0 = range(200000)\n" + lines(99, "const c$ = c# / 3 + 1"),
    "delays": "input x[100000]\nlayer h30 = delay(h0)\n" + lines(30, "layer h# = tanh(x + delay(h$))"),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_refused_before_the_work(name, monkeypatch):
    made, add = [], Draft.add
    monkeypatch.setattr(Draft, "add", lambda draft, node: made.append(node) or add(draft, node))
    with pytest.raises(nndsl.Error, match=r"too many (turns|operations|connections).*\n *--> <text>:"):
        nndsl.parse(RUNAWAYS[name])
    assert len(made) < 50_000


SIZED = [
    *(path.read_text("utf-8") for path in ALL),
    *(anything(random.Random(seed)) for seed in range(20)),
    "input x[60]\nfor i in range(60) { for j in range(i) { neuron t = relu(x[i] x[j]) } }",
    "input x[90]\nfor i in range(90) { neuron y[89 - i] = tanh(sum(x[i:])) }\nlayer z = gaussian(y)",
    LOOPING + "for i in range(40) { neuron y[i] = g(x, 2i) }",
    "input x[40]\nparam W[30, 40] = ?\nlayer y = softmax(W @ x)\nassert y >= 0",
]


@pytest.mark.parametrize("source", SIZED, ids=range(len(SIZED)))
def test_the_forecast_is_near_the_count(source, monkeypatch):
    drafts, unroll = {}, compiler._Program._unroll

    def noted(self, file):
        drafts[type(self.draft)] = self.draft
        return unroll(self, file)

    monkeypatch.setattr(compiler._Program, "_unroll", noted)
    monkeypatch.setattr(compiler, "PATIENCE", -(10**9))
    monkeypatch.chdir(EXAMPLES / "logic")
    try:
        nndsl.parse(source)
    except nndsl.Error as fault:
        assert "too many" not in str(fault)
    for count in ("operations", "work", "turns_taken"):
        real, estimate = getattr(drafts[Draft], count), getattr(drafts[Forecast], count)
        assert 0.8 * real - 20 <= estimate <= 1.1 * real + 20


def test_a_long_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "WORDS", 12)
    free = "const c = [1, -2.5e3,\n 3, 4, 5, 6, 7, 8]  # one, two, three + four - five\n"
    assert nndsl.parse(f"{free}neuron y = 0.5 x1 + x2 + x3").outputs == ("y",)
    with pytest.raises(nndsl.Error, match="too many names, numbers and signs"):
        nndsl.parse("not even a program " * 4)


@pytest.mark.parametrize(("ending", "line"), [("bench", "a = b"), ("blif", ".names"), ("pla", "?")])
def test_a_long_circuit_is_refused_unread(ending, line, tmp_path):
    (path := tmp_path / f"long.{ending}").write_text(f"{line}\n" * (limits.IMPORTED_GATES + 1))
    with pytest.raises(nndsl.Error, match="too many gates"):
        nndsl.load(path)


def test_a_few_bytes_cannot_ask_for_thousands_of_outputs(tmp_path):
    (path := tmp_path / "wide.pla").write_text(".i 2\n.o 88524\n")
    with pytest.raises(nndsl.Error, match="too many columns"):
        nndsl.load(path)


def test_a_product_with_a_matrix_is_not_as_wide_as_its_vector():
    source = "input x[3000]\nconst W[1, 3000] = 1\nlayer h = W @ x\n"
    net = nndsl.parse(source + "for a in h { for b in h { neuron t = a + b } }")
    assert len(net.ir.neurons) == 2


def test_a_local_name_is_not_taken_for_the_files():
    source = "const N = 9000\nfor N in range(3) { for j in range(N) { for k in range(N) { neuron t = x } } }"
    assert len(nndsl.parse(source).ir.neurons) == 5


def test_parts_share_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PART_OPERATIONS", 1000)
    for at in range(9):
        (tmp_path / f"p{at}.nn").write_text("neuron y = sum(tanh(x * range(100)))")
    nndsl.parse(lines(9, 'use "p0.nn" as p#') + "layer y = tanh(p0(x) * range(2000))", tmp_path / "main.nn")
    with pytest.raises(nndsl.Error, match="operations in all the parts together"):
        nndsl.parse(lines(9, 'use "p#.nn" as p#') + "neuron y = p0(x)", tmp_path / "main.nn")


def test_nested_derivatives_stop_growing(monkeypatch):
    monkeypatch.setattr(limits, "HIGHER_DERIVATIVE_OPERATIONS", 1000)
    with pytest.raises(nndsl.Error, match="second and higher derivatives"):
        nndsl.parse(
            "input x[9]\nneuron d0 = prod(softmax(x))\n" + lines(8, "neuron d$ = derivative(d#, x[#])")
        )


def test_many_backward_passes_are_refused_after_a_few(monkeypatch):
    monkeypatch.setattr(limits, "OPERATIONS", 20_000)
    made, add = [], Draft.add
    monkeypatch.setattr(Draft, "add", lambda draft, node: made.append(node) or add(draft, node))
    text = "input x[60]\nneuron t = sum(tanh(outer(x[:5], x)))\n"
    with pytest.raises(nndsl.Error, match="too many operations"):
        nndsl.parse(text + lines(50, "layer d# = derivative(sin($ t), x)"))
    assert len(made) < 15_000
