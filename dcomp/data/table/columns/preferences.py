"""The usual layouts of preferences. Their names vary, so the first rows help to tell them.

Two item columns are also part of every triplet. So nothing is taken for preferences unasked where a further column
holds the same items.
"""

import itertools
import re
from collections.abc import Sequence

from dcomp.data.table.columns import clues, nested
from dcomp.data.table.columns.header import Header
from dcomp.data.table.columns.known import BLANKS, RATER_COLUMNS, TIME_COLUMNS, TRIAL_LIST, KnownLayout
from dcomp.data.table.columns.options import ColumnOptions
from dcomp.data.table.ids import as_text
from dcomp.data.table.kinds import COUNT, KINDS, POSITION, PREFERENCE, PURPOSE, TIE, TIE_WORDS, TRIAL, fold
from dcomp.errors import InputError, arguments

RATERS = ("worker", "judge", "voter")
"""Names that mean the rater only beside preferences."""
RANKINGS, BEST_WORST = "rankings", "best-worst"

_OWN = KINDS[PREFERENCE]
_OTHER_USES = {*RATER_COLUMNS, *RATERS, *TIME_COLUMNS, COUNT, POSITION, PURPOSE, TIE, TRIAL}
_SIDES = (("left", "right"), ("a", "b"), ("x", "y"), ("first", "second"), ("1", "2"))
_OPTION = re.compile(r"(item|option|stimulus|alternative)[ _.]?\d+")
_RANK = re.compile(r"(?:rank|place)[ _.]?(\d+)")
_BEST, _WORST = (re.compile(rf"{word}([ _.]?(item|option))?") for word in ("best", "worst"))
_NO_WINNER = {"", *map(fold, BLANKS), *TIE_WORDS}
_MOST_COLUMNS = 100


def names_preferences(cells: set[str]) -> bool:
    """Whether a row, in lower case, is the header of one of these layouts."""
    has_both = all(any(map(pattern.fullmatch, cells)) for pattern in (_BEST, _WORST))
    n_ranks = sum(bool(_RANK.fullmatch(cell)) for cell in cells)
    return bool({"winner", "ranking"} & cells) or {*_OWN.shown, "choice"} <= cells or has_both or n_ranks > 1


def known_preferences(header: Header, options: ColumnOptions) -> KnownLayout | None:
    """The layout, if the table has a usual one. Raises if its rows could as well be triplets."""
    if not header.named or options.kind not in (None, PREFERENCE):
        return None
    columns = {fold(name): header.cells(at) for at, name in enumerate(header.names[:_MOST_COLUMNS])}
    known = _several(columns) or _two(columns, options)
    if known is None or options.kind == PREFERENCE:
        return known
    used = {
        *known.columns,
        known.choice,
        known.worst,
        *_OTHER_USES,
        *(fold(str(each)) for each in options.keep),
    }
    used |= {fold(header.names[at]) for at in header.unnamed()} | {fold(str(options.rater)), "loser"}
    items = [as_text(columns[name]) for name in known.columns]
    for name in sorted(columns.keys() - used):
        if known.title != BEST_WORST and _holds_the_same_items(name, as_text(columns[name]), items):
            raise InputError(
                f'{header.label} has the columns of preferences ({", ".join(known.columns)}), but the column "{name}" '
                f"holds the same items, as an anchor would. If the question was {_OWN.question}, pass "
                f"{arguments(kind=PREFERENCE)}. If it was which is more like that anchor, pass "
                f"{arguments(kind='triplet', columns=[name, *known.columns[:2]], **_answer(known))}."
            )
    return known


def codes_for(
    names: Sequence[str], items: Sequence[Sequence[str]], choices: Sequence[str]
) -> tuple[str, ...] | None:
    """The words in a choice between two items, if it holds their columns' names or their sides, and not their ids."""
    decided = [
        row
        for row in zip(as_text(choices), *map(as_text, items), strict=True)
        if fold(row[0]) not in _NO_WINNER
    ]
    if 2 * sum(row[0] in row[1:] for row in decided) >= len(decided):
        return None
    for codes in (
        tuple(map(fold, names)),
        tuple(fold(name).replace(" ", "_") for name in names),
        _sides_of(names),
        ("left", "right"),
        ("first", "second"),
        ("a", "b"),
    ):
        if codes and 2 * sum(fold(row[0]) in codes for row in decided) > len(decided):
            return codes
    return None


def is_best_worst(header: Header, choices: Sequence[str], ranked: bool) -> bool:
    """Whether two columns of picks are the best and the worst of a trial."""
    if ranked or len(choices) != 2:
        return False
    first, second = map(fold, choices)
    if re.search("worst|least", first) or re.search("second|runner|2$", second):
        raise InputError(
            f'{header.label}: two columns in `choice=` are the best and then the worst item, which "{choices[0]}" and '
            f'"{choices[1]}" do not seem to be. For the best and the second best, pass `ranked=True`.'
        )
    return True


def _answer(known: KnownLayout) -> dict[str, str]:
    return {"choice": known.choice} if known.choice else {}


def _several(columns: dict[str, list[str]]) -> KnownLayout | None:
    shown = tuple(filter(_OPTION.fullmatch, columns))
    best, worst = (next(filter(pattern.fullmatch, columns), None) for pattern in (_BEST, _WORST))
    if best and worst and len(shown) > 1:
        return KnownLayout(BEST_WORST, PREFERENCE, shown, best, worst=worst)
    places = {int(match[1]): match[0] for match in map(_RANK.fullmatch, columns) if match}
    ranks = tuple(places[place] for place in sorted(places))
    # Columns such as rank_1 may also hold the rank that item 1 got.
    numbers = {"", *map(str, range(len(ranks) + 1))}
    if len(ranks) > 1 and not all(set(as_text(columns[name])) <= numbers for name in ranks):
        return KnownLayout(RANKINGS, PREFERENCE, ranks)
    return None


def _two(columns: dict[str, list[str]], options: ColumnOptions) -> KnownLayout | None:
    if set(_OWN.columns) <= columns.keys() and options.choice is None:
        # The items as shown also tell the sides.
        shown = _naming(columns, "winner")
        return (
            KnownLayout("winner", PREFERENCE, shown, "winner")
            if shown
            else KnownLayout("dcomp", PREFERENCE, _OWN.columns)
        )
    if {*_OWN.shown, "choice"} <= columns.keys():
        return KnownLayout(TRIAL_LIST, PREFERENCE, _OWN.shown, "choice")
    if "winner" in columns and (shown := _naming(columns, "winner")):
        return KnownLayout("winner", PREFERENCE, shown, "winner")
    if "ranking" in columns and (
        options.split or any(isinstance(nested.parse(each), list) for each in columns["ranking"])
    ):
        return KnownLayout(RANKINGS, PREFERENCE, ("ranking",))
    return None


def _naming(columns: dict[str, list[str]], choice: str) -> tuple[str, ...] | None:
    """The two columns of which the choice names one: by its id, by the column's name, or by its side."""
    cells = {
        name: as_text(each) for name, each in columns.items() if name not in (choice, "loser", *_OTHER_USES)
    }
    picks = as_text(columns[choice])
    rows = [at for at, pick in enumerate(picks) if fold(pick) not in _NO_WINNER]
    hits = {name: {at for at in rows if own[at] == picks[at]} for name, own in cells.items()}
    twins = [pair for pair in itertools.permutations(cells, 2) if _sides_of(pair)]
    some = [name for name in cells if hits[name]]
    for one, two in [*twins, *itertools.combinations(some, 2)]:
        if (
            rows
            and len(hits[one] | hits[two]) >= 0.9 * len(rows)
            and 2 * len(hits[one] & hits[two]) < len(rows)
        ):
            return one, two
    if "loser" in columns:
        return None
    words = {fold(picks[at]) for at in rows}
    by_name = [pair for pair in [*twins, *itertools.combinations(cells, 2)] if words >= set(pair)]
    by_side = [pair for pair in twins if not rows or codes_for(pair, [cells[name] for name in pair], picks)]
    # Such as response_a and response_b beside model_a and model_b, which only the words can tell apart.
    named = [pair for pair in by_side if words & set(pair)]
    return next((each[0] for each in (by_name, named, by_side) if len(set(each)) == 1), None)


def _sides_of(names: Sequence[str]) -> tuple[str, ...] | None:
    """The words in which two names differ, if those are sides in order, as in model_a and model_b."""
    one, two = map(fold, names)
    for first, second in _SIDES:
        edge = "" if first.isdecimal() else r"(?:^|(?<=[\W_]))"
        for pattern in (rf"{edge}{first}$", rf"^{first}(?=[\W_])"):
            if re.search(pattern, one) and re.sub(pattern, second, one) == two:
                return first, second
    return None


def _holds_the_same_items(name: str, cells: Sequence[str], items: Sequence[Sequence[str]]) -> bool:
    ids = {each for column in items for each in column} - {""}
    rows = [(cell, shown) for cell, *shown in zip(cells, *items, strict=True) if cell]
    # An anchor is hardly ever one of its own options.
    if not rows or sum(cell in shown for cell, shown in rows) > 0.2 * len(rows):
        return False
    is_anchor, known = (
        bool(clues.ANCHOR_NAME.fullmatch(name)),
        sum(cell in ids for cell, _ in rows) / len(rows),
    )
    if clues.are_whole([*ids]) and clues.are_whole(cells):
        numbers, own = [int(each) for each in ids], [int(cell) for cell, _ in rows]
        span, is_counter = (
            max(numbers) - min(numbers),
            own == sorted(set(own)) and own[-1] - own[0] < len(own) > 2,
        )
        within = sum(min(numbers) - span / 4 <= each <= max(numbers) + span / 4 for each in own) >= 0.9 * len(
            own
        )
        return is_anchor or (within and not is_counter and 2 * (max(own) - min(own)) >= span)
    # The first rows of a table with many items seldom show one twice, so there the form of the ids must tell.
    return known >= 0.3 or (is_anchor and {_form(cell) for cell, _ in rows} <= set(map(_form, ids)))


def _form(cell: str) -> str:
    return re.sub(r"[^\W_]+", "a", cell)
