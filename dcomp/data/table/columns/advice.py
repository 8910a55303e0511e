"""What to tell the user: how to describe an unknown layout, and why a given one cannot be right."""

from collections.abc import Callable, Mapping, Sequence

from dcomp.data.table.columns import clues
from dcomp.data.table.columns.clues import Samples
from dcomp.data.table.columns.header import Header
from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.columns.options import ORACLE_KINDS, ColumnOptions
from dcomp.data.table.kinds import COLUMNS, KINDS, fold
from dcomp.errors import arguments, name_some

_MOST_LISTED = 60
_CHOICE = "pass `choice=`, and unless it holds ids, its codes in the options' order with `choice_values=`"
_VOTES = (
    "pass `count=` with a column for each option; or for the first option `count=` or `vote_share=`, with `total=` or "
    "`out_of=` for all votes"
)
_SEVERAL = "`packed=True` or `split=` is for several trials in a row"


def how_to_read(header: Header, options: ColumnOptions, call: Callable[..., str]) -> str:
    """The end of an error about an unknown layout: what each column looks like, and a call with blanks."""
    listed = [f"  {name}: {clues.looks_like(cells)}" for name, cells in clues.column_samples(header).items()]
    lines = [
        f"{'Its columns' if header.named else 'It has no header. Its columns by number'}, in the first rows:"
    ]
    lines += listed[:_MOST_LISTED]
    lines += [f"  and {len(listed) - _MOST_LISTED:,} more"] * (len(listed) > _MOST_LISTED)
    blanks = {"kind": options.kind or "KIND", "columns": ["ITEMS"]}
    if not (options.choice or options.count or options.vote_share):
        blanks |= {"choice": "CHOICE", "choice_values": ["CODES"]}
    lines += ["Fill in the capitals:", f"  {call(**blanks)}"]
    if options.kind is None:
        lines += ["KIND is the question:", *(f"  {name}: {kind.question}" for name, kind in KINDS.items())]
        lines += [f"  {', '.join(ORACLE_KINDS)}: a table from which answers are worked out"]
    lines += ["ITEMS are the columns of the items as shown, the anchor first."]
    if "choice" in blanks:
        orders = [f"{', '.join(roles)}" for kind, roles in COLUMNS.items() if options.kind in (None, kind)]
        lines += [
            "CHOICE is the column of the answer. CODES are its values for the options, in order: leave them out if "
            "it holds ids.",
            f"If the order of the items is the answer, leave out both, and list ITEMS as {'; or '.join(orders)}.",
            f"`count=` and `vote_share=` are for votes, and `ranked=True` for rankings. {_SEVERAL}.",
        ]
    if len(header.names) == 1 and not header.is_frame:
        lines.append("If that is several columns in one, pass `sep=`.")
    if not header.named and len(header.sample) in (3, 4) and len(header.names) > 9:
        lines.append("If each column is one answer, save the table transposed.")
    return "\n".join(lines)


def split_samples(header: Header, layout: Layout, used: Mapping[str, int]) -> tuple[Samples, Samples]:
    """The first cells of the item columns, and of those that have no use but perhaps as the count."""
    samples = clues.column_samples(header)
    taken = {fold(name) for name in layout.names} | {
        fold(clues.option_name(header, at)) for at in used.values() if at < len(header.names)
    }
    by_name = {fold(name): cells for name, cells in samples.items()}
    items = {name: by_name.get(fold(name), []) for name in layout.columns}
    taken -= {fold(layout.count or "")}
    return items, {name: cells for name, cells in samples.items() if fold(name) not in taken}


def why_no_answers(
    header: Header, layout: Layout, items: Samples, unused: Samples, is_stated: bool
) -> str | None:
    """A plain sign that the order of the item columns is not the answer. `is_stated`: their names say that it is."""
    found = _unused_answer(layout, items, unused, is_stated)
    if found:
        names, cause, advice = found
        advice = advice.replace("`choice=`", arguments(choice=_as_option(names[0], header)))
        spare = [_as_option(name, header) for name in names if name != layout.count]
        return (
            f"{cause}, but as read, the order of the item columns would be the answer. To use the answers, {advice}. "
            f"If the order is the answer, pass `ordered=True`, or carry the rest along with {arguments(keep=spare)}."
        )
    for name, cells in ({} if is_stated or layout.is_nested else items).items():
        others = {value for other in items if other != name for value in clues.distinct_values(items[other])}
        is_apart = len(others) > 2 and others.isdisjoint(clues.distinct_values(cells))
        if (
            is_apart
            and clues.is_named_answer(name)
            and clues.are_codes(clues.distinct_values(cells), layout.n_options)
        ):
            return (
                f'the column "{name}" was taken for items, but looks like the answer. Name the items with `columns=`, '
                f"and {_CHOICE}. If it does hold items, pass `ordered=True`."
            )
    sides = [
        name for name in layout.columns if {"left", "right"} & set(fold(name).replace(".", "_").split("_"))
    ]
    if len(sides) > 1:
        return (
            f"the columns {name_some(sides)} are named after the sides on which the items were shown, and no column "
            f"was named as the answer. For that, {_CHOICE}. If their order is the answer, pass `ordered=True`."
        )
    return None


def _unused_answer(
    layout: Layout, items: Samples, unused: Samples, is_stated: bool
) -> tuple[Sequence[str], str, str] | None:
    """Columns that hold the answer, a clause that says so, and how to read them."""
    first, size = KINDS[layout.kind].anchors, layout.n_options
    votes = clues.vote_columns(unused, size, by_name=is_stated)
    if set(votes) - {layout.count}:
        subject = f"the columns {name_some(votes)} look" if votes[1:] else f'the column "{votes[0]}" looks'
        return votes, f"{subject} like votes", _VOTES
    unused = {name: cells for name, cells in unused.items() if name != layout.count}
    places = {name: clues.places_picked(cells, items) for name, cells in unused.items()}
    holding = [name for name in unused if len(places[name]) > 1]
    for name, cells in unused.items():
        # A column that always names the item which the order picks says nothing new.
        if (places[name] == {first} and len(cells) > 1) or (is_stated and clues.list_size(cells) > 1):
            continue
        # Several columns that each hold one of the items are the sides on which those were shown.
        if places[name] and (
            clues.is_named_answer(name) or (holding == [name] and len(cells) > 2 and not is_stated)
        ):
            ranks = clues.list_size(cells) > 1
            advice = (
                "name all items shown with `columns=`, and pass `choice=`, with `ranked=True` if the picks are in "
                "order. Comparisons.from_choices does the same for arrays"
            )
            return [name], f'the column "{name}" looks like the answer', advice if ranks else _CHOICE
        if clues.holds_verdicts(name, cells) if is_stated else clues.holds_codes(name, cells, size):
            return [name], f'the column "{name}" looks like the answer', f"{_CHOICE} ({_SEVERAL})"
    return None


def _as_option(name: str, header: Header) -> str | int:
    """The command line splits lists at commas, so a column with one in its name goes by number."""
    if not header.named and name.isdecimal():
        return int(name)
    return header.names.index(name) + 1 if "," in name and name in header.names else name


def further_trials(header: Header, layout: Layout, items: Samples, unused: Samples) -> str | None:
    """A warning that the rows may hold more trials than are read."""
    if layout.is_nested:
        return None
    if all(clues.list_size(cells) > 1 for cells in items.values()):
        return "each list in the item columns was read as one id. If they hold several trials, pass `packed=True`."
    if not header.named:
        ids = set().union(*map(clues.distinct_values, items.values()))
        more = [
            cells for cells in unused.values() if ids & clues.distinct_values(cells) or clues.are_whole(cells)
        ]
        if len(more) == len(unused) >= len(items) and len(header.names) % len(items) == 0:
            return (
                f"only {len(items)} of its {len(header.names)} columns are read. If each row holds several trials, "
                "leave out `columns=` and pass `packed=True`."
            )
        return None
    patterns = clues.numbered_columns([*items, *unused])
    own = [next((pattern for pattern, names in patterns.items() if name in names), None) for name in items]
    if None not in own and len(set(own)) == len(own):
        return (
            f"columns such as {next(name for name in patterns[str(own[0])] if name in unused)} are not read. "
            f"If they hold further trials, write * for the number: {arguments(columns=own)}, and so for the choice."
        )
    return None
