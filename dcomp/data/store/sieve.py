"""What a store's deletions keep out: rows, catch trials, and erased ids in names."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dcomp.data.store.format.manifest import Deletion, Manifest, Rule
from dcomp.data.table.block import Block
from dcomp.data.table.ids import canonical
from dcomp.data.table.kinds import COLUMNS, COUNT, RATER, fold
from dcomp.data.table.selection.conditions import Condition
from dcomp.data.table.selection.matching import Mask, mask, texts_of

ANY_ITEM = "item"
"""In a deletion, the name for all of a row's item columns at once."""

_HIDDEN = "erased-"
# A shorter id, such as 7, is part of many other numbers and words.
_SHORTEST_INSIDE_A_WORD = 4

Value = TypeVar("Value")


class Sieve:
    """Applies deletions. `salt` is the store's id."""

    def __init__(self, deletions: Iterable[Deletion], salt: str) -> None:
        self.deletions, self.salt = tuple(deletions), salt
        self._rules = _merged([deletion.rules for deletion in self.deletions])
        self._erased = {
            value for rules in self._rules for rule in rules if rule.hashed for value in rule.values
        }
        self._lengths = {int(value.partition(":")[0]) for value in self._erased}
        self._names: dict[str, str] = {}

    @classmethod
    def of(cls, manifest: Manifest | None) -> Self:
        return cls(manifest.deletions, manifest.store) if manifest else cls((), "")

    def deleted(self, block: Block, kind: str, ids: pa.Array) -> Mask:
        """The rows that some deletion covers. `ids` has the id for each code."""
        covered = np.zeros(len(block), bool)
        for rules in self._rules:
            covered |= np.logical_and.reduce([self._rows_meeting(rule, block, kind, ids) for rule in rules])
        return covered

    def deleted_raters(self, raters: pa.Array) -> Mask:
        """The raters who are deleted with all their answers."""
        covered = np.zeros(len(raters), bool)
        for rules in self._rules:
            if all(rule.column == RATER for rule in rules):
                covered |= np.logical_and.reduce([self.meeting(rule, raters) for rule in rules])
        return covered

    def without_raters(self, by_rater: Mapping[str, Value]) -> dict[str, Value]:
        deleted = self.deleted_raters(pa.array(list(by_rater), pa.string()))
        return dict(entry for entry, gone in zip(by_rater.items(), deleted, strict=True) if not gone)

    def meeting(self, rule: Rule, cells: pa.Array) -> Mask:
        if not rule.hashed:
            return mask(Condition(rule.column, rule.op, rule.values), cells, as_ids=rule.as_ids)
        spellings, wanted = texts_of(cells).dictionary_encode(), set(rule.values)
        found = [self._digest(text) in wanted for text in as_ids(spellings.dictionary)]
        met: Mask = np.array(found, bool)[np.asarray(spellings.indices)] == (rule.op == "in")
        return met

    def hashed(self, rule: Rule) -> Rule:
        """The same rule, without its ids in clear."""
        if rule.hashed:
            return rule
        digests = map(self._digest, as_ids(pa.array(rule.values, pa.string())))
        return replace(rule, values=tuple(sorted(digests)), as_ids=True, hashed=True)

    def hidden(self, text: str) -> str:
        """A URL or other text, with a hash in place of each part between slashes that has an erased id in it."""
        return "/".join(map(self._hidden_name, text.split("/"))) if self._erased else text

    def _hidden_name(self, name: str) -> str:
        if name not in self._names:
            done = name.startswith(_HIDDEN) and len(name) == len(_HIDDEN) + 32
            telling = not done and any(map(self._has_erased_id, {name, unquote(name)}))
            self._names[name] = _HIDDEN + self._digest(name)[-32:] if telling else name
        return self._names[name]

    def _has_erased_id(self, text: str) -> bool:
        return any(
            self._digest(text[start : start + length]) in self._erased
            for length in self._lengths - {0}
            for start in range(len(text) - length + 1)
            if length >= _SHORTEST_INSIDE_A_WORD or (_is_edge(text, start) and _is_edge(text, start + length))
        )

    def _digest(self, text: str) -> str:
        digest = hashlib.sha256(f"{self.salt} {text}".encode(errors="surrogatepass"))
        return f"{len(text)}:{digest.hexdigest()}"

    def _rows_meeting(self, rule: Rule, block: Block, kind: str, ids: pa.Array) -> Mask:
        if rule.column in (ANY_ITEM, *COLUMNS[kind]) and rule.column not in block.carried:
            met = self.meeting(rule, ids)
            named = zip(COLUMNS[kind], block.codes, strict=True)
            found: Mask = np.logical_or.reduce(
                [met[codes] for name, codes in named if rule.column in (name, ANY_ITEM)]
            )
            return found
        if rule.column == COUNT:
            return self.meeting(rule, pa.array(block.votes))
        name = column_among(block.carried, rule.column)
        return self.meeting(rule, block.carried[name] if name else pa.nulls(len(block), pa.string()))


def as_ids(texts: pa.Array) -> list[str]:
    """Each text as the id that it spells."""
    ids: list[str] = canonical(texts).cast(pa.string()).fill_null("").to_pylist()
    return ids


def column_among(names: Collection[str], column: str) -> str | None:
    return column if column in names else next((name for name in names if fold(name) == fold(column)), None)


def _merged(deletions: Sequence[tuple[Rule, ...]]) -> list[tuple[Rule, ...]]:
    """Thousands of deletions of one rater each are tested as one."""
    values: dict[Rule, list[str]] = defaultdict(list)
    others = []
    for rules in deletions:
        if len(rules) == 1 and rules[0].op == "in":
            values[replace(rules[0], values=())] += rules[0].values
        else:
            others.append(rules)
    return [*others, *((replace(rule, values=tuple(listed)),) for rule, listed in values.items())]


def _is_edge(text: str, at: int) -> bool:
    pair = text[at - 1 : at + 1] if 0 < at < len(text) else ""
    return not (pair.isdigit() or pair.isalpha())
