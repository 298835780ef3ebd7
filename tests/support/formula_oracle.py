"""The values of a prover's formula, worked out by mpmath."""

import mpmath
from maths_oracle import PRECISE


def precisely(formula, root, point):
    """Every node to 60 digits."""
    functions = PRECISE | {
        "step": lambda x: int(x >= 0),
        "zero": lambda x: int(x == 0),
        "square": lambda x: x * x,
        "mul": mpmath.fmul,
        "div": mpmath.fdiv,
        "pow": mpmath.power,
        "max": max,
    }
    values = {}
    for index in formula.cone(root):
        op, args, weights, bias = formula.nodes[index][:4]
        args = [values[arg] for arg in args]
        if op in ("sum", "const"):
            exact = [mpmath.fdiv(*number.as_integer_ratio()) for number in (*weights, bias)]
            values[index] = mpmath.fdot(exact, [*args, 1])
        else:
            values[index] = (
                point[index] if op == "input" else (functions.get(op) or getattr(mpmath, op))(*args)
            )
    return values
