"""`-o`: which endings each command writes, and what it may replace."""

import runpy
from pathlib import Path

import pytest
from command_line import command

pytestmark = pytest.mark.usefixtures("small_files")


@pytest.mark.parametrize(
    "line", ["table and.nn -o x.csv", "minimize and.nn -o and.nn", "synth a&b -o log.nn"]
)
def test_a_file_is_replaced_only_on_request(line, small_files):
    name = line.split()[-1]
    assert "--force" in command(line, 1).stderr
    assert Path(name).read_text() == small_files[name]
    command(f"{line} --force")
    assert Path(name).read_text() != small_files[name]


WRITING_COMMANDS = "table run simulate check train compile draw plot synth minimize import export"


@pytest.mark.parametrize("name", WRITING_COMMANDS.split())
def test_a_bad_destination_is_refused_before_the_input_is_read(name):
    own = {".csv": "table run simulate check", ".json": "table run simulate check", ".py": "compile"}
    own |= {".nn": "train synth minimize import", ".svg": "draw plot", ".blif": "export", ".xyz": ""}
    for ending, writers in own.items():
        said = command(f"{name} absent.pla -o out{ending.upper()}", 1).stderr
        if name not in writers.split():
            assert f"as `{ending}`" in said and "absent" not in said
            continue
        assert "absent.pla" in said
        Path("out.JSON").unlink(missing_ok=True)  # `check` reports the error there.
        Path(f"mine{ending}").write_text("mine")
        assert "already exists" in command(f"{name} absent.pla -o mine{ending}", 1).stderr
        Path(f"mine{ending}").chmod(0o444)
        assert "read-only" in command(f"{name} absent.pla -o mine{ending} --force", 1).stderr
    assert not [*Path().glob("out*"), *Path().glob(".*")]


@pytest.mark.parametrize(
    ("line", "good", "bad"),
    [
        ("table and.nn", "t t.txt t.md", "t.tsv t.dat"),
        ("table and.nn --format csv", "t t.csv t.txt", "t.json t.xlsx t.nn"),
        ("check and.nn", "r.txt r.md r.json r.tex", "r.png"),
        ("check and.nn --format json", "r.json", "r.csv r.md r.py"),
        ("draw and.nn --format dot", "d d.dot d.gv", "d.svg d.txt"),
        ("plot and.nn --format svg", "p.svg", "p.png p.jpg"),
    ],
)
def test_an_ending_agrees_with_the_format(line, good, bad):
    for name in good.split():
        command(f"{line} -o {name}")
        assert Path(name).exists()
    for name in bad.split():
        assert "cannot be written as" in command(f"{line} -o {name}", 1).stderr
        assert not Path(name).exists()


def test_a_generated_module_is_replaced_freely():
    command("compile log.nn -o net.py")
    command("compile and.nn -o net.py")
    assert runpy.run_path("net.py")["evaluate"](a=1, b=1) == {"y": 1}


@pytest.mark.parametrize("edit", ["print(1)\n{}", "{}print(1)\n"])
def test_an_edited_module_is_kept(edit):
    command("compile log.nn -o net.py")
    Path("net.py").write_bytes(Path("net.py").read_bytes().replace(b"\n", b"\r\n"))
    command("compile log.nn -o net.py")
    Path("net.py").write_text(edited := edit.format(Path("net.py").read_text()))
    assert "--force" in command("compile and.nn -o net.py", 1).stderr
    assert Path("net.py").read_text() == edited


def test_a_failed_run_writes_nothing(small_files):
    command("run log.nn --data x.csv -o ab.csv --force", 1)
    assert {path.name: path.read_text() for path in Path().iterdir()} == small_files
