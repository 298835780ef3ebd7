"""Lowers comparisons and `argmax`: exactly where that can be done, and otherwise with a note of the risk."""

from __future__ import annotations

from collections.abc import Callable

from nndsl.ir.graph import Node
from nndsl.ir.ops import OPS
from nndsl.passes.exact_grids import ExactGrids
from nndsl.passes.filtered_predicate import UnsureJumps
from nndsl.passes.lowered_program import Ties
from nndsl.passes.monotone_comparisons import Comparison, Contest
from nndsl.passes.real_thresholds import RealThresholds


class JumpLowering:
    def __init__(self, exact: ExactGrids, dtype: str, ties: Ties, add: Callable[[Node], int]) -> None:
        self.exact, self.graph, self.plain = exact, exact.graph, exact.plain
        self.ties, self.add = ties, add
        self.reals = RealThresholds(exact, dtype, add)
        self.unsure = UnsureJumps()
        self.compares_reals = False
        """See `Program.compares_reals`."""
        self._added_once: dict[Node, int] = {}

    def decide(self, question: Comparison | Contest) -> int:
        """The node of the program that holds the answer."""
        return self._contest(question) if isinstance(question, Contest) else self._comparison(question)

    def watch_sign(self, index: int) -> None:
        """Notes a value that is not exact, and whose sign decides whether an operation is defined."""
        self.compares_reals |= self.ties.flagged
        if self.graph.nodes[index].op != "input":
            self.unsure.thresholds.append(self.plain[index])

    def _comparison(self, comparison: Comparison) -> int:
        op, terms, bias = comparison
        if not terms:
            return self.add(Node("const", value=OPS[op].meaning(bias)))
        if (result := self.exact.compare(op, terms, bias)) is not None:
            return result
        if self.ties is not Ties.FLAGGED_FLOAT32:
            result = self.reals.on_one_input(comparison)
        if result is None and self.ties is Ties.DECIMAL:
            result = self.reals.on_decimals(comparison)
        self.compares_reals |= self.ties.flagged or result is not None
        if result is None and not self.ties.flagged:
            result = self.reals.with_whole_weights(comparison)
        if result is not None:
            return result
        args = tuple(self.plain[arg] for arg in terms)
        alone = list(terms.values()) == [1] and not bias
        total = args[0] if alone else self.add(Node("sum", args, tuple(terms.values()), bias))
        self.unsure.thresholds.append(total)
        return self.add(Node(op, (total,)))

    def _contest(self, contest: Contest) -> int:
        args, sign, entrant, negated, constants = contest
        if len(set(args)) == 1:
            return self.add(Node("const", value=int(entrant is not None and not negated)))
        scores = None if constants else self.exact.leaders(args, sign, not self.ties.flagged)
        if scores is None:
            self.compares_reals |= self.ties.flagged
            scores = [self.plain[arg] for arg in args]
            for at, value in constants:
                scores[at] = self._once(Node("const", value=value))
            if sign < 0:
                scores = [self._once(Node("sum", (score,), (-1,))) for score in scores]
            if not all(self.graph.nodes[arg].op == "input" for arg in args):
                self.unsure.contests.append(tuple(scores))
        if entrant is None:
            return self.add(Node("argmax", tuple(scores)))
        gap = (scores[entrant], self._once(Node("max", tuple(scores))))
        total = self.add(Node("sum", gap, (-1, 1) if negated else (1, -1)))
        return self.add(Node("positive" if negated else "step", (total,)))

    def _once(self, node: Node) -> int:
        if node not in self._added_once:
            self._added_once[node] = self.add(node)
        return self._added_once[node]
