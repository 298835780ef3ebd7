"""Regenerates playground.png. From the top folder: `python -m docs.images.playground`."""

from pathlib import Path

from tests.support.playing import browser, drag, opened, served, settled

HERE = Path(__file__).parent

with served(HERE) as url, browser() as running:
    page = opened(running, url, color_scheme="light", device_scale_factor=1.5)
    page.click("[data-input=x1]")
    settled(page)
    page.click("[data-input=x2]")
    settled(page)
    drag(page, ".edge-label[data-from=x1][data-to=a2]", 13)
    page.wait_for_selector("#claims:not(.stale) .proved")
    page.screenshot(path=HERE / "playground.png")
