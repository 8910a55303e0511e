"""The trial through a space, which also learns how fast certainty falls as an item's posterior variance grows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.models.boosting import tuning
from dcomp.models.boosting.calibration import Calibration, fit_line, spread
from dcomp.models.boosting.indexing import indexed_in_space
from dcomp.models.boosting.model import BoostedModel
from dcomp.models.boosting.prediction import MergedClassifiers, ReasonsWanted, score_places
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.space_answers import normal_noise
from dcomp.models.boosting.trial import HeldOut, folds, trial_rounds
from dcomp.models.space.posterior import Posterior


@dataclass(frozen=True)
class SpaceTrial:
    """`levels` holds the held-out items as they are, and then at each of the higher relative `variances`.

    Each fold's scores are divided by their spread on the `yardstick`, on which any model can be measured.
    """

    posterior: Posterior
    levels: list[HeldOut]
    variances: list[float]
    yardstick: list[Posterior]

    @property
    def held_out(self) -> HeldOut:
        return self.levels[0]

    @classmethod
    def of(cls, run: Run, posterior: Posterior) -> SpaceTrial:
        training, seed = run.training, run.settings.seed
        n_rounds = trial_rounds(run, tuning.TRIAL_SHARE_OF_ROUNDS)
        parts = folds(training, seed, tuning.FOLDS)
        judged = [part[:: len(part) // tuning.MOST_JUDGED + 1] for part in parts]
        copies = -(-tuning.FEWEST_BLURRED // sum(map(len, judged)))
        versions = [_versions(posterior.take(training.codes[part]), copies, seed) for part in judged]
        yardstick = [each[1] for each in versions[: -(-tuning.MOST_JUDGED // len(judged[0]))]]
        scores: list[list[Doubles]] = []
        for part, places in zip(parts, versions, strict=True):
            rest = training.take(np.setdiff1d(np.arange(len(training.codes)), part))
            short = Run(run.source, rest, rest.take(part[:0]), run.settings, n_rounds, None)
            model = short.fit(indexed_in_space(posterior, rest, short.validation, seed), title="Validating")
            unit, *found = _scores(model, posterior, [yardstick, *([each] for each in places)])
            scores.append([each / (spread(unit) or 1) for each in found])
            if HeldOut.of(training, judged[: len(scores)], [each[0] for each in scores]).is_enough:
                break

        levels, variances = [], []
        for level in range(1 + len(tuning.ERROR_VARIANCES)):
            rows = [np.tile(part, copies if level else 1) for part in judged[: len(scores)]]
            levels.append(HeldOut.of(training, rows, [each[level] for each in scores]))
            variances.append(
                float(np.concatenate([each[level].relative_variances for each in versions]).mean())
            )
        return cls(posterior, levels, variances, yardstick)

    def calibrated(self, model: BoostedModel) -> BoostedModel:
        unit = spread(_scores(model, self.posterior, [self.yardstick])[0]) or 1
        lines = [fit_line(level.scores, level.truth, level.multilabel) for level in self.levels]
        # More variance never warrants more certainty.
        slopes = np.minimum.accumulate([line.slope / unit for line in lines]).tolist()
        offsets, lifts = [line.offset for line in lines], [line.lift for line in lines]
        ascending = np.maximum.accumulate(self.variances).tolist()
        held = self.held_out
        return replace(
            model, calibration=Calibration(ascending, slopes, offsets, lifts, held.accuracy, len(held.codes))
        )


def _versions(places: Posterior, copies: int, seed: int) -> list[Posterior]:
    """The places, and where copies of the items would lie if they were seen with each of the errors."""
    centre, prior = places.centre, places.prior_variances.astype(np.float32)
    copied = places.take(np.tile(np.arange(len(places.means)), copies))
    means, variances = copied.means, copied.variances
    noise = normal_noise(seed, means.size).reshape(means.shape)
    versions = [places]
    for error in tuning.ERROR_VARIANCES:
        kept = prior / (prior + np.float32(error * prior.sum() / max(len(prior), 1)))
        seen = centre + kept * (means - centre) + np.sqrt(kept * (1 - kept) * prior) * noise
        versions.append(replace(copied, means=seen, variances=kept * variances + (1 - kept) * prior))
    return versions


def _scores(model: BoostedModel, posterior: Posterior, groups: list[list[Posterior]]) -> list[np.ndarray]:
    classifiers = MergedClassifiers.of(model.rounds, model.best_round, model.items, posterior.items)
    means, parts = (
        np.concatenate([getattr(each, name) for group in groups for each in group])
        for name in ("means", "parts")
    )
    scores = score_places(means, parts, posterior, classifiers, ReasonsWanted()).scores
    return np.split(scores, np.cumsum([sum(len(each.means) for each in group) for group in groups])[:-1])
