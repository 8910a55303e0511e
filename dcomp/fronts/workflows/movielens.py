"""The experiment of Perrot and von Luxburg (2019): the genres of films, from their ratings alone."""

import pandas as pd

from dcomp.data.datasets.movielens import MovieLens
from dcomp.models.boosting.class_labels import split_labels
from dcomp.models.boosting.estimator import TripletBoost
from dcomp.models.metrics.classification import label_quality

TEST_SHARE = 0.3


def predict_genres(films: MovieLens, *, splits: int, rounds: int, votes: str, seed: int) -> pd.DataFrame:
    """A row for each measure of quality. A column for each random split, for their mean, and for a baseline."""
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
