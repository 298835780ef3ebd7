"""The playground's server, its guards and its jobs, without a browser."""

import base64
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playing import served

import nndsl
from nndsl.playground.folder import examples
from nndsl.playground.jobs import PageRequest
from nndsl.playground.knobs import find_knob

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")

AND = "neuron y = step(-1.5 + a + b)\n"
GATE = "gate f(a) = a\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    outer = tmp_path_factory.mktemp("outer")
    inner = outer / "inner"
    inner.mkdir()
    (outer / "private.nn").write_text(GATE)
    (inner / "lib.nn").write_text(GATE)
    (inner / "link.nn").symlink_to(outer / "private.nn")
    (inner / "up").symlink_to(outer)
    (inner / "numpy.py").write_text("raise SystemExit")
    (inner / "net.nn").write_bytes(AND.replace("\n", "\r\n").encode())
    return inner


@pytest.fixture(scope="module")
def url(folder):
    with served(folder, "net.nn") as address:
        yield address


def call(url, path="", body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=120)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request(
        "POST" if body else "GET", path if path[:1] == "/" else address.path + path, data, headers
    )
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def ask(url, path, **body):
    return json.loads(call(url, path, body)[1].splitlines()[-1])


def test_only_its_own_page_is_answered(url):
    port = urlsplit(url).port
    assert urlsplit(url).hostname == "127.0.0.1"
    assert call(url)[0] == call(url, "page.js", Host=f"localhost:{port}")[0] == 200
    for path in ("/", "/page.js", "/wrong/start", "/%C3%A9/"):
        assert call(url, path)[0] == 403
    assert call(url, Host=f"other.example:{port}")[0] == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert call(url, "save", {"text": "", "was": AND}, Origin=origin)[0] == 403
    for path in ("server.py", "net.nn", "..%2Fapi.py"):
        assert call(url, path)[0] == 404


def test_bad_requests_are_refused(url):
    assert call(url, "jobs/view", "[")[0] == call(url, "jobs/view", {"text": 1})[0] == 400
    assert call(url, "jobs/_graph", {"text": AND})[0] == 404
    assert call(url, "jobs/view", {"text": "#" * 6_000_000})[0] == 413


def test_use_stays_in_the_folder(url, folder):
    def titles(path, name="net.nn"):
        found = ask(url, "jobs/view", name=name, text=f'use "{path}"\nneuron y = f(x)')["problems"]
        return [problem["title"] for problem in found]

    assert titles("lib.nn") == []
    for path in ("../private.nn", folder.parent / "private.nn", "link.nn", "up/private.nn"):
        assert "outside the playground's folder" in titles(path)[0]
    assert "outside the playground's folder" in titles("private.nn", "../net.nn")[0]


def test_it_saves_only_when_asked_and_never_over_another_change(url, folder):
    path, new = folder / "net.nn", AND.replace("1.5", "0.5")
    assert ask(url, "start")["file"] == {"name": "net.nn", "text": AND}
    assert "svg" in ask(url, "jobs/view", text=new) and path.read_text() == AND
    assert ask(url, "save", text=new, was=AND) == {"saved": True}
    assert path.read_bytes() == new.replace("\n", "\r\n").encode()
    path.write_text("# edited elsewhere\n")
    assert "changed on disk" in ask(url, "save", text=AND, was=new)["failure"]
    assert path.read_text() == "# edited elsewhere\n"


SLOW = "input x\nneuron v[0] = x\nfor i in range(150000) { neuron v[i + 1] = tanh(v[i] + x) }"


def test_it_survives_a_large_or_slow_program(url, folder):
    huge = ask(url, "jobs/view", text="input x[10**9]\nneuron y = sum(x)")
    assert "too many" in huge["problems"][0]["title"]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(ask, url, "jobs/view", text=SLOW)
        while not slow.done():
            assert call(url, "start")[0] == 200
            ask(url, "jobs/view", text=AND)
    assert "svg" in ask(url, "jobs/view", text=AND)
    with served(folder, "--timeout", "0.1") as hasty:
        assert urlsplit(hasty).path != urlsplit(url).path
        assert "took more than 0.1 seconds" in ask(hasty, "jobs/view", text=SLOW)["failure"]
        assert call(hasty)[0] == 200
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        served(folder, "--port", str(taken.getsockname()[1])) as none,
    ):
        assert none == ""


@pytest.mark.parametrize("name", examples())
def test_every_example_has_a_view(name):
    view = PageRequest(".", {"text": examples()[name]}, print).view()
    assert view["svg"].startswith("<svg") and not [p for p in view["problems"] if p["severity"] == "error"]
    assert "note" not in view["maps"]


def test_a_label_is_held_while_the_other_inputs_sweep():
    text = 'input a\ninput k: {"p", "q"}\nneuron y = a * (k == "q")'
    for label, rises in ((0, False), (1, True)):
        curve = PageRequest(".", {"text": text, "ticks": [{"k": label}]}, print).view()["maps"]["maps"][0][
            "curve"
        ]
        assert (curve[0] < curve[-1]) == rises


def test_the_table_and_the_map_of_and():
    view = PageRequest(".", {"text": "input a, b: bit\n" + AND, "ticks": [{"a": 1, "b": 7}]}, print).view()
    assert ["".join(row["cells"]) for row in view["table"]["rows"]] == ["000", "010", "100", "111"]
    assert view["table"]["current"] == 2
    # From -0.5 to 1.5 each way, a + b >= 1.5 is a corner with legs of 1.5.
    shades = base64.b64decode(view["maps"]["maps"][0]["large"])
    assert sum(shades) / 255 / len(shades) == pytest.approx(1.5**2 / 2 / 4, abs=0.01)
    assert (shades[0], shades[-1]) == (0, 255)


@pytest.mark.parametrize(
    ("before", "source", "after", "shared"),
    [
        ("neuron y = step(a + b)", "a", "neuron y = step(-2.5 a + b)", 0),
        ("neuron y = step(a + b)", "b", "neuron y = step(a - 2.5 b)", 0),
        ("neuron y = step(a + b)", None, "neuron y = step(a + b - 2.5)", 0),
        ("neuron y = a - 2a2 + 2 b >= 1", "b", "neuron y = a - 2a2 - 2.5 b >= 1", 0),
        ("neuron y = 1/3 a − 1 # 1", "a", "neuron y = -2.5 a − 1 # 1", 0),
        ("neuron y = tanh(2(0.5 a + b))", "a", "neuron y = tanh(2(-1.25 a + b))", 0),
        ("param w = 1\nneuron y = w a + b", "a", "param w = -2.5\nneuron y = w a + b", 0),
        ("neuron y = [1, 1, 1] @ [a, b, c]", "b", "neuron y = [1, -2.5, 1] @ [a, b, c]", 0),
        (
            "gate g(p, q) = step(3 p + q)\nneuron y = g(a, b)\nneuron z = g(y, b)",
            "a",
            "gate g(p, q) = step(-2.5 p + q)\nneuron y = g(a, b)\nneuron z = g(y, b)",
            1,
        ),
    ],
)
def test_a_dragged_weight_rewrites_its_own_number(before, source, after, shared):
    knob = find_knob(nndsl.parse(before).ir, ("y", source, 0), lambda text: nndsl.parse(text).ir)
    assert (knob.turned(before, -2.5), knob.shared) == (after, shared)
