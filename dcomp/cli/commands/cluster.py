from typing import Annotated

import typer

from dcomp.cli.display import print_table, say
from dcomp.cli.options import with_source
from dcomp.errors import counted, name_some
from dcomp.hierarchy.linkages import LINKAGES
from dcomp.workflows.answers import AnswerSource

_MOST_SHOWN = 20


@with_source
def command(
    source: AnswerSource,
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
    from dcomp.workflows.cluster import cluster

    model, _ = cluster(
        source,
        out=out,
        linkage=linkage,
        init=init,
        clusters=clusters,
        budget=budget,
        landmarks=landmarks,
        references=references,
        seed=seed,
    )
    basis = counted(model.n_rows_, "question")
    if model.revenue_ is not None:
        basis = f"{counted(model.n_rows_, 'row')}, with revenue {model.revenue_:,}"
    say(f"Wrote {out}: the {linkage} tree of {len(model.tree_.items):,} items from {basis}.")
    if clusters is not None:
        groups = model.labels_.groupby(model.labels_).groups
        largest = sorted(groups, key=lambda label: -len(groups[label]))[:_MOST_SHOWN]
        title = (
            "Clusters" if clusters <= _MOST_SHOWN else f"The {_MOST_SHOWN} largest of {clusters:,} clusters"
        )
        rows = [(name_some(groups[label], 8), label, f"{len(groups[label]):,}") for label in largest]
        print_table(title, ["items", "cluster", "size"], rows)
