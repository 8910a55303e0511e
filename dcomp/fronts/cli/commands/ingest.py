from typing import Annotated

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.fronts.cli.display import say
from dcomp.fronts.cli.options import with_cluster, with_reading


@with_cluster
@with_reading()
def command(
    reading: ReadOptions,
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="Files, globs or folders.", show_default=False)
    ],
    to: Annotated[str, typer.Option(metavar="STORE", help="The store's folder or URL.", show_default=False)],
    append: Annotated[bool, typer.Option("--append", help="Add to the store if it exists.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let the new version hold these sources alone.")
    ] = False,
    replace_changed: Annotated[
        bool, typer.Option("--replace-changed", help="Replace the rows of a file that has changed since.")
    ] = False,
    mirror: Annotated[
        bool,
        typer.Option("--mirror", help="Make the store equal its sources: also drop files that are gone."),
    ] = False,
    key: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A column with an id for each answer. Known ids are skipped."),
    ] = None,
    overlap: Annotated[
        str | None,
        typer.Option(
            metavar="votes|once",
            help="Count all rows that sources share, or count them once. By default the rows decide.",
        ),
    ] = None,
) -> None:
    """Take answers into a store, each once, as one new version or not at all."""
    from dcomp.data.store import ingest

    done = ingest(
        sources,
        to,
        append=append,
        replace=replace,
        replace_changed=replace_changed,
        mirror=mirror,
        key=key,
        overlap=overlap,
        **vars(reading),
    )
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
