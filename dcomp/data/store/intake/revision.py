"""The version that results from adding a batch of rows to another version."""

import dataclasses
from collections.abc import Sequence, Set

import numpy as np
import pyarrow as pa

from dcomp.data.store.duplicates.copies import Rules, without_copies
from dcomp.data.store.duplicates.overlap import holdings_of, with_samples
from dcomp.data.store.format.catch_trials import counted_once, revise_catch_trials
from dcomp.data.store.format.items import ItemTable
from dcomp.data.store.format.manifest import DataFile, Deletion, Manifest, Source, schema_text
from dcomp.data.store.intake.screening import screened
from dcomp.data.store.intake.staging import Batch, write_batch
from dcomp.data.store.maintenance.removal import remove_sources
from dcomp.data.store.sieve import Sieve
from dcomp.data.store.writer import Writer
from dcomp.data.table.block import Codes
from dcomp.data.table.encoding.lookalikes import warn_of_doubtful_values
from dcomp.data.table.kinds import kind_in_words
from dcomp.errors import InputError, name_some


class Revision:
    """Applies one batch, perhaps to several versions in turn as races are lost."""

    def __init__(self, writer: Writer, staged: Batch, rules: Rules) -> None:
        self.writer, self.staged, self.batch, self.rules = writer, staged, staged, rules
        self.sources: list[Source] = []
        """The batch's sources, as the last revised version has them."""
        self._deletions: tuple[Deletion, ...] = ()
        self._written: tuple[Codes, tuple[DataFile, ...]] | None = None

    @property
    def rows_kept_out(self) -> int:
        return sum(source.rows for source in self.staged.sources) - sum(
            each.rows for each in self.batch.sources
        )

    @property
    def has_only_copies(self) -> bool:
        return all(each.repeated and not each.rows for each in self.sources)

    def apply(
        self,
        latest: Manifest | None,
        removed: Set[str],
        *,
        afresh: bool,
        may_be_empty: bool = False,
        returning: Sequence[Source] = (),
    ) -> Manifest:
        """The latest version without the `removed` sources, or without any, and with the batch's new rows.

        Its deletions stand in either case. The batch must bring back the very rows of the `returning` sources.
        """
        base, sieve = None if afresh else latest, Sieve.of(latest)
        version = latest.version + 1 if latest else 1
        if sieve.deletions != self._deletions:
            self.batch = screened(self.writer, self.staged, sieve)
            self._deletions, self._written = sieve.deletions, None
        writer, batch = self.writer, self.batch
        if base is not None:
            self._check_kind(base)
        known = ItemTable.read(writer.store, base.items, base.next_code) if base else ItemTable.empty()
        items, codes = known.including(batch.ids)
        if base is not None and items is not known:
            warn_of_doubtful_values(batch.ids.filter(codes >= known.next_code), "ids", known=known.ids)
        earlier: tuple[DataFile, ...] = ()
        if base is not None:
            earlier, unused = remove_sources(writer, base, removed, codes)
            items = items.without(unused)
        if not earlier and not batch.parts and not may_be_empty:
            named = name_some([source.url or "The table" for source in batch.sources]) or "The sources"
            raise InputError(f"{named}: no comparisons, so the store would be empty. No version was made.")
        inherited = base if earlier else None
        carried = _merged(inherited.carried_schema, batch.carried) if inherited else batch.carried
        # A file that is read again is known to repeat those of its earlier sources that stay.
        relied = {
            each.id: tuple(other for other in each.relies_on if other not in removed)
            for each in (base.sources if base else ())
            if each.id in removed
        }
        revised = Manifest(
            kind=base.kind if base else batch.kind,
            asked=base.asked if base else batch.asked,
            weighted=batch.weighted or bool(inherited and inherited.weighted),
            carried=schema_text(carried),
            items=base.items
            if base and items is known
            else items.write(writer.store, writer.new_name("items")),
            next_code=items.next_code,
            data=earlier + self._data_files(codes),
            sources=(
                *(source for source in (base.sources if base else ()) if source.id not in removed),
                *(
                    dataclasses.replace(source, version=version, relies_on=relied.get(source.id, ()))
                    for source in batch.sources
                ),
            ),
            deletions=sieve.deletions,
            erased_before=latest.erased_before if latest else 0,
            key=self.rules.key,
        )
        new = {source.id for source in batch.sources}
        revised = with_samples(writer.store, revised)
        self._check_returned(base, revised, [each for each in returning if not each.repeated])
        revised = without_copies(writer, revised, new, self.rules)
        self._check_returned(base, revised, [each for each in returning if each.repeated])
        earlier_trials = base.catch_trials if base else None
        self.sources, trials = counted_once(
            writer.store, earlier_trials, revised.sources, new, batch.catch_trials
        )
        return dataclasses.replace(
            revised,
            sources=(*(each for each in revised.sources if each.id not in new), *self.sources),
            catch_trials=revise_catch_trials(writer, earlier_trials, removed, trials),
        )

    def _check_returned(self, base: Manifest | None, revised: Manifest, returning: Sequence[Source]) -> None:
        if base is None or not returning:
            return
        base = with_samples(self.writer.store, base)
        before, after = (
            {each.source.url: each.digest for each in holdings_of(one, ())} for one in (base, revised)
        )
        if changed := [each.url for each in returning if before[each.url] != after.get(each.url)]:
            raise InputError(
                f"Changed since being taken into {self.writer.store}, or taken in under other conditions: "
                f"{name_some(changed)}. To replace the earlier rows, pass `replace_changed=True`. If the rows are "
                "all new, give the file a new name."
            )

    def _check_kind(self, base: Manifest) -> None:
        batch = self.batch
        if batch.sources and (batch.kind, batch.asked) != (base.kind, base.asked):
            raise InputError(
                f"{self.writer.store} holds {kind_in_words(base.kind, base.asked)} answers, but the new "
                f"ones are {kind_in_words(batch.kind, batch.asked)} answers. "
                "Check `kind=`, or give them a store of their own."
            )

    def _data_files(self, codes: Codes) -> tuple[DataFile, ...]:
        """Written again only if a rival took the codes that the batch's new items had."""
        if self._written is None or not np.array_equal(self._written[0], codes):
            self._written = codes, write_batch(self.writer, self.batch, codes) if self.batch.parts else ()
        return self._written[1]


def _merged(earlier: pa.Schema, new: pa.Schema) -> pa.Schema:
    """As when files are read together, a column whose type differs between them is text."""
    types: dict[str, pa.DataType] = dict(zip(earlier.names, earlier.types, strict=True))
    for field in new:
        before = types.setdefault(field.name, field.type)
        if before == field.type:
            continue
        if all(map(pa.types.is_timestamp, (before, field.type))) and before.tz == field.type.tz:
            # The coarser unit reaches the year 9999.
            types[field.name] = min(before, field.type, key=lambda each: each.unit != "us")
            continue
        try:
            for given in (before, field.type):
                pa.nulls(1, given).cast(pa.string())
        except pa.ArrowNotImplementedError:
            raise InputError(
                f'The store carries "{field.name}" as {before}, but the new rows have {field.type}. '
                "Convert the column, or leave it out of `keep=`."
            ) from None
        types[field.name] = pa.string()
    return pa.schema(types)
