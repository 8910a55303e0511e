"""Finding the columns that options name: by name or number, by a dotted name, or by a pattern."""

import re
from collections.abc import Collection, Sequence

from dcomp.data.table.columns import nested
from dcomp.data.table.columns.header import Header, NoColumnError
from dcomp.data.table.columns.layout import Field
from dcomp.data.table.columns.options import Column, ColumnOptions
from dcomp.data.table.kinds import fold
from dcomp.errors import name_some


class ColumnFinder:
    """Finds the columns that options name, and records where each is under the name that it gives it."""

    def __init__(self, header: Header, options: ColumnOptions, checked: bool) -> None:
        self.header, self.options, self.checked = header, options, checked
        self.positions: dict[str, int] = {}
        self.fields: dict[str, Field] = {}
        # A file's kept column goes by the user's spelling, which is then the same for all files.
        kept = () if header.is_frame else options.keep
        self._spellings = {fold(each): each.strip() for each in kept if isinstance(each, str)}

    def at(self, position: int) -> str:
        name = self.header.name(position)
        spelled = self._spellings.get(fold(name), name)
        name = spelled if spelled != name and self.header.position(spelled) == position else name
        self.positions[name] = position
        return name

    def find(self, columns: Sequence[Column], option: str) -> list[str]:
        inner = [self._field(column, option) for column in columns]
        whole = [column for column, name in zip(columns, inner, strict=True) if name is None]
        positions = iter(self.header.find(whole, option))
        return [name or self.at(next(positions)) for name in inner]

    def find_one(self, column: Column | None, option: str) -> str | None:
        return None if column is None else self.find([column], option)[0]

    def named(self, names: Sequence[str], taken: Collection[str | None]) -> list[str]:
        """Those of the names that the table has, the table's own columns before its folders' keys."""
        present = folded_names(self.header)
        found = [self.header.position(name) for name in names if name in present]
        own = [at for at in found if at is not None and at < len(self.header.names)]
        keys = [at for at in found if at is not None and at not in own]
        return [name for name in map(self.at, own + keys) if name not in taken]

    def in_turn(self, columns: Sequence[str]) -> str:
        """Name the field that takes one trial's value from each of these columns."""
        name = name_some(columns, 3)
        self.fields[name] = Field(tuple(columns))
        return name

    def cells(self, name: str) -> list[str]:
        field = self.fields.get(name) or Field((name,))
        cells = [cell for column in field.columns for cell in self.header.cells(self.positions[column])]
        if not field.path:
            return cells
        found = [nested.follow(cell, field.path) for cell in cells]
        return [
            nested.to_text(each) for one in found for each in (one if isinstance(one, nested.Each) else [one])
        ]

    def holds_lists(self, name: str) -> bool:
        return any(cell.startswith("[") for cell in self.cells(name))

    def holds_nested(self, name: str) -> bool:
        cells = [cell for cell in self.cells(name) if cell]
        return 2 * sum(isinstance(nested.parse(cell), list | dict) for cell in cells) > len(cells)

    def may_hold_lists(self, names: Sequence[str]) -> bool:
        if not self.checked or self.options.split is not None or any(map(self.holds_lists, names)):
            return True
        return not all(any(self.cells(name)) for name in names)

    def _field(self, column: Column, option: str) -> str | None:
        """Take a name that no column has as a pattern or a dotted name, if it is one."""
        if not isinstance(column, str) or self.header.position(column) is not None:
            return None
        name = column.strip()
        if name.count("*") == 1 and (found := self._numbered(name)):
            others = [each for each in self.fields if "*" in each and not self.fields[each].path]
            if others and found.keys() != self._numbered(others[0]).keys():
                odd = sorted(found.keys() ^ self._numbered(others[0]).keys())
                raise NoColumnError(
                    f'{self.header.label}: "{others[0]}" and "{name}" must match one column each for every trial, '
                    f"but only one of them has a match where * is {name_some(odd)}."
                )
            order = sorted(found, key=lambda number: (len(number), number))
            self.fields[name] = Field(tuple(self.at(found[trial]) for trial in order))
            return name
        steps = name.split(".")
        for size in reversed(range(1, min(len(steps), nested.DEEPEST))):
            if (position := self.header.position(".".join(steps[:size]))) is not None:
                self.fields[name] = Field((self.at(position),), tuple(steps[size:]))
                if self.checked and any(cells := self.header.cells(position)) and not any(self.cells(name)):
                    inner = nested.leaves(cells, self.header.name(position))
                    if fold(name) not in map(fold, inner):
                        listed = name_some([each for each in inner if each != self.header.name(position)], 20)
                        raise self.header.no_column(name, option, f" Inside are {listed}." if listed else "")
                return name
        return None

    def _numbered(self, pattern: str) -> dict[str, int]:
        """The columns that match a pattern, by the number that its * stands for."""
        shape = re.compile(r"(\d+)".join(map(re.escape, fold(pattern).split("*"))))
        matches = ((shape.fullmatch(fold(name)), at) for at, name in enumerate(self.header.names))
        return {match[1]: at for match, at in matches if match}


def folded_names(header: Header) -> set[str]:
    return {fold(name) for name in (*(header.names if header.named else ()), *dict(header.keys))}
