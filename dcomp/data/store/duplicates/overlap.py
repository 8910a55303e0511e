"""Finding the sources that share more rows than chance or a repeated study explains.

The manifest has a small sample of each source's rows. These are looked up in the new rows, so the work does not
grow with the rows of the store. Only a source that this makes suspect is read, and judged on a larger sample.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.io.finding.lakes import keys_of
from dcomp.data.store.duplicates.chance import (
    Found,
    SampleIndex,
    asked_again,
    beyond_chance,
    chance_of_row,
    counts_of,
    fits_inside,
    is_much,
    joined,
    look_up,
)
from dcomp.data.store.duplicates.thresholds import (
    CROWDED,
    FEWEST_HASHES,
    HASHES_AT_ONCE,
    LARGER_SAMPLE,
    LINKED,
    RECENT_FILES,
    RECENT_ROWS,
)
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import DataFile, Manifest, Sample, Source
from dcomp.data.store.format.rows import in_groups, read_rows
from dcomp.data.store.format.samples import drawn, hashes_in, row_hashes, samples_of, stretches
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import RATER, TIE, fold
from dcomp.data.table.questions import Hashes

_MOST_FILES_IN_A_TASK = 32

Result = TypeVar("Result")


@dataclass(eq=False)
class Holding:
    """A source's rows: for each stretch of them, its data file and its sample."""

    source: Source
    new: bool
    stretches: list[tuple[DataFile, Sample]]

    @cached_property
    def digest(self) -> int:
        """The same for the same rows in any order, and for several sources the sum of theirs."""
        return sum(int(sample.digest, 16) for _, sample in self.stretches) % 2**64

    @cached_property
    def columns(self) -> set[str]:
        return {name for _, sample in self.stretches for name in sample.columns}


class Overlap(NamedTuple):
    """Of a sample of `n` rows of one source, another has `shared`, where `chance` is a row's chance of that."""

    one: int
    other: int
    n: int
    shared: int
    chance: float


class SampleFindings(NamedTuple):
    """What the samples show. Sources are given by their positions.

    Attributes:
        links: the overlaps beyond chance.
        inside: those in which all of a sample was found, though chance may explain it.
        asked_again: those that come with other answers to the same questions.
        scattered: those of a source that lies within several others together.
        dense: the new sources that have so many of all possible rows that a sample tells little.
        agreement: for a new source whose questions others answer too, how often they agree with it.
        chance: for a new source, the chance that it has an unrelated row.
    """

    links: list[Overlap]
    inside: list[Overlap]
    asked_again: list[Overlap]
    scattered: list[Overlap]
    dense: list[int]
    agreement: dict[int, float]
    chance: dict[int, float]


def other_folders(one: str | None, other: str | None) -> list[str]:
    """The keys, as in `date=2026-11-01/`, to which two URLs give different values."""
    others = _keys(other)
    return [key for key, value in _keys(one).items() if others.get(key, value) != value]


@functools.lru_cache(2**14)
def _keys(url: str | None) -> dict[str, str]:
    return {fold(key): value for key, value in keys_of(url or "")}


def with_samples(store: Folder, manifest: Manifest) -> Manifest:
    """The version with a sample for each stretch of rows. Formats 1 and 2 have none."""
    sample = partial(_with_samples, store, manifest.kind, manifest.carried_schema, manifest.next_code)
    groups = in_groups((file for file in manifest.data if not file.samples), _MOST_FILES_IN_A_TASK)
    tasks = [task("sample-rows", partial(sample, group)) for group in groups]
    if not tasks:
        return manifest
    sampled = {file.path: file for files in compute(tasks, "Sampling the store's rows") for file in files}
    return replace(manifest, data=tuple(sampled.get(file.path, file) for file in manifest.data))


def _with_samples(
    store: Folder, kind: str, carried: pa.Schema, n_codes: int, files: Sequence[DataFile]
) -> list[DataFile]:
    return [
        replace(file, samples=samples_of(read_rows(store, [file], kind, carried, n_codes), kind, file.runs))
        for file in files
    ]


def holdings_of(manifest: Manifest, new: Iterable[str]) -> list[Holding]:
    """The sources that have rows, in the order in which they were taken in."""
    found, new = defaultdict(list), set(new)
    for file in manifest.data:
        for (source, _), sample in zip(file.runs, file.samples, strict=True):
            found[source].append((file, sample))
    return [Holding(each, each.id in new, found[each.id]) for each in manifest.sources if each.id in found]


def find_overlaps(
    store: Folder,
    manifest: Manifest,
    holdings: Sequence[Holding],
    matters: Callable[[int, int], bool],
    *,
    thorough: bool,
) -> SampleFindings:
    """Compare each new source with all others, as far as a pair `matters`.

    A `thorough` search reads the whole store, and links sources that share even a few rows.
    """
    most = max(HASHES_AT_ONCE // len(holdings), FEWEST_HASHES)
    samples = [
        np.concatenate([hashes_in(sample, -(-most // len(each.stretches))) for _, sample in each.stretches])
        for each in holdings
    ]
    new = {at for at, each in enumerate(holdings) if each.new}
    smallest = min(holdings[at].source.rows for at in new)
    searched = new | _recent(holdings, lambda at: holdings[at].source.rows > 2 * smallest)
    search = partial(_search, store, manifest, holdings, matters)
    findings = search(samples, searched, sure=False, thorough=False)
    # Among dense sources, only the counts of all their rows can show a copy.
    if max(findings.chance.values()) > CROWDED and (more := _recent(holdings, lambda at: True) - searched):
        searched |= more
        findings = search(samples, searched, sure=False, thorough=False)
    suspects = {at for link in (*findings.links, *findings.scattered) for at in link[:2]}
    if thorough:
        suspects, searched = suspects | searched, set(range(len(holdings)))
    if not suspects:
        return findings
    chosen = [holdings[at] for at in suspects]
    parts = _by_source(store, manifest, chosen, "sample-rows", _draw)
    for at in suspects:
        samples[at] = drawn(np.concatenate(parts[holdings[at].source.id]), LARGER_SAMPLE)
    return search(samples, searched | suspects, sure=True, thorough=thorough)


def _recent(holdings: Sequence[Holding], wanted: Callable[[int], bool]) -> set[int]:
    """The latest of the wanted sources in the store, as many as are quick to read."""
    recent: set[int] = set()
    files: dict[str, int] = {}
    earlier = (at for at in reversed(range(len(holdings))) if not holdings[at].new and wanted(at))
    for at in itertools.islice(earlier, 8 * RECENT_FILES):
        more = files | {file.path: file.rows for file, _ in holdings[at].stretches}
        if len(more) <= RECENT_FILES and sum(more.values()) <= RECENT_ROWS:
            recent.add(at)
            files = more
    return recent


def _search(
    store: Folder,
    manifest: Manifest,
    holdings: Sequence[Holding],
    matters: Callable[[int, int], bool],
    samples: Sequence[Hashes],
    searched: Iterable[int],
    *,
    sure: bool,
    thorough: bool,
) -> SampleFindings:
    """Look all samples up in the `searched` sources."""
    searched = sorted(searched)
    index = SampleIndex(samples)
    wanted = Shared(index.questions, "questions")
    look = partial(look_up, manifest.kind)
    parts = _by_source(store, manifest, [holdings[at] for at in searched], "find-copies", look, wanted)
    new = np.array([each.new for each in holdings])
    findings = SampleFindings([], [], [], [], [], {}, {})
    founds = {at: joined(parts[holdings[at].source.id]) for at in searched}
    for at, found in founds.items():
        own = counts_of(samples[at], found)
        chance = chance_of_row(own, holdings[at].source.rows / found.questions, sure)
        if new[at]:
            findings.chance[at] = chance
            findings.dense.extend([at] * (chance > 0.3))
        if not index.is_shared(found, samples[at]):
            continue
        # A question that is asked far more often than the rest, such as a control, is no sign of a copy.
        owners, n, shared, disputed = index.tally(found, 3 * float(np.median(own)) + 2)
        kept = (owners != at) & (new[owners] | new[at]) & (n > 0)
        owners, n, shared, disputed = owners[kept], n[kept], shared[kept], disputed[kept]
        if not len(owners):
            continue
        if new[at] and asked_again(n.sum(), shared.sum(), disputed.sum(), chance):
            findings.agreement[at] = float(shared.sum() / (shared + disputed).sum())
        linked = beyond_chance(n, shared, disputed, chance, sure)
        if sure and not thorough:
            linked &= is_much(n, shared, chance)
        for row in np.flatnonzero(~linked & (shared == n)):
            if (owner := int(owners[row])) in founds:
                share = holdings[owner].source.rows / (holdings[owner].source.rows + holdings[at].source.rows)
                linked[row] = fits_inside(np.unique(samples[owner]), founds[owner], found, share, sure)
        mostly = ~linked & ~new[owners] & (2 * shared >= n) & asked_again(n, shared, disputed, chance)
        for overlaps, which in [
            (findings.links, linked),
            (findings.inside, ~linked & (shared == n)),
            (findings.asked_again, mostly),
        ]:
            overlaps += [
                Overlap(int(owners[row]), at, int(n[row]), int(shared[row]), chance)
                for row in np.flatnonzero(which)
                if matters(int(owners[row]), at)
            ]
    if max(findings.chance.values()) > CROWDED:
        findings.scattered.extend(_inside_several(holdings, matters, samples, founds, sure))
    return findings


def _inside_several(
    holdings: Sequence[Holding],
    matters: Callable[[int, int], bool],
    samples: Sequence[Hashes],
    founds: Mapping[int, Found],
    sure: bool,
) -> Iterator[Overlap]:
    """The new sources that lie within the earlier ones together, and the earlier ones within the new.

    Where chance matches are common, the share that each single one has of them does not stand out.
    """

    @functools.cache
    def pooled(members: tuple[int, ...]) -> tuple[Found, float]:
        found, rows = joined([founds[at] for at in members]), sum(holdings[at].source.rows for at in members)
        own = counts_of(np.concatenate([samples[at] for at in members]), found)
        return found, chance_of_row(own, rows / found.questions, sure)

    sides = [[at for at in founds if holdings[at].new == new] for new in (False, True)]
    for at in founds:
        others = sides[not holdings[at].new]
        url = holdings[at].source.url
        members = tuple(
            each for each in others if matters(at, each) and not other_folders(url, holdings[each].source.url)
        )
        if len(members) > 1:
            (found, chance), sample = pooled(members), np.unique(samples[at])
            fits = (counts_of(sample, founds[at]) <= counts_of(sample, found)).all()
            if fits and (not sure or chance ** len(sample) < LINKED):
                yield from (Overlap(at, each, len(sample), len(sample), chance) for each in members)


def _by_source(
    store: Folder,
    manifest: Manifest,
    holdings: Sequence[Holding],
    name: str,
    prepare: Callable[..., Callable[[Block, Hashes, slice], Result]],
    *shared: Shared,
) -> Mapping[str, list[Result]]:
    """For each source, what `prepare(*shared)` makes of each stretch of its rows."""
    files = {file.path: file for each in holdings for file, _ in each.stretches}
    sources = {each.source.id for each in holdings}
    raters = pa.schema(
        {RATER: pa.dictionary(pa.int32(), pa.string())}
        if any(RATER in each.columns for each in holdings)
        else {}
    )
    hashed = pa.schema([*raters, *(field for field in manifest.carried_schema if field.name == TIE)])
    read = partial(read_rows, store, kind=manifest.kind, carried=hashed, lookup=manifest.next_code)
    tasks = [
        task(
            name,
            partial(_visit, read, manifest.kind, prepare, group, sources & _sources_in(group)),
            *(each.node() for each in shared),
        )
        for group in in_groups(files.values(), _MOST_FILES_IN_A_TASK)
    ]
    found = defaultdict(list)
    for results in compute(tasks, "Looking for copies"):
        for source, result in results:
            found[source].append(result)
    return found


def _sources_in(files: Sequence[DataFile]) -> set[str]:
    return {source for file in files for source, _ in file.runs}


def _visit(
    read: Callable[[Sequence[DataFile]], Block],
    kind: str,
    prepare: Callable[..., Callable[[Block, Hashes, slice], Result]],
    files: Sequence[DataFile],
    sources: set[str],
    *shared: object,
) -> list[tuple[str, Result]]:
    block, runs = read(files), [run for file in files for run in file.runs]
    hashes, visit = row_hashes(block, kind), prepare(*shared)
    return [
        (source, visit(block, hashes[rows], rows))
        for (source, _), rows in zip(runs, stretches(runs), strict=True)
        if source in sources
    ]


def _draw() -> Callable[[Block, Hashes, slice], Hashes]:
    return lambda block, hashes, rows: drawn(hashes, LARGER_SAMPLE)
