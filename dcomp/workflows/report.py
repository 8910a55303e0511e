"""The HTML report, with a tree and a map from files."""

from dcomp.hierarchy.tree import Tree
from dcomp.io.oracle_files import read_coordinates
from dcomp.reporting import page
from dcomp.workflows.answers import AnswerSource


def report(
    source: AnswerSource,
    *,
    out: str,
    images: str | None = None,
    title: str | None = None,
    tree: str | None = None,
    coordinates: str | None = None,
) -> None:
    """Write the page. `tree` and `coordinates` name the results of `cluster` and `embed`, to show instead."""
    page.check_name(out)
    page.report(
        source.open_table(),
        out,
        images=images,
        title=title,
        tree=None if tree is None else Tree.load(tree, storage_options=source.storage_options),
        coordinates=None if coordinates is None else read_coordinates(coordinates, source.side_options),
        storage_options=source.storage_options,
    )
