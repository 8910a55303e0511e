"""One piece of a user's table as item codes, under the rules for rows that hold no comparison."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.table.block import MOST_VOTES_IN_A_ROW, Block, Codes, Votes
from dcomp.table.encoding.layout import FLAW, REPEATED_HEADER, UNANSWERED, Layout
from dcomp.table.ids import canonical, code_columns, positions_in, to_arrow
from dcomp.table.kinds import POSITION, RATER
from dcomp.table.numbering import Cells, in_use, recode
from dcomp.table.questions import picked_first, repeats_an_item

Mask = NDArray[np.bool_]

LONGEST_ID_BYTES = 10_000
CATCH_TRIAL = "catch trial"
MALFORMED = "malformed row"
EXCLUDED = "excluded rater"

# What jsPsych, R and pandas write for no response. Among ids only the first cannot be meant as one.
_NO_CHOICE = ("null", "na", "nan", "none")
_TRUTH = {"true": "1", "false": "0"}


@dataclass
class Encoded:
    """A block whose codes are positions in `ids`, and what became of the other rows.

    `ids` is null where no kept row uses it. `problem` is the first row that stops the run, counted
    from 0 within the piece, and why. `catch_trials` gives each rater's number shown and failed.
    `excluded` has those of the raters to leave out who were found.
    """

    ids: pa.Array
    block: Block
    rows_read: int
    skipped: Counter[str] = field(default_factory=Counter)
    catch_trials: dict[str, tuple[int, int]] = field(default_factory=dict)
    problem: tuple[int, str] | None = None
    excluded: frozenset[str] = frozenset()


class _Sieve:
    """Sets rows aside by the first rule that they break."""

    def __init__(self, rows: int, layout: Layout) -> None:
        self.layout = layout
        self.kept = np.ones(rows, bool)
        self.skipped: Counter[str] = Counter()
        self.problems: list[tuple[int, str]] = []

    def skip(self, rows: Mask, reason: str) -> NDArray[np.intp]:
        found = self.remove(rows, reason)
        if len(found) and self.layout.strict:
            self.problems.append((int(found[0]), f"{reason}. Fix the row, or leave out --strict."))
        return found

    def reject(self, rows: Mask, describe: Callable[[int], str]) -> None:
        found = self.remove(rows, MALFORMED)
        if len(found) and not self.layout.skip_bad:
            row = int(found[0])
            self.problems.append((row, f"{describe(row)}. Fix the row, or pass --skip-bad."))

    def remove(self, rows: Mask, reason: str) -> NDArray[np.intp]:
        found = np.flatnonzero(rows & self.kept)
        if len(found):
            self.kept[found] = False
            self.skipped[reason] += len(found)
        return found


def encode(table: pa.Table, layout: Layout) -> Encoded:
    choice_is_id = layout.choice is not None and layout.choice_values is None
    names = [*layout.columns, layout.choice] if choice_is_id else layout.columns
    ids, codes = code_columns([table[name] for name in names])
    shown = codes[: len(layout.columns)]
    sieve = _Sieve(len(table), layout)
    carried = {name: _kept_column(table[name]) for name in layout.keep}

    excluded: frozenset[str] = frozenset()
    if layout.rater is not None:
        carried[RATER], excluded = _raters(table[layout.rater], layout, sieve)
    if FLAW in table.column_names:
        _sift_flaws(table[FLAW], sieve)
    answered = None
    if layout.choice is not None:
        answered, position = _positions(table[layout.choice], layout, ids, codes)
    _sift_items(ids, shown, answered, layout, sieve)
    if layout.choice is not None:
        sieve.reject(position < 0, partial(_describe_choice, table, layout))
        shown = picked_first(shown, position, layout.kind)
        carried[POSITION] = pa.array(position + 1, pa.int8())
    elif layout.position is not None:
        recorded = _whole_numbers(table[layout.position])
        carried[POSITION] = pa.array(
            recorded.astype(np.int8), mask=(recorded < 1) | (recorded > layout.n_options)
        )
    counts = None if layout.count is None else _counts(table[layout.count], sieve)

    block = Block(shown, counts, carried)
    caught = block.take(sieve.skip(repeats_an_item(block.codes), CATCH_TRIAL))
    if sieve.skipped:
        block = _filtered(block, sieve.kept)
    used = in_use(len(ids), block.codes)
    return Encoded(
        ids if used.all() else pc.if_else(used, ids, None),
        block,
        len(table),
        sieve.skipped,
        _catch_trials_by_rater(caught, layout.kind),
        min(sieve.problems, default=None),
        excluded,
    )


def _filtered(block: Block, kept: Mask) -> Block:
    """Where few rows go, a mask copies long runs, which is faster than `Block.take`."""
    return Block(
        [column[kept] for column in block.codes],
        None if block.counts is None else block.counts[kept],
        {name: column.filter(kept) for name, column in block.carried.items()},
    )


def _kept_column(column: Cells) -> pa.Array:
    """Text is tidied as ids are, so that a stray space makes no group of its own."""
    values = to_arrow(column)
    return canonical(values).cast(pa.string()) if pa.types.is_string(values.type) else values


def _raters(column: Cells, layout: Layout, sieve: _Sieve) -> tuple[pa.Array, frozenset[str]]:
    ids, (codes,) = code_columns([column])
    raters = ids.cast(pa.string()).take(pa.array(codes, mask=codes < 0))
    if not layout.exclude_raters:
        return raters, frozenset()
    unwanted = pc.is_in(raters, pa.array(layout.exclude_raters))
    sieve.remove(np.asarray(unwanted), EXCLUDED)
    return raters, frozenset(pc.unique(raters.filter(unwanted)).to_pylist())


def _sift_flaws(flaws: Cells, sieve: _Sieve) -> None:
    for reason in (REPEATED_HEADER, UNANSWERED):
        sieve.skip(np.asarray(pc.equal(flaws, reason).fill_null(False)), reason)
    sieve.reject(np.asarray(flaws.is_valid()), lambda row: str(flaws[row].as_py()))


def _sift_items(
    ids: pa.Array, shown: Sequence[Codes], answered: Mask | None, layout: Layout, sieve: _Sieve
) -> None:
    blank = [column < 0 for column in shown] if any(column.min(initial=0) < 0 for column in shown) else []
    if blank:
        nothing = np.logical_and.reduce(blank)
        sieve.skip(nothing if answered is None else nothing & ~answered, "empty row")
        if answered is not None:  # Such as instructions, which have a stimulus and a key press.
            sieve.skip(np.logical_and.reduce(blank[layout.kind == "triplet" :]), "not a trial")
    if answered is not None:
        sieve.skip(~answered, UNANSWERED)
    for name, missing in zip(layout.columns, blank, strict=False):
        sieve.reject(missing, partial(_describe, f'column "{name}" has no item'))
    if pa.types.is_string(ids.type) and (long := np.asarray(pc.binary_length(ids)) > LONGEST_ID_BYTES).any():
        for name, column in zip(layout.columns, shown, strict=True):
            cause = f'the id in column "{name}" is longer than {LONGEST_ID_BYTES:,} bytes, which is the limit'
            sieve.reject(long[column], partial(_describe, cause))


def _describe(cause: str, row: int) -> str:
    return cause


def _cell(column: Cells, row: int) -> str:
    value = column[row].as_py()
    text = "" if value is None else str(value).strip()
    return text if len(text) <= 60 else text[:57] + "..."


def _describe_choice(table: pa.Table, layout: Layout, row: int) -> str:
    choice = _cell(table[layout.choice], row)
    if layout.choice_values:
        return f'choice "{choice}" is not one of the --choice-values ({", ".join(layout.choice_values)})'
    options = ", ".join(_cell(table[name], row) for name in layout.columns[-layout.n_options :])
    is_code = choice.lower() in ("0", "1", "2", "3", "left", "right", "a", "b")
    hint = ". If the column holds positions or codes, list them with --choice-values" if is_code else ""
    return f'choice "{choice}" is not one of the items shown ({options}){hint}'


def _positions(
    choices: Cells, layout: Layout, ids: pa.Array, codes: list[Codes]
) -> tuple[Mask, NDArray[np.int8]]:
    """Which rows have a choice, and the option that it names, from 0 (-1 for none)."""
    if layout.choice_values is None:
        choice, options = codes[-1], codes[-1 - layout.n_options : -1]
        position = np.full(len(choice), -1, np.int8)
        for at in reversed(range(layout.n_options)):
            position = np.where(options[at] == choice, np.int8(at), position)
        no_choice = [pc.index(ids, _NO_CHOICE[0]).as_py()] if pa.types.is_string(ids.type) else []
    else:
        values, (choice,) = code_columns([choices])
        given, wanted = (text.cast(pa.string()) for text in (values, canonical(layout.choice_values)))
        lower = pc.utf8_lower(given)
        option_of = positions_in(wanted, given)
        spelled = {**_TRUTH, **{value.lower(): value for value in reversed(wanted.to_pylist())}}
        for spelling, value in spelled.items():
            option_of[(option_of < 0) & np.asarray(pc.equal(lower, spelling))] = pc.index(
                wanted, value
            ).as_py()
        position = recode(option_of, choice).astype(np.int8)
        no_choice = np.flatnonzero(pc.is_in(lower, pa.array(_NO_CHOICE))).tolist()
    answered: Mask = choice >= 0
    for code in no_choice:
        answered &= (choice != code) | (position >= 0)
    return answered, position


def _counts(column: Cells, sieve: _Sieve) -> Votes:
    counts = _whole_numbers(column)
    sieve.reject(
        (counts < 0) | (counts > MOST_VOTES_IN_A_ROW),
        lambda row: f'count "{_cell(column, row)}" is not a whole number from 0 to {MOST_VOTES_IN_A_ROW:,}',
    )
    sieve.skip(counts == 0, "no votes")
    return counts


def _whole_numbers(column: Cells) -> Votes:
    """The cells' values, with -1 where a cell is not a whole number."""
    if pa.types.is_signed_integer(column.type):
        return np.asarray(column.fill_null(-1), dtype=np.int64)
    values, (codes,) = code_columns([column])
    text = values.cast(pa.string())
    numbers = pc.if_else(pc.match_substring_regex(text, r"^[0-9]{1,18}$"), text, "-1").cast(pa.int64())
    counts: Votes = np.append(numbers.to_numpy(), -1)[codes]
    return counts


def _catch_trials_by_rater(caught: Block, kind: str) -> dict[str, tuple[int, int]]:
    """A trial is failed when its answer denies that an item is nearest to itself."""
    if RATER not in caught.carried:
        return {}
    first, second, third, *rest = caught.codes
    if kind == "quadruplet":
        failed = (third == rest[0]) & (first != second)
    elif kind == "triplet":
        failed = (first == third) & (first != second)
    elif kind == "most-central":
        failed = (second == third) & (first != second)
    else:
        failed = second != third
    trials = pa.table(
        {
            RATER: caught.carried[RATER].cast(pa.string()),
            "shown": caught.votes,
            "failed": caught.votes * failed,
        }
    )
    totals = trials.drop_null().group_by(RATER).aggregate([("shown", "sum"), ("failed", "sum")])
    return {row[RATER]: (row["shown_sum"], row["failed_sum"]) for row in totals.to_pylist()}
