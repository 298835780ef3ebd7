"""What the agreement tests leave out: names, text, refusals, labels, and the checks of a reviewer."""

import json
import math
import re
import shutil
from unittest import mock

import browsers
import numpy as np
import pytest
from command_line import command
from example_files import EXAMPLES, FINISHED
from generated_code import GCC, NODE, STRICT, CompiledC, InNode, run, write_c

import nndsl
from nndsl.emit import statement_order

pytestmark = pytest.mark.skipif(not (GCC and NODE), reason="needs gcc and node")

AWKWARD = """
int double class NAN M_PI M_El I INFINITY linux unix errno y1 j0 gamma exp isnan step in out i j
total best net_forward NET_OK net_W undefined eval arguments Math row memory compute forward __proto__ _x __x
constructor θ Θ été 日本 await x_t
"""
LABELS = r'{"*/ ??/", "\"q\" \\", "</script><!--", "é", "é ", "a b", "A-B", "", "__proto__"}'


def both(net):
    return CompiledC.of(net), InNode.of(net)


def valid_inputs(graph, shape):
    rng, x = np.random.default_rng(0), np.empty((*shape, len(graph.input_nodes)))
    for port in graph.inputs:
        (low, high, grid), size = graph.types[port.nodes[0]], (*shape, len(port.nodes))
        part = rng.integers(0, 2, size) if grid else rng.integers(0, 65, size) / 64
        values = float(max(low, -4)) + part * float(min(high, 4) - max(low, -4))
        x[..., port.nodes] = np.eye(size[-1])[rng.integers(0, size[-1], shape)] if port.labels else values
    return x


def agree(net, ticks=5):
    x = valid_inputs(net.ir, (ticks, 3) if net.ir.delays else (6,))
    method = "simulate" if net.ir.delays else "forward"
    wanted = getattr(net.compile("interpreter"), method)(x, 7)
    for runner in both(net):
        np.testing.assert_allclose(getattr(runner, method)(x, 7), wanted, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("path", FINISHED, ids=lambda path: path.stem)
def test_examples(path):
    agree(nndsl.load(path), ticks=3)


def awkward_network():
    names = AWKWARD.split()
    lines = [
        "# */ #error /* ??/",
        "# @ts-nocheck \\",
        f"input kind: {LABELS}",
        f"input {', '.join(names[:9])}",
    ]
    lines.append("const W = [[1, 2, 3], [4, 5, 7], [0, 1, 2]]")
    for at, name in enumerate(names[9:], 9):
        value = (
            f"tanh(W @ [{', '.join(names[at - 3 : at])}][0:3])"
            if at % 2
            else f"sin({names[at - 2]}) + exp({names[0]})"
        )
        lines.append(f"{'layer' if at % 2 else 'neuron'} {name} = {value}  # *\\")
    lines.append(f"layer verdict = kind + 0.01 sum({names[-1]})\noutput {', '.join(names[9:])}")
    return nndsl.parse("\n".join([*lines, f"output verdict: {LABELS}"]), "a */ b.nn")


def test_any_name_works_and_text_stays_text(tmp_path):
    agree(net := awkward_network())
    assert "</" not in net.to_javascript() and "<!" not in net.to_javascript()
    labels = net.ir.outputs[-1].labels
    main = tmp_path / "main.c"
    loop = 'for (int i = 0; i < 9; i++) printf("%s\\n", net_verdict_labels[i]);'
    main.write_text(f'#include <stdio.h>\n#include "net.h"\nint main(void) {{ {loop} return 0; }}\n')
    run(
        GCC, "-std=gnu99", "-D_GNU_SOURCE", *STRICT, write_c(net, tmp_path), main, "-lm", "-o", tmp_path / "a"
    )
    assert run(tmp_path / "a").splitlines() == list(labels)
    given = dict.fromkeys(AWKWARD.split()[:9], 0.5)
    for label in labels:
        assert InNode.of(net).ask(f"net.evaluate({ {**given, 'kind': label} }).verdict") == label


CONVOLUTIONS = [
    ("x[2, 6, 6]", (3, 2, 3, 3), "max_pool(relu(conv(x, K, pad=1)), [2, 2])"),
    ("x[2, 7, 9]", (4, 2, 3, 2), "tanh(conv(x, K, stride=2, pad=1) + [[[1]], [[0]], [[-2]], [[3]]])"),
    ("x[1, 30]", (2, 1, 5), "mean_pool(abs(conv(x, K)), 2)"),
    ("x[9, 9]", (3, 3), "conv(relu(conv(x, K, pad=2)), K)"),
]


def convolution(port, shape, value):
    weights = np.random.default_rng(0).normal(size=shape).round(3).tolist()
    return nndsl.parse(f"input {port}: real in [-4, 4]\nconst K = {weights}\nlayer y = {value}")


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_a_convolution_is_loops_over_its_filters(case):
    agree(net := convolution(*case))
    source = net.to_c()[1]
    assert "net_K[" in source and "_sources" not in source and len(source.splitlines()) < 150


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_is_clean_as_cpp_and_under_sanitisers(dtype, tmp_path):
    nets = [awkward_network(), convolution(*CONVOLUTIONS[1]), nndsl.load(EXAMPLES / "images/digits.nn")]
    nets.append(
        nndsl.parse("input a, b\nneuron h = delay(h + stochastic(a) - step(a + b - 0.8), init=noise())")
    )
    sources = [write_c(net, tmp_path, dtype, f"n{at}") for at, net in enumerate(nets)]
    with mock.patch.object(statement_order, "MOST_LINES", 0):
        sources.append(write_c(nets[-1], tmp_path, dtype, "n4"))
    kind = "float" if dtype == "float32" else "double"
    lines = [*(f'#include "n{at}.h"' for at in range(5)), "int main(void) {", "int bad = 0;"]
    for at in range(5):
        lines.append(f"{{ {kind} in[N{at}_INPUTS] = {{1}}, out[N{at}_OUTPUTS];")
        steps = (
            f"n{at}_state s; n{at}_reset(&s); bad |= n{at}_step(&s, in, out) | n{at}_step(&s, in, out); }}"
        )
        lines.append(steps if at > 2 else f"bad |= n{at}_forward(in, out); }}")
    (tmp_path / "main.c").write_text("\n".join([*lines, "return bad; }\n"]))
    sanitisers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    run(
        GCC,
        "-std=c99",
        "-O1",
        *STRICT,
        *sanitisers,
        *sources,
        tmp_path / "main.c",
        "-lm",
        "-o",
        tmp_path / "a",
    )
    run(tmp_path / "a")
    if cpp := shutil.which("g++"):
        run(cpp, "-x", "c++", "-std=c++11", *STRICT, "-fsyntax-only", *sources)
    for source in sources[1:3]:
        run(GCC, "-std=c99", "-O2", *STRICT, "-Wconversion", "-Wshadow", "-c", source, "-o", tmp_path / "n.o")
        text = source.read_text("utf-8")
        assert re.findall("#include <(.*)>", text) == ["math.h"]
        assert not re.search(r"(?m)^(static )?(float|double|int) \w+(\[| =|;)|alloc", text)


@pytest.mark.parametrize(
    "row", [[2, 0.5, 1, 0], [1, 1.5, 1, 0], [1, math.nan, 1, 0], [1, 0.5, 1, 1], [1, 0.5, 0, 0]]
)
def test_a_bad_input_is_refused(row):
    net = nndsl.parse('input a: bit\ninput x: real in [0, 1]\ninput k: {"p", "q"}\nneuron y = a + x + k[0]')
    for runner, words in zip(both(net), ("status 1", "RangeError")):
        assert runner.forward([[1, 0.5, 1, 0]]).tolist() == [[2.5]]
        with pytest.raises(ValueError, match=words):
            runner.forward([row])


def test_an_undefined_value_is_refused_behind_a_threshold_and_the_tick_does_not_count():
    net = nndsl.parse("input x\nneuron y = step(log(x)) + delay(y)")
    for runner, words in zip(both(net), ("status 2", "y is undefined")):
        with pytest.raises(ValueError, match=words):
            runner.simulate(np.array([[[1.0]], [[-1.0]]]))
    code = "(run => { run.step([2]); try { run.step([-1]) } catch {} return run.step([2]) })(net.start())"
    assert InNode.of(net).ask(code) == [2]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_short_decimals_tie_as_on_paper(dtype):
    net = nndsl.parse("neuron y = step(a + b - 0.8)\nneuron z = 0.3 a + 0.1 b > 0.1")
    pairs = [(a, b) for a in range(-20, 21) for b in range(-20, 21)]
    wanted = [[a + b >= 8, 3 * a + b > 10] for a, b in pairs]
    for runner in (CompiledC.of(net, dtype, "-O2"), InNode.of(net)):
        assert runner.forward(np.array(pairs) / 10).tolist() == wanted


def test_a_class_is_chosen_before_its_scores_saturate():
    net = nndsl.parse('input x\nlayer y = sigmoid([x, x + 1])\noutput y: {"low", "high"}')
    assert CompiledC.of(net).classify([40]) == 1 and CompiledC.of(net).classify([math.inf]) == -1
    assert InNode.of(net).ask("net.evaluate({x: 40})") == {"y": "high"}


def test_defaults_and_arrays():
    text = 'input age: real = 29.5\ninput port: {"C", "S"} = "S"\ninput x[2, 2]\nlayer y = x + age + port[1]'
    net = nndsl.parse(text)
    for runner in both(net):
        assert runner.forward([[math.nan] * 3 + [1, 2, 3, 4]]).tolist() == [[31.5, 32.5, 33.5, 34.5]]
    module = InNode.of(net)
    assert module.ask('net.evaluate({age: 1, port: "C", x: [[1, 2], [3, 4]]})') == {"y": [[2, 3], [4, 5]]}
    assert module.ask("net.evaluate({x: [0, 0, 0, 1]}).y[1]") == [30.5, 31.5]
    for given, words in [
        ("{}", "no value"),
        ("{x: [1, 2]}", "2 by 2"),
        ("{z: 1}", "no input z"),
        ('{port: "c"}', "one of"),
        ('{age: "3", x: [1, 2, 3, 4]}', 'not "3"'),
    ]:
        with pytest.raises(ValueError, match=words):
            module.ask(f"net.evaluate({given})")


def test_the_command_replaces_only_what_it_wrote(tmp_path):
    for name in ("net.c", "net.mjs", "net.js"):
        for _ in range(2):
            command(["compile", EXAMPLES / "xnor.nn", "-o", tmp_path / name])
    header, source = tmp_path / "net.h", (tmp_path / "net.c").read_text()
    header.write_text(edited := header.read_text().replace("#endif", "#endif /* mine */"))
    command(["compile", EXAMPLES / "logic/veto.nn", "-o", tmp_path / "net.c"], 1)
    assert (header.read_text(), (tmp_path / "net.c").read_text()) == (edited, source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.c", "net.h", "net.js", "net.mjs"]


def test_tanh_in_float32_is_good_to_a_few_units_in_the_last_place():
    x = np.r_[np.geomspace(1e-30, 200, 2000), np.linspace(0, 1, 2000)].astype("f")
    x = np.r_[x, -x][:, None]
    found = CompiledC.of(nndsl.parse("neuron y = tanh(x)"), "float32").forward(x)
    np.testing.assert_allclose(found, np.tanh(x.astype(float)), rtol=6e-7)


@pytest.mark.skipif(not shutil.which("tsc"), reason="needs TypeScript")
def test_the_types_pass_strict_typescript(tmp_path):
    texts = [
        'input age: real = 29.5\ninput port: {"C", "S"} = "S"\ninput x[2, 2]\nlayer y = x + age + port[1]',
        "input a, b\nneuron h = delay(h + stochastic(a) - step(a + b - 0.8) + erf(log(b)), init=noise())",
        "neuron y = 1 - delay(y)",
    ]
    for at, net in enumerate([*map(nndsl.parse, texts), awkward_network()]):
        (tmp_path / f"n{at}.mjs").write_text(net.to_javascript(), "utf-8")
    (tmp_path / "use.mjs").write_text("""import { evaluate } from "./n0.mjs";
        evaluate({ x: [[1, 2], [3, 4]], age: null }).y[0][1].toFixed();
        // @ts-expect-error
        evaluate({ x: [1, 2, 3, 4], port: "Q" });""")
    options = (
        "--allowJs --checkJs --strict --noEmit --skipLibCheck --target es2022 --lib es2022 --module nodenext"
    )
    run("tsc", *options.split(), *tmp_path.iterdir())


@pytest.mark.skipif(not browsers.CHROMIUM, reason="needs chromium")
def test_the_module_runs_in_a_browser():
    pytest.importorskip("playwright.sync_api")
    net = nndsl.parse("input x\nneuron y = tanh(x + 0.5 delay(y) + noise(sd=0.1))")
    use = "document.title = JSON.stringify([[0.5], [-1], [2]].map(start({ seed: 7 }).step));"
    with browsers.chromium() as tab:
        page = tab.page
        page.set_content(f'<script type="module">{net.to_javascript()}\n{use}</script>')
        np.testing.assert_allclose(json.loads(page.title()), net.simulate([[0.5], [-1], [2]], 7), rtol=1e-12)
