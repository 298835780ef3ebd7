"""Starts `nndsl play` and a real browser, for the tests, the benchmark and the screenshot."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def served(folder, *args):
    """Gives the page's address, and ends the server as Ctrl-C would."""
    command = [sys.executable, "-P", "-m", "nndsl", "play", "--no-browser", *args]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(60)
            finally:
                server.kill()


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS) as running,
    ):
        yield running


def settled(page):
    page.wait_for_selector('body[aria-busy="false"]', state="attached")


def opened(running, url, **options):
    page = running.new_page(viewport={"width": 1360, "height": 820}, **options)
    page.set_default_timeout(120_000)
    page.goto(url)
    settled(page)
    return page


def drag(page, selector, upwards):
    box = page.locator(selector).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.wait_for_selector("#knob")
    page.mouse.move(x, y - upwards, steps=5)
    page.mouse.up()
    settled(page)
