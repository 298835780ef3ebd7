"""BLIF as Yosys writes it, against Icarus Verilog's simulation of the design."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

needs_yosys = pytest.mark.skipif(
    not (shutil.which("yosys") and shutil.which("iverilog")), reason="Yosys or Icarus is not installed"
)
HEAD = "module top(input clk, input [3:0] x, output [{}:0] y);"
POLARITIES = [(reset, enable, bit) for reset in ("", "!") for enable in ("", "!") for bit in "01"]
FORMS = [
    "always @(posedge clk) if ({e}x[1]) q[{at}] <= x[2] ^ x[3];",
    "always @(posedge clk) if ({r}x[0]) q[{at}] <= {v}; else q[{at}] <= x[2];",
    "always @(posedge clk) if ({r}x[0]) q[{at}] <= {v}; else if ({e}x[1]) q[{at}] <= x[2];",
    "always @(posedge clk) if ({e}x[1]) q[{at}] <= {r}x[0] ? 1'b{v} : x[2];",
    "always @(posedge clk, {edge} x[0]) if ({r}x[0]) q[{at}] <= {v}; else q[{at}] <= x[2];",
    "always @(posedge clk, {edge} x[0]) if ({r}x[0]) q[{at}] <= {v}; else if ({e}x[1]) q[{at}] <= x[2];",
]
CASES = [(form, *polarity) for form in FORMS for polarity in POLARITIES]
FLIP_FLOPS = "\n".join(
    [
        HEAD.format(len(CASES) - 1) + f" reg [{len(CASES) - 1}:0] q = 0; assign y = q;",
        *(
            form.format(at=at, r=r, e=e, v=v, edge="negedge" if r else "posedge")
            for at, (form, r, e, v) in enumerate(CASES)
        ),
        "endmodule",
    ]
)
HIERARCHY = f"""
module counter #(parameter STEP = 1) (input tick, clear, up, output reg [2:0] n = 0, output spare);
  always @(posedge tick) if (clear) n <= 0; else if (up) n <= n + STEP;
endmodule
{HEAD.format(12)}
  wire copy = clk;
  wire nowhere;
  reg [1:0] store [0:1];
  initial begin store[0] = 0; store[1] = 0; end
  always @(posedge clk) if (x[3]) store[x[0]] <= x[2:1];
  counter #(3) first(copy, &x[2:0], x[3], y[2:0], nowhere);
  counter second(.tick(clk), .clear(1'b0), .up(1'b1), .n(y[5:3]));
  assign y[12:6] = {{store[x[1]], 2'b10, x[0], y[2:0] > y[5:3], x[1] ? x[2] : y[0]}};
endmodule
"""


def synthesised(design, script="synth -top top; write_blif"):
    Path("top.v").write_text(design)
    subprocess.run(["yosys", "-qq", "-p", f"read_verilog top.v; {script} top.blif"], check=True)
    return nndsl.load("top.blif")


def by_icarus(rows, outputs):
    """Each row is put on the inputs, the outputs are read, and then the clock beats."""
    words = ["".join(map(str, row[::-1])) for row in rows]
    ticks = "".join(f'x = 4\'b{word}; #1 $display("%b", y); clk = 1; #1 clk = 0; #1;\n' for word in words)
    wires = f"reg clk = 0; reg [3:0] x; wire [{outputs - 1}:0] y; top it(clk, x, y);"
    Path("bench.v").write_text(f"module bench; {wires} initial begin #1\n{ticks} end endmodule\n")
    subprocess.run(["iverilog", "-o", "bench", "top.v", "bench.v"], check=True)
    printed = subprocess.run(["vvp", "bench"], check=True, capture_output=True, text=True).stdout
    return [[int(bit) for bit in line[::-1]] for line in printed.split()]


@needs_yosys
@pytest.mark.parametrize(
    ("design", "script"),
    [
        (FLIP_FLOPS, "synth -top top; write_blif"),
        (HIERARCHY, "synth -top top; write_blif"),
        (HIERARCHY, "synth -flatten -top top; write_blif -cname -attr"),
        (HIERARCHY, "synth -top top; abc -g all; write_blif -icells -conn"),
        (HIERARCHY.replace("n = 0", "n = 5"), "synth -top top; dffunmap; write_blif"),
    ],
    ids=["every flip-flop", "hierarchy", "flat", "gate cells", "first values"],
)
def test_a_design_runs_as_icarus_runs_it(design, script):
    net = synthesised(design, script)
    rows = np.random.default_rng(0).integers(0, 2, (200, 4)).tolist()
    assert net.inputs == ("x[0]", "x[1]", "x[2]", "x[3]")
    assert net.simulate(rows).tolist() == by_icarus(rows, len(net.outputs))
    assert all("no first value" in warning.title for warning in net.warnings)
    assert nndsl.parse(net.source).simulate(rows).tolist() == net.simulate(rows).tolist()


@needs_yosys
def test_a_design_that_is_not_made_into_gates_is_sent_back_to_yosys():
    with pytest.raises(nndsl.Error, match=r"(?s)Yosys's cell `\$add`.*run `synth`"):
        synthesised(HEAD.format(3) + " assign y = x + 3; endmodule", "write_blif")


def load(text, name="a.blif"):
    Path(name).write_text(text)
    return nndsl.load(name)


def test_a_clock_is_no_input_and_gives_no_warning():
    net = load(
        ".inputs clk\n.outputs q\n.names $undef\n.names clk c\n1 1\n.names q d\n0 1\n.latch d q re c 0\n"
    )
    assert (net.inputs, net.warnings) == ((), [])
    assert net.simulate(np.zeros((4, 0))).ravel().tolist() == [0, 1, 0, 1]


def test_a_clock_that_the_logic_reads_stays():
    net = load(".inputs clk d\n.outputs y\n.latch d q re clk 0\n.names clk q y\n11 1\n")
    assert net.inputs == ("clk", "d")
    assert "reads the clock" in net.warnings[0].title


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.blif", ".inputs a\n.outputs y\n.names a y\n0 1\n.names ghost a t\n11 1\n.latch t q 0\n"),
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = NOT(a)\nt = AND(ghost, a)\nq = DFF(t)\n"),
    ],
)
def test_an_undriven_wire_that_reaches_no_output_is_no_error(name, text):
    net = load(text, name)
    assert (net.forward([[0], [1]]).tolist(), net.warnings) == ([[1], [0]], [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (".subckt AND A=a B=b Y=y", "library cell"),
        (".gate nand2 A=a B=b Y=y", "library cell"),
        (".subckt $_DFFSR_PPP_ C=a S=a R=b D=b Q=y", "async2sync"),
        (".subckt $_DFFE_PP_ C=a D=b Q=y", "has the ports `C`, `E`, `D` and `Q`"),
        (".names a b c\n11 1\n.subckt $_DFFE_PP_ C=c D=b E=a Q=y", "made by logic"),
        (".subckt $_DFF_P_ C=a D=b Q=t\n.subckt $_DFF_N_ C=a D=t Q=y", "second clock"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(line, words):
    with pytest.raises(nndsl.Error, match=words):
        load(f".inputs a b\n.outputs y\n{line}\n")
