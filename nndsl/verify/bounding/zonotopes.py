"""Bounds by affine arithmetic, which follows the difference of two like networks layer by layer.

Each value is a weighted sum of *symbols* between -1 and 1: one for each input, and one for what each
nonlinear neuron loses by being taken as linear. What two values share cancels in their difference. A neuron
with a twin is written as that twin plus a difference, as in ReluDiff and VeryDiff, so the loss is shared too.

Arrays have a row for each neuron and a column for each box. Every step adds more than its rounding to
`error`, and a NaN only ever widens a bound.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.verify.bounding.layers import Layers, OpLayer, Sums
from nndsl.verify.bounding.relaxations import (
    TINY,
    Range,
    chord,
    curve_of,
    evenly_spaced,
    outwards,
    relu_chord,
    value_range,
)
from nndsl.verify.bounding.twins import Twins
from nndsl.verify.portfolio import check_time

PIECES = 6
"""A curve is bounded on each of this many pieces of its range."""
NEGLIGIBLE = 1e-5
"""An error below this share of a value's spread gets no symbol."""
MOST_TRACED = 32
"""With more inputs than this, nothing records which of them each symbol is due to."""


class AffineForms(NamedTuple):
    """Each value is within `error` of `centre + terms @ symbols`, and also between `low` and `high`."""

    centre: Array
    terms: Array
    radius: Array
    """The sum of the sizes of the terms."""
    error: Array
    low: Array
    high: Array

    @property
    def size(self) -> Array:
        return np.asarray(np.abs(self.centre) + self.radius + self.error)

    def rows(self, chosen: Array) -> AffineForms:
        return AffineForms(*(part[chosen] for part in self))


class Line(NamedTuple):
    """A value is within `error` of `offset` plus these multiples of some others."""

    slopes: Sequence[Array | float]
    offset: Array | float
    error: Array | float


class Zonotopes:
    def __init__(self, layers: Layers, twins: Mapping[int, Sequence[Twins]], low: Array, high: Array) -> None:
        """`low` and `high` have a row for each box, and are finite."""
        self.rounding, (self.boxes, self.inputs) = layers.rounding, low.shape
        self.middle = low / 2 + high / 2
        self.half = np.nextafter(np.maximum(high - self.middle, self.middle - low), np.inf) + TINY
        self.symbols = self.inputs
        self.causes: list[Array] = []
        """For each box and each symbol after the inputs' own, the share of each input in it."""
        self.losses: dict[int, Array] = {}
        terms = np.eye(self.inputs)[:, None] * self.half
        values = {0: AffineForms(self.middle.T, terms, self.half.T, np.zeros(low.T.shape), low.T, high.T)}
        last = {
            source: at
            for at, layer in enumerate(layers.layers)
            for sums in layer.args
            for source in sums.weights
        }
        for number, own in twins.items():
            last |= {pair.layer: max(number, last.get(pair.layer, 0)) for pair in own}
        last |= dict.fromkeys(layers.result.weights, len(layers.layers))
        partnered = {pair.layer for own in twins.values() for pair in own}
        args: dict[int, list[AffineForms]] = {}
        for number, layer in enumerate(layers.layers[1:], 1):
            check_time()
            args[number] = [self._sums(sums, values) for sums in layer.args]
            self._layer(number, layer, twins.get(number, ()), args, values)
            if number not in partnered:
                del args[number]
            for done in [source for source in values if last.get(source, 0) <= number]:
                del values[done]
                args.pop(done, None)
        self.result = self._sums(layers.result, values)

    def blame(self, terms: Array) -> Array:
        """From the terms of one value in each box, how much of its error each input's width causes."""
        if not self.causes:
            return np.zeros(self.half.shape)
        causes = np.concatenate(self.causes, axis=1)[:, : terms.shape[1] - self.inputs]
        return np.einsum("bs,bsi->bi", np.abs(terms[:, self.inputs :]), causes)  # type: ignore[no-any-return]

    def _forms(self, centre: Array, terms: Array, error: Array, known: Range) -> AffineForms:
        radius = np.abs(terms) @ np.ones(terms.shape[2])
        reach = radius + error + (np.abs(centre) + radius + error) * self.rounding
        low, high = outwards(np.fmax(centre - reach, -np.inf), np.fmin(centre + reach, np.inf))
        # An overflow leaves infinities that no longer bound anything.
        sound = np.isfinite(reach)
        low, high = np.where(sound, low, -np.inf), np.where(sound, high, np.inf)
        return AffineForms(centre, terms, radius, error, np.fmax(low, known[0]), np.fmin(high, known[1]))

    def _sums(self, sums: Sums, values: Mapping[int, AffineForms]) -> AffineForms:
        shape = len(sums.bias), self.boxes
        terms = np.zeros(
            (*shape, max((values[at].terms.shape[2] for at in sums.weights), default=self.inputs))
        )
        centre, middle = (np.broadcast_to(sums.bias[:, None], shape).copy() for _ in range(2))
        error, half, size = np.zeros(shape), np.zeros(shape), np.zeros(shape) + sums.bias_size[:, None]
        for source, weights in sums.weights.items():
            forms, sizes = values[source], np.abs(weights)
            part = weights @ forms.terms.reshape(weights.shape[1], -1)
            terms[:, :, : forms.terms.shape[2]] += part.reshape(*shape, -1)
            centre += weights @ forms.centre
            error += sizes @ forms.error
            middle += weights @ (forms.low / 2 + forms.high / 2)
            half += sizes @ (forms.high / 2 - forms.low / 2)
            size += sums.sizes[source] @ forms.size
        slack = size * self.rounding + TINY
        slack = np.where(np.isfinite(middle + half), slack, np.nan)
        return self._forms(centre, terms, error + slack, (middle - half - slack, middle + half + slack))

    def _along(self, line: Line, parts: Sequence[AffineForms], known: Range) -> AffineForms:
        shape = parts[0].centre.shape
        terms = np.zeros((*shape, max(part.terms.shape[2] for part in parts)))
        centre, error, size = line.offset, line.error, np.abs(line.offset) + line.error
        for slope, part in zip(line.slopes, parts):
            terms[:, :, : part.terms.shape[2]] += np.asarray(slope)[..., None] * part.terms
            centre = centre + slope * part.centre
            error, size = error + np.abs(slope) * part.error, size + np.abs(slope) * part.size
        return self._forms(np.asarray(centre), terms, error + size * self.rounding + TINY, known)

    def _minus(self, a: AffineForms, b: AffineForms) -> AffineForms:
        return self._along(Line((1, -1), 0, 0), (a, b), outwards(a.low - b.high, a.high - b.low))

    def _layer(
        self,
        number: int,
        layer: OpLayer,
        twins: Sequence[Twins],
        args: Mapping[int, list[AffineForms]],
        values: dict[int, AffineForms],
    ) -> None:
        own = args[number]
        known = value_range(layer.op, [(arg.low, arg.high) for arg in own], layer.gap[:, None])
        if layer.op == "max":
            lead = self._minus(own[1], own[0])
            (slope,), offset, error = _rectifier(lead)
            line, parts = Line((1, slope), offset, error), [own[0], lead]
        else:
            line, parts = self._line(layer.op, own, known), own
        self.losses[number] = np.asarray(line.error)
        plain, first = self._along(line, parts, known), np.ones(len(layer.gap), bool)
        for pair in twins:
            first[pair.rows] = False
        values[number] = forms = plain if layer.logic else self._with_symbols(plain, first, own)
        if not twins:
            return
        both = [self._from_twin(layer.op, number, pair, args, values) for pair in twins]
        forms = self._widened(forms, self.symbols)
        for pair, part in zip(twins, both):
            for whole, piece in zip(forms, self._widened(part, self.symbols)):
                whole[pair.rows] = piece
        values[number] = self._with_symbols(forms, ~first, own)

    def _from_twin(
        self,
        op: str,
        number: int,
        pair: Twins,
        args: Mapping[int, list[AffineForms]],
        values: Mapping[int, AffineForms],
    ) -> AffineForms:
        """Each value as its twin plus a difference, unless that loses more than the two do when apart."""
        rows, source, partners = pair
        ours, theirs = [arg.rows(rows) for arg in args[number]], [arg.rows(partners) for arg in args[source]]
        twin, alone = values[source].rows(partners), values[number].rows(rows)
        (slopes, offset, error), gaps = self._difference(op, theirs, ours)
        better = error < self.losses[number][rows] + self.losses[source][partners]
        offset, error, *slopes = (np.where(better, part, 0) for part in (offset, error, *slopes))
        line = Line([1.0 * better, 1.0 * ~better, *slopes], offset, error)
        return self._along(line, [twin, alone, *gaps], (alone.low, alone.high))

    def _widened(self, forms: AffineForms, symbols: int) -> AffineForms:
        if forms.terms.shape[2] == symbols:
            return forms
        terms = np.zeros((*forms.centre.shape, symbols))
        terms[:, :, : forms.terms.shape[2]] = forms.terms
        return forms._replace(terms=terms)

    def _with_symbols(self, forms: AffineForms, among: Array, args: Sequence[AffineForms]) -> AffineForms:
        """Makes a symbol of each error that matters. The boxes share symbols, each for neurons of its own."""
        wanted = among[:, None] & (forms.error > NEGLIGIBLE * forms.radius + 1e3 * self.rounding * forms.size)
        rows, boxes = np.nonzero(wanted)
        if not len(rows):
            return forms
        places = np.cumsum(wanted, axis=0)[rows, boxes] - 1
        start, self.symbols = self.symbols, self.symbols + int(places.max()) + 1
        forms = self._widened(forms, self.symbols)
        forms.terms[rows, boxes, start + places] = forms.error[rows, boxes]
        if self.inputs <= MOST_TRACED:
            self.causes.append(causes := np.zeros((self.boxes, self.symbols - start, self.inputs)))
            for arg in args:
                direct = np.abs(arg.terms[rows, boxes, : self.inputs])
                causes[boxes, places] += np.nan_to_num(direct / direct.sum(axis=1, keepdims=True), posinf=0)
        moved = np.where(wanted, forms.error, 0)
        return forms._replace(radius=forms.radius + moved, error=forms.error - moved)

    def _line(self, op: str, args: Sequence[AffineForms], known: Range) -> Line:
        if op == "relu":
            return _rectifier(args[0])
        if op == "mul":
            return self._product(*args)
        flat = _between([0] * len(args), *known)
        if (curve := curve_of(op)) is None:
            return flat
        slope, least, most, size = chord(curve, args[0].low, args[0].high, PIECES)
        line = _between([slope], least - size * self.rounding, most + size * self.rounding)
        useful = line.error < flat.error
        return Line(
            [np.where(useful, slope, 0)], *(np.where(useful, *both) for both in zip(line[1:], flat[1:]))
        )

    def _product(self, a: AffineForms, b: AffineForms) -> Line:
        """The better of two lines: one from the ranges, and one that sees how far the two move together."""
        (u, du), (v, dv) = (_centred(side.low, side.high) for side in (a, b))
        if a.terms.shape[2] > b.terms.shape[2]:
            slopes, offset, error = self._product(b, a)
            return Line(slopes[::-1], offset, error)
        # About their centres, b is k a + rest. So the product is k a**2, of one sign, plus a times rest.
        shared = b.terms[:, :, : a.terms.shape[2]]
        k = np.nan_to_num(np.vecdot(a.terms, shared) / np.vecdot(a.terms, a.terms), posinf=0, neginf=0)
        ones = np.ones(a.terms.shape[2])
        change = (np.abs(shared - k[:, :, None] * a.terms) - np.abs(shared)) @ ones
        rest = (
            b.radius + change + b.error + np.abs(k) * a.error + (b.size + np.abs(k) * a.size) * self.rounding
        )
        reach = np.maximum(a.high - a.centre, a.centre - a.low)
        square = k * reach**2 / 2
        error = np.abs(square) + reach * rest + np.abs(a.centre * b.centre) * self.rounding
        better = error < du * dv
        slopes = np.where(better, b.centre, v), np.where(better, a.centre, u)
        return Line(
            slopes, np.where(better, square - a.centre * b.centre, -u * v), np.where(better, error, du * dv)
        )

    def _difference(
        self, op: str, theirs: list[AffineForms], ours: list[AffineForms]
    ) -> tuple[Line, list[AffineForms]]:
        """What our value is above its twin's, as a line over the values that are given with it."""
        gaps = [self._minus(own, other) for own, other in zip(ours, theirs)]
        if op == "mul":
            # (a + da)(b + db) - a b = da (b + db) + a db
            one, two = self._product(gaps[0], ours[1]), self._product(theirs[0], gaps[1])
            slack = (np.abs(one.offset) + np.abs(two.offset)) * self.rounding
            line = Line((*one.slopes, *two.slopes), one.offset + two.offset, one.error + two.error + slack)
            return line, [gaps[0], ours[1], theirs[0], gaps[1]]
        if op == "max":
            # max(a, b) = a + relu(b - a)
            leads = [[self._minus(side[1], side[0])] for side in (theirs, ours)]
            line, parts = self._difference("relu", *leads)
            return line._replace(slopes=(1, *line.slopes)), [gaps[0], *parts]
        # By the mean value theorem, the difference is the gap times a slope from somewhere in between.
        low, high = np.minimum(ours[0].low, theirs[0].low), np.maximum(ours[0].high, theirs[0].high)
        slope, spread = _centred(*self._slopes(op, low, high))
        return Line((slope,), 0, spread * np.maximum(gaps[0].high, -gaps[0].low)), gaps[:1]

    def _slopes(self, op: str, low: Array, high: Array) -> Range:
        if op == "relu":
            return 1.0 * (low >= 0), 1.0 * ((high > 0) | (low >= 0))
        if (curve := curve_of(op)) is None:
            return np.full_like(low, -np.inf), np.full_like(low, np.inf)
        margin = 1e-5 * (np.abs(low) + np.abs(high)) + 1e-10
        xs = evenly_spaced(low - margin, high + margin, PIECES)
        ys, widths = curve.function(xs), np.diff(xs, axis=0)
        chords, bend = np.diff(ys, axis=0) / widths, np.maximum(*curve.curvature(xs[:-1], xs[1:]))
        stray = bend * widths / 2 + (np.abs(ys[:-1]) + np.abs(ys[1:]) + TINY) * self.rounding / widths
        return outwards((chords - stray).min(axis=0), (chords + stray).max(axis=0))


def _between(slopes: Sequence[Array | float], least: Array, most: Array) -> Line:
    return Line(slopes, least / 2 + most / 2, most / 2 - least / 2)


def _centred(low: Array, high: Array) -> tuple[Array, Array]:
    """A middle, and the most by which a value is away from it."""
    middle = low / 2 + high / 2
    return middle, np.maximum(high - middle, middle - low)


def _rectifier(x: AffineForms) -> Line:
    """`relu(x) - slope x` is 0 at the kink, and highest at one end of the range."""
    slope = relu_chord(x.low, x.high)
    most = np.maximum(-slope * np.minimum(x.low, 0), (1 - slope) * np.maximum(x.high, 0))
    return Line((slope,), most / 2, most / 2)
