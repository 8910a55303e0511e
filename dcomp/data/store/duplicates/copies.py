"""Deciding which new rows are copies of rows that a store has, and which are further votes.

docs/store.md states the rules. Where the rows allow both readings, the ingest stops.
"""

import dataclasses
import posixpath
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.data.io.input_file import FORMATS
from dcomp.data.store.duplicates.overlap import (
    Holding,
    SampleFindings,
    find_overlaps,
    holdings_of,
    other_folders,
)
from dcomp.data.store.duplicates.repeats import Rest, Role, without_equal_rows, without_known_keys
from dcomp.data.store.duplicates.thresholds import FEW_ROWS, LIKELY, MANY_ROWS, MOST_CORRECTED
from dcomp.data.store.fingerprints import same_content
from dcomp.data.store.format.manifest import Manifest, Source
from dcomp.data.store.writer import Writer
from dcomp.data.table.kinds import RATER, fold
from dcomp.errors import InputError, counted, name_some

OVERLAPS = ("votes", "once")


class Rules(NamedTuple):
    """What the user has said of repeated rows, and whether a source's file is no longer where it was."""

    key: str | None = None
    overlap: str | None = None
    is_gone: Callable[[Source], bool] = lambda source: False


class _PartlyShared(InputError):
    """Two sources share some rows, and each has others."""


def without_copies(writer: Writer, manifest: Manifest, new: Set[str], rules: Rules) -> Manifest:
    """The version without those rows of the `new` sources that others have already."""
    if rules.key and any(each.rows for each in manifest.sources if each.id in new):
        manifest = _applied(manifest, without_known_keys(writer, manifest, new, rules.key))
    holdings = holdings_of(manifest, new)
    if rules.overlap == "votes" or not _has_pairs(holdings, rules.key):
        return manifest
    try:
        return _Comparison(writer, manifest, holdings, rules).settled(thorough=rules.overlap == "once")
    except _PartlyShared:
        # The other rows may be copies too, of a source of which they are too small a part to have shown.
        return _Comparison(writer, manifest, holdings, rules).settled(thorough=True)


def _has_pairs(holdings: Sequence[Holding], key: str | None) -> bool:
    """Whether a new source is to be compared with any other."""
    families = Counter(_family(each, key) for each in holdings)
    return len(families) > 1 and any(each.new for each in holdings)


def _family(holding: Holding, key: str | None) -> str:
    """Sources of one family hold different answers, because their keys or one log say so."""
    if key and fold(key) in map(fold, holding.columns):
        return "key"
    return holding.source.log or holding.source.id


class _Comparison:
    """Links the sources that share rows, and takes each connected group apart into layers."""

    def __init__(self, writer: Writer, manifest: Manifest, holdings: Sequence[Holding], rules: Rules) -> None:
        self.writer, self.manifest, self.holdings, self.rules = writer, manifest, holdings, rules
        self.links: dict[int, set[int]] = defaultdict(set)
        self.doubts: dict[int, str] = {}

    def settled(self, *, thorough: bool) -> Manifest:
        findings = find_overlaps(
            self.writer.store, self.manifest, self.holdings, self._matters, thorough=thorough
        )
        for link in findings.links:
            self._link(link.one, link.other)
        places = {each.source.id: at for at, each in enumerate(self.holdings)}
        for at, each in enumerate(self.holdings):
            for other in (places[name] for name in each.source.relies_on if each.new and name in places):
                if self._matters(other, at):
                    self._link(other, at)
        self._link_equal(findings)
        self._link_sums(findings.dense)
        self._link_small(findings)
        if thorough:
            self._link_remainders(places)
        self._check_corrected(findings)
        self._check_scattered(findings)
        groups = list(self._groups())
        if not groups:
            return self.manifest
        roles: dict[str, Role] = {}
        for number, layers in enumerate(groups):
            columns = set.intersection(*(self.holdings[at].columns for at in layers)) - {RATER}
            roles |= {
                self.holdings[at].source.id: Role(number, layer, tuple(sorted(columns)))
                for at, layer in layers.items()
            }
        revised = _applied(self.manifest, without_equal_rows(self.writer, self.manifest, roles))
        left = {each.id: each.rows for each in revised.sources}
        for layers in groups if self.rules.overlap is None else ():
            self._check(layers, sum(left[self.holdings[at].source.id] for at in layers), findings)
        return revised

    def _matters(self, one: int, other: int) -> bool:
        first, second = self.holdings[one], self.holdings[other]
        return (first.new or second.new) and _family(first, self.rules.key) != _family(second, self.rules.key)

    def _link(self, one: int, other: int) -> None:
        first, second = self.holdings[one], self.holdings[other]
        keys = other_folders(first.source.url, second.source.url)
        if keys and RATER not in first.columns and not (self._is_gone(one) or self._is_gone(other)):
            # The folders may stand for two people or for two deliveries.
            if first.digest == second.digest and first.source.rows < MANY_ROWS:
                return
            self.doubts[one] = (
                f'but their folders differ in "{keys[0]}". If that tells their answers apart, name it with `keep=`'
            )
        self.links[one].add(other)
        self.links[other].add(one)

    def _is_gone(self, at: int) -> bool:
        return not self.holdings[at].new and self.rules.is_gone(self.holdings[at].source)

    def _link_equal(self, findings: SampleFindings) -> None:
        """Equal rows show without a sample. So does a dense source that starts with another's first rows."""
        earlier: dict[object, list[int]] = defaultdict(list)
        dense = set(findings.dense)
        for at, each in enumerate(self.holdings):
            head = each.stretches[0][1].head
            for mark in (each.digest, head) if head else (each.digest,):
                if each.new and (mark != head or (at in dense and at not in findings.agreement)):
                    for other in earlier[mark]:
                        if self._matters(at, other):
                            self._link(other, at)
                earlier[mark].append(at)

    def _link_sums(self, dense: Sequence[int]) -> None:
        """Link new sources that add up to some of the others, as after a compaction, where samples may miss one."""
        unclear = {*dense, *(at for at, others in self.links.items() if others and self.holdings[at].new)}
        if not unclear:
            return
        urls = [each.source.url or "" for each in self.holdings]
        new = [at for at, each in enumerate(self.holdings) if each.new]
        folders = defaultdict(list)
        for at in new:
            folders[posixpath.dirname(urls[at])].append(at)
            folders[posixpath.dirname(posixpath.dirname(urls[at])) + "/*"].append(at)
        wholes = {(at,) for at in unclear} | {
            tuple(each) for each in (new, *folders.values()) if not unclear.isdisjoint(each)
        }
        digests = np.array([each.digest for each in self.holdings], np.uint64)
        orders = np.arange(len(urls)), np.argsort(urls, kind="stable")
        for whole in sorted(wholes):
            total = digests[list(whole)].sum()
            sums = (_adding_up(digests, order[~np.isin(order, whole)], total) for order in orders)
            parts = next(filter(None, sums), [])
            # One link for each source holds both sides together.
            for side, others in ((whole, parts), (parts, whole)):
                for at in side:
                    fitting = (each for each in others if not other_folders(urls[at], urls[each]))
                    if (other := next(fitting, None)) is not None and self._matters(at, other):
                        self._link(other, at)

    def _link_small(self, findings: SampleFindings) -> None:
        """A source that holds copies of others may hold some whose rows alone are too few to show it."""
        inside = defaultdict(list)
        for each in findings.inside:
            if self.links.get(each.other) and each.one not in self.links[each.other]:
                inside[each.other].append(each)
        for at, found in inside.items():
            sources = [self.holdings[other].source for other in self.links[at]]
            unexplained = self.holdings[at].source.rows - sum(each.rows for each in sources)
            found = [each for each in found if self.holdings[each.one].source.rows <= unexplained]
            exact = sum(self.holdings[each.one].source.rows for each in found) == unexplained
            for each in found:
                continues = not {other.id for other in sources}.isdisjoint(
                    self.holdings[each.one].source.relies_on
                )
                if not (exact or continues or each.chance**each.n < LIKELY):
                    self.doubts[at] = "and some have too few rows to tell that from chance"
                self._link(each.one, at)

    def _link_remainders(self, places: Mapping[str, int]) -> None:
        """What an earlier copy added to a source, which may be a single row, goes with that source."""
        for at, each in enumerate(self.holdings):
            originals = (places[name] for name in each.source.relies_on if not each.new and name in places)
            for other in {other for original in originals for other in self.links.get(original, ())}:
                if self._matters(at, other):
                    self._link(at, other)

    def _check_corrected(self, findings: SampleFindings) -> None:
        """Mostly equal answers to the same questions are another person's, unless they took the others' place."""
        for each in findings.asked_again if self.rules.overlap is None else ():
            rated = RATER in self.holdings[each.one].columns
            alike = each.shared >= max((0.5 if rated else 1 - MOST_CORRECTED) * each.n, FEW_ROWS)
            if alike and self._is_gone(each.one):
                raise self._refusal(
                    [each.one, each.other], "share most of their rows, and dispute the others"
                )

    def _check_scattered(self, findings: SampleFindings) -> None:
        """Here chance matches are so common that nothing says which of the other sources a copy is of."""
        unlinked = [each for each in findings.scattered if not self.links.get(each.one)]
        if unlinked and self.rules.overlap is None:
            raise self._refusal(
                {at for each in unlinked for at in each[:2]}, "share rows, some of them by chance"
            )
        for each in unlinked:
            self._link(each.one, each.other)

    def _groups(self) -> Iterator[dict[int, int]]:
        """For each group of linked sources, their layers: 0 for those in the store, and no two linked ones in one."""
        seen: set[int] = set()
        for start in sorted(self.links):
            if start in seen or not self.links[start]:
                continue
            order = self._breadth_first([start])
            seen.update(order)
            layers = {at: 0 for at in order if not self.holdings[at].new}
            for at in self._breadth_first(sorted(layers) or [start]):
                taken = {layers[other] for other in self.links[at] if other in layers}
                layers.setdefault(at, min(set(range(len(taken) + 1)) - taken))
            yield layers

    def _breadth_first(self, starts: Iterable[int]) -> list[int]:
        found = dict.fromkeys(starts)
        waiting = deque(found)
        while waiting:
            more = sorted(self.links[waiting.popleft()] - found.keys())
            found |= dict.fromkeys(more)
            waiting.extend(more)
        return list(found)

    def _check(self, layers: Mapping[int, int], kept: int, findings: SampleFindings) -> None:
        """Copies are certain if one layer has all the rows of the others, and those are too many for chance."""
        sizes: Counter[int] = Counter()
        for at, layer in layers.items():
            sizes[layer] += self.holdings[at].source.rows
        shared = sizes.total() - kept
        if not shared:
            if any(map(self._is_gone, layers)):
                raise self._refusal(layers, "hold the same answers, with other values in a kept column")
            return
        what = f"share {counted(shared, 'row')}"
        if kept > max(sizes.values()):
            raise _PartlyShared(str(self._refusal(layers, f"{what}, and each has others too")))
        if doubt := next((self.doubts[at] for at in layers if at in self.doubts), None):
            raise self._refusal(layers, f"{what}, {doubt}")
        fewest = kept if len(sizes) == 1 else sorted(sizes.values())[-2]
        agreement = max(findings.agreement.get(at, 0.0) for at in layers)
        chance = max(findings.chance.get(at, 0.0) for at in layers)
        moved = all(self._is_gone(at) for at, layer in layers.items() if not layer)
        if agreement**fewest > LIKELY**2 or (fewest < FEW_ROWS and not (moved and chance**fewest < LIKELY)):
            raise self._refusal(layers, f"{what}, too few to tell a copy from a second answer that agrees")
        if len(layers) == 2 and not moved and _differ_unseen(*(self.holdings[at] for at in layers)):
            raise self._refusal(
                layers, f"{what}, but differ in what was not read. If a column names the rater, pass `rater=`"
            )

    def _refusal(self, members: Iterable[int], finding: str) -> InputError:
        sources = [self.holdings[at] for at in sorted(members)]
        names = [each.source.url or ("the new table" if each.new else "an earlier table") for each in sources]
        has_files = any(each.new and each.source.url for each in sources)
        other_way = (
            "If the new files take the place of earlier ones, pass `mirror=True`."
            if has_files
            else 'Or give each table a key, such as `batch="2026-11-01"`.'
        )
        return InputError(
            f"{name_some(names, 4)} {finding}. They may be copies or further votes, so nothing was taken in. To count "
            f'equal rows once, pass `overlap="once"`; to count them all, `overlap="votes"`. {other_way} If a column '
            "has an id for each answer, name it with `key=`."
        )


def _differ_unseen(one: Holding, other: Holding) -> bool:
    """Whether two text files without raters have the same answers in the same order, and yet other bytes."""
    names = {posixpath.splitext(each.source.url or "")[1].lower() for each in (one, other)}
    return (
        RATER not in one.columns
        and [FORMATS.get(name) for name in names] == ["text"]
        and (one.digest, one.stretches[0][1].head) == (other.digest, other.stretches[0][1].head)
        and not same_content(one.source.id, other.source.id)
    )


def _adding_up(digests: NDArray[np.uint64], order: NDArray[np.intp], total: np.uint64) -> list[int]:
    """The sources whose digests add up to the total: any among the last 24 of `order`, or any range of it."""
    sums = np.concatenate([np.zeros(1, np.uint64), digests[order].cumsum()])
    _, starts, ends = np.intersect1d(sums + total, sums, return_indices=True)
    if len(starts) and starts[0] < ends[0]:
        return list(order[starts[0] : ends[0]].tolist())
    # Meet in the middle: every subset of one half is looked up among those of the other.
    halves, subsets = np.array_split(order[-24:], 2), []
    for half in halves:
        sums = np.zeros(1, np.uint64)
        for digest in digests[half]:
            sums = np.concatenate([sums, sums + digest])
        subsets.append(sums)
    _, *masks = np.intersect1d(total - subsets[0], subsets[1], return_indices=True)
    return [
        int(at)
        for half, mask in zip(halves, masks, strict=True)
        for bit, at in enumerate(half)
        if len(mask) and mask[0] >> bit & 1
    ]


def _applied(manifest: Manifest, rests: Mapping[int, Rest]) -> Manifest:
    lost: Counter[str] = Counter()
    others: dict[str, set[str]] = defaultdict(set)
    for at, rest in rests.items():
        ((source, rows),) = manifest.data[at].runs
        lost[source] += rows - (rest.file.rows if rest.file else 0)
        others[source] |= {manifest.sources[other].id for other in rest.others} - {source}
    data = (rests[at].file if at in rests else file for at, file in enumerate(manifest.data))
    sources = (
        dataclasses.replace(
            each,
            rows=each.rows - lost[each.id],
            repeated=each.repeated + lost[each.id],
            relies_on=tuple(sorted({*each.relies_on, *others[each.id]})),
        )
        if each.id in lost
        else each
        for each in manifest.sources
    )
    return dataclasses.replace(manifest, data=tuple(filter(None, data)), sources=tuple(sources))
