import math
import re
from typing import TYPE_CHECKING, Annotated

import typer

from dcomp.errors import counted, name_some
from dcomp.fronts.cli.display import print_table, say
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.models.hierarchy.linkages import LINKAGES

if TYPE_CHECKING:
    from dcomp.models.hierarchy.estimator import Hierarchy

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
        str | None, typer.Option(metavar="K|auto", help="Also find K groups, or as many as the answers show.")
    ] = None,
    via: Annotated[
        str | None,
        typer.Option(
            metavar="WAY",
            help="answers, space or auto. The default is auto for regraft, and answers for the other linkages.",
        ),
    ] = None,
    resamples: Annotated[
        int, typer.Option(metavar="N", min=0, help="Measure each branch's support with N resamples.")
    ] = 0,
    resample_by: Annotated[
        str, typer.Option(metavar="UNIT", help="Resample by question or by rater.")
    ] = "question",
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
    seed: Annotated[int, typer.Option(metavar="N", help="The seed for all that is random.")] = 0,
) -> None:
    """Find groups of similar items, and build a tree of them for SciPy and for tree viewers."""
    from dcomp.fronts.workflows.cluster import cluster

    if clusters not in (None, "auto") and not re.fullmatch(r"\s*\+?0*[1-9][0-9]{0,17}\s*", str(clusters)):
        raise typer.BadParameter("Give a whole number of at least 1, or auto.", param_hint="--clusters")
    model, _ = cluster(
        source,
        out=out,
        linkage=linkage,
        init=init,
        clusters=clusters if clusters in (None, "auto") else int(str(clusters)),
        via=via,
        resamples=resamples,
        resample_by=resample_by,
        budget=budget,
        landmarks=landmarks,
        references=references,
        seed=seed,
    )
    basis = "a space" if source.is_space else counted(model.n_rows_, "question")
    if model.revenue_ is not None:
        basis = f"{counted(model.n_rows_, 'row')}, with revenue {model.revenue_:,}"
    say(f"Wrote {out}: the {linkage} tree of {len(model.tree_.items):,} items from {basis}.")
    if model.support_ is not None and model.strict_support_ is not None:
        support, strict = (each.iloc[:-1].dropna() for each in (model.support_, model.strict_support_))
        say(
            f"Of its {counted(len(support), 'branch', 'branches')}, {(support >= 0.7).sum():,} have a support of at "
            f"least 70%, and {(strict >= 0.5).sum():,} recur exactly in at least half of the resamples."
        )
    if clusters == "auto" and model.n_clusters_ == 1:
        say("The answers show no separate groups.")
    elif clusters is not None:
        _print_groups(model)


def _print_groups(model: "Hierarchy") -> None:
    count, members = model.n_clusters_, model.labels_.groupby(model.labels_).groups
    say(f"{counted(count, 'cluster')}: {model.clusters_reason_}.")
    rows = [
        (
            name_some(members[label], 8),
            label,
            f"{size:,}",
            "" if medoid is None else medoid,
            "" if math.isnan(confidence) else f"{confidence:.0%}",
        )
        for label, size, medoid, confidence in model.clusters_.nlargest(_MOST_SHOWN, "size").itertuples()
    ]
    title = "Clusters" if count <= _MOST_SHOWN else f"The {_MOST_SHOWN} largest of {count:,} clusters"
    print_table(title, ["items", "cluster", "size", "medoid", "confidence"], rows)
