from typing import Annotated

import typer

from dcomp.errors import counted
from dcomp.fronts.cli.display import print_table, say
from dcomp.fronts.cli.options import with_cluster


@with_cluster
def command(
    path: Annotated[
        str, typer.Argument(help="The folder or zip file of MovieLens 100K, 1M or a CSV edition.")
    ],
    min_ratings: Annotated[int, typer.Option(metavar="N", help="Leave out films with fewer ratings.")] = 10,
    splits: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="How many random splits to run.")
    ] = 3,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds of boosting.")] = 100_000,
    votes: Annotated[
        str, typer.Option(metavar="RULE", help="per-label, or shared for the published rule.")
    ] = "per-label",
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the first split.")] = 0,
) -> None:
    """Predict the genres of films from ratings alone, on your own copy of MovieLens."""
    from dcomp.data.datasets.movielens import load_movielens
    from dcomp.fronts.workflows.movielens import TEST_SHARE, predict_genres

    films = load_movielens(path, min_ratings=min_ratings)
    say(f"{len(films.genres):,} films have a genre and {min_ratings:,} or more ratings.")
    table = predict_genres(films, splits=splits, rounds=rounds, votes=votes, seed=seed)
    print_table(
        f"{1 - TEST_SHARE:.0%} of the films for training, {counted(rounds, 'round')}, {votes} votes",
        ["split", *table.index],
        [(name, *(f"{value:.3f}" for value in values)) for name, values in table.items()],
    )
    say("Published for MovieLens 1M (Perrot and von Luxburg, 2019): precision@1 0.831, recall@5 0.929.")
