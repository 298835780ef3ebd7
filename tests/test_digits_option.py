"""`--digits` rounds the value on paper, whatever computes it."""

from decimal import ROUND_HALF_UP, Decimal

import pytest
from command_line import command


def printed(line, text):
    name, _, rest = line.partition(" ")
    return command(f"{name} - {rest}", stdin=text).stdout


@pytest.mark.parametrize("backend", ["interpreter", "numpy", "native", "numpy --dtype float32"])
def test_halves_go_away_from_zero(backend):
    xs = [Decimal(k) / 100 for k in range(-300, 300)]
    line = f"run x={','.join(map(str, xs))} --digits 2 --format csv --backend {backend}"
    got = printed(line, "neuron y = 1.5 x").split()[1:]
    assert list(map(Decimal, got)) == [(x * 3 / 2).quantize(Decimal("0.01"), ROUND_HALF_UP) for x in xs]
    assert "-0" not in got


def test_a_large_table_rounds_as_a_small_one():
    text = "input x[13]: bit\nneuron y = 0.005 number(x) - 20"
    got = [line.rpartition(",")[2] for line in printed("table --digits 2 --format csv", text).split()[1:]]
    exact = [(Decimal(k) / 200 - 20).quantize(Decimal("0.01"), ROUND_HALF_UP) for k in range(2**13)]
    assert sorted(map(Decimal, got)) == exact


@pytest.mark.parametrize(
    "line",
    [
        "run x=1",
        "run x=1 --trace",
        "run x=1 --trace --format json",
        "run --show W",
        "run x=1,1 --show h",
        "run x=1 --show W,h --format latex",
        "simulate x=1 --ticks 2 --all",
        "simulate x=1 --trace",
        "table --sums --format markdown",
    ],
)
def test_every_view_is_rounded(line):
    text = "input x: bit\nconst W = [[2/3, 0], [0, 1]]\nlayer h = W x\nneuron y = relu(sum(h) - x)"
    short, long = (printed(f"{line} --digits {digits}", text) for digits in (2, 9))
    assert "0.67" in short and "0.66" not in short and "0.666666667" in long
