"""What a column's name and first cells suggest that it holds: items, an answer, votes, or several trials."""

import re
from collections.abc import Sequence
from typing import Any

from dcomp.data.table.columns import nested
from dcomp.data.table.columns.header import Header
from dcomp.data.table.kinds import fold

Samples = dict[str, list[str]]
"""The first cells of each column, under the name that an option would take."""


# Each in the order of the options that it usually stands for.
_USUAL_CODES = """
    left/right true/false 0/1 1/2 1/-1 a/b f/j l/r t/f yes/no y/n first/second top/bottom up/down
    arrowleft/arrowright leftarrow/rightarrow 37/39 70/74 z/m e/i a/l q/p d/k s/k s/l
    1/2/3 0/1/2 a/b/c left/middle/right left/center/right left/centre/right left/down/right left/up/right
    first/second/third top/middle/bottom
"""
_CODES = [tuple(codes.split("/")) for codes in _USUAL_CODES.split()]
_NO_VALUE = ("", "null", "na", "nan", "none", "[]")
ANSWER_NAME = re.compile(r"resp|choice|chos|answer|pick|key|select|winner|button|click|judg|decision|closer")
_NO_ANSWER_NAME = re.compile(
    r"corr|block|session|round|wave|phase|trial|this|order|gender|sex|finish|consent|response_?id|time|^rt$"
)
ANCHOR_NAME = re.compile(r"anchor|ref|target|query|head|cent(er|re)|probe|sample|standard|cue|stimulus$")
ITEM_NAME = re.compile(
    ANCHOR_NAME.pattern
    + r"|stim|left|right|middle|opt|choices|image|img|item|object|word|cand|^[a-d]$|[._][a-d]$"
)
_BOOKKEEPING_NAME = re.compile(r"^(rt|id|inner_id|trial|session|block|date)$|_(rt|at)$|time|index|^this|node")
_VOTES_NAME = re.compile(r"vote|count|wins|agree|tally|freq|(^|[._])(n|num)([._]|$)")
_MOST_COLUMNS = 300


def codes_in_order(values: Sequence[str], size: int) -> tuple[str, ...] | None:
    """The usual codes for `size` options that these values are among, spelled as the values are."""
    spelled = {fold(value): value for value in values}
    fitting = (codes for codes in _CODES if len(codes) == size and spelled.keys() <= set(codes))
    return next((tuple(spelled.get(code, code) for code in codes) for codes in fitting if spelled), None)


def in_trials(samples: Samples, option: Sequence[str]) -> Samples:
    """The rows that have this option, and so are no instructions. A nested column may have other rows."""
    return {
        name: [cell for cell, shown in zip(cells, option, strict=True) if shown]
        if len(cells) == len(option)
        else cells
        for name, cells in samples.items()
    }


def one_trial_a_row(samples: Samples, sizes: Sequence[int]) -> tuple[Samples, dict[str, Any]]:
    """Unpack the columns that hold several trials, if an answer then shows. Also gives the options for that."""
    ways: list[tuple[Samples, dict[str, Any]]] = []
    patterns = numbered_columns(list(samples))
    ways.append(
        ({each: [cell for name in names for cell in samples[name]] for each, names in patterns.items()}, {})
    )
    for separator in (None, "|", ";", ",", "space"):
        groups: dict[tuple[int, ...], Samples] = {}
        for name, cells in samples.items():
            lists = [nested.split(cell, separator) if separator else nested.parse(cell) for cell in cells]
            lengths = tuple(len(each) if isinstance(each, list) else 0 for each in lists)
            if max(lengths) > 1:
                values = [nested.to_text(value) for each in lists if isinstance(each, list) for value in each]
                groups.setdefault(lengths, {})[name] = values
        ways += [
            (group, {"split": separator} if separator else {"packed": True}) for group in groups.values()
        ]
    for group, settings in ways:
        answers = answer_columns(group, {}, sizes) or [
            name for name in group if ANSWER_NAME.search(fold(name))
        ]
        if len(group) > 3 and answers:
            return group, settings
    return samples, {}


def with_joined_options(samples: Samples) -> tuple[Samples, dict[str, Any]]:
    """Turn a column of options with a separator between them into lists. Also gives the option for that."""
    for name, cells in samples.items():
        for separator in "|;," if ITEM_NAME.search(fold(name)) and not list_size(cells) else ():
            lists = [nested.split(cell, separator) for cell in cells]
            if {len(each) for each in lists if each} in ({2}, {3}, {4}) and len(samples) > 1:
                return samples | {name: [nested.to_text(each or None) for each in lists]}, {
                    "split": separator
                }
    return samples, {}


def item_columns(samples: Samples, widths: set[int]) -> list[str] | None:
    """The columns that share their values or are named as items are, and that give as many items as needed."""
    samples = {name: cells for name, cells in samples.items() if not _is_bookkeeping(name, cells)}
    named = [name for name in samples if ITEM_NAME.search(fold(name))]
    shown = {name: samples[name] for name in named}
    named = [
        name
        for name in named
        if not (ANSWER_NAME.search(fold(name)) and places_picked(samples[name], shown, name))
    ]
    alike = largest_group(samples)
    without_answer = [
        name for name in alike if not ANSWER_NAME.search(fold(name)) or list_size(samples[name])
    ]
    both = [name for name in alike if name in named]
    for names in (both, named, without_answer, alike, list(samples)):
        if sum(max(1, list_size(samples[name])) for name in names) in widths:
            return names
    ranked = sorted(samples, key=lambda name: (name not in both, name not in named, name not in alike))
    chosen = [name for name in ranked if not list_size(samples[name])][: min(widths)]
    return [name for name in samples if name in chosen] if len(chosen) == min(widths) else None


def answer_columns(
    samples: Samples, items: Samples, sizes: Sequence[int]
) -> dict[str, tuple[str, ...] | None]:
    """The columns that look like the answer, the likeliest first, each with its codes or None for ids."""
    found: dict[str, tuple[str, ...] | None] = {}
    holding = [name for name, cells in samples.items() if len(places_picked(cells, items)) > 1]
    for name, cells in samples.items():
        values, own_name = _common_values(cells), fold(name).rsplit(".", 2)[-2:]
        is_named = bool(ANSWER_NAME.search(fold(name))) and not _NO_ANSWER_NAME.search(own_name[-1])
        codes = next(filter(None, (codes_in_order(values, size) for size in sizes)), None)
        are_keys = all(len(each) == 1 and each.isalpha() for each in values) and not _comes_in_runs(cells)
        if codes and (is_named or (len(values) > 1 and not _comes_in_runs(cells))):
            found[name] = codes
        # Several columns that each hold one of the items are the sides on which those were shown.
        elif (holding == [name] and len(cells) > 2) or (is_named and places_picked(cells, items)):
            found[name] = None
        elif len(values) in sizes and (is_named or (are_keys and not _NO_ANSWER_NAME.search(fold(name)))):
            found[name] = tuple(sorted(values, key=lambda value: (side_of(value), value)))

    def unlikeliness(name: str) -> tuple[bool, bool]:
        return not ANSWER_NAME.search(fold(name)), bool(_NO_ANSWER_NAME.search(fold(name)))

    return {name: found[name] for name in sorted(found, key=unlikeliness)}


def vote_columns(samples: Samples, items: Sequence[str], size: int) -> list[str]:
    """One column of whole numbers for each option, known by their names or by a constant sum."""
    whole = [name for name, cells in samples.items() if are_whole(cells) and not _is_bookkeeping(name, cells)]
    named = [name for name in whole if _VOTES_NAME.search(fold(name))]
    options = items[-size:]
    by_option = [name for name in whole if any(_words(option) <= _words(name) for option in options)]
    sided = [name for name in named if side_of(name)]
    for names in (named, [name for name in by_option if name in named], sided):
        if len(names) == size:
            return in_order_of(names, options)
    for start in range(len(whole) - size + 1 if items else 0):
        rows = list(zip(*(samples[name] for name in whole[start : start + size]), strict=False))
        sums = {sum(int(cell or 0) for cell in row) for row in rows}
        if len(sums) == 1 and len(set(rows)) > 2:
            return whole[start : start + size]
    return next(([name] for name, cells in samples.items() if _is_list_of_votes(name, cells, size)), [])


def _is_list_of_votes(name: str, cells: Sequence[str], size: int) -> bool:
    return list_size(cells) == size and bool(_VOTES_NAME.search(fold(name)))


def in_order_of(votes: Sequence[str], options: Sequence[str]) -> list[str]:
    """Pair each option with the column of votes that shares the word which tells the options apart."""
    common = set.intersection(*map(_words, options)) if options else set()
    paired = [[name for name in votes if (_words(option) - common) & _words(name)] for option in options]
    names = [each[0] for each in paired if len(each) == 1]
    return names if sorted(names) == sorted(votes) else sorted(votes, key=side_of)


def option_name(header: Header, position: int) -> str:
    name = header.name(position)
    return str(position + 1) if name == f"column {position + 1}" else name


def column_samples(header: Header) -> Samples:
    samples: Samples = {}
    for at in sorted(set(range(min(len(header.names), _MOST_COLUMNS))) - header.unnamed()):
        name, cells = option_name(header, at), [cell.strip() for cell in header.cells(at)]
        inner = nested.leaves(cells, name) if any("{" in cell[:20] for cell in cells) else {}
        samples |= ({name: cells} if not inner or any(inner.get(name, ())) else {}) | {
            dotted: values for dotted, values in inner.items() if dotted != name
        }
    return dict(list(samples.items())[:_MOST_COLUMNS])


def _elements(cell: str) -> list[str]:
    value = nested.parse(cell)
    return [nested.to_text(each) for each in value] if isinstance(value, list) else [cell]


def distinct_values(cells: Sequence[str]) -> set[str]:
    return {value for cell in set(cells) for value in _elements(cell) if fold(value) not in _NO_VALUE}


def _common_values(cells: Sequence[str]) -> list[str]:
    """The values of a column that has one in each cell, without rare ones such as a key that ends a break."""
    if list_size(cells) > 1:
        return []
    values = [value.removesuffix(".0") for cell in cells for value in _elements(cell)]
    values = [value for value in values if fold(value) not in _NO_VALUE]
    counts = {value: values.count(value) for value in dict.fromkeys(values[:400])}
    common = [value for value, count in counts.items() if count >= 0.1 * len(values)]
    return common if sum(counts[value] for value in common) >= 0.8 * len(values) else []


def list_size(cells: Sequence[str]) -> int:
    """The commonest length of a column's lists, or 0 if it has none."""
    sizes = [len(value) for value in map(nested.parse, cells) if isinstance(value, list) and value]
    return max(set(sizes), key=lambda size: (sizes.count(size), size), default=0)


def has_lists(samples: Samples) -> bool:
    return any(list_size(cells) > 1 for cells in samples.values())


def places_picked(cells: Sequence[str], items: Samples, own: str | None = None) -> set[int]:
    """The places of the items that a column names, if it names one of its row's items in nearly every row."""
    columns = [each for name, each in items.items() if name != own]
    rows = [
        (cell, shown) for cell, *shown in zip(cells, *columns, strict=False) if fold(cell) not in _NO_VALUE
    ]
    lists = [(cell, [value for each in shown for value in _elements(each)]) for cell, shown in rows]
    places = [shown.index(cell) for cell, shown in lists if cell in shown]
    return set(places) if len(places) >= 0.9 * len(rows) else set()


def _comes_in_runs(cells: Sequence[str]) -> bool:
    """Whether a column changes as seldom as a session or a condition does."""
    filled = [cell for cell in cells if cell]
    return len(filled) >= 12 and sum(map(str.__ne__, filled, filled[1:])) <= len(filled) / 12


def are_whole(cells: Sequence[str]) -> bool:
    return any(cells) and all(cell.isdecimal() and len(cell) < 19 for cell in cells if cell)


def _is_bookkeeping(name: str, cells: Sequence[str]) -> bool:
    """Whether a column holds times, measures or running numbers, and so no items."""
    if 2 * sum(bool(re.fullmatch(r"-?\d+\.\d*[1-9]\d*", cell[:40])) for cell in cells) > len(cells):
        return True
    if ITEM_NAME.search(fold(name)):
        return False
    return bool(_BOOKKEEPING_NAME.search(fold(name).split(".")[-1]))


def overlap(some: set[str], others: set[str]) -> bool:
    shared = len(some & others)
    fewer, more = sorted([len(some), len(others)])
    # Of many items, a sample shows few twice.
    return shared >= max(1, 0.2 * more) or (shared >= 2 and fewer >= max(30, 0.7 * more))


def largest_group(samples: Samples) -> list[str]:
    """The most columns that are linked by the values that they share."""
    groups: list[tuple[list[str], set[str]]] = []
    for name, cells in samples.items():
        values = distinct_values(cells)
        linked = [group for group in groups if overlap(values, group[1])]
        joined = [each for names, _ in linked for each in names], values.union(*(each for _, each in linked))
        groups = [*(group for group in groups if group not in linked), ([*joined[0], name], joined[1])]
    largest = max(groups, key=lambda group: (len(group[0]) > 1, len(group[1])), default=([], set()))[0]
    return [name for name in samples if name in largest]


def numbered_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """The columns that differ only in one number, under their name with * for that number."""
    found: dict[str, list[str]] = {}
    for name in names:
        for number in re.finditer(r"\d+", name[:200]):
            found.setdefault(f"{name[: number.start()]}*{name[number.end() :]}", []).append(name)
    most = max(map(len, found.values()), default=0)
    return {pattern: group for pattern, group in found.items() if len(group) == most > 1 and pattern != "*"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", fold(name)))


def side_of(name: str) -> int:
    """Sorts left before right, and leaves other names where they are."""
    return ("right" in fold(name)) - ("left" in fold(name))
