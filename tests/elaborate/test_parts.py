"""`use "file" as name`: a whole network as a gate."""

import os
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from agreement import agree_everywhere
from command_line import command
from programs import inputs_for, on_bits, on_reals

import nndsl
from nndsl.editor.hover import hover
from nndsl.editor.project import Project
from nndsl.playground.folder import read_inside
from nndsl.syntax.formatter.format_file import format_source

FILES = {
    "ctl.nn": "input x[2]: real in [0, 1]\nparam W = [[1, -1], [2, 1]]\nlayer h = relu(W @ x)\n"
    "neuron y = h[0] - 2 h[1]\nneuron spare = log(x[0])\noutput y\nassert y > 5\n",
    "total.nn": "input x\nneuron y = x + delay(y, init=10)\n",
    "half.nn": "input a, b: bit\nneuron s = a ^ b\nneuron c = a & b\noutput s, c\n",
    "either.nn": "input a, b: bit\nneuron y = step(a + b - 0.5)\nassert y == a | b\n",
    "pet.nn": 'input size = 20\ninput coat: {"short", "long"} = "short"\n'
    'layer pet = softmax([30 - size, size - 30 + 30(coat == "long")])\noutput pet: {"cat", "dog"}\n',
    "coat.nn": 'input x\nneuron coat = sigmoid(x)\noutput coat: {"long", "short"}\n',
    "noisy.nn": "input x\nneuron y = x + noise()\n",
    "open.nn": "input x\nneuron y = ? x\n",
    "broken.nn": "input x\nneuron y = z\n",
    "gates.nn": 'use "total.nn" as total\ngate twice(x) = total(total(x))\n',
    "flip.blif": ".inputs clk\n.outputs q\n.names q d\n0 1\n.latch d q re clk\n",
}


@pytest.fixture(autouse=True)
def files(in_tmp_path):
    for name, text in FILES.items():
        Path(name).write_text(text)


def using(body, *names):
    lines = [f'use "{name}" as {Path(name).stem}' for name in names]
    return nndsl.parse("\n".join([*lines, body, ""]))


@pytest.mark.parametrize("backend", ["interpreter", "numpy", "native"])
def test_claims_ranges_and_spare_neurons_stay_behind(backend):
    net = using("input a, b\nconst W = [[0, 1], [1, 0]]\nneuron u = ctl(W @ [a, b]) + ctl([a, 3])", "ctl.nn")
    # ctl(-5, -7) is 2, and ctl(-7, 3) is 0. ctl(1, 4) is -12, and ctl(4, 3) is -21.
    assert net.compile(backend).forward([[-7, -5], [4, 1]]).tolist() == [[2], [-33]]
    assert (net.ir.claims, net.params, net.warnings) == ([], {}, [])


def test_a_plant_around_an_imported_controller():
    nndsl.parse("input x[2]\nneuron y = -tanh([2, 0.5] @ x)").export("ctl.onnx")
    plant = (
        "input angle0: real in [1, 1.175]\nneuron angle = delay(angle + 0.05 speed, init=angle0)\n"
        "neuron speed = delay(speed + 0.05 (2 sin(angle) + 8 ctl([angle, speed])))\noutput angle"
    )
    net, runtime = using(plant, "ctl.onnx"), onnxruntime.InferenceSession("ctl.onnx")
    angle, speed, expected = 1.1, 0, []
    for _ in range(30):
        expected.append([angle])
        push = runtime.run(None, {"input": np.array([[angle, speed]], float)})[0].item()
        angle, speed = angle + 0.05 * speed, speed + 0.05 * (2 * np.sin(angle) + 8 * push)
    os.remove("ctl.onnx")
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(net)).simulate(np.full((30, 1), 1.1)), expected, 1e-6
    )
    assert format_source(net.source) == net.source


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make", [on_reals, on_bits])
def test_a_random_network_is_the_same_as_a_part(make, seed):
    Path("part.nn").write_text(make(seed, delays=seed % 2 == 1))
    part = nndsl.load("part.nn")
    declared = [line for line in part.source.splitlines() if line.startswith("input ")]
    results = ", ".join(f"result{at}" for at in range(len(part.ir.outputs)))
    call = f"part({', '.join(f'{port.name}={port.name}' for port in part.ir.inputs)})"
    net = using(
        "\n".join([*declared, f"neuron {results} = {call}", f"output {results}"]),
        Path("part.nn").absolute().as_posix(),
    )
    X = inputs_for(part, (8,))
    by_name = dict(zip(part.inputs, X.T))
    np.testing.assert_allclose(net.simulate(np.array([by_name[n] for n in net.inputs]).T), part.simulate(X))
    if seed < 2:
        agree_everywhere(net)


def test_a_part_inside_a_delay_takes_no_output_away():
    plant = "neuron a = delay(a + v, init=1)\nneuron v = delay(v + ctl([a, v]))"
    assert using(plant, "ctl.nn").outputs == ("a", "v")
    assert using(plant + "\nneuron u = 2 ctl([a, 0])", "ctl.nn").outputs == ("v", "u")


def test_each_call_has_its_own_delays():
    net = using("input x\nneuron p = total(x)\nneuron q = total(2x) + total(0)", "total.nn")
    assert net.simulate([[1], [2]]).tolist() == [[11, 22], [13, 26]]
    assert nndsl.parse('use "gates.nn"\nneuron y = twice(x)').simulate([[1], [2]]).tolist() == [[21], [34]]


def test_a_loop_may_close_through_a_delay_inside_the_part():
    Path("late.nn").write_text("input x[2]\nlayer y = delay(x, init=1)\n")
    net = using("layer h = late([h[1], h[0] + h[1]])\noutput h", "late.nn")
    assert net.simulate(np.zeros((5, 0)))[:, 1].tolist() == [1, 2, 3, 5, 8]


def test_each_call_has_its_own_draws_which_keep_to_its_name():
    lines = ["neuron p = noisy(x)", "neuron q = noisy(x) - noisy(x)"]
    drawn = [using("\n".join([*order, "output p, q"]), "noisy.nn") for order in (lines, lines[::-1])]
    first, second = (net.forward(np.zeros((4000, 1)), seed=1) for net in drawn)
    assert first.tolist() == second.tolist()
    np.testing.assert_allclose(np.cov(first.T), [[1, 0], [0, 2]], atol=0.15)


def test_several_outputs_are_several_results_and_the_insides_have_names():
    body = "neuron t, c1 = half(a, b)\nneuron s, c2 = half(b=c, a=t)\nneuron carry = either(c1, c2)\n"
    net = using(body + "output s, carry\nassert s + 2 carry == a + b + c", "half.nn", "either.nn")
    assert net.check().ok
    assert [net.ir.types[node].bit for node in net.ir.input_nodes] == [True] * 3
    inner = using("input x[2]\nneuron u = ctl(x)", "ctl.nn")
    assert [neuron.name for neuron in inner.ir.neurons] == ["u.h[0]", "u.h[1]", "u"]
    assert "ctl" in inner.draw().svg


def test_a_bit_is_needed_only_where_the_part_does_logic():
    assert using("input a, b\nneuron y = either(a, b)", "either.nn").evaluate(a=0.3, b=0.2) == {"y": 1}
    with pytest.raises(nndsl.Error, match="the input `a` of `half` takes only bits"):
        using("input a\nneuron s, c = half(a, 1)", "half.nn")


@pytest.mark.parametrize(
    ("body", "inputs", "answer"),
    [
        ("layer y = pet(x)", {"x": 31}, "dog"),
        ("layer y = pet(x)\noutput y", {"x": 29}, "cat"),
        ('layer y = pet(x)\noutput y: {"small", "big"}', {"x": 29}, "small"),
        ('layer y = pet(x, "long")', {"x": 20}, "dog"),
        ('input c: {"long", "short"}\nlayer y = pet(coat=c)', {"c": "long"}, "dog"),
        ('input c: {"long", "short"}\nlayer y = pet(coat=c)', {"c": "short"}, "cat"),
        ("layer y = pet(coat=coat(x))", {"x": -0.1}, "dog"),
        ("neuron c = coat(x)\nlayer y = pet(coat=c)", {"x": 0.1}, "cat"),
        ('neuron y = coat(x) == "long"', {"x": -0.1}, 1),
        ('neuron c = coat(x)\nneuron y = c == "long"', {"x": -0.1}, 1),
        ("neuron y = coat(x)", {"x": -0.1}, "long"),
    ],
)
def test_labels_and_defaults(body, inputs, answer):
    assert using(body, "pet.nn", "coat.nn").evaluate(**inputs) == {"y": answer}


def test_training_around_a_part_leaves_it_as_it_is():
    net = using("input x[2]\nparam k = 1\nparam b = 0\nneuron y = ctl([k * x[0], x[1]]) + b", "ctl.nn")
    X = np.random.default_rng(0).uniform(0, 1, (40, 2))
    Y = np.maximum(2 * X[:, 0] - X[:, 1], 0) - 2 * (4 * X[:, 0] + X[:, 1]) + 3
    trained = net.train(X, Y, seed=0)
    assert trained.params.keys() == {"k", "b"}
    np.testing.assert_allclose([trained.params["k"], trained.params["b"]], [2, 3], atol=0.02)
    assert net.with_params(k=2, b=3).forward([1, 1]).tolist() == [-6]


def test_a_derivative_reaches_through_a_part():
    net = using("input x[2]\nlayer d = derivative(ctl(x), x)", "ctl.nn")
    assert net.forward([2, 1]).tolist() == [-3, -3]


def test_minimizing_keeps_the_part_that_a_claim_needs():
    body = "input a, b: bit\nneuron s, c = half(a, b)\nneuron y = s | c\noutput y\nassert y == either(a, b)\n"
    Path("main.nn").write_text(using(body, "half.nn", "either.nn").source)
    os.mkdir("out")
    command("minimize main.nn -o out/small.nn")
    small = nndsl.load("out/small.nn")
    assert 'use "../either.nn" as either' in small.source
    assert "half" not in small.source
    assert len(small.ir.claims) == 1
    assert small.check().ok


def test_a_file_that_is_written_to_another_folder_still_finds_its_part():
    body = "input x\nparam k = 1\nneuron y = k ctl([x, 0])\ntable {\n x | y\n 1 | -6\n}"
    Path("main.nn").write_text(using(body, "ctl.nn").source)
    os.mkdir("out")
    command("train main.nn -o out/trained.nn")
    assert nndsl.load("out/trained.nn").forward([1])[0] == pytest.approx(-6, abs=0.2)
    nndsl.load("out/trained.nn").save("again.nn")
    assert Path("again.nn").read_text().startswith('use "ctl.nn" as ctl\n')


def test_what_an_importer_chose_is_still_told():
    net = using("neuron y = flip()", "flip.blif")
    assert net.simulate(np.zeros((3, 0))).ravel().tolist() == [0, 1, 0]
    assert [w.title for w in net.warnings] == [
        "in `flip.blif`, the file gives no first value for `q`: 0 is taken"
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('use "ctl.nn" as f\nneuron y = f(a, b)', r"takes 1 argument.*write `f\(\[a, b\]\)`"),
        ('use "ctl.nn" as f\nneuron y = f([a, b, c])', "is a vector of 2.*this is a vector of 3"),
        ('use "ctl.nn" as f\nneuron y = f(z=a)', "has no input `z`"),
        ('use "ctl.nn" as f\nneuron y = f(a, x=a)', "`x` is given twice"),
        ('use "half.nn" as f\nneuron s, c = f(a)', "needs `b`"),
        ('use "half.nn" as f\nneuron y = f(a, b)', "2 results for 1 name"),
        ('use "pet.nn" as f\nlayer y = f(1, "curly")', "curly"),
        ('use "pet.nn" as f\ninput c: {"long", "curly"}\nlayer y = f(1, c)', "curly"),
        ('use "total.nn" as f\nneuron y = f(y)', "cycle"),
        ('use "open.nn" as f\nneuron y = f(x)', "still has a `.`.*train it first"),
        ('use "broken.nn" as f\nneuron y = f(x)', "unknown name `z`.*broken.nn:2.*used here"),
        ('use "gates.nn" as f', "no outputs.*leave out the `as`"),
        ('use "gates.nn"\nneuron y = total(x)', "unknown function `total`"),
        ('use "flip.blif"', 'write `use "flip.blif" as net`'),
        ('use "model.pt" as f', "PyTorch"),
        ('use "none.onnx" as f\nneuron y = f(x)', "cannot read `none.onnx`"),
        ('use "ctl.nn" as f\nuse "half.nn" as f', "`f` is defined twice"),
        ('use "ctl.nn" as f\ngate f(x) = x', "`f` is defined twice"),
    ],
)
def test_a_slip_gets_one_error(text, words):
    with pytest.raises(nndsl.Error, match=f"(?s){words}") as caught:
        nndsl.parse(text)
    assert len(caught.value.diagnostics) == 1


def test_an_undefined_result_is_placed_inside_the_part():
    Path("root.nn").write_text("input x\nneuron r = sqrt(x)\nneuron y = r + 1\n")
    with pytest.raises(nndsl.Error, match=r"(?s)`u\.r`.*root\.nn:2"):
        using("neuron u = root(x)", "root.nn").evaluate(x=-1)


def test_files_that_use_each_other_are_refused():
    Path("a.nn").write_text('use "b.nn" as b\nneuron y = b(x)\n')
    Path("b.nn").write_text('use "./a.nn" as a\nneuron y = a(x)\n')
    with pytest.raises(nndsl.Error, match=r"use each other as parts: a\.nn -> b\.nn -> a\.nn"):
        nndsl.load("a.nn")
    # Through a link to its own folder, a file has ever longer names.
    os.symlink(".", "p")
    os.symlink(".", "q")
    Path("c.nn").write_text('use "p/c.nn" as p\nuse "q/c.nn" as q\nneuron y = p(x) + q(x)\n')
    with pytest.raises(nndsl.Error, match="too many networks inside one another"):
        nndsl.load("c.nn")


def test_too_many_calls_are_refused():
    Path("wide.nn").write_text("input x\nlayer h = tanh(x * range(1, 2000))\nneuron y = sum(h)\n")
    with pytest.raises(nndsl.Error, match="too many"):
        using("input x\nfor i in range(100000) {\nneuron y[i] = wide(x)\n}", "wide.nn")


def test_the_editor_knows_a_part_by_its_name():
    text = 'use "flip.blif" as flip\nuse "broken.nn" as bad\nneuron y = flip()\n'
    project = Project({"main.nn": text})
    (problem,) = project.compile("main.nn")[1]
    assert project.place(problem, "main.nn").text == '"broken.nn"'
    assert "flip.blif" in project.asked
    project = Project({"main.nn": text.replace("broken", "ctl")})
    call = project.index("main.nn").mentions[-1]
    assert "flip() -> q" in hover(call, project.compile("main.nn")[0])
    assert [span.line for span in project.rename(call.symbol, "blink")] == [1, 3]


def test_the_playground_imports_only_from_its_folder():
    os.mkdir("inner")
    os.symlink("../flip.blif", "inner/link.blif")
    assert "neuron q = delay(d)" in read_inside(".", "flip.blif")
    for path in ("../flip.blif", "link.blif"):
        with pytest.raises(nndsl.Error, match="outside the playground's folder"):
            read_inside("inner", path)


def test_learning_rules_stay_behind_and_may_stand_around_a_part():
    rule = "param w = 1\nneuron y = w {}\nneuron miss = target(y) - y\nlearn w += 0.5 miss\noutput y\n"
    Path("learner.nn").write_text("input x\n" + rule.format("x"))
    net = using("input x\n" + rule.format("* learner(x)"), "learner.nn")
    assert net.evaluate(x=3) == {"y": 3}
    assert len(net.ir.learning.graph.rules) == 1
