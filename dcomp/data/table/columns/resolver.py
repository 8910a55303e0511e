"""Which columns of a file or a frame hold the answers: from the user's options, or from a known header."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from dcomp.data.table.columns import advice, clues, preferences
from dcomp.data.table.columns.finder import ColumnFinder, folded_names
from dcomp.data.table.columns.header import Header, NoAnswersError, NoColumnError
from dcomp.data.table.columns.known import (
    CANCELLED,
    RATER_COLUMNS,
    TIME_COLUMNS,
    TRIAL_LIST,
    VOID_MARKS,
    KnownLayout,
    VoidMark,
    matching,
)
from dcomp.data.table.columns.layout import Field, Layout
from dcomp.data.table.columns.options import Column, ColumnOptions, as_tuple
from dcomp.data.table.columns.sorting import Sorting
from dcomp.data.table.ids import as_text, code_columns
from dcomp.data.table.kinds import (
    CANDIDATE,
    CHOICES,
    COLUMNS,
    KINDS,
    POSITION,
    PREFERENCE,
    PURPOSE,
    PURPOSES,
    RATER,
    TIE,
    TRIAL,
    check_kind,
    fold,
)
from dcomp.data.table.questions import repeats_an_item
from dcomp.errors import InputError, arguments, warn

log = logging.getLogger("dcomp")

Call = Callable[..., str]
"""Words the user's call with some options changed, for a message."""

_DECIDING = ("names", "named", "first_rows", "keys", "asked")


@dataclass(frozen=True)
class Resolved:
    """A table's layout, and the position of each column that the layout needs."""

    header: Header
    layout: Layout
    positions: dict[str, int]
    items: tuple[str, ...]
    """The item columns as `columns=` would name them."""
    known: KnownLayout | None
    ordered: bool = False
    """Whether the user has stated that the order of the items is the answer."""

    @property
    def summary(self) -> str:
        """A sentence that says which columns were taken for what."""
        layout = self.layout
        if layout.is_as_shown or len(layout.columns) != len(COLUMNS[layout.kind]):
            roles = [f"{'shown' if layout.is_as_shown else 'items'} = {' '.join(layout.columns)}"]
        else:
            pairs = zip(COLUMNS[layout.kind], layout.columns, strict=True)
            roles = [role if fold(name) == role else f"{role} = {name}" for role, name in pairs]
        codes = f" ({'/'.join(layout.choice_values)})" if layout.choice_values else ""
        others = {
            "choice": layout.choice and " ".join(layout.choices) + codes,
            "picked": layout.picked,
            "count": layout.count or " ".join(layout.votes),
            "share": layout.share,
            "of": layout.total,
            "rater": layout.rater,
        }
        roles += ["ranked"] * layout.ranked + ["best and worst"] * layout.best_worst
        roles += [f"{role} = {name}" for role, name in others.items() if name]
        title = f" in the {self.known.title} layout" if self.known else ""
        return f"{layout.kind} answers{title}{'' if self.header.named else ', with no header'}: {', '.join(roles)}"

    def check(self) -> None:
        """Refuse a layout that plainly misses the answers, and warn of one that may miss some."""
        header, layout = self.header, self.layout
        is_settled = layout.is_as_shown or self.ordered or layout.position is not None
        is_settled |= bool(
            self.known and ("winner" in "".join(self.known.columns) or layout.kind == PREFERENCE)
        )
        if self.known and (is_settled or len(set(self.positions.values())) >= len(header.names)):
            return
        items, unused = advice.split_samples(header, layout, self.positions)
        if not is_settled and (
            cause := advice.why_no_answers(header, layout, items, unused, _names_the_winner(layout))
        ):
            raise InputError(f"{header.label}: {cause}")
        if doubt := advice.further_trials(header, layout, items, unused):
            warn(f"{header.label}: {doubt}")

    def announce(self) -> None:
        self.check()
        log.info("%s: %s.", self.header.label, self.summary)


def resolve(
    header: Header, options: ColumnOptions, call: Call = arguments, *, checked: bool = True
) -> Resolved:
    """Decide how to read one table. Unless `checked`, lists and dotted names need not occur in its sample."""

    def unknown(cause: str) -> NoAnswersError:
        return NoAnswersError(f"{header.label}: {cause}\n{advice.how_to_read(header, options, call)}")

    known = None if options.columns else _known_layout(header, options, call)
    kind = known.kind if known else options.kind or _kind_of_columns(options)
    if kind is None:
        raise unknown("its columns do not tell which question was asked.")
    if known and known.title == preferences.RANKINGS:
        options = replace(options, ranked=True)
    roles, columns = COLUMNS[check_kind(kind)], ColumnFinder(header, options, checked)
    try:
        items = columns.find(options.columns or (known.columns if known else ()), "columns")
        given: Column | Sequence[Column] | None = options.choice
        if known and given is None:
            given = (str(known.choice), known.worst) if known.worst else known.choice
        choices = columns.find(_several(header, given), "choice")
        choice, later = next(iter(choices), None), choices[1:]
        counts = columns.find(_several(header, options.count), "count")
        share, total = (
            columns.find_one(options.vote_share, "vote_share"),
            columns.find_one(options.total, "total"),
        )
    except NoColumnError as error:
        raise NoAnswersError(str(error)) from None
    rater = columns.find_one(options.rater, "rater")
    others = [name for name in (*later, share, total) if name]
    counts = counts or ([] if share else columns.named(["count"], [*items, choice, rater, *others])[:1])
    tool = next((each for each in matching(folded_names(header)) if each.kind == kind), None)
    if rater is None:
        # "subject" is an item where the table has no column to spare.
        answers = [
            name
            for name in (*counts, choice, *others)
            if name and columns.positions.get(name, 0) < len(header.names)
        ]
        spare = bool(items) or len(header.names) - len(answers) > len(roles)
        own_names = preferences.RATERS if kind == PREFERENCE else [tool.rater] if tool and tool.rater else []
        named = columns.named([*RATER_COLUMNS, *own_names], [*items, choice, *counts])
        rater = next((name for name in named if spare or columns.positions[name] >= len(header.names)), None)
    if options.exclude_raters and rater is None:
        raise InputError(f"{header.label}: `exclude_raters=` needs `rater=`. {header.describe()}")

    as_votes = len(counts) > 1 or (bool(counts) and not options.packed and columns.holds_lists(counts[0]))
    as_shown = choice is not None or as_votes or total is not None or options.out_of is not None
    # The table has these of its own, whatever the file calls their columns.
    own = [RATER] * (rater is not None) + [POSITION] * as_shown
    tie, trial = (
        next(iter(columns.named([name], items)), None) if kind == PREFERENCE and not as_shown else None
        for name in (TIE, TRIAL)
    )
    own += [TIE, TRIAL] * (kind == PREFERENCE)
    keep = columns.find([name for name in options.keep if fold(str(name)) not in own], "keep")
    keep += _purposes(columns, known, [*items, choice, rater])
    position = (
        None
        if as_shown or not known or known.title != "dcomp"
        else _position(columns, keep * (kind != PREFERENCE))
    )
    keep = [name for name in dict.fromkeys(keep) if name != position and (as_votes or name not in counts)]
    where = [
        (rater if rater and fold(each.column) == RATER else columns.find([each.column], "where")[0], each)
        for each in options.where
    ]
    if not items:
        tested = [name for name, _ in where]
        items = _remaining(
            columns, kind, [choice, *counts, *others, rater, tie, trial, *keep], tested, unknown
        )
    _check_items(columns, items, [choice, *counts, *others])
    in_cells, form = items, _form_of_options(columns, kind, items, choice, as_shown, known)
    if (options.ranked or options.picked or later) and form != "picks":
        raise InputError(
            f"{header.label}: `ranked=`, `picked=` and several columns in `choice=` are for triplets from an anchor "
            "and its options, and for preferences."
        )
    if len(items) > len(roles) and options.packed and len(items) % len(roles) == 0 and not form:
        in_cells = [columns.in_turn(items[at :: len(roles)]) for at in range(len(roles))]
    elif (len(items) > len(roles) and not form) or (
        len(items) < len(roles) and not columns.may_hold_lists(items)
    ):
        raise unknown(
            f"{kind} answers need {len(roles)} item columns ({', '.join(roles)}), not {len(items)}."
        )

    codes = as_text(options.choice_values) if options.choice_values else None
    if kind == PREFERENCE:
        if choice is not None and codes is None and len(items) == 2 and not form:
            codes = preferences.codes_for(items, list(map(columns.cells, items)), columns.cells(choice))
    elif known and known.choice and choice is not None and codes is None:
        codes = _known_codes(header, known, columns.cells(choice), given=options.choice is not None)
    if (
        choice is not None
        and columns.holds_lists(choice)
        and (codes or not columns.holds_lists(in_cells[-1]))
    ):
        columns.fields.setdefault(choice, Field((choice,)))  # A list of one key stands for that key.
    # A condition that asks for certain values of a column settles which of its rows count.
    wanted = [name for name, each in where if each.op == "in"]
    void = () if options.keep_void else _void_marks(columns, [*items, choice, *counts, *others, *wanted])
    asked = header.asked if known and header.asked in (*COLUMNS, CHOICES) else None
    layout = Layout(
        kind,
        tuple(in_cells),
        choice=choice,
        choice_values=codes,
        no_choice=tool.no_choice if tool and fold(choice or "") == tool.choice else (),
        undecided=as_text(options.undecided) if options.undecided else (),
        options=form,
        later_choices=tuple(later),
        best_worst=kind == PREFERENCE and preferences.is_best_worst(header, choices, options.ranked),
        ranked=options.ranked,
        picked=options.picked,
        count=counts[0] if counts and not as_votes else None,
        share=share,
        total=total or options.out_of,
        votes=tuple(counts) if as_votes else (),
        keep=tuple(keep),
        rater=rater,
        position=position,
        tie=tie,
        trial=trial,
        void=void,
        where=tuple(where),
        fields=columns.fields,
        packed=options.packed or (options.split is not None and len(items) == len(roles) and not form),
        split=options.split,
        strict=options.strict,
        skip_bad=options.skip_bad,
        exclude_raters=as_text(options.exclude_raters),
        asked=CHOICES if form == "picks" and kind != PREFERENCE else asked,
    )
    if not (as_shown or options.ordered or form or _names_the_winner(layout)):
        layout = replace(layout, looks_sorted=_looks_sorted(columns, layout))
    if options.keep_times and not layout.is_nested:
        layout = replace(layout, keep=(*layout.keep, *_times(columns, layout)))
    positions = {name: columns.positions[name] for name in layout.needed}
    return Resolved(header, layout, positions, tuple(items), known, options.ordered)


def resolve_like(model: Resolved, header: Header, options: ColumnOptions, call: Call = arguments) -> Resolved:
    """Read a further file by the names of the first, in whatever order and letter case it has them."""
    # A lake's files share their columns and their sample, and resolving each again would add up.
    if all(getattr(header, name) == getattr(model.header, name) for name in _DECIDING):
        return replace(model, header=header)
    first, layout, own = model.header, model.layout, [fold(name) for name in header.names]
    wanted = {name: fold(first.names[at]) for name, at in model.positions.items() if at < len(first.names)}
    shared = {name: own.index(folded) for name, folded in wanted.items() if own.count(folded) == 1}
    items = {name for name in model.items if name in wanted}
    if not (first.named and header.named and shared.keys() >= items):
        found = resolve(header, options, call, checked=False)
        if first.named and header.named and not found.known and shared.keys() & items:
            raise NoAnswersError(
                f"{header.label} has only some of the item columns of {first.label} "
                f"({', '.join(model.items)}). Give the files the same names. {header.describe()}"
            )
        return found
    if not model.known and (options.columns or not any(matching(own))):

        def same(names: Sequence[str | None], otherwise: object) -> object:
            found = [shared[name] + 1 if name in shared else name for name in names if name]
            return (
                found if found and all(name in shared or name not in wanted for name in names) else otherwise
            )

        changes = {
            "kind": layout.kind,
            "columns": same(model.items, options.columns),
            "choice": same(layout.choices, options.choice),
            "vote_share": shared[layout.share] + 1 if layout.share in shared else options.vote_share,
            "total": shared[str(layout.total)] + 1 if layout.total in shared else options.total,
            "count": same([layout.count, *layout.votes], options.count),
            "rater": shared[layout.rater] + 1 if layout.rater in shared else options.rater,
            "keep": same(layout.keep, options.keep),
        }
        options = replace(options, **changes)  # type: ignore[arg-type]
    if layout.kind == PREFERENCE:  # A few rows may look like other items by chance.
        options = replace(options, kind=PREFERENCE)
    names = list(header.names)
    for name, at in shared.items():
        names[at] = name
    return resolve(replace(header, names=tuple(names)), options, call, checked=False)


def _known_layout(header: Header, options: ColumnOptions, call: Call) -> KnownLayout | None:
    found = list(matching(folded_names(header)))
    if not found and (own := preferences.known_preferences(header, options)):
        return own
    if len(found) > 1:
        # Where the sides and the choice name items in different ways, a plainer layout of the file serves.
        found.sort(key=lambda known: not _choices_fit(header, known))
    answer = {fold(str(name)) for name in (options.choice, *as_tuple(options.count)) if name is not None}
    if options.choice is not None:
        found.sort(key=lambda known: known.choice is None)
    for known in found:
        if options.kind in (None, known.kind) and answer.isdisjoint(known.columns):
            return known
    if found and options.choice is None and options.kind not in (None, found[0].kind):
        raise InputError(
            f"{header.label} has the columns of {found[0].kind} answers ({', '.join(found[0].columns)}), but "
            f"you passed {arguments(kind=options.kind)}. Name the item columns with `columns=`, or read it as it is:"
            f"\n  {call(kind=found[0].kind)}"
        )
    return None


def _kind_of_columns(options: ColumnOptions) -> str | None:
    given = tuple(fold(str(name)) for name in options.columns or ())
    layouts = matching({*given, fold(str(options.choice))})
    own = PREFERENCE if given == COLUMNS[PREFERENCE] else None
    return next((known.kind for known in layouts if known.columns == given), own)


def _choices_fit(header: Header, known: KnownLayout) -> bool:
    if known.choice is None or known.choice_values or not header.sample:
        return True
    choices = header.cells(header.find([known.choice], "choice")[0])
    return bool(_known_codes(header, known, choices, given=False) or _shown(header, known) & _ids(choices))


def _known_codes(
    header: Header, known: KnownLayout, choices: Sequence[str], given: bool
) -> tuple[str, ...] | None:
    """The codes in the choice column of a known layout, or None if it holds ids."""
    if known.choice_values:
        holds_ids = (
            given and _ids(choices) - set(known.choice_values) and _ids(choices) <= _shown(header, known)
        )
        return None if holds_ids and KINDS[known.kind].picks_an_item else known.choice_values
    # Some labs record the side that was clicked where others record the item.
    # The majority decides, so that a stray word is blamed on its own row.
    words, shown = KINDS[known.kind].sides, _shown(header, known)
    n_sides, n_ids = (
        sum(fold(cell) in words for cell in choices),
        sum(cell in shown for cell in as_text(choices)),
    )
    return words if n_sides > n_ids and {fold(item) for item in shown}.isdisjoint(words) else None


def _shown(header: Header, known: KnownLayout) -> set[str]:
    return _ids([cell for at in header.find(known.columns, "columns") for cell in header.cells(at)])


def _ids(cells: Sequence[str]) -> set[str]:
    return set(as_text(cells)) - {""}


def _several(header: Header, columns: Column | Sequence[Column] | None) -> Sequence[Column]:
    """A comma may be part of one column's name, which only the header can tell."""
    if isinstance(columns, str) and header.position(columns) is not None:
        return [columns]
    return as_tuple(columns)


def _form_of_options(
    columns: ColumnFinder,
    kind: str,
    items: Sequence[str],
    choice: str | None,
    as_shown: bool,
    known: KnownLayout | None,
) -> Literal["picks", "lists"] | None:
    """How a trial gives more than two options, if it does."""
    options = columns.options
    if kind == PREFERENCE:
        n_shown = sum(max(1, clues.list_size(columns.cells(name))) for name in items)
        several = choice is not None and not options.packed and (n_shown > 2 or bool(known and known.worst))
        return "picks" if options.ranked or options.picked or several else None
    if kind != "triplet" or (known and known.title == "dcomp" and not (options.ranked or options.picked)):
        return None
    if options.ranked or options.picked:
        return "picks"
    if options.packed:
        return None
    if choice is not None:
        in_lists = len(items) < 3 and sum(max(1, clues.list_size(columns.cells(name))) for name in items) > 3
        return "picks" if len(items) > 3 or in_lists else None
    if as_shown or len(items) != 3 or options.split is not None or columns.holds_nested(items[0]):
        return None
    near, far = (columns.fields.get(name) or Field((name,)) for name in items[1:])
    # Objects in two lists of their own are no trials side by side.
    roots = {name for each in (near, far) for name in each.columns if each.path and columns.holds_lists(name)}
    in_cells = any(columns.holds_nested(name) and columns.holds_lists(name) for name in items[1:])
    return "lists" if in_cells or len(roots) == 2 else None


def _names_the_winner(layout: Layout) -> bool:
    """Whether the header says that the first option won, or that the last lost."""
    options = KINDS[layout.kind].options
    if len(layout.columns) != len(COLUMNS[layout.kind]):
        return False
    first, last = fold(layout.columns[options[0][0]]), fold(layout.columns[-1])
    is_winner = clues.WINNER_NAME.search(first) and not clues.WINNER_NAME.search(last)
    return bool(is_winner or clues.LOSER_NAME.search(last))


def _looks_sorted(columns: ColumnFinder, layout: Layout) -> bool:
    """Only where the first rows are sorted does the scan pay for checking the rest."""
    if layout.is_nested:
        return True
    ids, codes = code_columns([pa.array(columns.cells(name), pa.string()) for name in layout.columns])
    sound = (np.min(codes, axis=0) >= 0) & ~repeats_an_item(codes, layout.kind)
    return bool(Sorting.of(ids, [each[sound] for each in codes], layout.kind).orders)


def _position(columns: ColumnFinder, keep: Sequence[str]) -> str | None:
    """The column in which dcomp itself wrote which option was picked, and not someone else's of that name."""
    for name in columns.named([POSITION], keep if columns.header.is_frame else ()):
        if _ids(columns.cells(name)) <= {"1", "2", "3"}:
            return name
    return None


def _purposes(columns: ColumnFinder, known: KnownLayout | None, taken: Collection[str | None]) -> list[str]:
    """The columns in which a trial list of dcomp's says why each question was put, under those very names."""
    for name in columns.named([PURPOSE], taken):
        found = {fold(cell) for cell in columns.cells(name)} - {"", PURPOSE}
        if (known and known.title == TRIAL_LIST) or (found and found <= set(PURPOSES)):
            names = [name, *columns.named([CANDIDATE], taken)]
            columns.positions |= {fold(each): columns.positions[each] for each in names}
            return [each if columns.header.is_frame else fold(each) for each in names]
    return []


def _times(columns: ColumnFinder, layout: Layout) -> list[str]:
    """The column of response times, in lower case, so that files which spell it differently share it."""
    once = [name for name in TIME_COLUMNS if [*map(fold, columns.header.names)].count(name) == 1]
    taken = [name for name in layout.names if name not in dict(layout.where) or name in layout.keep]
    for name in columns.named(once[:1], taken):
        if not columns.holds_lists(name):
            columns.positions[fold(name)] = columns.positions[name]
            return [fold(name)]
    return []


def _void_marks(columns: ColumnFinder, taken: Collection[str | None]) -> tuple[tuple[str, VoidMark], ...]:
    """The marks that the table's columns could hold, in any row."""
    header, present = columns.header, folded_names(columns.header)
    names = [*(header.names if header.named else ()), *dict(header.keys)]
    found = []
    for mark in VOID_MARKS:
        if not mark.beside or not present.isdisjoint(mark.beside):
            own = [columns.at(at) for at, name in enumerate(names) if re.fullmatch(mark.columns, fold(name))]
            found += [
                (name, mark) for name in own if not (mark.is_word and clues.are_whole(columns.cells(name)))
            ]
    for field in list(columns.fields.values()):
        if fold(field.columns[0]) == "annotations" and "result" in field.path:
            path = (*field.path[: field.path.index("result")], CANCELLED.columns)
            columns.fields[name := ".".join([field.columns[0], *path])] = Field(field.columns, path)
            found.append((name, CANCELLED))
    return tuple(each for each in dict.fromkeys(found) if each[0] not in taken)


def _remaining(
    columns: ColumnFinder,
    kind: str,
    taken: Sequence[str | None],
    tested: Sequence[str],
    unknown: Callable[[str], InputError],
) -> list[str]:
    """The item columns where the user named none: those that have no other use."""
    header, roles = columns.header, COLUMNS[kind]

    def positions(names: Sequence[str | None]) -> set[int]:
        fields = [columns.fields.get(name) or Field((name,)) for name in names if name is not None]
        return {columns.positions[column] for field in fields for column in field.columns}

    free = sorted(set(range(len(header.names))) - positions(taken))
    # Neither an index nor a column that a condition tests is an item, unless there would be too few.
    for spare in (header.unnamed, lambda: positions(tested)):
        if len(free) > len(roles) or (header.named and spare == header.unnamed):
            free = sorted(set(free) - spare())
    fits = len(free) % len(roles) == 0 if columns.options.packed else len(free) == len(roles)
    fits |= bool(columns.options.ranked or columns.options.picked) and not header.named
    if not free or not (fits or (len(free) == 1 and columns.holds_lists(columns.at(free[0])))):
        raise unknown(f"{kind} answers have {len(roles)} item columns, and {len(free)} could be them.")
    for role, at in zip(roles, free, strict=False):
        if header.position(role) not in (None, at):
            raise unknown(f'the column "{role}" is not where {kind} answers have it ({", ".join(roles)}).')
    items = [columns.at(at) for at in free]
    if header.named and len(items) == len(roles):
        first, names = KINDS[kind].anchors, [fold(name) for name in items]
        anchors = [at for at, name in enumerate(names) if clues.ANCHOR_NAME.fullmatch(name)] if first else []
        if anchors and 0 not in anchors:
            raise unknown(
                f'the column "{items[anchors[0]]}" is named as an anchor is, but does not come first.'
            )
        if clues.LOSER_NAME.search(names[first]) or (
            clues.WINNER_NAME.search(names[-1]) and not clues.WINNER_NAME.search(names[first])
        ):
            raise unknown(f"the names {', '.join(items)} do not fit the order {', '.join(roles)}.")
    # Ids may all be lists, such as colours. Where only some are, the cells have a structure of their own.
    inner = [name for name in items if columns.holds_nested(name)]
    if 0 < len(inner) < len(items) and not columns.options.packed:
        raise unknown(f'the column "{inner[0]}" holds lists or objects, where the others hold ids.')
    return items


def _check_items(columns: ColumnFinder, items: Sequence[str], answers: Sequence[str | None]) -> None:
    header = columns.header
    numbered = any(not isinstance(each, str) or each.isdecimal() for each in columns.options.columns or ())
    if numbered and any(columns.positions.get(name) == 0 for name in items) and header.is_row_counter(0):
        raise InputError(
            f"{header.label}: column 1 has no name and looks like a pandas index, not like items. "
            "Column numbers count it, so start `columns=` from 2, or use the columns' names."
        )
    if twice := [name for name in items if name in answers]:
        raise InputError(
            f'{header.label}: the column "{twice[0]}" cannot hold both an item and the choice or count. '
            "`columns=` lists the items as they were shown, without `choice=` and `count=`."
        )
