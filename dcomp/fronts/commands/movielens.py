"""The experiment of Perrot and von Luxburg (2019): the genres of films, from their ratings alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base import defaults
from dcomp.base.options import REQUIRED, option
from dcomp.errors import counted
from dcomp.fronts.commands.shared.command import (
    Command,
    seed_option,
)
from dcomp.fronts.commands.shared.display import print_table, say

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.data.datasets.movielens import MovieLens


TEST_SHARE = 0.3


@dataclass(frozen=True, kw_only=True)
class MovielensCommand(Command[None]):
    """Predict the genres of films from ratings alone, on your own copy of MovieLens."""

    path: str = option(
        str,
        None,
        "The folder or zip file of MovieLens 100K, 1M or a CSV edition.",
        default=REQUIRED,
        argument=True,
    )
    min_ratings: int = option(int, "N", "Leave out films with fewer ratings.", default=10)
    splits: int = option(int, "N", "How many random splits to run.", default=3, ge=1, le=1000)
    rounds: int = option(int, "N", "Rounds of boosting.", default=defaults.ROUNDS)
    votes: str = option(str, "RULE", "per-label, or shared for the published rule.", default=defaults.VOTES)
    seed: int = seed_option("The seed of the first split.")

    def main(self) -> None:
        from dcomp.data.datasets.movielens import load_movielens

        films = load_movielens(self.path, min_ratings=self.min_ratings)
        say(f"{len(films.genres):,} films have a genre and {self.min_ratings:,} or more ratings.")
        table = predict_genres(
            films, splits=self.splits, rounds=self.rounds, votes=self.votes, seed=self.seed
        )
        print_table(
            f"{1 - TEST_SHARE:.0%} of the films for training, {counted(self.rounds, 'round')}, {self.votes} votes",
            ["split", *table.index],
            [(name, *(f"{value:.3f}" for value in values)) for name, values in table.items()],
        )
        say("Published for MovieLens 1M (Perrot and von Luxburg, 2019): precision@1 0.831, recall@5 0.929.")


def predict_genres(films: MovieLens, *, splits: int, rounds: int, votes: str, seed: int) -> pd.DataFrame:
    """A row for each measure of quality. A column for each random split, for their mean, and for a baseline."""
    import pandas as pd

    from dcomp.models.boosting.class_labels import split_labels
    from dcomp.models.boosting.estimator import TripletBoost
    from dcomp.models.metrics.classification import label_quality

    results = {}
    for split in range(seed, seed + splits):
        training, test = split_labels(films.genres, TEST_SHARE, random_state=split)
        model = TripletBoost(rounds, votes=votes, random_state=split).fit(films.oracle, training)
        scores = model.decision_function(films.oracle, test.index.unique())
        results[f"seed {split}"] = label_quality(test, scores, training, ranking=True)
    table = pd.DataFrame({name: quality["model"] for name, quality in results.items()})
    means = pd.concat(results.values()).groupby(level=0).mean()
    table["mean"], table["always the commonest genres"] = means["model"], means["commonest labels"]
    return table
