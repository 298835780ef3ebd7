"""Boolean formulas as people write them, against the same functions in Python."""

import re

import numpy as np
import pytest
from truth_tables import bits_of, size, table

import nndsl


@pytest.mark.parametrize(
    ("formula", "inputs", "function"),
    [
        ("A'.B' + AB", "A B", lambda a, b: a == b),
        ("NOT[(A+B).(A'+B')]", "A B", lambda a, b: a == b),
        ("a xor b and not c", "a b c", lambda a, b, c: a ^ (b and not c)),
        ("a ⊕ b", "a b", lambda a, b: a != b),
        ("a'b + ab'", "a b", lambda a, b: a != b),
        ("AB' + C''", "A B C", lambda a, b, c: (a and not b) or c),
        ("(A + B)’·C", "A B C", lambda a, b, c: c and not (a or b)),
        ("A\u0305B", "A B", lambda a, b: b and not a),
        ("rain && !sun", "rain sun", lambda a, b: a and not b),
        ("x10 x2' + x1x2", "x1 x2 x10", lambda a, b, c: (c and not b) or (a and b)),
        ("p -> q", "p q", lambda p, q: q or not p),
        ("p ↔ q NOR r", "p q r", lambda p, q, r: p == (not (q or r))),
        ("F(B, A) = B nand A'", "B A", lambda b, a: a or not b),
        ("A + 1", "A", lambda a: 1),
        ("A.0 + B", "A B", lambda a, b: b),
        ("when or if", "if_2 when_2", lambda a, b: a or b),
        ("F(e, h1, pi, y) = y h1 e pi", "e h1 pi y", lambda *all_four: all(all_four)),
        ("a xor b xor cin", "a b cin", lambda a, b, c: a ^ b ^ c),
        ("sel'a + sel b", "a b sel", lambda a, b, s: b if s else a),
        ("en d + en' q", "d en q", lambda d, en, q: d if en else q),
        ("a & b | ab & rain", "a b rain", lambda a, b, rain: a and b),
        ("hot or cold", "cold hot", lambda a, b: a or b),
        ("sw1 + sw2'", "sw1 sw2", lambda a, b: a or not b),
        ("AB + Cin(A ^ B)", "A B Cin", lambda a, b, c: a + b + c >= 2),
        ("JQ' + K'Q", "J K Q", lambda j, k, q: not k if q else j),
        ("F(a, b, cin) = ab + acin + bcin", "a b cin", lambda a, b, c: a + b + c >= 2),
        ("m1 + m2'", "m1 m2", lambda a, b: a or not b),
        ("F(m1, m2) = m1 m2", "m1 m2", lambda a, b: a and b),
        ("F(d, m) = d(1) + m(0)", "d m", lambda d, m: d),
        ("y h1 e pi", "e h1 pi y", lambda *all_four: all(all_four)),
    ],
)
def test_formulas(formula, inputs, function):
    net = nndsl.synthesize(formula)
    assert net.inputs == tuple(inputs.split())
    assert bits_of(net) == table(function, len(net.inputs))
    assert "# Read as: " in net.source and net.ir.claims


@pytest.mark.parametrize(
    ("formula", "several", "whole"),
    [
        ("F = pq'r + p'qr'", "p q r", "p pq qr r"),
        ("ab + cd", "a b c d", "ab cd"),
        ("ax + by", "a b x y", "ax by"),
        ("abd + c", "a b c d", "abd c"),
        ("x1y & z", "x1 y z", "x1y z"),
        ("AB + ACin + BCin", "A B Cin", "A ACin B BCin"),
        ("sela + sel'b", "a b sel", "b sel sela"),
        ("A ^ CIN", "A C I N", "A CIN"),
        ("RAIN or A", "A I N R", "A RAIN"),
        ("a ^ b; c = a.de", "a b d e", "a b de"),
    ],
)
def test_a_word_with_two_readings_is_shown_both_ways(formula, several, whole):
    with pytest.raises(nndsl.Error, match="one variable or several") as caught:
        nndsl.synthesize(formula)
    offered = re.findall("`([^`]*=[^`]*)`", caught.value.diagnostics[0].hint)
    assert [" ".join(nndsl.synthesize(one).inputs) for one in offered] == [several, whole]


@pytest.mark.parametrize(
    "rows",
    [
        *(
            "Σm(1,4,5)",
            "∑ m (5, 4, 1)",
            "Σ(1, 4-5)",
            "sum m(1,4,5)",
            "m(1 4 5)",
            "m₁ + m4 + m5",
            "Σ(m1, m4, m5)",
        ),
        *(
            "ΠM(0,2,3,6,7)",
            "∏(0, 2, 3, 6, 7)",
            "PROD M(0,2,3,6,7)",
            "M0 M2M3.M6 M7",
            "Σm(0,2,3,6,7)'",
            "m1 + AB'",
        ),
    ],
)
def test_rows_by_their_numbers(rows):
    net = nndsl.synthesize(f"F(A, B, C) = {rows}")
    assert (net.inputs, bits_of(net)) == (("A", "B", "C"), "01001100")


@pytest.mark.parametrize("rows", ["sum m(1,2) + d(3)", "Σm(1,2) + Σd(3)", "m1 + m2 + d3", "ΠM(0)·D(3)"])
def test_a_row_that_does_not_matter_saves_a_neuron(rows):
    net = nndsl.synthesize(f"F(c, d) = {rows}")
    assert (size(net), bits_of(net)) == (1, "0111")


def test_several_formulas_share_neurons():
    net = nndsl.synthesize("S = A ⊕ B ⊕ C; Cout = AB + AC + BC")
    assert (net.outputs, size(net), bits_of(net)) == (("S", "Cout"), 2, "01101001,00010111")


def test_a_formula_too_wide_for_a_table():
    net = nndsl.synthesize(" + ".join(f"a{at} b{at}" for at in range(12)))
    given = np.random.default_rng(0).random((2000, 24)) < 0.25
    assert (net.forward(given)[:, 0] == (given[:, :12] & given[:, 12:]).any(axis=1)).all()
    assert size(net) <= 12
