"""docs/architecture.md shows the code as it is. `test_docs.py` runs its Python sessions."""

import dataclasses
import re
import textwrap

from example_files import ROOT
from llvmlite import binding

from nndsl.ir.ops import Op
from nndsl.runtime.native import batch_kernels, jit

PACKAGE = ROOT / "nndsl"
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
EXCERPTS = re.findall(r"In `([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.S)
HASWELL = jit.Processor("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.S)[1].splitlines()


def kernel():
    return jit.module(HASWELL, [(batch_kernels.sparse, batch_kernels.Shape("double", 4, 1), "step")])


def assert_in_order(shown, lines):
    assert shown
    rest = iter(lines)
    for line in shown:
        assert line in rest, line


def test_every_file_that_it_names_exists():
    """A file may be named without its folder, if the page names that folder."""
    names = re.findall(r"`([\w/]+(?:\.py|\.nn|\.lark|/))`", PAGE)
    folders = [PACKAGE, ROOT, *(PACKAGE / name for name in names if name.endswith("/"))]
    assert names
    for name in names:
        assert any((folder / name).exists() for folder in folders), name


def test_it_lists_every_field_of_a_row():
    table = PAGE.partition("| Fields of a row")[2].partition("\n\n")[0]
    listed = re.findall(r"`(\w+)`", "".join(line.split("|")[1] for line in table.splitlines()[2:]))
    assert sorted(listed) == sorted(field.name for field in dataclasses.fields(Op))


def test_the_excerpts_are_in_the_source():
    for name, code in EXCERPTS:
        source = (PACKAGE / name).read_text("utf-8")
        assert any(textwrap.indent(code, " " * depth) in source for depth in (0, 4, 8)), name


def test_no_other_file_of_the_compiler_knows_of_erf():
    """An importer may call it, as any program may."""
    texts = {
        path: path.read_text("utf-8") for ending in ("py", "nn") for path in PACKAGE.rglob(f"*.{ending}")
    }
    knowing = {path for path, text in texts.items() if re.search(r'"erf"|(def|\+) erf\(', text)}
    shown = {PACKAGE / name for name, _ in EXCERPTS} | {PACKAGE / "emit/c_family/c_language.py"}
    assert {path for path in knowing if "importers" not in path.parts} == shown


def test_the_llvm_is_the_kernels():
    def unnamed(lines):
        return [re.sub(r"%\w+", "%", line.strip()) for line in lines]

    assert_in_order(unnamed(block("llvm")), unnamed(str(kernel()).splitlines()))


def test_the_machine_code_is_the_kernels():
    """Only the names of the instructions, since another release of LLVM may choose other registers."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    listing = jit.machine(HASWELL).emit_assembly(kernel())
    assert_in_order([line.split()[0] for line in block("asm")], listing.split())
