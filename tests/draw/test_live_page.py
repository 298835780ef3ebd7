"""`compile -o net.html`, in a real browser. The interpreter's own diagram says what each badge must show."""

import random
from xml.etree import ElementTree

import browsers
import pytest
from command_line import command
from example_files import EXAMPLES

import nndsl
from nndsl.ir.graph import fields

SHOWN = """() => [...document.querySelectorAll("#diagram svg > g")].map((g) => [
  g.classList.contains("fires"), g.classList.contains("idle"),
  [...g.querySelectorAll("text")].map((text) => text.textContent),
  [...g.querySelectorAll(".bit")].map((bit) => bit.classList.contains("on")),
])"""
SET = """(values) => {
  for (const [name, value] of Object.entries(values)) {
    const field = document.querySelector(`#inputs [type="number"][aria-label="${name}"]`);
    const button = document.querySelector(`#inputs button[aria-label="${name}"]`);
    if (field) Object.assign(field, { value }).dispatchEvent(new Event("input"));
    else if ((button.ariaPressed === "true") !== (value === 1)) button.click();
  }
}"""


@pytest.fixture(scope="module")
def running():
    if not browsers.CHROMIUM:
        pytest.skip("needs chromium")
    with browsers.chromium() as tab:
        yield tab.page.context.browser


@pytest.fixture
def show(running, tmp_path):
    page, trouble = running.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith(tmp_path.as_uri()) or trouble.append(request.url)
    )

    def opened(net):
        (tmp_path / "net.html").write_text(net.to_html(), "utf-8")
        page.goto((tmp_path / "net.html").as_uri())
        return page

    yield opened
    page.close()
    assert not trouble


def drawn(net, values):
    def has(element, name):
        return name in element.get("class").split()

    root = ElementTree.fromstring(net.draw(values=values, seed=0).svg)
    return [
        [
            has(g, "fires"),
            has(g, "idle"),
            [t.text for t in g.findall("{*}text")],
            [has(r, "on") for r in g if has(r, "bit")],
        ]
        for g in root.findall("{*}g")
    ]


def without_extras(groups):
    """Which weights have room, and what the key lists, depend on the values that the layout was made for."""
    return [each for each in groups[:-1] if len(each[2]) != 1 or " = " in each[2][0]]


@pytest.mark.parametrize(
    "name",
    [
        "xnor",
        "logic/adders",
        "activations/activations",
        "activations/stochastic",
        "sequences/lstm_cell",
        "memory/hopfield_letters",
        "memory/bam",
        "competition/maxnet",
        "images/digits",
    ],
)
def test_values_are_the_interpreters(show, name):
    net, rng = nndsl.load(EXAMPLES / f"{name}.nn"), random.Random(0)
    page, ticks = show(net), []
    for _ in range(3):
        row = {}
        for field in fields(net.ir.inputs):
            kind = net.ir.types[field.nodes[0]]
            low, high = float(max(kind.low, -9)), float(min(kind.high, 9))
            row[field.name] = rng.choice([low, high]) if kind.logical else round(rng.uniform(low, high), 2)
        page.evaluate(SET, row)
        ticks = [*ticks, row] if net.ir.delays else [row]
        wanted = drawn(net, {name: [tick[name] for tick in ticks] for name in row})
        assert without_extras(page.evaluate(SHOWN)) == without_extras(wanted) != []
        if net.ir.delays:
            page.click("text=Next tick")


def test_clicks_ticks_and_restart(show):
    page = show(nndsl.load(EXAMPLES / "sequences/latch.nn"))
    page.click("#diagram [data-input=set]")
    page.click("text=Next tick")
    page.click("button[aria-label=set]")
    assert (page.inner_text("#tick"), page.inner_text("#outputs b")) == ("Tick 1", "1")
    page.click("text=Restart")
    assert (page.inner_text("#tick"), page.inner_text("#outputs b")) == ("Tick 0", "0")


def test_typing_sliding_and_faults(show):
    page = show(nndsl.parse("input x: real in [-1, 100] = 72.5\nneuron y = sqrt(x)"))
    assert page.inner_text("#outputs b") == "8.51469"
    for typed, words in (("-0.5", "y is undefined"), ("101", "x must be a number from -1 to 100")):
        page.fill("[type=number]", typed)
        assert words in page.inner_text("#outputs")
        assert page.locator(".value").all_text_contents() == ["", ""]
    page.fill("[type=range]", "49.03")
    assert (page.input_value("[type=number]"), page.inner_text("#outputs b")) == ("49", "7")


def test_a_drag_draws_on_a_grid(show):
    page = show(nndsl.parse("input x[3, 4]: bit\nneuron y = sum(x)"))
    page.hover('[aria-label="x[1,0]"]')
    page.mouse.down()
    box = page.locator('[aria-label="x[1,3]"]').bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5, steps=12)
    page.mouse.up()
    assert page.inner_text("#outputs b") == "4"
    page.press('[aria-label="x[1,3]"]', "Enter")
    assert page.inner_text("#outputs b") == "3"


def test_text_stays_text(show):
    odd = "</script><img src=x><!--<script>{0}"
    text = f"""# {odd} */ private
input kind: {{"plain", "{odd}"}}
layer document = 2 kind  # {odd}
layer start = document + 1
output start: {{"first", "*/ {odd}"}}
"""
    net = nndsl.parse(text, f"{odd.replace('/', '')}.nn")
    page = show(net)
    page.select_option("select", index=1)
    assert page.inner_text("#outputs b") == f"*/ {odd}"
    assert page.locator("img").count() == 0
    assert "private" not in net.to_html()


def test_in_a_sandboxed_frame_on_a_phone(show, tmp_path):
    page = show(nndsl.load(EXAMPLES / "logic/adders.nn"))
    (tmp_path / "notes.html").write_text(
        '<iframe sandbox="allow-scripts" src="net.html#dark" width=340 height=500>'
    )
    page.goto((tmp_path / "notes.html").as_uri())
    frame = page.frame_locator("iframe")
    frame.locator('[aria-label="a[0]"]').click()
    assert frame.locator("#outputs b").first.inner_text() == "1"
    look = "(body) => [getComputedStyle(body).backgroundColor, body.parentNode.scrollWidth <= innerWidth]"
    assert frame.locator("body").evaluate(look) == ["rgb(26, 33, 42)", True]


def test_the_command_replaces_only_its_own_page(tmp_path):
    path = tmp_path / "net.html"
    words = ["compile", EXAMPLES / "xnor.nn", "-o", path]
    for _ in range(2):
        command(words)
    assert path.stat().st_size < 30_000
    path.write_text(path.read_text("utf-8").replace("<body>", "<body>Mine"), "utf-8")
    assert "--force" in command(words, 1).stderr
    assert "Mine" in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "words"),
    [("input x[5001]\nneuron y = sum(x)", "too many inputs for a page"), ("input x\nneuron y = ? x", "`?`")],
)
def test_refusals(text, words):
    with pytest.raises(nndsl.Error) as caught:
        nndsl.parse(text).to_html()
    assert words in str(caught.value)
