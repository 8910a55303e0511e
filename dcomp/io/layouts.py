"""Which columns of a file hold the answers: from the user's options, or from a known header."""

from collections.abc import Sequence
from dataclasses import dataclass

from dcomp.errors import InputError
from dcomp.io.contents import Contents
from dcomp.io.options import Column, ReadOptions
from dcomp.table.columns.known import RATER_COLUMNS, KnownLayout, matching
from dcomp.table.encoding.layout import Layout
from dcomp.table.ids import as_text
from dcomp.table.kinds import CHOICES, COLUMNS, POSITION, RATER, fold, n_options


@dataclass(frozen=True)
class Reading:
    """A file's layout, where each column that it needs is, and a sentence that says so."""

    layout: Layout
    positions: tuple[int, ...]
    summary: str
    known: bool


def recognise(outline: Contents, options: ReadOptions) -> Reading:
    """Decide how to read one file."""

    def given(column: Column | None, option: str) -> int | None:
        return None if column is None else outline.find([column], option)[0]

    known = None if options.columns else _known_layout(outline, options)
    kind = known.kind if known else _required_kind(outline, options)
    choice = given(options.choice, "--choice")
    choice_values = as_text(options.choice_values) if options.choice_values else None
    if known and known.choice:
        choice = outline.position(known.choice) if choice is None else choice
        choice_values = choice_values or known.choice_values or _named_sides(outline, known, choice)
    count, rater = given(options.count, "--count"), given(options.rater, "--rater")

    items = outline.find(options.columns or (known.columns if known else ()), "--columns")
    if count is None:
        count = _first_named(outline, ["count"], [*items, choice, rater])
    if rater is None:
        rater = _first_named(outline, RATER_COLUMNS, [*items, choice, count])
    # The table has these of its own, whatever the file calls their columns.
    own = {name for name, at in [(RATER, rater), (POSITION, choice)] if at is not None}
    keep = outline.find([name for name in options.keep if fold(str(name)) not in own], "--keep")
    keep = [at for at in dict.fromkeys(keep) if at != count]
    position = None
    if known and known.title == "dcomp" and choice is None:
        position = _first_named(outline, [POSITION], [count, rater])
        if position is not None and not set(outline.cells(position)) <= {"", "1", "2", "3"}:
            position = None  # Someone else's column of that name.
        keep = [at for at in keep if at != position]
    if not items:
        items = _remaining_columns(outline, kind, [choice, count, rater, *keep])
    _check_items(outline, items, options, [choice, count])
    if options.exclude_raters and rater is None:
        raise InputError(f"{outline.file.label}: --exclude-raters needs --rater. {outline.describe()}")

    names = {
        at: _unique_name(outline, at)
        for at in [*items, choice, count, rater, position, *keep]
        if at is not None
    }
    # A kept column goes by the user's spelling, so that --by finds it whatever the header's letter case.
    spellings = {fold(each): each.strip() for each in options.keep if isinstance(each, str)}
    names |= {at: spellings.get(fold(names[at]), names[at]) for at in keep}

    def name(at: int | None) -> str | None:
        return None if at is None else names[at]

    layout = Layout(
        kind,
        tuple(names[at] for at in items),
        choice=name(choice),
        choice_values=choice_values,
        count=name(count),
        keep=tuple(names[at] for at in keep),
        rater=name(rater),
        strict=options.strict,
        skip_bad=options.skip_bad,
        position=name(position),
        exclude_raters=as_text(options.exclude_raters),
        asked=outline.asked if known and outline.asked in (*COLUMNS, CHOICES) else None,
    )
    where = {own: at for at, own in names.items()}
    return Reading(
        layout, tuple(where[own] for own in layout.needed), _summary(layout, known, outline), bool(known)
    )


def unused_choice(outline: Contents, reading: Reading) -> str | None:
    """A column that looks like the answer, where the items are taken to be in the answer's order."""
    layout = reading.layout
    if reading.known or layout.choice is not None or layout.kind == "quadruplet":
        return None
    options = [outline.cells(at) for at in reading.positions[3 - n_options(layout.kind) : 3]]
    found = []
    for at in set(range(len(outline.names))) - set(reading.positions):
        filled = [(cell, shown) for cell, *shown in zip(outline.cells(at), *options, strict=True) if cell]
        picked = [shown.index(cell) for cell, shown in filled if cell in shown]
        if len(picked) >= max(3, 0.9 * len(filled)) and len(set(picked)) > 1:
            found.append(outline.names[at])
    # Several such columns are the sides on which the items were shown.
    return found[0] if len(found) == 1 else None


def _known_layout(outline: Contents, options: ReadOptions) -> KnownLayout | None:
    found = list(matching({fold(name) for name in outline.names})) if outline.named else []
    # Where the sides and the choice name items in different ways, a plainer layout of the same file serves.
    found.sort(key=lambda known: not _choices_fit(outline, known))
    for known in found:
        takes_choice = known.choice is not None or options.choice is None
        if options.kind in (None, known.kind) and takes_choice:
            return known
    if found and options.choice is None:
        raise InputError(
            f"{outline.file.label} has the columns of {found[0].kind} answers ({', '.join(found[0].columns)}), "
            f"but --kind is {options.kind}. Leave out --kind, or name the item columns with --columns."
        )
    return None


def _choices_fit(outline: Contents, known: KnownLayout) -> bool:
    if known.choice is None or known.choice_values or not outline.sample:
        return True
    *shown, choice = outline.find([*known.columns, known.choice], "")
    items = as_text(cell for at in shown for cell in outline.cells(at))
    return bool(
        _named_sides(outline, known, choice) or set(items) & set(as_text(outline.cells(choice))) - {""}
    )


def _required_kind(outline: Contents, options: ReadOptions) -> str:
    if options.kind is not None:
        return options.kind
    wanted = {fold(str(name)) for name in [*(options.columns or ()), options.choice] if name is not None}
    for known in matching(wanted):
        if known.columns == tuple(fold(str(name)) for name in options.columns or ()):
            return known.kind
    raise InputError(
        f"{outline.file.label}: its columns do not tell which question was asked. Pass --kind with one of "
        f"{', '.join(COLUMNS)}, points, distances or ratings. {outline.describe()}"
    )


def _named_sides(outline: Contents, known: KnownLayout, choice: int | None) -> tuple[str, ...] | None:
    """Some labs record the side that was clicked where others record the item."""
    sides = ("left", "right")
    shown = {fold(cell) for at in outline.find(known.columns, "") for cell in outline.cells(at)}
    answers = set() if choice is None else {fold(cell) for cell in outline.cells(choice) if cell}
    return sides if answers and answers <= set(sides) and shown.isdisjoint(sides) else None


def _first_named(outline: Contents, names: Sequence[str], taken: Sequence[int | None]) -> int | None:
    found = (outline.position(name) for name in names)
    return next((at for at in found if at is not None and at not in taken), None)


def _remaining_columns(outline: Contents, kind: str, taken: Sequence[int | None]) -> list[int]:
    spare = {*taken, *outline.unnamed()}
    items = [at for at in range(len(outline.names)) if at not in spare]
    expected = COLUMNS[kind]
    if len(items) != len(expected):
        advice = " If that is several columns in one, pass --sep." if len(outline.names) == 1 else ""
        raise InputError(
            f"{outline.file.label}: {kind} answers have {len(expected)} item columns ({', '.join(expected)}), "
            f"and {len(items)} could be them. Name them with --columns. {outline.describe()}{advice}"
        )
    misplaced = [
        name for name, at in zip(expected, items, strict=True) if outline.position(name) not in (None, at)
    ]
    if misplaced:
        raise InputError(
            f'{outline.file.label}: the column "{misplaced[0]}" is not where {kind} answers have it '
            f"({', '.join(expected)}). Give the order with --columns. {outline.describe()}"
        )
    return items


def _check_items(
    outline: Contents, items: Sequence[int], options: ReadOptions, others: Sequence[int | None]
) -> None:
    if options.columns and outline.named and 0 in items and outline.is_row_counter(0):
        raise InputError(
            f"{outline.file.label}: column 1 has no name and looks like a pandas index, not like items. "
            "Column numbers count it, so start --columns from 2, or use the columns' names."
        )
    if twice := [at for at in items if at in others]:
        raise InputError(
            f'{outline.file.label}: the column "{outline.names[twice[0]]}" cannot hold both an item and the '
            "choice or count. --columns lists the items as they were shown, without --choice and --count."
        )


def _unique_name(outline: Contents, position: int) -> str:
    name = outline.names[position].strip()
    return name if name and outline.names.count(outline.names[position]) == 1 else f"column {position + 1}"


def _summary(layout: Layout, known: KnownLayout | None, outline: Contents) -> str:
    if layout.choice is None:
        pairs = zip(COLUMNS[layout.kind], layout.columns, strict=True)
        roles = [role if fold(name) == role else f"{role} = {name}" for role, name in pairs]
    else:
        codes = f" ({'/'.join(layout.choice_values)})" if layout.choice_values else ""
        roles = [f"shown = {' '.join(layout.columns)}", f"choice = {layout.choice}{codes}"]
    roles += [f"{role} = {name}" for role, name in [("count", layout.count), ("rater", layout.rater)] if name]
    title = f" in the {known.title} layout" if known else "" if outline.named else ", with no header"
    return f"{layout.kind} answers{title}: {', '.join(roles)}"
