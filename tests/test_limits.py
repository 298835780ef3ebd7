"""A runaway program is refused before it is unrolled."""

import pytest

import nndsl
from nndsl.frontend.blocks import Blocks
from nndsl.frontend.draft import Draft

TOWER = "".join(f"gate g{at + 1}(x) = " + " + ".join([f"g{at}(x)"] * 10) + "\n" for at in range(12))
LOOPING = "gate g(x, n) -> y {\nfor i in range(n) { neuron t = relu(x) }\nneuron y = relu(x)\n}\n"
RUNAWAYS = {
    "turns of loops": "const N = 9000\nfor i in range(N) { for j in range(N) { neuron y = x } }",
    "calls of gates": f"gate g0(x) = relu(x)\n{TOWER}neuron y = g12(x)",
    "`neuron` lines": "neuron y = x\n" * 400_002,
}


@pytest.mark.parametrize("what", RUNAWAYS)
def test_refused_before_the_work(what, monkeypatch):
    made, add = [], Draft.add
    monkeypatch.setattr(Draft, "add", lambda draft, node: made.append(node) or add(draft, node))
    with pytest.raises(nndsl.Error, match=f"too many {what}"):
        nndsl.parse(RUNAWAYS[what])
    assert len(made) < 10


HIDDEN = [
    ("turns", "for i in range(9000) { for j in range(i) { neuron y = relu(x) } }"),
    ("turns", "input x[9000]\nfor a in x { for b in x { neuron y = relu(a + b) } }"),
    ("turns", LOOPING + "for i in range(9000) { neuron y[i] = g(x, 9000) }"),
    ("operations", "input h0[200000]\n" + "".join(f"layer h{n + 1} = relu(h{n} + 1)\n" for n in range(30))),
    ("operations", f"input x\nfor i in range(200000) {{ neuron y[i] = {'relu(1 + ' * 20}x{')' * 20} }}"),
    ("connections", "input x[100000]\nfor i in range(100000) { neuron y[i] = relu(sum(x) + i) }"),
]


@pytest.mark.parametrize(("what", "source"), HIDDEN, ids=range(len(HIDDEN)))
def test_sizes_are_followed_through_names(what, source, monkeypatch):
    monkeypatch.setattr(Blocks, "finish", lambda *_: pytest.fail("unrolling began"))
    with pytest.raises(nndsl.Error, match=f"too many {what}"):
        nndsl.parse(source)


def test_a_product_with_a_matrix_is_not_as_wide_as_its_vector():
    source = "input x[3000]\nconst W[1, 3000] = 1\nlayer h = W @ x\n"
    net = nndsl.parse(source + "for a in h { for b in h { neuron t = a + b } }")
    assert len(net.ir.neurons) == 2


def test_a_local_name_is_not_taken_for_the_files():
    source = "const N = 9000\nfor N in range(3) { for j in range(N) { for k in range(N) { neuron t = x } } }"
    assert len(nndsl.parse(source).ir.neurons) == 5
