"""Taking answers into a store."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import REQUIRED, option
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    source_argument,
    switch,
)
from dcomp.fronts.commands.shared.display import say

if TYPE_CHECKING:
    from dcomp.data.store.intake.ingesting import Ingested


@dataclass(frozen=True, kw_only=True)
class IngestCommand(Command["Ingested"]):
    """Take answers into a store, each once, as one new version or not at all."""

    source: AnswerSource = source_argument("Files, globs or folders.")
    to: str = option(str, "STORE", "The store's folder or URL.", default=REQUIRED, writes="other")
    append: bool = switch("Add to the store if it exists.")
    replace: bool = switch("Let the new version hold these sources alone.")
    replace_changed: bool = switch("Replace the rows of a file that has changed since.")
    mirror: bool = switch("Make the store equal its sources: also drop files that are gone.")
    key: str | None = option(str, "COLUMN", "A column with an id for each answer. Known ids are skipped.")
    overlap: str | None = option(
        str,
        "votes|once",
        "Count all rows that sources share, or count them once. By default the rows decide.",
    )

    def run(self) -> Ingested:
        from dcomp.data.store import ingest

        return ingest(
            list(self.source.urls),
            self.to,
            append=self.append,
            replace=self.replace,
            replace_changed=self.replace_changed,
            mirror=self.mirror,
            key=self.key,
            overlap=self.overlap,
            **vars(self.source.options),
        )

    def show(self, done: Ingested) -> None:
        if done.files_skipped:
            say(f"Files skipped, because the store has their content: {len(done.files_skipped):,}.")
        if done.files_added:
            say(f"Files taken in: {len(done.files_added):,}. Rows added: {done.rows_added:,}.")
        if done.rows_repeated:
            say(f"Rows skipped, because the store has them already: {done.rows_repeated:,}.")
        if done.rows_removed:
            say(f"Rows removed, because their files have changed or are gone: {done.rows_removed:,}.")
        if done.rows_kept_out:
            say(f"Rows kept out, because they were deleted from the store: {done.rows_kept_out:,}.")
        say(f"The store is at version {done.version}. Rows: {done.rows:,}.")
