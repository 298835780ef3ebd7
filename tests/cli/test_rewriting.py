"""Nothing of the user's is lost, by any route that rewrites a file."""

import codecs
import errno
import os
import random
import shutil
import stat
from pathlib import Path

import pytest
from command_line import command

import nndsl
from nndsl import files
from nndsl.playground.folder import OpenFile
from nndsl.syntax.formatter.format_file import format_source

pytestmark = pytest.mark.usefixtures("in_tmp_path")

BLANK = b"# mine\ninput a, b: bit\nneuron y=step(? a + ? b + ?)\ntable {\na b | y\n0 1 | 0\n1 1 | 1\n}\n"
WHOLE = BLANK.replace(b"? a + ? b + ?", b"a + b - 2")
NET = Path("net.nn")
posix = pytest.mark.skipif(os.name != "posix", reason="needs owners and links")


def by_command(line):
    """A route that raises the command's error message, as the library's routes do."""

    def run():
        result = command(line, status=None)
        if result.exit_code:
            assert result.exit_code == 1
            raise nndsl.Error(result.stderr)

    return run


def playground():
    was = NET.read_text("utf-8-sig")
    OpenFile("net.nn").save(was.replace("y=", "y = "), was)


ROUTES = {
    "train in place": (BLANK, by_command("train net.nn --in-place")),
    "train onto": (BLANK, by_command("train net.nn -o ./net.nn --force")),
    "minimize onto": (WHOLE, by_command("minimize net.nn -o net.nn --force")),
    "fmt": (WHOLE, by_command("fmt net.nn")),
    "library": (BLANK, lambda: nndsl.load("net.nn").train().save(NET.absolute())),
    "playground": (WHOLE, playground),
}


@pytest.fixture(params=ROUTES)
def rewrite(request):
    content, route = ROUTES[request.param]
    NET.write_bytes(content)
    return route


def once_read(monkeypatch, act):
    """Has something happen just after the file is first read for its text."""
    decode, waiting = files.decode, [act]

    def act_and_decode(data, name):
        if waiting:
            waiting.pop()()
        return decode(data, name)

    monkeypatch.setattr(files, "decode", act_and_decode)


def is_a_result(path):
    return nndsl.load(path).evaluate(a=1, b=1) == {"y": 1} and Path(path).read_bytes() not in (BLANK, WHOLE)


@pytest.mark.parametrize("new", [b"MINE", b"m\xefne"])
def test_an_edit_made_meanwhile_is_kept_and_so_is_the_result(rewrite, new, monkeypatch):
    edited, before = NET.read_bytes().replace(b"mine", new), NET.stat()
    Path("net.new.nn").write_text("also mine")

    def edit():
        NET.write_bytes(edited)
        os.utime(NET, ns=(before.st_atime_ns, before.st_mtime_ns))

    once_read(monkeypatch, edit)
    with pytest.raises(nndsl.Error) as refusal:
        rewrite()
    assert "changed on disk" in str(refusal.value.args) and "net.new2.nn" in str(refusal.value.args)
    assert (NET.read_bytes(), Path("net.new.nn").read_text()) == (edited, "also mine")
    assert is_a_result("net.new2.nn") and len(os.listdir()) == 3


def test_saving_the_same_text_meanwhile_is_no_edit(rewrite, monkeypatch):
    once_read(monkeypatch, lambda: Path(shutil.copy(NET, "copy")).replace(NET))
    rewrite()
    assert is_a_result(NET) and os.listdir() == ["net.nn"]


def test_a_file_that_appears_meanwhile_is_kept(monkeypatch):
    NET.write_bytes(WHOLE)
    once_read(monkeypatch, lambda: Path("t.csv").write_text("mine"))
    command("table net.nn -o t.csv", 1)
    assert Path("t.csv").read_text() == "mine" and Path("t.new.csv").read_text().startswith("a,b,y\n")


def test_a_read_only_file_is_left_alone(rewrite):
    before = NET.read_bytes()
    NET.chmod(0o444)
    with pytest.raises(nndsl.Error) as refusal:
        rewrite()
    assert "read-only" in str(refusal.value.args)
    assert NET.read_bytes() == before and os.listdir() == ["net.nn"]


def test_a_file_that_is_made_read_only_meanwhile_does_not_cost_the_training(monkeypatch):
    NET.write_bytes(BLANK)
    once_read(monkeypatch, lambda: NET.chmod(0o444))
    command("train net.nn --in-place", 1)
    assert NET.read_bytes() == BLANK and is_a_result("net.new.nn")


@posix
@pytest.mark.parametrize("may_give_away", [True, False])
def test_owner_group_and_mode_are_kept(rewrite, may_give_away, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if os.geteuid() == 0:
        os.chown(NET, 1234, 4321)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    NET.chmod(0o660)
    os.utime(NET, (0, 0))
    before = NET.stat()
    rewrite()
    after = NET.stat()
    assert (after.st_uid, after.st_gid, stat.S_IMODE(after.st_mode)) == (before.st_uid, before.st_gid, 0o660)
    assert is_a_result(NET) and after.st_mtime > 0


@posix
def test_links_are_kept(rewrite):
    NET.rename("real.nn")
    NET.symlink_to("real.nn")
    os.link("real.nn", "twin.nn")
    rewrite()
    assert NET.is_symlink() and os.path.samefile("real.nn", "twin.nn") and is_a_result("twin.nn")
    assert len(os.listdir()) == 3


@posix
@pytest.mark.parametrize(
    ("call", "fault", "left"),
    [(1, OSError(errno.ENOSPC, "No space"), b"old"), (2, KeyboardInterrupt(), b"new and longer")],
)
def test_a_file_with_hard_links_stays_whole(call, fault, left, monkeypatch):
    NET.write_bytes(b"old")
    os.link(NET, "twin.nn")
    copy, calls = shutil.copyfileobj, []

    def copy_or_fail(source, target):
        calls.append(target.write(source.read(1)))
        if len(calls) == call:
            raise fault
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfileobj", copy_or_fail)
    with pytest.raises((nndsl.Error, KeyboardInterrupt)), files.writing(NET) as file:
        file.write(b"new and longer")
    assert Path("twin.nn").read_bytes() == left


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_the_byte_order_mark_and_line_ends_are_kept(rewrite, mark, end):
    content = NET.read_bytes()
    rewrite()
    plain = NET.read_bytes()
    NET.write_bytes(mark + content.replace(b"\n", end))
    rewrite()
    assert NET.read_bytes() == mark + plain.replace(b"\n", end)


def test_mixed_line_ends_stay_with_their_lines(rewrite):
    NET.write_bytes(NET.read_bytes().replace(b"bit\n", b"bit\r\n").replace(b"| 1\n", b"| 1\r\n"))
    rewrite()
    found = NET.read_bytes()
    assert all(part in found for part in (b"# mine\n", b"bit\r\n", b"| 0\n", b"| 1\r\n", b"}\n"))


@pytest.mark.parametrize("seed", range(20))
def test_formatting_keeps_the_end_of_each_line(seed):
    rng = random.Random(seed)
    ends = [rng.choice(["\n", "\r\n", "\r"]) for _ in range(30)]
    gaps = [end * rng.choice([0, 0, 1, 3]) for end in ends]
    text = "".join(f"neuron  y{at}=x+{at}{end}{gap}" for at, (end, gap) in enumerate(zip(ends, gaps)))
    tidy = format_source(text)
    lines = [line for line in tidy.splitlines(keepends=True) if line.strip()]
    assert lines == [f"neuron y{at} = x + {at}{end}" for at, end in enumerate(ends)]
    assert format_source(tidy) == tidy


def test_the_formatter_as_a_filter_and_its_diff_keep_the_mark():
    NET.write_bytes(codecs.BOM_UTF8 + b"const a=1\r\n")
    done = command("fmt -", stdin=NET.read_bytes())
    assert done.stdout_bytes == codecs.BOM_UTF8 + b"const a = 1\r\n"
    assert b"-" + NET.read_bytes() in command("fmt --diff net.nn", 1).stdout_bytes


def test_a_network_may_be_saved_again_and_again():
    NET.write_bytes(BLANK)
    net = nndsl.load(NET)
    for rate in (1, 0.5):
        (trained := net.train(rate=rate)).save(NET)
        assert NET.read_text() == trained.source
    assert os.listdir() == ["net.nn"]


def test_source_is_not_saved_over_another_tools_file():
    nndsl.parse(WHOLE.decode()).export("net.blif")
    with pytest.raises(nndsl.Error, match=r"cannot be written as `\.blif`"):
        nndsl.load("net.blif").save("net.blif")
