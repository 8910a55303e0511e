"""Guesses from a table's first rows: how to read an unknown layout, and which unused column is the answer.

A guess is only ever shown to the user. Nothing here decides how a table is read.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dcomp.errors import arguments, name_some
from dcomp.table.columns import nested
from dcomp.table.columns.header import Header
from dcomp.table.columns.known import RATER_COLUMNS, KnownLayout
from dcomp.table.columns.layout import Layout
from dcomp.table.columns.options import ColumnOptions, as_tuple
from dcomp.table.kinds import COLUMNS, TRIPLE_KINDS, fold, n_options

Samples = dict[str, list[str]]
"""The first cells of each column, under the name that an option would take."""

# Each in the order of the options that it usually stands for.
_CODES = [
    tuple(codes.split())
    for codes in [
        "left right",
        "true false",
        "0 1",
        "1 2",
        "1 -1",
        "a b",
        "f j",
        "l r",
        "t f",
        "yes no",
        "y n",
        "first second",
        "top bottom",
        "up down",
        "arrowleft arrowright",
        "leftarrow rightarrow",
        "37 39",
        "70 74",
        "z m",
        "e i",
        "a l",
        "q p",
        "d k",
        "s k",
        "s l",
        "1 2 3",
        "0 1 2",
        "a b c",
        "left middle right",
        "left center right",
        "left centre right",
        "left down right",
        "left up right",
        "first second third",
        "top middle bottom",
    ]
]
_NO_VALUE = ("", "null", "na", "nan", "none", "[]")
_ANSWER_NAME = re.compile(r"resp|choice|chos|answer|pick|key|select|winner|button|click|judg|decision|closer")
_NO_ANSWER_NAME = re.compile(
    r"corr|block|session|round|wave|phase|trial|this|order|gender|sex|finish|consent|response_?id|time|^rt$"
)
_ANCHOR_NAME = re.compile(r"anchor|ref|target|query|head|cent(er|re)|probe|sample|standard|cue|stimulus$")
_ITEM_NAME = re.compile(
    _ANCHOR_NAME.pattern
    + r"|stim|left|right|middle|opt|choices|image|img|item|object|word|cand|^[a-d]$|[._][a-d]$"
)
_VOTES_NAME = re.compile(r"vote|count|wins|agree|tally|freq|(^|[._])(n|num)([._]|$)")
_MOST_COLUMNS = 300
_MEANINGS = {
    "triplet": "which of two items is more like an anchor",
    "quadruplet": "which of two pairs is more alike",
    "most-central": "which of three items is the most central",
    "odd-one-out": "which of three items is the odd one",
}


def how_to_read(header: Header, options: ColumnOptions, call: Callable[..., str]) -> str:
    """The end of an error about an unknown layout: the columns, and a whole call to copy."""
    samples = _samples(header)
    listed = [
        f'  {name}: "{_example(cells)}"' if any(cells) else f"  {name}" for name, cells in samples.items()
    ]
    lines = [
        "Its columns, each with a value:" if header.named else "It has no header. Its columns by number:"
    ]
    lines += listed[:60] + [f"  and {len(listed) - 60:,} more"] * (len(listed) > 60)
    guess = _guess(samples, header, options)
    if guess is None:
        lines.append(
            "Name the question with `kind=`, the items with `columns=`, and the answer with `choice=`."
        )
        if len(header.names) == 1 and not header.is_frame:
            lines.append("If that is several columns in one, pass `sep=`.")
    else:
        lines += ["This may read it:", f"  {call(**_for_call(guess, header))}", f"Check: {_meaning(guess)}"]
    if not header.named and len(header.sample) in (3, 4) and len(header.names) > 9:
        lines.append("If each column is one answer, save the table transposed.")
    if options.kind is None:
        other = ", ".join(kind for kind in COLUMNS if guess is None or kind != guess["kind"])
        lines.append(f"`kind=` may {'also ' * bool(guess)}be {other}, or points, distances or ratings.")
    return "\n".join(lines)


def doubts(
    header: Header,
    layout: Layout,
    used: Mapping[str, int],
    known: KnownLayout | None,
    call: Callable[..., str],
) -> list[str]:
    """Warnings about the columns that a layout leaves unused, and about item cells that are lists."""
    is_settled = layout.is_as_shown or (known and "winner" in "".join(known.columns)) or layout.position
    has_unused = len(set(used.values())) < len(header.names)
    if known and (is_settled or not has_unused):
        return []
    samples = _samples(header)
    taken = {fold(name) for name in layout.names} | {
        fold(_option_name(header, at)) for at in used.values() if at < len(header.names)
    }
    unused = {name: cells for name, cells in samples.items() if fold(name) not in taken}
    by_name = {fold(name): cells for name, cells in samples.items()}
    items = {name: by_name.get(fold(name), []) for name in layout.columns}
    found = [_further_trials(header, layout, items, unused)]
    if not is_settled and not layout.is_nested:
        found.append(_answer_among(items))
    if not is_settled:
        counted = {layout.count: by_name.get(fold(layout.count), [])} if layout.count else {}
        found.append(_unused_answer(header, layout, items, unused, counted, call))
    return [f"{header.label}: {doubt}" for doubt in found if doubt]


def codes_in_order(values: Sequence[str], size: int) -> tuple[str, ...] | None:
    """The usual codes for `size` options that these values are among, spelled as the values are."""
    spelled = {fold(value): value for value in values}
    fitting = (codes for codes in _CODES if len(codes) == size and spelled.keys() <= set(codes))
    return next((tuple(spelled.get(code, code) for code in codes) for codes in fitting if spelled), None)


def _unused_answer(
    header: Header,
    layout: Layout,
    items: Samples,
    unused: Samples,
    counted: Samples,
    call: Callable[..., str],
) -> str | None:
    # A column that always names the item which the order picks says nothing new.
    first_option = {int(layout.kind == "triplet")}
    unused = {name: cells for name, cells in unused.items() if _picks(cells, items) != first_option}
    answers = _answers(unused, items, [layout.n_options])
    guess: dict[str, Any] = {"kind": layout.kind, "columns": list(layout.columns)}
    if votes := _votes(counted | unused, list(items), layout.n_options):
        subject, guess["count"] = f"the columns {name_some(votes)} look like votes for each option", votes
    elif answers:
        name, codes = next(iter(answers.items()))
        subject = f'the column "{name}" looks like the answer, and is not used'
        subject += f" (so may {name_some(list(answers)[1:])})" if len(answers) > 1 else ""
        guess |= {"choice": name, "choice_values": _confirming(codes, layout.columns)}
    else:
        return None
    change = {key: value for key, value in _for_call(guess, header).items() if key not in ("kind", "columns")}
    quiet = arguments(keep=_for_call({"columns": votes or list(answers)}, header)["columns"])
    return (
        f"{subject}. As read, the order of the columns is the answer. If that is right, {quiet} ends this "
        f"warning. If not, use:\n  {call(**change)}\nCheck: {_meaning(guess)}"
    )


def _answer_among(items: Samples) -> str | None:
    for name in _answers(items, {}, [2, 3]):
        others = set().union(*(_values(cells) for other, cells in items.items() if other != name))
        if _ANSWER_NAME.search(fold(name)) and len(others) > 2 and others.isdisjoint(_values(items[name])):
            return (
                f'the column "{name}" was read as items, but looks like the answer. If it is, name the items with '
                f"`columns=`, and pass {arguments(choice=name)}."
            )
    return None


def _further_trials(header: Header, layout: Layout, items: Samples, unused: Samples) -> str | None:
    if layout.is_nested:
        return None
    if all(_list_size(cells) > 1 for cells in items.values()):
        return "each list in the item columns was read as one id. If they hold several trials, pass `packed=True`."
    ids = set().union(*map(_values, items.values()))
    if not header.named:
        more = [name for name, cells in unused.items() if _overlap(_values(cells), ids) or _are_whole(cells)]
        if len(more) == len(unused) >= len(items) and len(header.names) % len(items) == 0:
            return (
                f"only {len(items)} of its {len(header.names)} columns are read. If each row holds several trials, "
                "leave out `columns=` and pass `packed=True`."
            )
        return None
    patterns = _patterns([*items, *unused])
    own = [next((pattern for pattern, names in patterns.items() if name in names), None) for name in items]
    if None not in own and len(set(own)) == len(own):
        return (
            f"columns such as {next(name for name in patterns[str(own[0])] if name in unused)} are not read. "
            f"If they hold further trials, write * for the number: {arguments(columns=own)}, and so for the choice."
        )
    return None


def _guess(samples: Samples, header: Header, options: ColumnOptions) -> dict[str, Any] | None:
    """The options that most likely read a table."""
    kinds = [options.kind] if options.kind in COLUMNS else list(COLUMNS)
    widths, sizes = {len(COLUMNS[kind]) for kind in kinds}, sorted({n_options(kind) for kind in kinds})
    raters = [name for name in samples if fold(name).split(".")[-1] in (*RATER_COLUMNS, "completed_by")]
    known_uses = [options.rater, *options.keep, *(each.column for each in options.where), "count"]
    skipped = {fold(str(name)) for name in [*raters, *known_uses]}
    samples = {name: cells for name, cells in samples.items() if any(cells) and fold(name) not in skipped}
    samples, guess = _one_trial_a_row(samples, sizes)

    given = {fold(str(name)) for name in (options.choice, *as_tuple(options.count)) if name is not None}
    coded = _answers(samples, {}, sizes) if len(samples) > min(widths) or _has_lists(samples) else {}
    if coded and len(next(iter(coded.values())) or ()) == 3:
        widths = {3}
    votes = _votes(samples, [], sizes[0])
    spare = {*coded, *votes} if header.named else set(list(coded)[-1:])
    candidates = {
        name: cells for name, cells in samples.items() if name not in spare and fold(name) not in given
    }
    if not given and _items(candidates, widths) is None:
        candidates = {
            name: cells for name, cells in samples.items() if name not in votes
        }  # Small ids look like codes.
    items = _items(candidates, widths)
    all_alike = len(_largest_group(samples)) == len(samples) or all(map(_are_whole, samples.values()))
    if not header.named and all_alike and len(samples) > 4 and len(samples) % min(widths) == 0:
        return {"kind": kinds[0], "columns": None, "packed": True}
    if items is None:
        return None

    samples = _in_trials(samples, samples[items[-1]])
    others = {name: cells for name, cells in samples.items() if name not in items}
    shown = {name: samples[name] for name in items}
    width = sum(max(1, _list_size(cells)) for cells in shown.values())
    answers = _answers(others, shown, [2] if width == 4 else sizes)
    choice = next(
        (name for name in others if fold(name) == fold(str(options.choice))), next(iter(answers), None)
    )
    votes = [] if options.choice else _votes(others, items, sizes[0]) or _votes(others, items, sizes[-1])
    if options.kind in COLUMNS:
        kind = options.kind
    elif width == 4:
        kind = "quadruplet"
    else:
        picks = _picks(samples[choice], shown) if choice else set()
        three = len(votes or answers.get(choice or "") or picks) == 3
        central = "cent" in fold(choice or "")
        kind = "triplet" if not three else "most-central" if central else "odd-one-out"
    if kind == "triplet":
        items.sort(key=lambda name: (not _ANCHOR_NAME.search(fold(name).split(".")[-1]), _side(name)))
    guess = {"kind": kind, "columns": items} | guess
    if votes:
        guess["count"] = _in_order_of(votes, items[-len(votes) :])
    elif choice:
        codes = options.choice_values or _confirming(answers.get(choice), items)
        guess |= {"choice": choice, "choice_values": codes}
    if raters and options.rater is None and fold(raters[0]) not in RATER_COLUMNS:
        guess["rater"] = raters[0]
    return guess


def _in_trials(samples: Samples, option: Sequence[str]) -> Samples:
    """The rows that have this option, and so are no instructions. A nested column may have other rows."""
    return {
        name: [cell for cell, shown in zip(cells, option, strict=True) if shown]
        if len(cells) == len(option)
        else cells
        for name, cells in samples.items()
    }


def _one_trial_a_row(samples: Samples, sizes: Sequence[int]) -> tuple[Samples, dict[str, Any]]:
    """Unpack the columns that hold several trials, if an answer then shows. Also gives the options for that."""
    ways: list[tuple[Samples, dict[str, Any]]] = []
    patterns = _patterns(list(samples))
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
        answers = _answers(group, {}, sizes) or [name for name in group if _ANSWER_NAME.search(fold(name))]
        if len(group) > 3 and answers:
            return group, settings
    return samples, {}


def _items(samples: Samples, widths: set[int]) -> list[str] | None:
    """The columns that share their values or are named as items are, and that give as many items as needed."""
    samples = {name: cells for name, cells in samples.items() if not _are_measures(cells)}
    named = [name for name in samples if _ITEM_NAME.search(fold(name))]
    shown = {name: samples[name] for name in named}
    named = [
        name for name in named if not (_ANSWER_NAME.search(fold(name)) and _picks(samples[name], shown, name))
    ]
    alike = _largest_group(samples)
    without_answer = [
        name for name in alike if not _ANSWER_NAME.search(fold(name)) or _list_size(samples[name])
    ]
    both = [name for name in alike if name in named]
    for names in (both, without_answer, named, alike, list(samples)):
        if sum(max(1, _list_size(samples[name])) for name in names) in widths:
            return names
    ranked = sorted(samples, key=lambda name: (name not in both, name not in named, name not in alike))
    chosen = [name for name in ranked if not _list_size(samples[name])][: min(widths)]
    return [name for name in samples if name in chosen] if len(chosen) == min(widths) else None


def _answers(samples: Samples, items: Samples, sizes: Sequence[int]) -> dict[str, tuple[str, ...] | None]:
    """The columns that look like the answer, the likeliest first, each with its codes or None for ids."""
    found: dict[str, tuple[str, ...] | None] = {}
    holding = [name for name, cells in samples.items() if len(_picks(cells, items)) > 1]
    for name, cells in samples.items():
        values, own_name = _common_values(cells), fold(name).rsplit(".", 2)[-2:]
        is_named = bool(_ANSWER_NAME.search(fold(name))) and not _NO_ANSWER_NAME.search(own_name[-1])
        codes = next(filter(None, (codes_in_order(values, size) for size in sizes)), None)
        are_keys = all(len(each) == 1 and each.isalpha() for each in values) and not _comes_in_runs(cells)
        if codes and (is_named or (len(values) > 1 and not _comes_in_runs(cells))):
            found[name] = codes
        # Several columns that each hold one of the items are the sides on which those were shown.
        elif (holding == [name] and len(cells) > 2) or (is_named and _picks(cells, items)):
            found[name] = None
        elif len(values) in sizes and (is_named or (are_keys and not _NO_ANSWER_NAME.search(fold(name)))):
            found[name] = tuple(sorted(values, key=lambda value: (_side(value), value)))

    def unlikeliness(name: str) -> tuple[bool, bool]:
        return not _ANSWER_NAME.search(fold(name)), bool(_NO_ANSWER_NAME.search(fold(name)))

    return {name: found[name] for name in sorted(found, key=unlikeliness)}


def _votes(samples: Samples, items: Sequence[str], size: int) -> list[str]:
    """One column of whole numbers for each option, known by their names or by a constant sum."""
    whole = [name for name, cells in samples.items() if _are_whole(cells)]
    named = [name for name in whole if _VOTES_NAME.search(fold(name))]
    options = items[-size:]
    by_option = [name for name in whole if any(_words(option) <= _words(name) for option in options)]
    sided = [name for name in named if _side(name)]
    for names in (named, [name for name in by_option if name in named], sided):
        if len(names) == size:
            return _in_order_of(names, options)
    for start in range(len(whole) - size + 1 if items else 0):
        rows = list(zip(*(samples[name] for name in whole[start : start + size]), strict=False))
        sums = {sum(int(cell or 0) for cell in row) for row in rows}
        if len(sums) == 1 and len(set(rows)) > 2:
            return whole[start : start + size]
    return next(([name] for name, cells in samples.items() if _is_list_of_votes(name, cells, size)), [])


def _is_list_of_votes(name: str, cells: Sequence[str], size: int) -> bool:
    return _list_size(cells) == size and bool(_VOTES_NAME.search(fold(name)))


def _in_order_of(votes: Sequence[str], options: Sequence[str]) -> list[str]:
    """Pair each option with the column of votes that shares the word which tells the options apart."""
    common = set.intersection(*map(_words, options)) if options else set()
    paired = [[name for name in votes if (_words(option) - common) & _words(name)] for option in options]
    names = [each[0] for each in paired if len(each) == 1]
    return names if sorted(names) == sorted(votes) else sorted(votes, key=_side)


def _confirming(codes: tuple[str, ...] | None, items: Sequence[str]) -> list[str] | None:
    """Beside columns that state an order, 1 confirms it. Elsewhere 0 and 1 count the options."""
    ordered = fold(items[-1]) in ("far", "far2", "negative")
    return None if codes is None else list(codes[::-1] if ordered and codes == ("0", "1") else codes)


def _meaning(guess: Mapping[str, Any]) -> str:
    kind = guess["kind"]
    items = [f"column {name}" if name.isdecimal() else name for name in guess["columns"] or ()]
    question = f"this takes the question to be {_MEANINGS[kind]}"
    if not items:
        return f"{question}, and each run of columns to be one answer: {', '.join(COLUMNS[kind])}."
    if len(items) < len(COLUMNS[kind]):
        options = ["the first option", "the second", "the third"]
    elif kind == "quadruplet":
        options = [" and ".join(items[:2]), " and ".join(items[2:])]
    else:
        options = items if kind in TRIPLE_KINDS else items[1:]
    if kind == "triplet" and len(items) > 1:
        question = question.replace("an anchor", f"that in {items[0]}")
    if guess.get("choice_values"):
        meant = ", ".join(
            f'"{code}" for {item}' for code, item in zip(guess["choice_values"], options, strict=False)
        )
        return f"{question}, with {meant}. Codes in the wrong order reverse the answers."
    if len(guess.get("count", ())) > 1:
        meant = ", ".join(f"{votes} for {item}" for votes, item in zip(guess["count"], options, strict=False))
        return f"{question}, with {meant}."
    if guess.get("count") or guess.get("choice"):
        return f"{question}, with the answer in {guess.get('choice') or guess['count'][0]}."
    return f"{question}, and the answer to be always {options[0]}. If a column says what was picked, add `choice=`."


def _for_call(guess: Mapping[str, Any], header: Header) -> dict[str, Any]:
    """The command line splits lists at commas, so a column with one in its name goes by number."""

    def column(name: str) -> str | int:
        if not header.named and name.isdecimal():
            return int(name)
        return header.names.index(name) + 1 if "," in name and name in header.names else name

    changed = {key: value for key, value in guess.items() if value is not None or key == "columns"}
    for key in {"columns", "count"} & changed.keys():
        changed[key] = changed[key] and [column(name) for name in changed[key]]
    return changed | ({"choice": column(guess["choice"])} if "choice" in guess else {})


def _option_name(header: Header, position: int) -> str:
    name = header.name(position)
    return str(position + 1) if name == f"column {position + 1}" else name


def _samples(header: Header) -> Samples:
    samples: Samples = {}
    for at in sorted(set(range(min(len(header.names), _MOST_COLUMNS))) - header.unnamed()):
        name, cells = _option_name(header, at), [cell.strip() for cell in header.cells(at)]
        inner = nested.leaves(cells, name) if any("{" in cell[:20] for cell in cells) else {}
        samples |= ({name: cells} if not inner or any(inner.get(name, ())) else {}) | {
            dotted: values for dotted, values in inner.items() if dotted != name
        }
    return dict(list(samples.items())[:_MOST_COLUMNS])


def _example(cells: Sequence[str]) -> str:
    """A value from the middle, since the first rows are often instructions."""
    filled = [cell for cell in cells if cell]
    text = " ".join(filled[(len(filled) - 1) // 2][:200].split()).replace("`", "'")
    return text if len(text) <= 40 else text[:37] + "..."


def _elements(cell: str) -> list[str]:
    value = nested.parse(cell)
    return [nested.to_text(each) for each in value] if isinstance(value, list) else [cell]


def _values(cells: Sequence[str]) -> set[str]:
    return {value for cell in set(cells) for value in _elements(cell) if fold(value) not in _NO_VALUE}


def _common_values(cells: Sequence[str]) -> list[str]:
    """The values of a column that has one in each cell, without rare ones such as a key that ends a break."""
    if _list_size(cells) > 1:
        return []
    values = [value.removesuffix(".0") for cell in cells for value in _elements(cell)]
    values = [value for value in values if fold(value) not in _NO_VALUE]
    counts = {value: values.count(value) for value in dict.fromkeys(values[:400])}
    common = [value for value, count in counts.items() if count >= 0.1 * len(values)]
    return common if sum(counts[value] for value in common) >= 0.8 * len(values) else []


def _list_size(cells: Sequence[str]) -> int:
    """The commonest length of a column's lists, or 0 if it has none."""
    sizes = [len(value) for value in map(nested.parse, cells) if isinstance(value, list) and value]
    return max(set(sizes), key=lambda size: (sizes.count(size), size), default=0)


def _has_lists(samples: Samples) -> bool:
    return any(_list_size(cells) > 1 for cells in samples.values())


def _picks(cells: Sequence[str], items: Samples, own: str | None = None) -> set[int]:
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


def _are_whole(cells: Sequence[str]) -> bool:
    return any(cells) and all(cell.isdecimal() and len(cell) < 19 for cell in cells if cell)


def _are_measures(cells: Sequence[str]) -> bool:
    return sum(bool(re.fullmatch(r"-?\d+\.\d*[1-9]\d*", cell[:40])) for cell in cells) > len(cells) / 2


def _overlap(some: set[str], others: set[str]) -> bool:
    shared = len(some & others)
    fewer, more = sorted([len(some), len(others)])
    # Of many items, a sample shows few twice.
    return shared >= max(1, 0.2 * more) or (shared >= 2 and fewer >= max(30, 0.7 * more))


def _largest_group(samples: Samples) -> list[str]:
    """The most columns that are linked by the values that they share."""
    groups: list[tuple[list[str], set[str]]] = []
    for name, cells in samples.items():
        values = _values(cells)
        linked = [group for group in groups if _overlap(values, group[1])]
        joined = [each for names, _ in linked for each in names], values.union(*(each for _, each in linked))
        groups = [*(group for group in groups if group not in linked), ([*joined[0], name], joined[1])]
    largest = max(groups, key=lambda group: (len(group[0]) > 1, len(group[1])), default=([], set()))[0]
    return [name for name in samples if name in largest]


def _patterns(names: Sequence[str]) -> dict[str, list[str]]:
    """The columns that differ only in one number, under their name with * for that number."""
    found: dict[str, list[str]] = {}
    for name in names:
        for number in re.finditer(r"\d+", name[:200]):
            found.setdefault(f"{name[: number.start()]}*{name[number.end() :]}", []).append(name)
    most = max(map(len, found.values()), default=0)
    return {pattern: group for pattern, group in found.items() if len(group) == most > 1 and pattern != "*"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", fold(name)))


def _side(name: str) -> int:
    """Sorts left before right, and leaves other names where they are."""
    return ("right" in fold(name)) - ("left" in fold(name))
