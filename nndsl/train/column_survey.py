"""What each column of a data file holds: numbers, labels, or nothing to learn from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np

from nndsl import gc_pause
from nndsl.data.data_file import as_label
from nndsl.data.delimited_text import all_plain, dressed, missing, numeral, several_numbers
from nndsl.data.read_table import DataFile
from nndsl.diagnostics import brief
from nndsl.train.constant_columns import constant_value

BATCH_CELLS = 100_000
MOST_LABELS, MOST_CLASSES = 50, 1000
MOST_USEFUL_LABELS, MOST_ONE_HOT_CELLS = 500, 20_000_000
"""Up to these sizes, a column of more than `MOST_LABELS` stays if it helps."""
FEWEST_RARE, SHARE_OF_RARE = 3, 0.02
"""The share of rows whose label comes only once is about that of new rows whose label will be unknown."""
FEWEST_TO_JUDGE = 10
"""With fewer rows, values that all differ are no sign of a name or an id."""
ID = re.compile(r"(?i:(.*[\W_])?(id|uuid)|index|idx|row|row ?names?|no\.?|#|unnamed: 0|)|.*[a-z](Id|ID)")
SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(code|number|num|no|nr|key|serial)\W*$)|[a-z](Code|Number|No|Key)$")
MOST_LEVELS = 12
LEVEL = re.compile(r"[0-9]+ ?(\+|(or )?more)|[<>]=? ?[0-9]+|(?!(?i:inf|true|false))[^\W\d_]{4,}")
MEASURE = re.compile(r"\s*[-+]?[0-9][0-9.,]* ?([^\s0-9.,]+)\s*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",
    r"(1[89]|20)\d\d([-/](0[1-9]|1[0-2])|[- ]?q[1-4]|-w\d\d)|\d\d?/(19|20)\d\d",
    rf"(\d\d?(st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- /,]*(\d\d){{1,2}}",
    rf"{_MONTH}[- ]\d\d?(st|nd|rd|th)?[-, ]+(\d\d){{1,2}}",
    r"\d{8}t\d{6}z?",
]
DATE = re.compile(rf"(?i)((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DAYS)})((t|,? +){_TIME})?")


@dataclass
class Survey:
    """What one column holds."""

    name: str
    cells: Counter[str] = field(default_factory=Counter)
    """Its first distinct values."""
    filled: int = 0
    numerals: int = 0
    word: str = ""
    """The first cell that is no number."""
    first: int = 0
    counting: bool = True
    """Whether it goes 0, 1, 2, ... or 1, 2, 3, ..."""

    def see(self, row: int, cells: Sequence[str]) -> None:
        """Takes the next cells, of which the first is in this row."""
        self.first = self.first if row else int(cells[0].strip() == "1")
        self.counting = self.counting and all(
            cell.strip() == str(count) for count, cell in enumerate(cells, row + self.first)
        )
        if all_plain(cells):
            self.filled, self.numerals = self.filled + len(cells), self.numerals + len(cells)
            if len(self.cells) <= MOST_CLASSES:
                self.cells.update(cells)
                self.cells = Counter(dict(islice(self.cells.items(), MOST_CLASSES + 1)))
            return
        for cell, count in Counter(cells).items():
            if not missing(cell):
                self.filled += count
                if numeral(cell) or dressed(cell):
                    self.numerals += count
                else:
                    self.word = self.word or cell
                if cell in self.cells or len(self.cells) <= MOST_CLASSES:
                    self.cells[cell] += count

    @property
    def numeric(self) -> bool:
        """A few words among numbers are slips, which the reader will point to.

        In a short file one slip is a large share. Numbers that repeat, as in 2, 4, `more`, are labels.
        """
        if self.numerals >= 0.9 * self.filled:
            return not self._has_named_levels()
        distinct = sum(bool(numeral(cell)) or dressed(cell) for cell in self.cells)
        slip = self.filled - self.numerals == 1 and distinct > max(1, self.numerals / 2)
        return slip or self._has_a_unit()

    def _has_named_levels(self) -> bool:
        """A few whole numbers beside a level such as `3+` or `rotary`, as against a slip such as `6oo`."""
        if not self.word or len(self.cells) > min(MOST_LEVELS, self.filled / 4):
            return False
        words = {cell.strip(): count for cell, count in self.cells.items() if not cell.strip().isdecimal()}
        levels = [
            LEVEL.fullmatch(cell) and (count > 1 or len(self.cells) > 3) for cell, count in words.items()
        ]
        return all(levels)

    def _has_a_unit(self) -> bool:
        """As in `3750 g`. A few such values, such as `36 months` and `60 months`, make good labels."""
        units = {found and found[1] for found in map(MEASURE.fullmatch, self.cells)}
        return len(units) == 1 and None not in units and len(self.cells) > min(MOST_LABELS, self.filled / 2)

    def labels(self) -> tuple[str, ...]:
        """Of values that differ only in how they are written, the commonest spelling."""
        spellings: dict[str | float, str] = {}
        # Where case is all that varies, as among `AA`, `Aa` and `aa`, it must mean something.
        case_counts = len({as_label(cell).casefold() for cell in self.cells}) == 1
        for cell, _ in self.cells.most_common():
            number, text = numeral(cell), as_label(cell)
            # `Yes` and `yes` are one answer, but `A` and `a` are two letters.
            word = text.casefold() if text[1:] and not case_counts else text
            spellings.setdefault(float(number.replace(",", ".")) if number else word, text)
        return tuple(spellings[key] for key in sorted(spellings, key=lambda key: (isinstance(key, str), key)))

    def unsplit(self) -> bool:
        """Whether its cells are rows of numbers, which another separator would have split."""
        crowded = sum(map(several_numbers, self.cells)) if self.word else 0
        return crowded > len(self.cells) / 2 and len(self.cells) > min(MOST_LABELS, self.filled / 2)

    def _whole_numbers(self) -> list[int]:
        """Its first distinct values, if they are nearly all that it has seen and each is a run of digits."""
        digits = all(re.fullmatch(r"\s*[0-9]{1,30}\s*", cell) for cell in self.cells)
        distinct = len(self.cells) > MOST_CLASSES or len(self.cells) >= 0.85 * self.filled
        return list(map(int, self.cells)) if digits and distinct and self.filled >= FEWEST_TO_JUDGE else []

    def serial(self, leading: bool) -> bool:
        """Whether it looks like an id. In the `leading` column, less is needed for that."""
        numbers = self._whole_numbers()
        if not numbers:
            return False
        lengths = [len(cell.strip()) for cell in self.cells]
        if not leading:
            return min(lengths) == max(lengths) >= 6
        dense = self.filled >= 2 * FEWEST_TO_JUDGE and max(numbers) - min(numbers) < 2 * self.filled
        years = min(numbers) >= 1500 and max(numbers) <= 2100
        long = sorted(lengths)[len(lengths) // 2] >= (4 if min(lengths) == max(lengths) else 5)
        return (long or dense) and not years

    def consecutive(self) -> bool:
        """Whether it counts up from a number too large to be an age or a size, as 1001, 1002, ... does."""
        numbers = self._whole_numbers()
        return numbers[0] > 99 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))

    def constant(self) -> bool:
        """Whether it holds one label, or one number up to rounding."""
        first = [float(text.replace(",", ".")) for text in map(numeral, islice(self.cells, 3)) if text]
        if first and max(first) - min(first) > 1e-5 * max(1, *map(abs, first)):
            return False
        if not 0 < self.filled == self.cells.total() or not all(map(numeral, self.cells)):
            return len(self.labels()) == 1
        values = np.array([float((numeral(cell) or "").replace(",", ".")) for cell in self.cells])
        counts = list(self.cells.values())
        return bool(np.isfinite(values).all()) and constant_value(values.repeat(counts)) is not None

    def dates(self) -> bool:
        """Whether nine cells in ten are dates. As labels they would all be unknown in later rows."""
        if not self.word:
            return False
        dates = sum(count for cell, count in self.cells.items() if DATE.fullmatch(cell.strip()))
        return dates >= 0.9 * self.cells.total()

    def seen_once(self) -> int:
        return sum(count == 1 for count in self.cells.values())

    def has_rare_labels(self) -> bool:
        rare = 0 if self.numeric or self.filled < 2 * FEWEST_TO_JUDGE else self.seen_once()
        return rare >= max(FEWEST_RARE, SHARE_OF_RARE * self.filled)

    def doubt(self, rows: int) -> str:
        """Why a column with no `fault` should stay only if it helps, if there is a reason."""
        if self.filled < rows / 2:
            return "mostly missing"
        if not self.numeric and (len(self.labels()) > MOST_LABELS or self.has_rare_labels()):
            return f"{len(self.labels()):,} labels, which do not help"
        return ""

    def fault(self, rows: int) -> str:
        """Why it is no feature, if it is none."""
        if self.dates():
            return "dates"
        if self.filled < max(1, rows / 2):
            clean = not self.numeric or all(map(numeral, self.cells))
            if self.filled < 2 * FEWEST_TO_JUDGE or not clean:
                return "mostly missing"
        if self.unsplit():
            return f"several numbers in a cell, such as `{brief(self.word)}`"
        distinct = 0 if self.numeric and not ID.fullmatch(self.name) else len(self.labels())
        if ID.fullmatch(self.name) and distinct > min(self.filled / 2, MOST_CLASSES - 1):
            return "an id"
        mixed = self.numerals > self.filled / 2
        most = MOST_LABELS if mixed else max(MOST_LABELS, min(MOST_USEFUL_LABELS, MOST_ONE_HOT_CELLS // rows))
        # Past the usual number of labels, few may come just once, or too many new rows would be refused.
        too_many = distinct > most or (distinct > MOST_LABELS and self.seen_once() > self.filled / 20)
        if not self.numeric and (too_many or distinct > self.filled / 2 >= FEWEST_TO_JUDGE / 2):
            return (
                f"numbers mixed with text, such as `{brief(self.word)}`" if mixed else "a name, or free text"
            )
        if self.counting and rows >= FEWEST_TO_JUDGE:
            return "the row's number"
        return "always the same" if self.constant() else ""


@gc_pause.paused()
def survey_of(data: DataFile) -> tuple[list[Survey], int]:
    """With the number of rows."""
    surveys, rows = [Survey(name) for name in data.columns], 0
    with closing(data.texts()) as texts:
        while batch := list(islice(texts, 1 + BATCH_CELLS // max(1, len(surveys)))):
            for survey, cells in zip(surveys, zip_longest(*batch, fillvalue="")):
                survey.see(rows, cells)
            rows += len(batch)
    return surveys, rows
