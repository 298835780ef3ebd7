"""How long an edit takes to show, in an editor and in a browser: `python -m benchmarks.editing`."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from nndsl import Error
from nndsl.playground.site.site_files import write_site
from tests.support import browsers, hosting, playing
from tests.support.lsp_client import Editor

ROUNDS, VISITS = 21, 3
# From the keystroke to the frame after the one in which the page has its answer.
EDIT = """async (text) => {
  const source = document.getElementById("source"), started = performance.now();
  source.value = text;
  source.dispatchEvent(new Event("input"));
  await new Promise((done) => new MutationObserver((_, watcher) => {
    if (document.body.getAttribute("aria-busy") === "false") done(watcher.disconnect());
  }).observe(document.body, { attributes: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""


def report(what, times, target):
    middle = statistics.median(times)
    verdict = "met" if middle < target else "MISSED"
    print(f"{what}: median {middle:.0f} ms, worst {max(times):.0f} ms; target {target} ms, {verdict}")


def thousand_neurons():
    rng, names = random.Random(0), [f"x{i}" for i in range(8)]
    lines = [f"input {', '.join(names)}: bit"]
    for i in range(1000):
        terms = "".join(
            f" {rng.choice('+-')} {rng.randint(1, 9) / 2} {name}" for name in rng.sample(names, 4)
        )
        lines.append(f"neuron n{i} = {rng.choice(['step', 'sigmoid'])}(0.25{terms})")
        names.append(f"n{i}")
    return "\n".join(lines) + "\n"


def language_server(folder):
    editor, text = Editor(folder), thousand_neurons()
    editor.type(text)
    for what, ending in (("valid", "neuron y = n{}\n"), ("half typed", "neuron y = step(n{} +\n")):
        times = []
        for turn in range(ROUNDS):
            started = time.perf_counter()
            editor.type(text + ending.format(turn))
            times.append(1000 * (time.perf_counter() - started))
        report(f"diagnostics of 1,000 neurons, {what}", times, 300)
    editor.close()


def edits(tab, where, target):
    for name, number in (
        ("xnor.nn", "-1.5"),
        ("activations/sigmoid_xnor.nn", "-30"),
        ("logic/xnor_eight.nn", "-1.5"),
    ):
        playing.choose(tab, name)
        playing.checked(tab)
        text = tab.value("#source")
        texts = [text.replace(number, f"{float(number) - (turn + 1) / 100:g}") for turn in range(ROUNDS)]
        report(f"an edit to {name} {where}", [tab.evaluate(EDIT, edited) for edited in texts], target)


def playground(folder):
    with playing.served(folder) as url, browsers.chromium() as tab:
        tab.visit(url)
        playing.settled(tab)
        edits(tab, "in the playground", 100)


def site(folder):
    """Each visit is a new browser's first. It is live once it has shown an edit that was made at once."""
    shown, live = [], []
    for visit in range(VISITS):
        with hosting.hosted(folder) as host, browsers.chromium() as tab:
            tab.visit(host.url)
            shown.append(tab.until('$("#diagram svg") && performance.now()'))
            tab.evaluate(EDIT, tab.value("#source").replace("-1.5", "-1.25"))
            live.append(tab.js("performance.now()"))
            size = sum(host.asked.values()) / 1e6
            if visit == VISITS - 1:
                edits(tab, "on the site", 150)
    report("the site's first example on screen", shown, 1000)
    report("the site live", live, 6000)
    print(f"fetched by then, with no compression by the host: {size:.1f} MB; target 15 MB")


def in_browser(folder):
    if not browsers.CHROMIUM:
        return print("the playground and its site: not run, for want of chromium")
    playground(folder)
    try:
        write_site(str(folder / "site"), 10)
    except Error as fault:
        return print(f"the site: not run, since it could not be built\n{fault}")
    site(folder / "site")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        language_server(Path(scratch))
        in_browser(Path(scratch))
