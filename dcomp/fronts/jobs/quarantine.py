"""Which of a store's batches a job keeps out of its results. Each published record lists them for the next run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dcomp.data.store.format.manifest import Manifest, Source
from dcomp.data.store.intake.batches import batch_name, find_batches, is_named
from dcomp.data.store.versions import Store
from dcomp.errors import InputError, arguments, counted, name_some
from dcomp.fronts.jobs.publishing import Record
from dcomp.fronts.jobs.verdicts import PASSED, QUARANTINED, Verdict

_MOST_LISTED = 1000


def quarantined_in(record: Record) -> frozenset[str]:
    return frozenset(each["batch"] for each in record.get("quarantined", ()))


def rows_used_by(record: Record) -> int:
    return int(record["store"]["rows"] - sum(each["rows"] for each in record.get("quarantined", ())))


class Quarantine:
    """The batches of one version. A batch that was taken in again, as under the same key, is a new one.

    Attributes:
        accepted: those that the published run used.
        new: those that it did not see.
        held: by id, what the record says of those in quarantine.
        released: those that a person has just let out.
    """

    def __init__(
        self, store: Store, manifest: Manifest, previous: Record | None, release: Sequence[str] = ()
    ) -> None:
        self.manifest, self.sources = manifest, [each for each in manifest.sources if each.rows]
        earlier = {each["batch"]: each for each in (previous or {}).get("quarantined", ())}
        if any(each.absorbed and each.id in earlier for each in manifest.sources):
            raise InputError(
                f"A table has replaced the rows of {store}, and may hold those that were in quarantine. They cannot "
                "be told apart any more. Ingest the files again with `replace=True`, or give the job a new output."
            )
        waiting = [each for each in self.sources if earlier.get(each.id, {}).get("version") == each.version]
        seen, known = version_seen(store, manifest, previous), {each.id for each in waiting}
        others = [each for each in self.sources if each.id not in known]
        self.accepted = [each for each in others if each.version <= seen]
        new = [each for each in others if each.version > seen]
        # A run that was refused published no quarantine, so the batches that it held are still new. While others
        # are in quarantine, a pattern must not let tonight's batches pass unjudged.
        self.released = [
            found
            for name in release
            for found in find_batches(
                waiting
                if any(is_named(each, name) for each in waiting) and self.accepted
                else [*waiting, *new],
                [name],
                "the batches that are new or in quarantine",
            )
        ]
        free = {each.id for each in self.released}
        self.new = [each for each in new if each.id not in free]
        self.held = {each.id: earlier[each.id] | _entry(each) for each in waiting if each.id not in free}
        self._judged: list[Verdict] = []

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(self.held)

    @property
    def rows_used(self) -> int:
        return self.manifest.n_rows - sum(int(each["rows"]) for each in self.held.values())

    @property
    def newly_held(self) -> tuple[str, ...]:
        return tuple(each["name"] for each in self._judged if each["verdict"] == QUARANTINED)

    def all_but(self, sources: Sequence[Source]) -> frozenset[str]:
        return frozenset(each.id for each in self.sources) - {each.id for each in sources}

    def take(self, verdicts: Mapping[str, Verdict]) -> None:
        """Note the verdict on each new batch."""
        self._judged = [_entry(each) | verdicts[each.id] for each in self.new]
        self.held |= {each["batch"]: each for each in self._judged if each["verdict"] == QUARANTINED}

    def facts(self) -> dict[str, Any]:
        """The record's keys."""
        listed = sorted(self._judged, key=lambda each: each["verdict"] == PASSED)[:_MOST_LISTED]
        counts = Counter(each["verdict"] for each in self._judged)
        facts = {
            "quarantined": list(self.held.values()),
            "released": [_entry(each) for each in self.released],
            "batches": {**counts, "listed": listed} if listed else None,
        }
        return {key: value for key, value in facts.items() if value}

    def advice(self) -> str:
        names = [each["name"] for each in self.held.values()]
        return (
            f"In quarantine, and out of the results: {name_some(names)} "
            f"({counted(self.manifest.n_rows - self.rows_used, 'row')}). Such answers are clearly worse than the "
            f"space predicts. To use a batch all the same, run the job with {arguments(release=names[-1])}. "
            f"To be rid of it, run dcomp delete with {arguments(batch=names[-1])}."
        )


def version_seen(store: Store, manifest: Manifest, record: Record | None) -> int:
    """The version of this store that a run read. 0 if it read another store, or one that a backup has replaced."""
    if record is None or (then := record["store"])["id"] != manifest.store:
        return 0
    stands = then["version"] < manifest.erased_before or store.had(
        then["id"], then["version"], then["created"]
    )
    return int(then["version"]) if stands else 0


def _entry(source: Source) -> dict[str, Any]:
    return {"batch": source.id, "name": batch_name(source), "version": source.version, "rows": source.rows}
