"""The checks on what goes into a search, and on what comes out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from nndsl.diagnostics import error, listing
from nndsl.synth.and_inverter import GATES
from nndsl.synth.goal import UNLIMITED, Rules

PROOF_SECONDS = 5


def seconds(options: Mapping[str, Any], default: float) -> float:
    given = options.get("timeout", default)
    if not (isinstance(given, Real) and float(given) >= 0):
        raise error(f"the timeout cannot be `{given}`", hint="give a number of seconds")
    return float(given)


def words(given: str | Iterable[str] | None) -> list[str]:
    """A list, or its items with commas between."""
    parts = given.split(",") if isinstance(given, str) else given or ()
    return [word for part in parts if (word := str(part).strip())]


def rules_of(options: Mapping[str, Any]) -> Rules:
    def whole(name: str, least: int) -> int:
        given = options.get(name)
        if given is not None and not (isinstance(given, Integral) and int(given) >= least):
            raise error(f"`{name}` cannot be `{given}`", hint=f"give a whole number, {least} or more")
        return UNLIMITED if given is None else int(given)

    gates = tuple(dict.fromkeys(re.findall(r"\S+", " ".join(words(options.get("gates"))).lower())))
    for name in gates:
        if name not in (*GATES, "not"):
            raise error(f"unknown gate `{name}`", hint=f"the gates are {listing([*GATES, 'not'])}")
    if gates and not ({"nand", "nor"} & {*gates} or ("not" in gates and len(gates) > 1)):
        hint = "allow `nand` or `nor`, or else `not` with `and` or `or`"
        raise error(f"not every function can be built from {listing(gates)}", hint=hint)
    return Rules(whole("max_fan_in", 2), whole("depth", 1), gates)


def confirm(correct: bool) -> None:
    if not correct:
        hint = "this is a fault in nndsl; please report it with the input"
        raise error("the network that was found fails its own check, so it is not given", hint=hint)
