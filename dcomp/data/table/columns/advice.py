"""What to tell the user of a table's columns: a call that may read an unknown layout, and doubts about a known one.

Both are guesses from the first rows, and are only ever shown. Nothing here decides how a table is read.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dcomp.data.table.columns import clues
from dcomp.data.table.columns.clues import Samples
from dcomp.data.table.columns.header import Header
from dcomp.data.table.columns.known import RATER_COLUMNS, KnownLayout
from dcomp.data.table.columns.layout import Layout
from dcomp.data.table.columns.options import ColumnOptions, as_tuple
from dcomp.data.table.kinds import COLUMNS, KINDS, fold, n_options
from dcomp.errors import arguments, name_some

# The kinds that the clues can tell apart. Any other is guessed only where the user names it.
_GUESSED = ["triplet", "quadruplet", "most-central", "odd-one-out"]


def how_to_read(header: Header, options: ColumnOptions, call: Callable[..., str]) -> str:
    """The end of an error about an unknown layout: the columns, and a whole call to copy."""
    samples = clues.column_samples(header)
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
    samples = clues.column_samples(header)
    taken = {fold(name) for name in layout.names} | {
        fold(clues.option_name(header, at)) for at in used.values() if at < len(header.names)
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


def _unused_answer(
    header: Header,
    layout: Layout,
    items: Samples,
    unused: Samples,
    counted: Samples,
    call: Callable[..., str],
) -> str | None:
    # A column that always names the item which the order picks says nothing new.
    first_option = {KINDS[layout.kind].anchors}
    unused = {
        name: cells for name, cells in unused.items() if clues.places_picked(cells, items) != first_option
    }
    answers = clues.answer_columns(unused, items, [layout.n_options])
    guess: dict[str, Any] = {"kind": layout.kind, "columns": list(layout.columns)}
    if votes := clues.vote_columns(counted | unused, list(items), layout.n_options):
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
    for name in clues.answer_columns(items, {}, [2, 3]):
        others = set().union(
            *(clues.distinct_values(cells) for other, cells in items.items() if other != name)
        )
        if (
            clues.ANSWER_NAME.search(fold(name))
            and len(others) > 2
            and others.isdisjoint(clues.distinct_values(items[name]))
        ):
            return (
                f'the column "{name}" was read as items, but looks like the answer. If it is, name the items with '
                f"`columns=`, and pass {arguments(choice=name)}."
            )
    return None


def _further_trials(header: Header, layout: Layout, items: Samples, unused: Samples) -> str | None:
    if layout.is_nested:
        return None
    if all(clues.list_size(cells) > 1 for cells in items.values()):
        return "each list in the item columns was read as one id. If they hold several trials, pass `packed=True`."
    group, settings = clues.one_trial_a_row(
        {name: cells for name, cells in (items | unused).items() if cells}, [2, 3]
    )
    if "split" in settings and group.keys() >= items.keys():
        answer = name_some([name for name in group if name not in items])
        return (
            f"each cell was read as one id, but seems to hold several trials, as {answer} does. If so, pass "
            f"{arguments(**settings)}, and name the answer with `choice=`."
        )
    ids = set().union(*map(clues.distinct_values, items.values()))
    if not header.named:
        more = [
            name
            for name, cells in unused.items()
            if clues.overlap(clues.distinct_values(cells), ids) or clues.are_whole(cells)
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


def _guess(samples: Samples, header: Header, options: ColumnOptions) -> dict[str, Any] | None:
    """The options that most likely read a table."""
    kinds = [options.kind] if options.kind in COLUMNS else _GUESSED
    widths, sizes = {len(COLUMNS[kind]) for kind in kinds}, sorted({n_options(kind) for kind in kinds})
    raters = [name for name in samples if fold(name).split(".")[-1] in (*RATER_COLUMNS, "completed_by")]
    known_uses = [options.rater, *options.keep, *(each.column for each in options.where), "count"]
    skipped = {fold(str(name)) for name in [*raters, *known_uses]}
    samples = {name: cells for name, cells in samples.items() if any(cells) and fold(name) not in skipped}
    samples, guess = clues.one_trial_a_row(samples, sizes)
    if not guess and sum(bool(clues.ITEM_NAME.search(fold(name))) for name in samples) < min(widths):
        samples, guess = clues.with_joined_options(samples)

    given = {fold(str(name)) for name in (options.choice, *as_tuple(options.count)) if name is not None}
    coded = (
        clues.answer_columns(samples, {}, sizes)
        if len(samples) > min(widths) or clues.has_lists(samples)
        else {}
    )
    if coded and len(next(iter(coded.values())) or ()) == 3:
        widths = {len(COLUMNS[kind]) for kind in kinds if n_options(kind) == 3} or {3}
    votes = clues.vote_columns(samples, [], sizes[0])
    spare = {*coded, *votes} if header.named else set(list(coded)[-1:])
    candidates = {
        name: cells for name, cells in samples.items() if name not in spare and fold(name) not in given
    }
    if not given and clues.item_columns(candidates, widths) is None:
        candidates = {
            name: cells for name, cells in samples.items() if name not in votes
        }  # Small ids look like codes.
    items = clues.item_columns(candidates, widths)
    all_alike = len(clues.largest_group(samples)) == len(samples) or all(
        map(clues.are_whole, samples.values())
    )
    if not header.named and all_alike and len(samples) > 4 and len(samples) % min(widths) == 0:
        return {"kind": kinds[0], "columns": None, "packed": True}
    if items is None:
        return None

    samples = clues.in_trials(samples, samples[items[-1]])
    others = {name: cells for name, cells in samples.items() if name not in items}
    shown = {name: samples[name] for name in items}
    width = sum(max(1, clues.list_size(cells)) for cells in shown.values())
    answers = clues.answer_columns(others, shown, [2] if width == 4 and len(kinds) > 1 else sizes)
    choice = next(
        (name for name in others if fold(name) == fold(str(options.choice))), next(iter(answers), None)
    )
    votes = (
        []
        if options.choice
        else clues.vote_columns(others, items, sizes[0]) or clues.vote_columns(others, items, sizes[-1])
    )
    if options.kind in COLUMNS:
        kind = options.kind
    elif width == 4:
        kind = "quadruplet"
    else:
        picks = clues.places_picked(samples[choice], shown) if choice else set()
        three = len(votes or answers.get(choice or "") or picks) == 3
        central = "cent" in fold(choice or "")
        kind = "triplet" if not three else "most-central" if central else "odd-one-out"
    if KINDS[kind].anchors:
        items.sort(
            key=lambda name: (not clues.ANCHOR_NAME.search(fold(name).split(".")[-1]), clues.side_of(name))
        )
    guess = {"kind": kind, "columns": items} | guess
    if votes:
        guess["count"] = clues.in_order_of(votes, items[-len(votes) :])
    elif choice:
        codes = options.choice_values or _confirming(answers.get(choice), items)
        guess |= {"choice": choice, "choice_values": codes}
    if raters and options.rater is None and fold(raters[0]) not in RATER_COLUMNS:
        guess["rater"] = raters[0]
    return guess


def _confirming(codes: tuple[str, ...] | None, items: Sequence[str]) -> list[str] | None:
    """Beside columns that state an order, 1 confirms it. Elsewhere 0 and 1 count the options."""
    ordered = fold(items[-1]) in ("far", "far2", "negative")
    return None if codes is None else list(codes[::-1] if ordered and codes == ("0", "1") else codes)


def _meaning(guess: Mapping[str, Any]) -> str:
    kind = guess["kind"]
    items = [f"column {name}" if name.isdecimal() else name for name in guess["columns"] or ()]
    question = f"this takes the question to be {KINDS[kind].question}"
    if not items:
        return f"{question}, and each run of columns to be one answer: {', '.join(COLUMNS[kind])}."
    if len(items) < len(COLUMNS[kind]):
        options = ["the first option", "the second", "the third"]
    else:
        options = [" and ".join(items[at] for at in option) for option in KINDS[kind].options]
    if KINDS[kind].anchors and len(items) > 1:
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


def _example(cells: Sequence[str]) -> str:
    """A value from the middle, since the first rows are often instructions."""
    filled = [cell for cell in cells if cell]
    text = " ".join(filled[(len(filled) - 1) // 2][:200].split()).replace("`", "'")
    return text if len(text) <= 40 else text[:37] + "..."
