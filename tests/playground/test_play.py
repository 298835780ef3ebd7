"""The playground's server and its guards, without a browser."""

import http.client
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from command_line import NNDSL
from playing import served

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


def test_it_survives_a_large_or_slow_program(url):
    huge = ask(url, "jobs/view", text="input x[10**9]\nneuron y = sum(x)")
    assert "too many" in huge["problems"][0]["title"]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(ask, url, "jobs/view", text=SLOW)
        while not slow.done():
            assert call(url, "start")[0] == 200
            ask(url, "jobs/view", text=AND)
    assert slow.result() == {"dropped": True}
    assert "svg" in ask(url, "jobs/view", text=AND)


def test_a_job_that_runs_out_of_time_is_ended(url, folder):
    with served(folder, "--timeout", "0.1") as hasty:
        assert urlsplit(hasty).path != urlsplit(url).path
        assert "took more than 0.1 seconds" in ask(hasty, "jobs/view", text=SLOW)["failure"]
        assert call(hasty)[0] == 200


def test_a_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        words = [*NNDSL, "play", "--no-browser", "--port", port]
        done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error:") and port in done.stderr
