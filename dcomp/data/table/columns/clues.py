"""What a column's name and first cells show: plain signs of an answer or of votes, and what it looks like.

Nothing here tells which question was asked, or which code means which option. No sample can.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

from dcomp.data.table.columns import nested
from dcomp.data.table.columns.header import Header
from dcomp.data.table.columns.known import BLANKS
from dcomp.data.table.kinds import fold
from dcomp.errors import name_some

Samples = dict[str, list[str]]
"""The first cells of each column, under the name that an option would take."""

_YES_OR_NO = "true/false 0/1 1/-1 t/f yes/no y/n"
_USUAL_CODES = f"""
    {_YES_OR_NO} left/right 1/2 a/b f/j l/r first/second top/bottom up/down arrowleft/arrowright leftarrow/rightarrow
    37/39 70/74 1/2/3 0/1/2 a/b/c left/middle/right left/center/right left/centre/right left/down/right left/up/right
    first/second/third top/middle/bottom
"""
_CODES = [set(codes.split("/")) for codes in _USUAL_CODES.split()]
_NO_VALUE = ("", "[]", *map(fold, BLANKS))

ANCHOR_NAME = re.compile(
    r"(.*[._ ])?(anchor|ref(erence)?|target|query|head|probe|standard|cue)([._ ]?(id|item))?"
)
WINNER_NAME = re.compile(
    r"winn|near|clos|chos|pick|select|prefer|odd|outlier|cent(er|re|ral)|(^|[\W_])(pos(itive)?s?|best)($|[\W_\d])"
)
LOSER_NAME = re.compile(r"(?<!c)loser|reject|f[au]rther|(^|[\W_])(neg(ative)?s?|far|worst)($|[\W_\d])")
_ANSWER_NAME = re.compile(r"resp|choice|chos|answer|pick|key|select|winner|button|click|judg|decision|closer")
_ABOUT_ANSWER_NAME = re.compile(
    r"respon(se[ _]?id|dent)|time|(^|_)rt$|durat|confiden|comment|feedback|consent|order"
)
_VERDICT_NAME = re.compile(r"correct|corr$|^label$|agree")
_OTHER_NAME = re.compile(
    r"block|session|round|wave|phase|trial|this|order|gender|sex|hand|finish|consent|respon(se_?id|dent)|time|^rt$"
    r"|cond|group|catch|gold|check|practi|valid|split|fold|train|test|version|repeat|^rep$|status|confiden|index"
    r"|^id$|^run|swap|flip|^is_|success|durat|comment|feedback|weight|^age$"
)
_VOTES_NAME = re.compile(r"vote|count|wins|agree|tally|freq|(^|[._])(n|num)([._]|$)")
_SHARE_NAME = re.compile(r"share|prop|prob|frac|judge|pref|percent|pct|vote|(^|[._])p([._]|$)")
_TIE = re.compile(r"tie|same|equal|both|neither|unsure|skip", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MOST_COLUMNS = 300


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


def looks_like(cells: Sequence[str]) -> str:
    """A few words on a column's cells, for a user who must say what it is."""
    filled = [cell for cell in cells if cell]
    if not filled:
        return "empty"
    distinct, numbers = sorted(set(filled)), _numbers(filled)
    example = _short(filled[(len(filled) - 1) // 2])  # The first rows are often instructions.
    if (size := list_size(filled)) > 1:
        words = f"lists, mostly of {size}, such as {example}"
    elif len(distinct) <= 4 and len(distinct) < len(filled) and max(map(len, distinct)) <= 20:
        words = "only " + name_some([_short(each) for each in distinct])
    elif numbers:
        whole = "whole " * all(each.is_integer() for each in numbers)
        words = f"{len(distinct)} different {whole}numbers from {min(numbers):.12g} to {max(numbers):.12g}"
    else:
        words = f"{len(distinct)} different text{'s' * (len(distinct) > 1)}, such as {example}"
    return words + f"; filled in {len(filled)} of {len(cells)} rows" * (len(filled) < len(cells))


def _short(cell: str) -> str:
    text = " ".join(cell[:200].split()).replace("`", "'")
    return f'"{text if len(text) <= 40 else text[:37] + "..."}"'


def are_codes(values: Collection[str], size: int) -> bool:
    """Whether these values are among the usual codes for `size` options."""
    folded = set(map(fold, values))
    return bool(folded) and any(len(codes) == size and folded <= codes for codes in _CODES)


def holds_codes(name: str, cells: Sequence[str], size: int) -> bool:
    """Whether a column holds a code for each of `size` options, perhaps beside one for "cannot decide"."""
    if is_named_answer(name):  # Its cells may hold several trials.
        parts = [part for cell in cells for part in re.split(r"""[\s|;,\[\]'"]+""", cell[:2000])]
        found = (_common_values(cells), _common_values(parts))
        is_filled = 2 * sum(map(bool, cells)) > len(cells)
        return any((is_filled and are_codes(each, size)) or size <= len(each) <= size + 2 for each in found)
    values = _common_values(cells)
    if len(values) < 2 or _has_other_use(name, cells):
        return False
    shared = re.sub(r"[^\W_]*$", "", values[0])  # As in "Image A" and "Image B".
    values = [each.removeprefix(shared) for each in values]
    are_letters = size <= len(values) <= size + 1 and all(
        len(each) == 1 and each.isalpha() for each in values
    )
    return (
        are_letters
        or are_codes(values, size)
        or are_codes([each for each in values if not _TIE.search(each)], size)
    )


def holds_verdicts(name: str, cells: Sequence[str]) -> bool:
    """Whether a column says yes or no to the order of its row, as cblearn's responses do."""
    values = set(map(fold, _common_values(cells)))
    is_named = is_named_answer(name) or _VERDICT_NAME.search(fold(name))
    return bool(is_named) and any(values == set(codes.split("/")) for codes in _YES_OR_NO.split())


def is_named_answer(name: str) -> bool:
    return bool(_ANSWER_NAME.search(fold(name))) and not _ABOUT_ANSWER_NAME.search(fold(name).split(".")[-1])


def places_picked(cells: Sequence[str], items: Samples) -> set[int]:
    """The places of the items that a column names first, if it names one of its row's items in nearly every row."""
    places = []
    rows = [row for row in zip(cells, *items.values(), strict=False) if fold(row[0]) not in _NO_VALUE]
    for cell, *others in rows:
        shown = [value for each in others for value in elements(each)]
        places += [shown.index(each) for each in elements(cell) if each in shown][:1]
    return set(places) if len(places) >= 0.9 * len(rows) else set()


def vote_columns(samples: Samples, size: int, *, by_name: bool) -> list[str]:
    """Columns that hold votes for each option, or k of n, or a share. `by_name` takes only those named so."""
    free = {name: cells for name, cells in samples.items() if not _OTHER_NAME.search(fold(name))}
    whole = {name: [int(cell or 0) for cell in cells] for name, cells in free.items() if are_whole(cells)}
    named = [name for name in free if _VOTES_NAME.search(fold(name))]
    varied = [name for name in whole if len(set(whole[name])) > 1 and not _has_other_use(name, free[name])]
    if size <= len(counts := [name for name in named if name in whole]) <= size + 2 and set(counts) & set(
        varied
    ):
        return counts
    if lists := [name for name in named if list_size(free[name]) == size]:
        return lists[:1]
    if by_name:
        return []
    for start in range(len(varied) - size + 1):
        rows = list(zip(*(whole[name] for name in varied[start : start + size]), strict=False))
        if len(set(map(sum, rows))) == 1 and len(set(rows)) > 2:
            return varied[start : start + size]
    for some, total in itertools.product(varied[:20], list(whole)[:20]):
        if some != total and _is_k_of_n(whole[some], whole[total]):
            return [some, total]
    # A count of the row itself is not 0, so such a column holds one option's votes.
    if partial := [name for name in named if name in varied and 0 in whole[name] and all(free[name])]:
        return partial[:1]
    return [name for name, cells in free.items() if size == 2 and _holds_shares(name, cells)][:1]


def _is_k_of_n(some: Sequence[int], total: Sequence[int]) -> bool:
    pairs = list(zip(some, total, strict=False))
    if len(set(some)) < 3 or any(k > n for k, n in pairs):
        return False
    unanimous = [k == n for k, n in pairs if k in (0, n)]
    is_fixed = len(set(total)) == 1 and min(some) < total[0] / 2 < max(some)
    return is_fixed or (len(set(unanimous)) == 2 and len(unanimous) >= 0.1 * len(pairs))


def _holds_shares(name: str, cells: Sequence[str]) -> bool:
    """Numbers from 0 to 1 on both sides of a half. Times in seconds may be so too, but are never 0 or 1."""
    numbers = _numbers([cell for cell in cells if fold(cell) not in _NO_VALUE])
    if re.search("percent|pct", fold(name)) and max(numbers, default=0) > 1:
        numbers = [each / 100 for each in numbers]
    if not numbers or not 0 <= min(numbers) < 0.5 < max(numbers) <= 1 or set(numbers) == {0, 1}:
        return False
    return bool(_SHARE_NAME.search(fold(name))) or {0, 1} <= set(numbers)


def _numbers(cells: Sequence[str]) -> list[float]:
    return (
        [float(cell) for cell in cells]
        if all(_NUMBER.fullmatch(cell[:400]) and len(cell) < 400 for cell in cells)
        else []
    )


def elements(cell: str) -> list[str]:
    value = nested.parse(cell)
    return [nested.to_text(each) for each in value] if isinstance(value, list) else [cell]


def distinct_values(cells: Sequence[str]) -> set[str]:
    return {value for cell in set(cells) for value in elements(cell) if fold(value) not in _NO_VALUE}


def _common_values(cells: Sequence[str]) -> list[str]:
    """A column's values, the commonest first, without rare ones such as a key that ends a break."""
    values = [value.removesuffix(".0") for cell in cells for value in elements(cell)]
    counts = Counter(value for value in values if fold(value) not in _NO_VALUE)
    common = [value for value, count in counts.most_common(10) if count >= 0.1 * counts.total()]
    return common if sum(counts[value] for value in common) >= 0.8 * counts.total() else []


def list_size(cells: Sequence[str]) -> int:
    """The commonest length of a column's lists, or 0 if it has none."""
    sizes = [len(value) for value in map(nested.parse, cells) if isinstance(value, list) and value]
    return max(set(sizes), key=lambda size: (sizes.count(size), size), default=0)


def _has_other_use(name: str, cells: Sequence[str]) -> bool:
    """Whether a column is named as a session or a condition is, changes as seldom, or counts up."""
    filled = [cell for cell in cells if cell]
    if _OTHER_NAME.search(fold(name).split(".")[-1]) or len(filled) < 12:
        return bool(_OTHER_NAME.search(fold(name).split(".")[-1]))
    numbers = _numbers(filled)
    steps = sum(after == before + 1 for before, after in itertools.pairwise(numbers))
    return sum(map(str.__ne__, filled, filled[1:])) <= len(filled) / 12 or steps > 0.8 * len(filled)


def are_whole(cells: Sequence[str]) -> bool:
    return any(cells) and all(cell.isdecimal() and len(cell) < 19 for cell in cells if cell)


def numbered_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """The columns that differ only in one number, under their name with * for that number."""
    found: dict[str, list[str]] = {}
    for name in names:
        for number in re.finditer(r"\d+", name[:200]):
            found.setdefault(f"{name[: number.start()]}*{name[number.end() :]}", []).append(name)
    most = max(map(len, found.values()), default=0)
    return {pattern: group for pattern, group in found.items() if len(group) == most > 1 and pattern != "*"}
