"""What a scan of pieces found, and the errors and warnings that follow from it."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from dcomp.data.table.base import add_catch_trials, common_schema
from dcomp.data.table.columns.clues import are_codes
from dcomp.data.table.columns.known import VOID_MARKS
from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.columns.sorting import is_sorted
from dcomp.data.table.encoding.lookalikes import warn_of_doubtful_values, warn_of_headers_among
from dcomp.data.table.encoding.piece import SourcePiece
from dcomp.data.table.encoding.rows import MALFORMED, Encoded, Observations, Problem
from dcomp.data.table.ids import sorted_index
from dcomp.data.table.kinds import KINDS, PURPOSE, kind_in_words
from dcomp.data.table.selection.matching import warn_of_absent
from dcomp.errors import InputError, arguments, name_some, warn

_SYSTEMATIC = 0.2
"""From this share of the rows on, one kind of bad value is taken for a wrong option and not for bad rows."""


class PieceReport(NamedTuple):
    """What the scan learnt about one piece, apart from its ids. `Encoded` explains the fields."""

    rows_read: int
    rows_kept: int
    skipped: Counter[str]
    catch_trials: dict[str, tuple[int, int]]
    problem: Problem | None
    carried: dict[str, pa.DataType]
    observed: Observations | None = None
    rows_implied: int = 0

    @classmethod
    def of(cls, encoded: Encoded) -> "PieceReport":
        types = {name: column.type for name, column in encoded.block.carried.items()}
        return cls(
            encoded.rows_read,
            len(encoded.block),
            encoded.skipped,
            encoded.catch_trials,
            encoded.problem,
            types,
            encoded.observed,
            encoded.rows_implied,
        )


def conclude(
    pieces: Sequence[SourcePiece], ids: pa.Array, findings: Sequence[PieceReport]
) -> tuple[pd.Index, dict[str, Any]]:
    """Raise or warn about what the scan found. Gives the items, and the keywords for `Table`."""
    observed = Observations.total(found.observed for found in findings)
    check_rows(pieces, findings)
    kinds = {kind_in_words(piece.layout.kind, piece.layout.asked): piece.name for piece in pieces}
    if len(kinds) > 1:
        each = " and ".join(f"{source} has {kind} answers" for kind, source in kinds.items())
        raise InputError(f"A table holds one kind of answer, but {each}. Read them separately.")
    skipped = total_skipped(findings)
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in sorted(skipped.items()))
    n_rows = sum(found.rows_kept for found in findings)
    has_void = any(mark.reason in skipped for mark in VOID_MARKS)
    void = " To read work that is marked as void, pass `keep_void=True`." * has_void
    if n_rows == 0:
        sources = name_some(dict.fromkeys(piece.name for piece in pieces))
        cause = f" once rows are skipped ({reasons})" if skipped else ""
        if observed.unmet and not skipped:
            cause = f", since no row meets {' and '.join(map(str, observed.found))}"
        raise InputError(f"{sources}: the table is empty{cause}.{void}")
    catch_trials = total_catch_trials(findings)
    # A trial list has its catch trials by design, and the raters' checks use them.
    is_list = PURPOSE in pieces[0].layout.keep
    if skipped.total() > is_list * sum(shown for shown, _ in catch_trials.values()):
        given = skipped.total() + n_rows - sum(found.rows_implied for found in findings)
        warn(f"Skipped {skipped.total():,} of {given:,} rows ({reasons}).{void}")
    warn_of_doubtful_values(ids, "ids")
    warn_of_headers_among(ids)
    warn_of_absent_raters(set(pieces[0].layout.exclude_raters) - observed.excluded)
    return sorted_index(ids), {
        "asked": pieces[0].layout.asked,
        "carried": common_schema(pa.schema(found.carried) for found in findings),
        "weighted": any(piece.layout.count or piece.layout.has_votes for piece in pieces),
        "n_rows": n_rows,
        "skipped": dict(skipped),
        "catch_trials": catch_trials,
    }


def check_rows(pieces: Sequence[SourcePiece], findings: Sequence[PieceReport]) -> None:
    """Stop at the first bad row, or at signs that the options misread all rows. Warn of idle conditions."""
    observed = Observations.total(found.observed for found in findings)
    warn_of_absent(list(observed.found), observed.found.values())
    misreading = _misreading(pieces, findings)
    n_kept, n_bad = sum(found.rows_kept for found in findings), total_skipped(findings)[MALFORMED]
    first_row = 1
    for piece, found in zip(pieces, findings, strict=True):
        first_row = first_row if piece.first_row is None else piece.first_row
        if (problem := found.problem) is not None:
            if problem.advice:
                advice = problem.advice
            elif not problem.malformed:
                advice = "Fix the row, or leave out `strict=True`."
            elif n_bad <= n_kept or (n_kept and n_bad <= 2):
                advice = "Fix the row, or pass `skip_bad=True`."
            elif n_bad == 1:
                advice = "Fix the row."
            else:
                advice = f"Since {n_bad:,} rows are malformed and {n_kept:,} are not, check the options."
                advice += " If those rows are no trials, leave them out with `where=`." * bool(n_kept)
            if problem.cause.startswith('choice "') and n_kept and 0 < len(observed.unknown_choices) <= 3:
                codes = arguments(undecided=list(observed.unknown_choices))
                advice += f' If it means "cannot decide", pass {codes}.'
            advice = misreading if problem.malformed and misreading else advice
            raise InputError(f"{piece.name}, row {first_row + problem.row}: {problem.cause}. {advice}")
        first_row += found.rows_read
    if misreading:
        raise InputError(f"{name_some(dict.fromkeys(piece.name for piece in pieces))}: {misreading}")
    _check_sorting(pieces, findings)


def _check_sorting(pieces: Sequence[SourcePiece], findings: Sequence[PieceReport]) -> None:
    """Judge each file, and all together, since each may be too short."""
    found = [
        (piece, each.observed.sorting if each.observed else None)
        for piece, each in zip(pieces, findings, strict=True)
    ]
    by_file = [list(group) for _, group in itertools.groupby(found, key=lambda each: each[0].name)]
    for group in (*by_file, found):
        if is_sorted([sorting for _, sorting in group]):
            piece = group[0][0]
            options = piece.layout.columns[KINDS[piece.layout.kind].anchors :] or piece.layout.columns
            raise InputError(
                f"{piece.name}: the columns {name_some(options)} are sorted by id in every row, so their order is "
                "no answer. Name the column of the answer with `choice=`, or the votes with `count=`. If the order "
                "is the answer after all, pass `ordered=True`."
            )


def warn_of_absent_raters(absent: Collection[object]) -> None:
    if absent:
        warn(f"These raters were to be left out, but gave no answers: {name_some(sorted(map(str, absent)))}.")


def total_skipped(findings: Sequence[PieceReport]) -> Counter[str]:
    return sum((found.skipped for found in findings), Counter[str]())


def total_catch_trials(findings: Sequence[PieceReport]) -> dict[str, tuple[int, int]]:
    return add_catch_trials(found.catch_trials for found in findings)


def _misreading(pieces: Sequence[SourcePiece], findings: Sequence[PieceReport]) -> str | None:
    """Why skipping the bad rows would leave wrong answers, if it would."""
    total = Observations.total(found.observed for found in findings)
    if total.bad_counts >= max(3, _SYSTEMATIC * sum(found.rows_read for found in findings)):
        return (
            f"{total.bad_counts:,} counts are blank, fractions or negative, or shares are not from 0 to 1, and "
            "skipping them would leave a biased rest. Give whole numbers of votes, or name a column of shares with "
            "`vote_share=`."
        )
    n_bad = total_skipped(findings)[MALFORMED]
    if pieces[0].layout.options == "picks" and n_bad >= max(
        3, _SYSTEMATIC * sum(each.rows_read for each in findings)
    ):
        return (
            f"{n_bad:,} trials are malformed, so check the options. If the picks are positions or keys, list them in "
            "the options' order with `choice_values=`."
        )
    if not total.unknown_choices:
        return None
    by_file: dict[str, list[Observations | None]] = {}
    for piece, found in zip(pieces, findings, strict=True):
        by_file.setdefault(piece.name, []).append(found.observed)
    layouts = {piece.name: piece.layout for piece in pieces if piece.layout.choice}
    if advice := _wrong_codes(next(iter(layouts.values())), total, only_shifted=False):
        return advice
    # One file of a folder may count the options from 1 where the others count from 0.
    for name, layout in layouts.items():
        if advice := _wrong_codes(layout, Observations.total(by_file[name]), only_shifted=True):
            return f"Read {name} on its own, since it has other codes than the rest. {advice}"
    return None


def _wrong_codes(layout: Layout, seen: Observations, only_shifted: bool) -> str | None:
    unknown, n_answers = seen.unknown_choices, seen.choices.total() + seen.unknown_choices.total()
    frequent = [value for value, rows in unknown.items() if rows >= _SYSTEMATIC * n_answers]
    values = sorted({*seen.choices, *(frequent if layout.choice_values else unknown)})
    coded = are_codes(values, layout.n_options)
    if layout.choice_values is None:
        # Positions match an id now and then, and the rows in which they do would be kept.
        wrong = coded and unknown.total() >= _SYSTEMATIC * n_answers
        wrong |= not seen.choices and len(values) == layout.n_options < unknown.total()
    else:
        shifted = coded and bool(seen.choices) and all(each.lstrip("-").isdecimal() for each in values)
        repeated = not only_shifted and any(unknown[value] > 1 for value in frequent)
        repeated &= bool(seen.choices) or len(values) == layout.n_options
        wrong = bool(frequent) and len(seen.choices) < layout.n_options and (shifted or repeated)
    if not wrong:
        return None
    return (
        f'The column "{layout.choice}" holds {name_some(values)}, so skipping rows would leave wrong answers. '
        "If these stand for the options, list them in the options' order with `choice_values=`."
    )
