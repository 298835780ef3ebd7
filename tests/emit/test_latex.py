"""Equations and diagrams as LaTeX: what they say, and that TeX Live compiles them."""

import math
import random
import re
import shutil
import subprocess

import pytest
from command_line import command
from example_files import EXAMPLES
from programs import anything, on_bits, on_reals

import nndsl
from nndsl.train import StepTable

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX Live is not installed")
ODD = r"""
input θ, größe, 猫, _u, w_ih
input c: {"a & b", "100% #x_1", "\\undefined{", "^^5cundefined ~ <>|\"", "ą α --"}
neuron ŷ = sigmoid(θ + ? größe - 猫 + _u w_ih + c @ [1, 2, 3, 4, 5] + (c == "100% #x_1"))
output ŷ: {"}]", "\\end{document}"}
"""


def equations(text):
    """Each on one line, with plain brackets and no spaces."""
    tex = nndsl.parse(text).to_latex()
    tex = re.sub(r" \\\\\n  &\\qquad (\{\})?", "", tex)
    rows = re.findall(r"(?m)^  (.*&.*?)(?: \\\\)?$", tex)
    return [re.sub(r"\\(bigg?[lr]|left|right|q?quad|[,;])|\s", "", row.replace("&", "", 1)) for row in rows]


def compiled(folder, name):
    words = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", name]
    done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    log = (folder / name).with_suffix(".log").read_text(errors="replace")
    assert "Missing character" not in log
    return log


def together(folder, parts):
    for at, part in enumerate(parts):
        (folder / f"part{at}.tex").write_text(part)
    body = "".join(f"\\input{{part{at}}}\\par\n" for at in range(len(parts)))
    start = r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{amsmath,amssymb,tikz}"
    (folder / "all.tex").write_text(
        f"{start}\\begin{{document}}\n{body}\\typeout{{THE END}}\\end{{document}}"
    )
    log = compiled(folder, "all.tex")
    assert "THE END" in log
    return log


VECTORS = "input x[2]\nconst W = [[1, 2], [3, 4]]\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("neuron y_hat = theta x1 - w_ih / 2", r"\hat{y}=\thetax_{1}-\frac{w_{\mathrm{ih}}}{2}"),
        ("input x1, x[2]\nneuron y = x1 + x[1]", r"y=\mathrm{x1}+x_{1}"),
        ("neuron y = 2 * 3 * (1/2) + 1e-3 x", r"y=2\cdot3\cdot\frac{1}{2}+10^{-3}x"),
        ("neuron y = x >= 1", r"y=\begin{cases}1&\text{if}x\geq1\\0&\text{otherwise}\end{cases}"),
        ("neuron y = ~a & b | c", r"y=(\lnota\landb)\lorc"),
        (VECTORS + "layer y = W @ x", r"\mathbf{W}=\begin{bmatrix}1&2\\3&4\end{bmatrix}"),
        (VECTORS + "layer y = x @ W", r"\mathbf{y}=\mathbf{W}^{\top}\mathbf{x}"),
        (VECTORS + "layer y = x * W[0]", r"\mathbf{y}=\mathbf{x}\odot\mathbf{W}_{0}"),
        (VECTORS + "neuron y = sum((x - 1)**2)", r"y=\sum_{i}(x_{i}-1)^{2}"),
        (VECTORS + "neuron y = sum(x) * 2", r"y=(\sum_{i}x_{i})\cdot2"),
        (VECTORS + "layer y = distance(x, W)", r"y_{i}=\lVert\mathbf{x}-\mathbf{W}_{i}\rVert{}"),
        (VECTORS + "layer y = x[0:2] + x[-1]", r"\mathbf{y}=\mathbf{x}_{0\ldots1}+x_{\mathrm{last}}"),
        ("neuron y = 1 + delay(delay(x, init=2), init=3)", "y(t)=1+x(t-2) x(-1)=2 x(-2)=3"),
        ("neuron y = delay(y + t, init=t)", "y(n)=y(n-1)+t(n-1) y(0)=t(0)"),
        ("gate f(s, k=2) = k s\nneuron y = f(x, k=3)", "f(s;k=2)=ks y=f(x;k=3)"),
        ("for i in range(5) {\nneuron y[i] = i x\n}", r"y_{i}=ix\text{for}i=0,\ldots,4"),
        ("input x\nneuron y = derivative(x**3, x)", r"y=\frac{\partialx^{3}}{\partialx}"),
        (
            "param w = 0\nneuron y = w x\nlearn w -= y - target(y) when x > 0",
            r"\Deltaw=-(y-t_{y})\text{if}x>0",
        ),
    ],
)
def test_notation(text, expected):
    assert set(expected.split()) <= set(equations(text))


def formula(draw, depth):
    if not depth:
        return draw.choice(["a", "b", "2", "0.5"])
    forms = [
        "({} + {})",
        "({} - {})",
        "({} * {})",
        "({} / {})",
        "(-{} * {})",
        "({} - -{})",
        "(-({})**2 + {})",
    ]
    forms += ["({0} / 3 * {1})", "(({})**2)**3 * {}", "exp(-{} / 9) * {}", "({} + {})**-1"]
    return draw.choice(forms).format(formula(draw, depth - 1), formula(draw, draw.randrange(depth)))


def read_back(tex, **values):
    """As a reader would: by the usual rules of precedence, with factors side by side multiplied."""
    tex = tex.replace("}{", "}/{").replace(r"\cdot", "*").replace(r"\exp", "E").replace("^", "**")
    while (at := tex.rfind(r"\frac")) >= 0:
        depths = [tex[at:end].count("{") - tex[at:end].count("}") for end in range(len(tex) + 1)]
        end = [end for end in range(at + 1, len(tex) + 1) if tex[end - 1] == "}" and not depths[end]][1]
        tex = f"{tex[:at]}({tex[at + 5 : end]}){tex[end:]}"
    tex = re.sub(r"(?<=[abe)\d])(?=[abeE(])", "*", tex.translate(str.maketrans("{}", "()")))
    return eval(tex, {"e": math.e, "E": math.exp, **values})


def test_a_formula_reads_back_as_the_same_number():
    draw, checked = random.Random(0), 0
    for _ in range(120):
        text = f"input a, b\nneuron y = {formula(draw, 3)}"
        try:
            value = float(nndsl.parse(text).evaluate(a=0.7, b=-1.3)["y"])
        except nndsl.Error:
            continue
        if abs(value) < 1e9:
            assert read_back(equations(text)[1].removeprefix("y="), a=0.7, b=-1.3) == pytest.approx(value), (
                text
            )
            checked += 1
    assert checked > 80


def test_what_is_huge_is_elided():
    rows = ", ".join(str(list(range(at, at + 300))) for at in range(300))
    text = f"input x[300]\nconst W = [{rows}]\nlayer h = W @ x\n"
    text += "neuron y = " + " + ".join(f"{at} x[{at}]" for at in range(300))
    text += "".join(f"\nneuron n{at} = y + {at}" for at in range(1000))
    tex = nndsl.parse(text).to_latex()
    assert len(tex) < 10_000
    assert all(part in tex for part in (r"\ddots", r"{300 \times 300}", "299x_{299}", "803 more", "n_{999}"))


@pytest.mark.parametrize("call", ["delay({})", "sum(x * {})", "1 + delay({})", "abs({}) > 1"])
def test_deeply_nested_calls_are_written(call):
    text = "x[0]"
    for _ in range(24):
        text = call.format(text)
    assert "x_{0}" in nndsl.parse(f"input x[2]\nneuron y = {text}").to_latex()


def test_gates_of_other_files_are_defined_if_they_are_called(tmp_path):
    shutil.copy(EXAMPLES / "logic/adders.nn", tmp_path)
    (tmp_path / "net.nn").write_text('use "adders.nn"\nneuron s, c = full_adder(p, q, r)')
    tex = nndsl.load(tmp_path / "net.nn").to_latex()
    assert r"\operatorname{full\_adder}(a, b, \mathrm{carry}) &=" in tex and "half" not in tex


@needs_tex
@pytest.mark.parametrize(("verb", "name"), [("export", "net.tex"), ("draw", "net.tikz")])
def test_a_file_compiles_alone_and_its_text_stays_text(verb, name, tmp_path):
    command([verb, "-", "-o", tmp_path / name], stdin=ODD)
    assert "(1 page" in compiled(tmp_path, name)


@needs_tex
def test_every_example_s_equations_compile_and_fit_the_page(tmp_path):
    nets = [nndsl.load(path) for path in sorted(EXAMPLES.rglob("*.nn"))]
    nndsl.load(EXAMPLES / "logic/adders.nn").export(tmp_path / "adder.blif")
    nets.append(nndsl.load(tmp_path / "adder.blif"))
    nets.append(nndsl.parse("neuron y = tanh(" + " - ".join(f"0.12345 x{at}" for at in range(60)) + ") / 3"))
    long = " + ".join(["0.123 x"] * 40)
    nets.append(nndsl.parse(f"layer y = 2 * [{long}, x]\nlayer z = [[{long}, x], [x, 2**({long})]]"))
    assert "Overfull \\hbox" not in together(tmp_path, [net.to_latex() for net in nets])


@needs_tex
def test_random_programs_compile(tmp_path):
    texts = [make(seed, delays=seed % 2) for make in (on_reals, on_bits) for seed in range(10)]
    parts = []
    for text in texts + [anything(random.Random(seed)) for seed in range(60)]:
        try:
            net = nndsl.parse(text)
        except nndsl.Error:
            continue
        parts.append(net.to_latex())
    assert len(parts) > 40
    together(tmp_path, parts)


@needs_tex
def test_diagrams_and_tables_of_steps_compile(tmp_path):
    names = ("logic/adders", "competition/maxnet", "sequences/latch", "images/digits")
    parts = [nndsl.load(EXAMPLES / f"{name}.nn").draw().render("tikz").decode() for name in names]
    parts.append(nndsl.load(EXAMPLES / "xnor.nn").draw(values={"x1": 1, "x2": 0}).render("tikz").decode())
    assert "{$a_{3}$}" in parts[-1] and "opacity=0.3" in parts[-1]
    steps = StepTable()
    nndsl.parse(ODD).train([[1] * 6 + [0] * 4], ["}]"], epochs=2, steps=steps)
    log = together(tmp_path, [*parts, steps.text("latex"), steps.text("latex", blank=True)])
    assert log.count("Overfull \\hbox") <= 2  # Only the tables are wider than the page.


def test_a_history_s_text_stays_text():
    net = nndsl.parse('neuron y = ? x + ?\noutput y: {"<b>", "$x$"}').train([[0], [1]], ["<b>", "$x$"])
    report = net.history._repr_html_().partition("<pre>")[2]
    assert "&lt;b&gt;" in report and "<b>" not in report and "$x$" not in report
