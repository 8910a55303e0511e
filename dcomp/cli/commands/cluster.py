"""`dcomp cluster`: a tree of the items."""

from typing import Annotated

import typer

from dcomp.cli.display import print_table, say
from dcomp.cli.options import Source, with_source
from dcomp.errors import name_some
from dcomp.hierarchy.linkages import LINKAGES, check_linkage

_MOST_SHOWN = 20


@with_source
def command(
    source: Source,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder for the tree's files.", show_default=False)
    ],
    linkage: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(LINKAGES)}.")] = "regraft",
    init: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Clusters to start from, in the columns item and cluster."),
    ] = None,
    clusters: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Also cut the tree into K clusters.")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="For points, distances and ratings: the most questions."),
    ] = None,
    landmarks: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For 4kal-active: landmarks.")
    ] = None,
    references: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For 4kal-active: reference pairs.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed for choosing questions.")] = 0,
) -> None:
    """Build a tree of the items, for SciPy and for tree viewers."""
    from dcomp.cli.overwriting import spare_inputs
    from dcomp.hierarchy.estimator import Hierarchy
    from dcomp.io.item_files import read_initial_clusters
    from dcomp.io.options import ReadOptions
    from dcomp.io.tree_files import check_folder, write_tree_folder

    check_linkage(linkage)
    spare_inputs(reads=[*source.urls], writes=[f"{out}/{name}.csv" for name in ("items", "linkage")])
    check_folder(out)
    model = Hierarchy(
        linkage,
        init=None
        if init is None
        else read_initial_clusters(init, ReadOptions(encoding=source.options.encoding)),
        n_clusters=clusters,
        n_landmarks=landmarks,
        n_references=references,
        budget=budget,
        random_state=seed,
    ).fit(source.open())
    write_tree_folder(model, out)

    basis = "questions" if model.revenue_ is None else f"rows, with revenue {model.revenue_:,}"
    say(
        f"Wrote {out}: the {linkage} tree of {len(model.tree_.items):,} items from {model.n_rows_:,} {basis}."
    )
    if clusters is not None:
        groups = model.labels_.groupby(model.labels_).groups
        largest = sorted(groups, key=lambda cluster: -len(groups[cluster]))[:_MOST_SHOWN]
        title = (
            "Clusters" if clusters <= _MOST_SHOWN else f"The {_MOST_SHOWN} largest of {clusters:,} clusters"
        )
        rows = [(name_some(groups[cluster], 8), cluster, f"{len(groups[cluster]):,}") for cluster in largest]
        print_table(title, ["items", "cluster", "size"], rows)
