"""A runaway program is refused before it is unrolled."""

import pytest

import nndsl
from nndsl.frontend.draft import Draft

TOWER = "".join(f"gate g{at + 1}(x) = " + " + ".join([f"g{at}(x)"] * 10) + "\n" for at in range(12))
RUNAWAYS = {
    "turns of loops": "const N = 9000\nfor i in range(N) { for j in range(N) { neuron y = x } }",
    "calls of gates": f"gate g0(x) = relu(x)\n{TOWER}neuron y = g12(x)",
    "`neuron` lines": "neuron y = x\n" * 1_000_002,
}


@pytest.mark.parametrize("what", RUNAWAYS)
def test_refused_before_the_work(what, monkeypatch):
    made, add = [], Draft.add
    monkeypatch.setattr(Draft, "add", lambda draft, node: made.append(node) or add(draft, node))
    with pytest.raises(nndsl.Error, match=f"too many {what}"):
        nndsl.parse(RUNAWAYS[what])
    assert len(made) < 10


def test_a_local_name_is_not_taken_for_the_files():
    source = "const N = 9000\nfor N in range(3) { for j in range(N) { for k in range(N) { neuron t = x } } }"
    assert len(nndsl.parse(source).ir.neurons) == 5
