"""Programs that nest the features freely, through every route that needs no oracle."""

import re
from pathlib import Path

import pandas as pd
from agreement import JUMPS, agree_everywhere
from crossed_case import same
from programs import inputs_for, with_everything
from routes import command

import nndsl


def anything_goes(rng):
    """A freely nested program has no oracle, so each route must agree with the interpreter or refuse."""
    Path("part.nn").write_text(with_everything(rng, part=False))
    Path("net.nn").write_text(with_everything(rng))
    net = nndsl.load("net.nn")
    agree_everywhere(net)
    x = inputs_for(net, (4, 1))
    rows = x[:, 0]
    wanted = net.compile("interpreter").simulate(x, 1)
    random = net.compile().random
    results = ", ".join(port.name for port in net.ir.outputs)
    inputs = re.findall("input .*", net.source)
    whole = ['use "net.nn" as n', *inputs, f"neuron {results} = n(x, a, k)", f"output {results}"]
    for other in (net.with_params(**net.params), *([] if random else [nndsl.parse("\n".join(whole))])):
        same(other.compile("interpreter").simulate(x, 1), wanted)
    changed = net.with_params(b=0.37)
    same(changed.simulate(x, 1), nndsl.parse(changed.source).simulate(x, 1))
    frame = pd.DataFrame(rows[:, :5], columns=net.inputs[:5]).assign(k="u")
    frame.assign(y=0.5, **dict.fromkeys(net.outputs[:4], 0.5), c="no").to_csv("in.csv", index=False)
    given = [f"x={','.join(map(str, rows[0, :4]))}"]
    for words in (
        ["simulate", *given, "--trace", "--expand"],
        ["train", "--data", "in.csv", "--epochs", 2],
        ["train", "--data", "in.csv", "--epochs", 1, "--trace"],
        ["check", "--assert", "y <= 1", "--timeout", 0.2],
        ["check", "--bounds", "y", "--timeout", 0.2],
        ["minimize", "--timeout", 0.2],
        ["table", "--explain"],
        ["draw", "--format", "dot"],
        ["export", "--force", "-o", "out.tex"],
        ["export", "--force", "-o", "out.blif"],
        ["fmt"],
    ):
        command(words[0], "net.nn", *words[1:], allowed=(0, 1, 3))
    # The importer refuses a model whose outputs read no input.
    if not random and set(net.ir.input_nodes) & set(net.ir.cone(net.ir.output_nodes)):
        net.export("out.onnx")
        try:
            back = nndsl.load("out.onnx")
        except nndsl.Error as fault:
            # `Floor` splits a long exact value into digits, and the language has no such function.
            assert re.search("does not depend on the inputs|the `Floor` node", str(fault)), str(fault)
        else:
            if not any(node.op in JUMPS for node in net.ir.nodes):  # Rounded weights may move a tie.
                same(back.simulate(x), wanted)
    assert net.graph is not None
