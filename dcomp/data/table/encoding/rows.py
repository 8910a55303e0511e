"""One piece of a user's table as item codes, under the rules for rows that hold no comparison."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.block import MOST_VOTES_IN_A_ROW, Block, Codes, Votes
from dcomp.data.table.columns import nested
from dcomp.data.table.columns.known import BLANKS
from dcomp.data.table.columns.layout import CATCH_TRIAL, FLAW, REPEATED_HEADER, UNANSWERED, UNDECIDED, Layout
from dcomp.data.table.columns.sorting import Sorting
from dcomp.data.table.encoding.picks import expand
from dcomp.data.table.encoding.unpacking import Places, unpack
from dcomp.data.table.ids import canonical, code_columns, code_items, positions_in, to_arrow
from dcomp.data.table.kinds import KINDS, POSITION, PREFERENCE, RATER, TIE, TIE_WORDS, TRIAL
from dcomp.data.table.numbering import Cells, in_use, recode
from dcomp.data.table.questions import fails_catch_trial, picked_first, repeats_an_item
from dcomp.data.table.selection.conditions import Condition
from dcomp.data.table.selection.matching import WRITE_DATES, Found, judged, mask, unclear_date, values_found
from dcomp.errors import arguments

Mask = NDArray[np.bool_]

LONGEST_ID_BYTES = 10_000
MALFORMED = "malformed row"
EXCLUDED = "excluded rater"

_FEW = 12
_TIED = 2
_TRUTH = {"true": "1", "false": "0"}


class Problem(NamedTuple):
    """A row that stops the run, counted from 0 within its piece. One that is not malformed holds no comparison."""

    row: int
    cause: str
    malformed: bool
    advice: str | None = None
    """Set where skipping the row is no way out."""


@dataclass
class Observations:
    """What only all pieces together can judge: whether the options suit the table."""

    found: dict[Condition, Found] = field(default_factory=dict)
    """The values that each condition names and that occur."""
    unmet: int = 0
    """The rows that the conditions left out."""
    excluded: set[str] = field(default_factory=set)
    """Those of the raters to leave out who occur."""
    choices: Counter[str] = field(default_factory=Counter)
    """The rows with each valid choice, for the commonest few."""
    unknown_choices: Counter[str] = field(default_factory=Counter)
    bad_counts: int = 0
    """The counts that are fractions, negative or blank."""
    sorting: Sorting | None = None
    """For one piece whose first rows look sorted."""

    @classmethod
    def total(cls, parts: Iterable["Observations | None"]) -> "Observations":
        total = cls()
        for part in filter(None, parts):
            total.found |= {each: seen | total.found.get(each, seen) for each, seen in part.found.items()}
            total.unmet += part.unmet
            total.excluded |= part.excluded
            total.choices.update(part.choices)
            total.unknown_choices.update(part.unknown_choices)
            total.bad_counts += part.bad_counts
        return total


@dataclass
class Encoded:
    """A block whose codes are positions in `ids`, and what became of the other rows.

    `ids` is null where no kept row uses it. `catch_trials` gives each rater's number shown and failed.
    `rows_implied` are those that the block has more than its source, in which one row may hold a whole ranking.
    """

    ids: pa.Array
    block: Block
    rows_read: int
    skipped: Counter[str] = field(default_factory=Counter)
    catch_trials: dict[str, tuple[int, int]] = field(default_factory=dict)
    problem: Problem | None = None
    observed: Observations = field(default_factory=Observations)
    rows_implied: int = 0


class _RowRules:
    """Sets rows aside by the first rule that they break. Rows that came from one of the `trials` count once."""

    def __init__(self, rows: int, layout: Layout, trials: Places | None) -> None:
        self.layout, self.trials = layout, trials
        self.kept = np.ones(rows, bool)
        self.skipped: Counter[str] = Counter()
        self.problems: list[Problem] = []
        self.observed = Observations()

    def skip(self, rows: Mask, reason: str) -> NDArray[np.intp]:
        found = self.remove(rows, reason)
        if len(found) and self.layout.strict:
            self.problems.append(Problem(int(found[0]), reason, malformed=False))
        return found

    def reject(self, rows: Mask, describe: Callable[[int], str]) -> NDArray[np.intp]:
        found = self.remove(rows, MALFORMED)
        if len(found) and not self.layout.skip_bad:
            row = int(found[0])
            self.problems.append(Problem(row, describe(row), malformed=True))
        return found

    def remove(self, rows: Mask, reason: str) -> NDArray[np.intp]:
        found = np.flatnonzero(rows & self.kept)
        if len(found):
            self.kept[found] = False
            self.skipped[reason] += len(found if self.trials is None else np.unique(self.trials[found]))
        return found


def encode(table: pa.Table, layout: Layout) -> Encoded:
    """Unpack the rows if they are nested, drop those that the conditions rule out, and check and code the rest."""
    rows_read, origin = len(table), None
    if layout.is_nested:
        table, layout, origin = unpack(table, layout)
    found: dict[Condition, Found] = {}
    unmet, unclear = 0, None
    if layout.where:
        met, found, unclear = _meeting(table, layout)
        if unclear is not None and origin is not None:
            unclear = unclear._replace(row=int(origin[unclear.row]))
        if unmet := len(table) - int(met.sum()):
            table, origin = table.filter(met), np.flatnonzero(met) if origin is None else origin[met]
    rows_met, trials = len(table), None
    if layout.options:
        table, layout, trials = expand(table, layout)
        origin = trials if origin is None else origin[trials]
    encoded = _encode_trials(table, layout, trials)
    encoded.rows_implied = len(encoded.block) + encoded.skipped.total() - rows_met
    encoded.rows_read, encoded.observed.found, encoded.observed.unmet = rows_read, found, unmet
    if encoded.problem is not None and origin is not None:
        encoded.problem = encoded.problem._replace(row=int(origin[encoded.problem.row]))
    encoded.problem = unclear or encoded.problem
    return encoded


def _meeting(table: pa.Table, layout: Layout) -> tuple[Mask, dict[Condition, Found], Problem | None]:
    """Which rows meet the conditions, which of the conditions' values occur, and a row whose date is unclear."""
    met, found, doubts = np.ones(len(table), bool), {}, []
    flaws = table[FLAW] if FLAW in table.column_names else None
    for name, condition in layout.where:
        cells, as_ids = to_arrow(table[name]), name in (*layout.columns, layout.rater)
        own, unclear = judged(condition, cells, as_ids=as_ids)
        own = own | unclear
        doubts.append((condition, cells, unclear if flaws is None else unclear & np.asarray(flaws.is_null())))
        if flaws is not None:
            # A row that could not be read at all must be reported, whatever it would have said.
            own = own | (np.asarray(flaws.is_valid()) & mask(Condition(name, "in", ("",)), cells))
            cells = cells.filter(to_arrow(pc.not_equal(flaws, REPEATED_HEADER).fill_null(True)))
        met &= own
        found[condition] = values_found(condition, cells, as_ids=as_ids)
    for condition, cells, unclear in doubts:
        for row in np.flatnonzero(unclear & met)[:1].tolist():
            return met, found, Problem(row, unclear_date(condition, cells, row), False, WRITE_DATES)
    return met, found, None


def _encode_trials(table: pa.Table, layout: Layout, trials: Places | None) -> Encoded:
    choice_is_id = layout.choice is not None and layout.choice_values is None
    names = [*layout.columns, layout.choice] if choice_is_id else layout.columns
    ids, codes = code_items([table[name] for name in names])
    shown = codes[: len(layout.columns)]
    sieve = _RowRules(len(table), layout, trials)
    carried = {name: _kept_column(table[name]) for name in layout.keep}

    if layout.rater is not None:
        carried[RATER] = _raters(table[layout.rater], layout, sieve)
    for name in dict(layout.void):
        _sift_void(table[name], name, sieve)
    if FLAW in table.column_names:
        _sift_flaws(table[FLAW], sieve)
    if layout.choice is not None:
        position = _sift_choices(table, layout, ids, codes, sieve)
        if layout.kind == PREFERENCE:
            carried[TIE] = pa.array(tied := position == _TIED)
            position *= ~tied
        shown = picked_first(shown, position, layout.kind)
        carried[POSITION] = pa.array(position + 1, pa.int8())
    else:
        _sift_items(ids, shown, None, layout, sieve)
    if layout.position is not None:
        recorded = _whole_numbers(table[layout.position])
        carried[POSITION] = pa.array(
            recorded.astype(np.int8), mask=(recorded < 1) | (recorded > layout.n_options)
        )
    if layout.tie is not None:
        carried[TIE] = _ties(table[layout.tie], sieve)
    if layout.trial is not None:
        carried[TRIAL] = _trials(table[layout.trial], sieve)
    counts = _votes(table, layout, sieve)
    if counts:
        sieve.skip(np.logical_and.reduce([each == 0 for each in counts]), "no votes")

    block = Block(shown, counts[0] if len(counts) == 1 else None, carried)
    catch_trials = sieve.skip(repeats_an_item(block.codes, layout.kind), CATCH_TRIAL)
    if layout.has_votes:
        caught = _by_option(block, counts, catch_trials, layout.kind)
        block = _by_option(block, counts, np.flatnonzero(sieve.kept), layout.kind)
    else:
        caught = block.take(catch_trials)
        block = _filtered(block, sieve.kept) if sieve.skipped else block
    if layout.looks_sorted:
        sieve.observed.sorting = Sorting.of(ids, block.codes, layout.kind)
    used = in_use(len(ids), block.codes)
    return Encoded(
        ids if used.all() else pc.if_else(used, ids, None),
        block,
        len(table),
        sieve.skipped,
        _catch_trials_by_rater(caught, layout.kind),
        min(sieve.problems, default=None),
        sieve.observed,
    )


def _by_option(shown: Block, votes: Sequence[Votes], rows: NDArray[np.intp], kind: str) -> Block:
    """For these rows of items as shown, a row in the kind's order for each option that has votes."""
    matrix = np.column_stack([each[rows] for each in votes])
    row, option = np.nonzero(matrix)
    block, picked = shown.take(rows[row]), option.astype(np.int8)
    carried = block.carried | {POSITION: pa.array(picked + 1, pa.int8())}
    return Block(picked_first(block.codes, picked, kind), matrix[row, option], carried)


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


def _raters(column: Cells, layout: Layout, sieve: _RowRules) -> pa.Array:
    ids, (codes,) = code_columns([column])
    raters = ids.cast(pa.string()).take(pa.array(codes, mask=codes < 0))
    if layout.exclude_raters:
        unwanted = pc.is_in(raters, pa.array(layout.exclude_raters))
        sieve.remove(np.asarray(unwanted), EXCLUDED)
        sieve.observed.excluded = set(pc.unique(raters.filter(unwanted)).to_pylist())
    return raters


def _sift_void(column: Cells, name: str, sieve: _RowRules) -> None:
    if pa.types.is_nested(column.type):
        return
    values, (codes,) = code_columns(
        [column.cast(pa.string()) if pa.types.is_floating(column.type) else column]
    )
    for own, mark in sieve.layout.void:
        if own == name:
            found = pc.match_substring_regex(values.cast(pa.string()), f"^({mark.cells})$", ignore_case=True)
            if pc.any(found).as_py():
                sieve.remove(np.append(np.asarray(found.fill_null(False)), False)[codes], mark.reason)


def _commonest(values: pa.Array, codes: NDArray[np.integer]) -> Counter[str]:
    rows = np.bincount(codes)
    return Counter({_cell(values, code): int(rows[code]) for code in np.argsort(-rows)[:_FEW] if rows[code]})


def _sift_flaws(flaws: Cells, sieve: _RowRules) -> None:
    for reason in (REPEATED_HEADER, UNANSWERED, CATCH_TRIAL):
        sieve.skip(np.asarray(pc.equal(flaws, reason).fill_null(False)), reason)
    sieve.remove(np.asarray(pc.equal(flaws, UNDECIDED).fill_null(False)), UNDECIDED)
    sieve.reject(np.asarray(flaws.is_valid()), lambda row: str(flaws[row].as_py()))


def _sift_items(
    ids: pa.Array, shown: Sequence[Codes], answered: Mask | None, layout: Layout, sieve: _RowRules
) -> None:
    blank = [column < 0 for column in shown] if any(column.min(initial=0) < 0 for column in shown) else []
    if blank:
        nothing = np.logical_and.reduce(blank)
        sieve.skip(nothing if answered is None else nothing & ~answered, "empty row")
        if answered is not None:  # Such as instructions, which have a stimulus and a key press.
            sieve.skip(np.logical_and.reduce(blank[KINDS[layout.kind].anchors :]), "not a trial")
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
    if not layout.choice_values:
        options = ", ".join(_cell(table[name], row) for name in layout.columns[-layout.n_options :])
        return f'choice "{choice}" is not one of the items shown ({options})'
    hint = ""
    for separator in (None, "|", ";", ",", "space"):
        values = nested.split(choice, separator) if separator else nested.parse(choice)
        if isinstance(values, list) and len(values) > 1 and str(values[0]) in layout.choice_values:
            option = arguments(split=separator) if separator else "`packed=True`"
            hint = hint or f". If each row holds several trials, pass {option}"
    return f'choice "{choice}" is not one of {arguments(choice_values=layout.choice_values)}{hint}'


def _sift_choices(
    table: pa.Table, layout: Layout, ids: pa.Array, codes: list[Codes], sieve: _RowRules
) -> NDArray[np.int8]:
    """Check the items and the choices. Gives the option that each row picks, from 0 (-1 for none)."""
    if layout.choice_values is None:
        values, choice, options = ids, codes[-1], codes[-1 - layout.n_options : -1]
        position = np.full(len(choice), -1, np.int8)
        for at in reversed(range(layout.n_options)):
            position = np.where(options[at] == choice, np.int8(at), position)
        no_choice = (
            np.flatnonzero(pc.is_in(ids, pa.array(BLANKS))).tolist() if ids.type == pa.string() else []
        )
    else:
        values, (choice,) = code_columns([table[layout.choice]])
        given, wanted = (text.cast(pa.string()) for text in (values, canonical(layout.choice_values)))
        lower = pc.utf8_lower(given)
        option_of = positions_in(wanted, given)
        spelled = {**_TRUTH, **{value.lower(): value for value in reversed(wanted.to_pylist())}}
        for spelling, value in spelled.items():
            option_of[(option_of < 0) & np.asarray(pc.equal(lower, spelling))] = pc.index(
                wanted, value
            ).as_py()
        position = recode(option_of, choice).astype(np.int8)
        no_choice = _codes_among(values, (*BLANKS, *layout.no_choice))
    if layout.kind == PREFERENCE:
        ties = _codes_among(values, (*TIE_WORDS, *layout.undecided))
        position = np.where(_is_among(choice, ties, len(values)) & (position < 0), np.int8(_TIED), position)
    elif layout.undecided:
        sieve.remove(np.isin(choice, _codes_among(values, layout.undecided)) & (position < 0), UNDECIDED)
    answered: Mask = choice >= 0
    for code in no_choice:
        answered &= (choice != code) | (position >= 0)
    _sift_items(ids, codes[: len(layout.columns)], answered, layout, sieve)
    unknown = sieve.reject(position < 0, partial(_describe_choice, table, layout))
    sieve.observed.unknown_choices = _commonest(values, choice[unknown])
    valid = (pa.array([*layout.choice_values, TIE]), position) if layout.choice_values else (values, choice)
    sieve.observed.choices = _commonest(valid[0], valid[1][sieve.kept] if sieve.skipped else valid[1])
    return position


def _is_among(codes: Codes, wanted: Sequence[int], n_values: int) -> Mask:
    marks = np.zeros(n_values + 1, bool)
    marks[list(wanted)] = True
    return marks[codes] if wanted else np.zeros(len(codes), bool)


def _ties(column: Cells, sieve: _RowRules) -> pa.Array:
    if pa.types.is_boolean(column.type):
        return to_arrow(column).fill_null(False)
    values, (codes,) = code_columns([column])
    yes, no = (
        _is_among(codes, _codes_among(values, words), len(values))
        for words in (("true", "t", "1", "yes", "y", *TIE_WORDS), ("false", "f", "0", "no", "n", *BLANKS))
    )
    sieve.reject(
        ~yes & ~no & (codes >= 0), lambda row: f'tie "{_cell(column, row)}" is neither true nor false'
    )
    return pa.array(yes)


def _trials(column: Cells, sieve: _RowRules) -> pa.Array:
    """The keys that an export wrote. A spreadsheet rounds them, which would join trials that differ."""
    text = to_arrow(column).cast(pa.string())
    text = pc.if_else(pc.equal(text, ""), None, text)
    is_key = pc.match_substring_regex(text, r"^-?\d{1,19}$")
    sieve.reject(
        ~np.asarray(is_key.fill_null(True)),
        lambda row: f'"{_cell(column, row)}" in the column {TRIAL} is not as dcomp wrote it',
    )
    return pc.if_else(is_key, text, None).cast(pa.decimal128(19, 0)).cast(pa.int64(), safe=False)


def _codes_among(values: pa.Array, words: Sequence[str]) -> list[int]:
    """The positions of the values that are one of these words, in any letter case."""
    lower = pa.array([word.lower() for word in words], pa.string())
    return [int(at) for at in np.flatnonzero(pc.is_in(pc.utf8_lower(values.cast(pa.string())), lower))]


def _votes(table: pa.Table, layout: Layout, sieve: _RowRules) -> list[Votes]:
    """No column, one of counts, or one of votes for each option."""
    if layout.total is None:
        return [_counts(table[name], sieve) for name in ([layout.count] if layout.count else layout.votes)]
    given = table[layout.share or layout.count]
    sieve.skip(_is_blank(given), UNANSWERED)
    total = (
        _counts(table[layout.total], sieve)
        if isinstance(layout.total, str)
        else np.full(len(table), layout.total)
    )
    if layout.share is None:
        first = _counts(given, sieve)
        sieve.reject(first > total, lambda row: f"it has {first[row]:,} votes out of {total[row]:,}")
    else:
        values, (codes,) = code_columns([given])
        text = pc.replace_substring(values.cast(pa.string()), ",", ".")
        is_number = pc.match_substring_regex(text, r"^(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$").fill_null(False)
        shares = np.append(pc.if_else(is_number, text, "2").cast(pa.float64()).to_numpy(), 2)[codes]
        bad = sieve.reject(shares > 1, lambda row: f'share "{_cell(given, row)}" is not a number from 0 to 1')
        sieve.observed.bad_counts += len(bad)
        first = np.rint(np.minimum(shares, 1) * total).astype(np.int64)
    return [first, total - first]


def _is_blank(column: Cells) -> Mask:
    values, (codes,) = code_columns([column])
    return np.isin(codes, [-1, *_codes_among(values, BLANKS)])


def _counts(column: Cells, sieve: _RowRules) -> Votes:
    """A blank is no votes."""
    counts = _whole_numbers(column)
    if len(odd := np.flatnonzero(counts < 0)):
        blank, counts = odd[_is_blank(column.take(odd))], counts.copy()
        counts[blank] = 0
        # Where tables with and without counts were joined, many blanks stand for one vote each.
        sieve.observed.bad_counts += 0 if sieve.layout.votes else int(sieve.kept[blank].sum())
    bad = sieve.reject(
        (counts < 0) | (counts > MOST_VOTES_IN_A_ROW),
        lambda row: f'count "{_cell(column, row)}" is not a whole number from 0 to {MOST_VOTES_IN_A_ROW:,}',
    )
    if len(bad):
        cells = canonical(column.take(bad)).cast(pa.string())
        sieve.observed.bad_counts += pc.sum(pc.match_substring_regex(cells, r"^(-\d|\d*[.,]\d)")).as_py() or 0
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
    """Each rater's number of catch trials shown and failed."""
    if RATER not in caught.carried:
        return {}
    trials = pa.table(
        {
            RATER: caught.carried[RATER].cast(pa.string()),
            "shown": caught.votes,
            "failed": caught.votes * fails_catch_trial(caught.codes, kind),
        }
    )
    totals = trials.drop_null().group_by(RATER).aggregate([("shown", "sum"), ("failed", "sum")])
    return {row[RATER]: (row["shown_sum"], row["failed_sum"]) for row in totals.to_pylist()}
